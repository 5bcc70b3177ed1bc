"""Serves the agent to an editor over the Agent Client Protocol (ACP). Each session is one conversation."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import acp
from acp import schema

from reactcli.agent import Agent
from reactcli.core import __version__
from reactcli.core.errors import ContextError, ReactError, UsageError
from reactcli.core.events import Event, Question, Result, SteeringMessage
from reactcli.guard.approval_requests import MAX_SUGGESTED_RULES_CHARS, ApprovalRequest, ApprovalResponse
from reactcli.guard.secrets import Mask
from reactcli.history import listing
from reactcli.history.export import conversation_to_events
from reactcli.media.file_blocks import strip_files
from reactcli.serve.acp_input import add_editor_servers, build_question
from reactcli.serve.acp_updates import UpdateBuilder
from reactcli.serve.common import Worker, open_conversation, open_stream_reader
from reactcli.spec.spec import AgentSpec

SESSIONS_PER_PAGE = 50
# JSON-RPC error codes.
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603

# Loads the working directory's agent. Its argument is a function that adjusts the agent's spec first.
AgentLoader = Callable[[Callable[[AgentSpec], AgentSpec]], Agent]


class _AcpSession:
    """One conversation with the editor. `saved_id` is the id of a saved conversation to resume."""

    def __init__(self, base_agent: Agent, saved_id: str | None, editor: Any) -> None:
        self._editor = editor
        self.agent = open_conversation(base_agent, self._request_approval, saved_id)
        self.id = self.agent.get_conversation().id or os.urandom(6).hex()
        self.updates = UpdateBuilder(self.agent.get_tools(), self.agent.mask)
        self.worker: Worker | None = None  # set while a prompt is being answered

    async def send(self, updates: list[Any]) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)

    async def send_history(self) -> None:
        """Send the saved conversation to the editor, as it expects when it loads a session."""
        for event in conversation_to_events(self.agent.get_conversation()):
            if isinstance(event, Question | SteeringMessage):
                # An empty result closes any tool calls that the previous turn left open.
                await self.send(list(self.updates.convert(Result())))
                content = schema.TextContentBlock(text=strip_files(event.text))
                await self.send([schema.UserMessageChunk(content=content)])
            else:
                await self.send(list(self.updates.convert(event, is_live=False)))
        await self.send(list(self.updates.convert(Result())))

    async def answer(self, blocks: list[Any]) -> Result:
        """Run the agent on one prompt, and stream its events to the editor."""
        if self.worker and self.worker.deadline.is_cancelled:
            await self.worker.stop()
        if self.worker:
            raise UsageError("This session is still answering. Cancel that first.")
        worker = Worker()
        self.worker = worker
        final_updates: list[Any] = []  # sent from the event loop, since a cancelled worker cannot send

        def on_event(event: Event) -> None:
            updates = list(self.updates.convert(event))
            if isinstance(event, Result) or worker.deadline.is_cancelled:
                final_updates.extend(updates)
            elif updates:
                worker.run_on_loop(self.send(updates))

        def run_agent() -> Result:
            question = build_question(blocks, self.agent.get_context())
            return self.agent.watch(question, on_event, deadline=worker.deadline)

        try:
            result = await worker.start(run_agent)
            await self.send(final_updates)
            return result
        except asyncio.CancelledError:
            await worker.stop()
            raise
        finally:
            self.worker = None

    def _request_approval(self, approval: ApprovalRequest) -> ApprovalResponse | None:
        """Ask the user to approve a call, from the worker thread. Return None if the editor cannot ask."""
        always_allowed = ", ".join(rule.pattern or rule.tool for rule in approval.suggested_rules)
        options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
        if 0 < len(always_allowed) <= MAX_SUGGESTED_RULES_CHARS:
            name = f"Always allow {always_allowed}"
            options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="no", name="Deny", kind="reject_once"))
        call = self.updates.describe_pending_call(approval)
        assert self.worker
        try:
            response = self.worker.run_on_loop(
                self._editor.request_permission(session_id=self.id, tool_call=call, options=options)
            )
        except (acp.RequestError, ValueError, ConnectionError):
            return None
        outcome = response.outcome if response else None
        chosen = getattr(outcome, "option_id", "no")  # a cancelled request has no option, and is a denial
        if chosen == "no" or chosen not in [option.option_id for option in options]:
            return ApprovalResponse(False)
        self.worker.run_on_loop(
            self.send([schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress")])
        )
        return ApprovalResponse(True, approval.suggested_rules if chosen == "always" else ())

    async def close(self) -> None:
        if self.worker:
            await self.worker.stop()
        self.agent.close()


class AcpServer:
    """The ACP server. The SDK calls the public methods other than `serve` by their names.

    One process serves a single directory: the working directory of its first session.
    """

    def __init__(self, load_agent: AgentLoader) -> None:
        self._load_agent = load_agent
        self._base_agents: dict[str, Agent] = {}  # one for each list of MCP servers that the editor adds
        self._sessions: dict[str, _AcpSession] = {}
        self._directory: Path | None = None
        self._open_lock = asyncio.Lock()
        self._editor: Any = None

    async def serve(self, stdin: BinaryIO, stdout: TextIO) -> None:
        loop = asyncio.get_running_loop()
        try:
            transport, protocol = await loop.connect_write_pipe(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), stdout
            )
        except ValueError:
            raise UsageError("serve acp must be started by an editor: its stdout must be a pipe.") from None
        agent: Any = self
        try:
            writer = asyncio.StreamWriter(transport, protocol, None, loop)
            await acp.run_agent(agent, writer, open_stream_reader(stdin))
            task = asyncio.current_task()
            if task and task.cancelling():  # the SDK swallows the cancellation that Ctrl-C causes
                raise asyncio.CancelledError
        finally:
            await asyncio.gather(*(session.close() for session in self._sessions.values()))
            for base_agent in self._base_agents.values():
                base_agent.close()

    def on_connect(self, editor: Any) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = {
            "loadSession": True,
            "promptCapabilities": {"image": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {"list": {}, "close": {}},
        }
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(capabilities),
            agent_info=schema.Implementation(name="reactcli", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any) -> Any:
        session = await self._open_session(cwd, mcp_servers or [], None)
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> Any:
        await self.close_session(session_id)
        session = await self._open_session(cwd, mcp_servers or [], session_id)
        await session.send_history()
        return schema.LoadSessionResponse()

    async def close_session(self, session_id: str, **_: Any) -> Any:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def list_sessions(self, cwd: str | None = None, cursor: str | None = None, **_: Any) -> Any:
        start = int(cursor) if cursor and cursor.isdecimal() else 0
        end = start + SESSIONS_PER_PAGE
        directory = Path(cwd).resolve() if cwd else Path.cwd()

        def read_page() -> list[listing.Listing]:
            # One extra entry shows whether there is another page.
            return list(islice(listing.list_conversations(started_in=directory), start, end + 1))

        entries: list[listing.Listing] = await Worker().start(read_page)
        sessions = [
            schema.SessionInfo(
                session_id=entry.id, cwd=str(directory), title=entry.question[:200], updated_at=entry.updated
            )
            for entry in entries[:SESSIONS_PER_PAGE]
        ]
        next_cursor = str(end) if len(entries) > SESSIONS_PER_PAGE else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=next_cursor)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._sessions.get(session_id)
        if not session:
            raise acp.RequestError(_INVALID_PARAMS, f"No session {session_id[:100]!r} is open.")
        with _convert_errors(session.agent.mask):
            result = await session.answer(prompt)
            if result.status == "error" and result.failure:
                raise result.failure
        return schema.PromptResponse(
            stop_reason=_get_stop_reason(result), field_meta={"status": result.status}
        )

    async def cancel(self, session_id: str, **_: Any) -> None:
        session = self._sessions.get(session_id)
        if session and session.worker:
            session.worker.deadline.cancel()

    async def _open_session(self, cwd: str, servers: list[Any], saved_id: str | None) -> _AcpSession:
        def load() -> _AcpSession:
            self._enter_directory(Path(cwd))
            key = repr(servers)
            if key not in self._base_agents:
                self._base_agents[key] = self._load_agent(partial(add_editor_servers, servers=servers))
            base_agent = self._base_agents[key]
            base_agent.connect()
            return _AcpSession(base_agent, saved_id, self._editor)

        async with self._open_lock:
            with _convert_errors():
                session = await Worker().start(load)
        self._sessions[session.id] = session
        return session

    def _enter_directory(self, directory: Path) -> None:
        """Change to the first session's directory, and reject a later session in any other directory."""
        if self._directory is None:
            os.chdir(directory)
            self._directory = Path.cwd()
            os.environ["PWD"] = str(self._directory)
        elif directory.resolve() != self._directory:
            raise UsageError(f"This process serves {self._directory}. Start another for {directory}.")


@contextmanager
def _convert_errors(mask: Mask | None = None) -> Iterator[None]:
    """Re-raise expected errors as RequestError. For any other type, an editor shows only "Internal error"."""
    try:
        yield
    except (ReactError, OSError) as error:
        message = mask(str(error)) if mask else str(error)
        raise acp.RequestError(_INTERNAL_ERROR, message) from None


def _get_stop_reason(result: Result) -> schema.StopReason:
    if result.status == "interrupted":
        return "cancelled"
    if result.status == "refused":
        return "refusal"
    if result.status == "limit":
        return "max_tokens" if isinstance(result.failure, ContextError) else "max_turn_requests"
    return "end_turn"
