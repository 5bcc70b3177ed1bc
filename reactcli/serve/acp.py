"""Serves the agent to an editor over the Agent Client Protocol (ACP). Each session is one conversation."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import acp
from acp import schema

from reactcli.agent import Agent
from reactcli.core import __version__
from reactcli.core.errors import AccountError, ContextError, MissingKeyError, ReactError, UsageError
from reactcli.core.events import Result
from reactcli.guard.modes import parse_mode
from reactcli.guard.secrets import Mask
from reactcli.history import listing
from reactcli.serve.acp_directories import DirectoryServers
from reactcli.serve.acp_input import add_editor_servers
from reactcli.serve.acp_session import AcpSession
from reactcli.serve.common import Worker, open_stream_reader
from reactcli.spec.spec import AgentSpec

SESSIONS_PER_PAGE = 50
# JSON-RPC error codes.
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_AUTHENTICATION_REQUIRED = -32000

# Loads the working directory's agent. Its argument is a function that adjusts the agent's spec first.
AgentLoader = Callable[[Callable[[AgentSpec], AgentSpec]], Agent]


class AcpServer:
    """The ACP server. The SDK calls the public methods other than `serve` by their names.

    This process serves the directory of the first session. Sessions in other directories are passed on.
    """

    def __init__(self, load_agent: AgentLoader) -> None:
        self._load_agent = load_agent
        self._base_agents: dict[str, Agent] = {}  # one for each list of MCP servers that the editor adds
        self._sessions: dict[str, AcpSession] = {}
        self._directory: Path | None = None
        self._open_lock = asyncio.Lock()
        self._editor: Any = None
        self._capabilities = schema.ClientCapabilities()
        self._other_directories = DirectoryServers()
        self._other_servers: dict[str, Any] = {}  # by the id of a session in another directory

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
            await self._other_directories.close()

    def on_connect(self, editor: Any) -> None:
        self._editor = editor

    async def initialize(self, client_capabilities: Any = None, **_: Any) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or self._capabilities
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
        if server := await self._find_other_server(cwd):
            response = await server.new_session(cwd=cwd, mcp_servers=mcp_servers or [])
            self._other_servers[response.session_id] = server
            return response
        session = await self._open_session(mcp_servers or [], None)
        return schema.NewSessionResponse(session_id=session.id, modes=session.describe_modes())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> Any:
        await self.close_session(session_id)
        if server := await self._find_other_server(cwd):
            response = await server.load_session(
                cwd=cwd, session_id=session_id, mcp_servers=mcp_servers or []
            )
            self._other_servers[session_id] = server
            return response
        session = await self._open_session(mcp_servers or [], session_id)
        await session.send_history()
        return schema.LoadSessionResponse(modes=session.describe_modes())

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> Any:
        if server := self._other_servers.get(session_id):
            return await _forward(server.set_session_mode(session_id=session_id, mode_id=mode_id))
        session = self._get_session(session_id)
        with _convert_errors(session.agent.mask, _INVALID_PARAMS):
            await Worker().start(lambda: session.agent.set_mode(parse_mode(mode_id)))
        return schema.SetSessionModeResponse()

    async def close_session(self, session_id: str, **_: Any) -> Any:
        if server := self._other_servers.pop(session_id, None):
            with suppress(ConnectionError):  # its process has ended, so the session is closed already
                await server.close_session(session_id=session_id)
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

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> Any:
        if server := self._other_servers.get(session_id):
            return await _forward(server.prompt(session_id=session_id, prompt=prompt))
        session = self._get_session(session_id)
        with _convert_errors(session.agent.mask):
            result = await session.answer(prompt)
            if result.status == "error" and result.failure:
                raise result.failure
        return schema.PromptResponse(
            stop_reason=_get_stop_reason(result), field_meta={"status": result.status}
        )

    async def cancel(self, session_id: str, **_: Any) -> None:
        if server := self._other_servers.get(session_id):
            await server.cancel(session_id=session_id)
        session = self._sessions.get(session_id)
        if session and session.worker:
            session.worker.deadline.cancel()

    def _get_session(self, session_id: str) -> AcpSession:
        if session_id not in self._sessions:
            raise acp.RequestError(_INVALID_PARAMS, f"No session {session_id[:100]!r} is open.")
        return self._sessions[session_id]

    async def _open_session(self, servers: list[Any], saved_id: str | None) -> AcpSession:
        def load() -> AcpSession:
            key = repr(servers)
            if key not in self._base_agents:
                self._base_agents[key] = self._load_agent(partial(add_editor_servers, servers=servers))
            base_agent = self._base_agents[key]
            base_agent.connect()
            return AcpSession(base_agent, saved_id, self._editor, self._capabilities)

        async with self._open_lock:
            with _convert_errors():
                session = await Worker().start(load)
        self._sessions[session.id] = session
        return session

    async def _find_other_server(self, cwd: str) -> Any:
        """Return the server for a directory, or None if it is this one. The first call decides that."""
        async with self._open_lock:
            with _convert_errors():
                if self._directory is None:
                    os.chdir(cwd)
                    self._directory = Path.cwd()
                    os.environ["PWD"] = str(self._directory)
                    return None
                directory = Path(cwd).resolve(strict=True)
                if directory == self._directory:
                    return None
                return await self._other_directories.connect(directory, self._editor, self._capabilities)


async def _forward(request: Awaitable[Any]) -> Any:
    """Wait for the response of another directory's server."""
    try:
        return await request
    except ConnectionError:
        message = "The server for this directory has ended. Reopen the session."
        raise acp.RequestError(_INTERNAL_ERROR, message) from None


@contextmanager
def _convert_errors(mask: Mask | None = None, code: int = _INTERNAL_ERROR) -> Iterator[None]:
    """Re-raise expected errors as RequestError. For any other type, an editor shows only "Internal error"."""
    try:
        yield
    except (ReactError, OSError) as error:
        message = mask(str(error)) if mask else str(error)
        if isinstance(error, MissingKeyError) or (isinstance(error, AccountError) and error.is_key_invalid):
            code = _AUTHENTICATION_REQUIRED
        raise acp.RequestError(code, message) from None


def _get_stop_reason(result: Result) -> schema.StopReason:
    if result.status == "interrupted":
        return "cancelled"
    if result.status == "refused":
        return "refusal"
    if result.status == "limit":
        return "max_tokens" if isinstance(result.failure, ContextError) else "max_turn_requests"
    return "end_turn"
