"""The agent as an MCP server: the tool `ask`, and if wanted its own tools too."""

import asyncio
import itertools
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, BinaryIO, TextIO

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from reactcli.agent import Agent
from reactcli.core import __version__
from reactcli.core.decoding import encodable
from reactcli.core.errors import ReactError, ToolError
from reactcli.core.events import Event, Notice, Result, ToolCall
from reactcli.core.messages import Call, Json, Observation, ToolSpec
from reactcli.guard.approvals import Approval, Verdict
from reactcli.serve.hosting import Work, conversation_of, reader_of, title_of
from reactcli.tools.schemas import schema_check

PARKED_SECONDS = 3600  # for a client to come back with the user's verdict

_ASK = {
    "type": "object",
    "properties": {
        "question": {"type": "string", "pattern": r"\S", "description": "With all that it needs to know."},
        "conversation": {
            "type": ["string", "null"],
            "description": "An earlier answer's, to go on from there.",
        },
    },
    "required": ["question"],
    "additionalProperties": False,
}
_ANSWER: Json = {
    "type": "object",
    "properties": {
        "status": {"enum": ["answered", "unapproved"]},
        "answer": {"type": "string"},
        "conversation": {"type": ["string", "null"]},
        "denied": {"type": "array", "items": {"type": "string"}},
    },
}
_YES_OR_NO: Json = {"type": "object", "properties": {}}  # a form with no fields


class _Request(Work):
    """One call of the client's, which may outlast several of its requests."""

    def __init__(self, context: Any, conversation: str | None) -> None:
        super().__init__()
        self.context, self.conversation = context, conversation
        self.result: asyncio.Future[types.CallToolResult] = asyncio.Future()
        self.approval: asyncio.Future[Approval] = asyncio.Future()
        self.verdict: asyncio.Future[Verdict | None] = asyncio.Future()
        self._steps = itertools.count(1)

    def approve(self, approval: Approval) -> Verdict | None:
        async def ask() -> Verdict | None:
            self.verdict = asyncio.Future()
            self.approval.set_result(approval)
            return await self.verdict

        wanted = getattr(self.context.session.client_capabilities, "elicitation", None)
        if wanted is None or (wanted.form is None and wanted.url is not None):
            return None
        return self.wait_for(ask())

    def decide(self, answer: Any) -> None:
        """`answer` is the client's to the form. With none, the client could not ask anybody."""
        self.approval = asyncio.Future()
        action = getattr(answer, "action", None)
        if not self.verdict.done():
            self.verdict.set_result(Verdict(action == "accept") if action else None)

    def report(self, text: str) -> None:
        self.wait_for(self.context.session.report_progress(next(self._steps), message=text))


class McpServer:
    """`open_host` gives the agent, and takes what approves the calls of its exposed tools."""

    def __init__(self, open_host: Callable[[Any], Agent], exposes_tools: bool) -> None:
        self.host = open_host(self._approve_exposed)
        session = self.host.session()
        self._toolbox, self._warn = session.toolbox, session.context.warn
        self._mask = session.context.settings.mask
        about = session.spec.file.keys.description or "It works with its own tools, and gives its answer."
        self._ask = ToolSpec("ask", f"Ask the agent {session.spec.name}. {about}", _ASK)
        self._exposes_tools = exposes_tools
        if exposes_tools and "ask" in self._toolbox.tools:
            self._warn("The tool ask is not exposed, since the agent itself has that name.")
        self._requests: set[_Request] = set()
        self._parked: dict[str, _Request] = {}
        self._one_at_a_time = threading.Lock()  # for the exposed tools, which share their state
        self._local = threading.local()

    async def serve(self, stdin: BinaryIO, stdout: TextIO) -> None:
        server: Server[Any] = Server(
            "reactcli", version=__version__, on_list_tools=self._list, on_call_tool=self._call
        )
        lines: Any = _lines(reader_of(stdin))
        try:
            async with stdio_server(lines, anyio.wrap_file(stdout)) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            await asyncio.gather(*(request.end() for request in self._requests))

    def _exposed(self) -> dict[str, ToolSpec]:
        """A sub-agent is not among them, since it needs a conversation."""
        specs = self._toolbox.specs if self._exposes_tools else []
        return {spec.name: spec for spec in specs if spec.name not in ("ask", *self._toolbox.inner)}

    async def _list(self, _context: Any, _params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=spec.name, description=spec.description, input_schema=spec.parameters)
            for spec in (self._ask, *self._exposed().values())
        ]
        tools[0].output_schema = _ANSWER
        return types.ListToolsResult(tools=tools)

    async def _call(self, context: Any, params: types.CallToolRequestParams) -> Any:
        if params.request_state is None:
            request = await self._begin(context, params.name, params.arguments or {})
        elif parked := self._parked.pop(params.request_state, None):
            request, parked.context = parked, context
            request.decide((params.input_responses or {}).get("approval"))
        else:
            return _failure("That call is over: it waited too long, or was answered already.")
        try:
            return await self._attend(request)
        except BaseException:  # the client has cancelled it
            request.stop.cancel()
            raise

    async def _begin(self, context: Any, tool: str, arguments: Json) -> _Request:
        if tool != "ask" and tool not in self._exposed():
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {tool[:100]}")
        request = _Request(context, arguments.get("conversation") if tool == "ask" else None)
        for other in list(self._requests):  # one that was given up may still hold the conversation
            is_given_up = other.stop.is_cancelled or other in self._parked.values()
            if is_given_up and request.conversation and other.conversation == request.conversation:
                await other.end()
        work = self._answer if tool == "ask" else self._run_exposed
        request.result = request.start(lambda: self._guarded(work, request, Call(tool, arguments)))
        self._requests.add(request)
        request.result.add_done_callback(lambda _: self._requests.discard(request))
        return request

    async def _attend(self, request: _Request) -> Any:
        """Until it has a result. Since protocol 2026-07-28, a question for the user ends the request too."""
        while True:
            either: list[asyncio.Future[Any]] = [request.result, request.approval]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if request.result.done():
                return request.result.result()
            approval, session = request.approval.result(), request.context.session
            message = f"Run {approval.call.tool}? {approval.remark}".strip()
            message = encodable(self._mask(f"{message}\n{approval.preview}"))
            if not session.can_send_request:
                return self._park(request, message)
            answer = None
            with suppress(MCPError, ValueError):
                answer = await session.elicit_form(message, _YES_OR_NO, request.context.request_id)
            request.decide(answer)

    def _park(self, request: _Request, message: str) -> types.InputRequiredResult:
        def expire() -> None:
            if self._parked.pop(ticket, None):
                request.stop.cancel()

        self._parked[ticket := secrets.token_hex(16)] = request
        asyncio.get_running_loop().call_later(PARKED_SECONDS, expire)
        form = types.ElicitRequestFormParams(message=message, requested_schema=_YES_OR_NO)
        questions: Any = {"approval": types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=questions, request_state=ticket)

    # The rest runs on a request's own thread.

    def _guarded(
        self, work: Callable[[_Request, Call], types.CallToolResult], request: _Request, call: Call
    ) -> types.CallToolResult:
        try:
            return work(request, call)
        except (ReactError, ToolError) as error:
            return _failure(self._mask(str(error)))

    def _answer(self, request: _Request, call: Call) -> types.CallToolResult:
        arguments = schema_check(self._ask)(call.arguments)
        with conversation_of(self.host, request.approve, arguments.get("conversation") or None) as agent:
            request.conversation = agent.session().conversation.id
            result = agent.watch(
                arguments["question"], lambda event: self._show(request, event), stop=request.stop
            )
        return _outcome(result)

    def _show(self, request: _Request, event: Event) -> None:
        if isinstance(event, ToolCall):
            request.report(self._mask(title_of(Call(event.tool, event.arguments))))
        elif isinstance(event, Notice) and event.level == "warning":
            self._warn(event.text)

    def _run_exposed(self, request: _Request, call: Call) -> types.CallToolResult:
        self._local.request = request
        with self._one_at_a_time:
            for event in self._toolbox.run([call], deadline=request.stop):
                if isinstance(event, Observation):
                    result = event
                elif isinstance(event, Notice):
                    self._warn(event.text)
        images = [file for file in result.attachments if file.is_image]
        content: list[Any] = [types.TextContent(text=result.text)]
        content += [types.ImageContent(data=file.base64(), mime_type=file.media_type) for file in images]
        return types.CallToolResult(content=content, is_error=not result.ok)

    def _approve_exposed(self, approval: Approval) -> Verdict | None:
        request: _Request = self._local.request
        self._one_at_a_time.release()  # a person may take an hour
        try:
            return request.approve(approval)
        finally:
            self._one_at_a_time.acquire()


def _outcome(result: Result) -> types.CallToolResult:
    """Many hosts show a model the text alone, so that has the conversation's id too."""
    notes = [f"conversation: {result.conversation}"] * bool(result.conversation)
    notes += [f"denied: {', '.join(result.denied)}"] * bool(result.denied)
    texts = [text for text in (result.answer, result.error) if text is not None]
    if notes:
        texts.append(f"[{'; '.join(notes)}]")
    content: list[Any] = [types.TextContent(text=text) for text in texts]
    if result.answer is None:
        return types.CallToolResult(content=content, is_error=True)
    data = {name: getattr(result, name) for name in _ANSWER["properties"]}
    return types.CallToolResult(content=content, structured_content=data, is_error=bool(result.failure))


def _failure(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


async def _lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    while not reader.at_eof():
        with suppress(ValueError):  # a line that is too long, which the reader has dropped
            if (line := await reader.readline()).strip():
                yield line.decode(errors="replace")
