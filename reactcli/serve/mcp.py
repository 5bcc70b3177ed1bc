"""Serves the agent over MCP as a tool named `ask`, optionally together with the agent's own tools."""

import asyncio
import itertools
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, TextIO

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from reactcli.agent import Agent
from reactcli.core import __version__
from reactcli.core.errors import ReactError, ToolError
from reactcli.core.events import Event, Notice, Result, ToolCall
from reactcli.core.messages import Call, Json, ToolSpec
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approval_requests import ApprovalRequest, ApprovalResponse, Approver
from reactcli.serve.common import Worker, format_call_title, open_conversation, open_stream_reader
from reactcli.tools.schemas import build_schema_check

APPROVAL_TIMEOUT_SECONDS = 3600  # how long a suspended call waits for the user's decision

_ASK_INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "question": {
            "type": "string",
            "pattern": r"\S",
            "description": "The question, with all the context that the agent needs.",
        },
        "conversation": {
            "type": ["string", "null"],
            "description": "The conversation id from an earlier answer, to continue that conversation.",
        },
    },
    "required": ["question"],
    "additionalProperties": False,
}
_ASK_OUTPUT_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "status": {"enum": ["answered", "unapproved"]},
        "answer": {"type": "string"},
        "conversation": {"type": ["string", "null"]},
        "denied": {"type": "array", "items": {"type": "string"}},
    },
}
# An elicitation form with no fields, which the user can only accept or decline.
_CONFIRMATION_SCHEMA: Json = {"type": "object", "properties": {}}


class _ClientCall(Worker):
    """One tool call from the client. It can span several MCP requests, if it is suspended for approvals."""

    def __init__(self, context: Any, conversation_id: str | None) -> None:
        super().__init__()
        self.context = context  # the SDK's context for the current request
        self.conversation_id = conversation_id
        self.result: asyncio.Future[types.CallToolResult] = asyncio.Future()
        self.approval_request: asyncio.Future[ApprovalRequest] = asyncio.Future()
        self.approval_response: asyncio.Future[ApprovalResponse | None] = asyncio.Future()
        self._progress_counter = itertools.count(1)

    def request_approval(self, approval: ApprovalRequest) -> ApprovalResponse | None:
        """From the worker thread, wait for the user's decision. Return None if the client cannot ask."""

        async def wait_for_response() -> ApprovalResponse | None:
            self.approval_response = asyncio.Future()
            self.approval_request.set_result(approval)
            return await self.approval_response

        elicitation = getattr(self.context.session.client_capabilities, "elicitation", None)
        if elicitation is None:
            return None
        if elicitation.form is None and elicitation.url is not None:  # the client supports only URL mode
            return None
        return self.run_on_loop(wait_for_response())

    def resolve_approval(self, elicit_result: Any) -> None:
        """Pass the client's elicitation result to the worker. None means that the client could not ask."""
        self.approval_request = asyncio.Future()
        action = getattr(elicit_result, "action", None)
        if not self.approval_response.done():
            self.approval_response.set_result(ApprovalResponse(action == "accept") if action else None)

    def report_progress(self, text: str) -> None:
        self.run_on_loop(self.context.session.report_progress(next(self._progress_counter), message=text))


class McpServer:
    """The MCP server. `load_agent` takes the approver for calls to exposed tools, and returns the agent."""

    def __init__(self, load_agent: Callable[[Approver], Agent], exposes_tools: bool) -> None:
        self.base_agent: Agent = load_agent(self._approve_exposed_tool)
        spec = self.base_agent.get_spec()
        self._tools = self.base_agent.get_tools()
        self._warn = self.base_agent.get_context().warn
        self._mask = self.base_agent.mask
        about = spec.file.config.description or "It works with its own tools, and gives its answer."
        self._ask_tool = ToolSpec("ask", f"Ask the agent {spec.name}. {about}", _ASK_INPUT_SCHEMA)
        self._exposes_tools = exposes_tools
        if exposes_tools and "ask" in self._tools.by_name:
            self._warn("The tool ask is not exposed, since the agent itself has that name.")
        self._active_calls: set[_ClientCall] = set()
        self._suspended_calls: dict[str, _ClientCall] = {}  # keyed by the request_state sent to the client
        self._exposed_tools_lock = threading.Lock()  # exposed tools share state, so they run one at a time
        self._thread_state = threading.local()

    async def serve(self, stdin: BinaryIO, stdout: TextIO) -> None:
        server: Server[Any] = Server(
            "reactcli", version=__version__, on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )
        lines: Any = _read_lines(open_stream_reader(stdin))
        try:
            async with stdio_server(lines, anyio.wrap_file(stdout)) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            await asyncio.gather(*(client_call.stop() for client_call in self._active_calls))

    def _get_exposed_tools(self) -> dict[str, ToolSpec]:
        """Return the tools that the client may call. Sub-agents are omitted: they need a conversation."""
        if not self._exposes_tools:
            return {}
        tools = [tool for tool in self._tools.offered if tool.name != "ask" and tool.kind != "agent"]
        return {tool.name: self._tools.get_spec(tool) for tool in tools}

    async def _list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=spec.name, description=spec.description, input_schema=spec.parameters)
            for spec in (self._ask_tool, *self._get_exposed_tools().values())
        ]
        tools[0].output_schema = _ASK_OUTPUT_SCHEMA
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, context: Any, params: types.CallToolRequestParams) -> Any:
        """Start a new call, or resume a suspended call with the user's decision."""
        if params.request_state is None:
            client_call = await self._start_call(context, params.name, params.arguments or {})
        elif params.request_state in self._suspended_calls:
            client_call = self._suspended_calls.pop(params.request_state)
            client_call.context = context
            client_call.resolve_approval((params.input_responses or {}).get("approval"))
        else:
            return _build_error_result("That call is over: it waited too long, or was answered already.")
        try:
            return await self._wait_for_result(client_call)
        except BaseException:  # the client has cancelled the request
            client_call.deadline.cancel()
            raise

    async def _start_call(self, context: Any, tool: str, arguments: Json) -> _ClientCall:
        if tool != "ask" and tool not in self._get_exposed_tools():
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {tool[:100]}")
        conversation_id = arguments.get("conversation") if tool == "ask" else None
        client_call = _ClientCall(context, conversation_id)
        for other in list(self._active_calls):  # an abandoned call may still have the conversation open
            is_abandoned = other.deadline.is_cancelled or other in self._suspended_calls.values()
            if is_abandoned and conversation_id and other.conversation_id == conversation_id:
                await other.stop()
        client_call.result = client_call.start(lambda: self._run_call(client_call, Call(tool, arguments)))
        self._active_calls.add(client_call)
        client_call.result.add_done_callback(lambda _: self._active_calls.discard(client_call))
        return client_call

    async def _wait_for_result(self, client_call: _ClientCall) -> Any:
        """Wait for the call's result, and meanwhile forward its approval requests to the client.

        Since protocol version 2026-07-28, asking the user ends the current request, so the call is suspended.
        """
        while True:
            futures: list[asyncio.Future[Any]] = [client_call.result, client_call.approval_request]
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            if client_call.result.done():
                return client_call.result.result()
            approval: ApprovalRequest = client_call.approval_request.result()
            context = client_call.context
            message = f"Run {approval.call.tool}? {approval.note}".strip()
            message = sanitize_surrogates(self._mask(f"{message}\n{approval.preview}"))
            if not context.session.can_send_request:
                return self._suspend(client_call, message)
            elicit_result = None
            with suppress(MCPError, ValueError):
                elicit_result = await context.session.elicit_form(
                    message, _CONFIRMATION_SCHEMA, context.request_id
                )
            client_call.resolve_approval(elicit_result)

    def _suspend(self, client_call: _ClientCall, message: str) -> types.InputRequiredResult:
        """Return a result that tells the client to ask the user, and then to send the request again."""
        request_state = secrets.token_hex(16)

        def expire() -> None:
            if self._suspended_calls.pop(request_state, None):
                client_call.deadline.cancel()

        self._suspended_calls[request_state] = client_call
        asyncio.get_running_loop().call_later(APPROVAL_TIMEOUT_SECONDS, expire)
        form = types.ElicitRequestFormParams(message=message, requested_schema=_CONFIRMATION_SCHEMA)
        input_requests: Any = {"approval": types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=input_requests, request_state=request_state)

    # The methods below run on a call's worker thread.

    def _run_call(self, client_call: _ClientCall, call: Call) -> types.CallToolResult:
        try:
            if call.tool == "ask":
                return self._run_agent(client_call, call)
            return self._run_exposed_tool(client_call, call)
        except (ReactError, ToolError) as error:
            return _build_error_result(self._mask(str(error)))

    def _run_agent(self, client_call: _ClientCall, call: Call) -> types.CallToolResult:
        arguments = build_schema_check(self._ask_tool)(call.arguments)
        saved_id = arguments.get("conversation") or None
        with open_conversation(self.base_agent, client_call.request_approval, saved_id) as agent:
            client_call.conversation_id = agent.get_conversation().id
            on_event = partial(self._report_event, client_call)
            result = agent.watch(arguments["question"], on_event, deadline=client_call.deadline)
        return _build_ask_result(result)

    def _report_event(self, client_call: _ClientCall, event: Event) -> None:
        if isinstance(event, ToolCall):
            client_call.report_progress(self._mask(format_call_title(Call(event.tool, event.arguments))))
        elif isinstance(event, Notice) and event.level == "warning":
            self._warn(event.text)

    def _run_exposed_tool(self, client_call: _ClientCall, call: Call) -> types.CallToolResult:
        self._thread_state.client_call = client_call
        with self._exposed_tools_lock:
            observation = self.base_agent.call_tool(call, self._warn, client_call.deadline)
        images = [file for file in observation.attachments if file.is_image]
        content: list[Any] = [types.TextContent(text=observation.text)]
        content += [types.ImageContent(data=file.base64(), mime_type=file.media_type) for file in images]
        return types.CallToolResult(content=content, is_error=not observation.ok)

    def _approve_exposed_tool(self, approval: ApprovalRequest) -> ApprovalResponse | None:
        client_call: _ClientCall = self._thread_state.client_call
        self._exposed_tools_lock.release()  # the user may take an hour, and other calls should not wait
        try:
            return client_call.request_approval(approval)
        finally:
            self._exposed_tools_lock.acquire()


def _build_ask_result(result: Result) -> types.CallToolResult:
    # Many hosts show their model only the text, so the text includes the conversation's id too.
    notes = []
    if result.conversation:
        notes.append(f"conversation: {result.conversation}")
    if result.denied:
        notes.append(f"denied: {', '.join(result.denied)}")
    texts = [text for text in (result.answer, result.error) if text is not None]
    if notes:
        texts.append(f"[{'; '.join(notes)}]")
    content: list[Any] = [types.TextContent(text=text) for text in texts]
    if result.answer is None:
        return types.CallToolResult(content=content, is_error=True)
    data = {name: getattr(result, name) for name in _ASK_OUTPUT_SCHEMA["properties"]}
    return types.CallToolResult(content=content, structured_content=data, is_error=bool(result.failure))


def _build_error_result(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


async def _read_lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    while not reader.at_eof():
        with suppress(ValueError):  # the reader has dropped a line that was too long
            line = await reader.readline()
            if line.strip():
                yield line.decode(errors="replace")
