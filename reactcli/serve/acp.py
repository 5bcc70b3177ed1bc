"""The agent for an editor, over the Agent Client Protocol. A session is a saved conversation."""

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
from reactcli.core.events import Event, Question, Result, Steered
from reactcli.guard.approvals import LONGEST_OFFER, Approval, Verdict
from reactcli.history import listing
from reactcli.history.export import as_events
from reactcli.media.blocks import without_files
from reactcli.serve.blocks import question_of, with_servers
from reactcli.serve.hosting import Work, conversation_of, reader_of
from reactcli.serve.updates import Updates
from reactcli.spec.spec import AgentSpec

PAGE = 50  # sessions in a list

# Loads the agent of the working folder, once its spec has gone through the given function.
OpenHost = Callable[[Callable[[AgentSpec], AgentSpec]], Agent]


class _Session:
    def __init__(self, host: Agent, saved: str | None, editor: Any) -> None:
        self._editor = editor
        self.agent = conversation_of(host, self._approve, saved)
        own = self.agent.session()
        self.id = own.conversation.id or os.urandom(6).hex()
        self.updates = Updates(own.toolbox, own.context.settings.mask)
        self.turn: Work | None = None

    async def send(self, updates: list[Any]) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)

    async def recap(self) -> None:
        for event in as_events(self.agent.session().conversation):
            if isinstance(event, Question | Steered):
                await self.send(list(self.updates.of(Result())))  # closes what the last turn left open
                said = schema.TextContentBlock(text=without_files(event.text))
                await self.send([schema.UserMessageChunk(content=said)])
            else:
                await self.send(list(self.updates.of(event, is_live=False)))
        await self.send(list(self.updates.of(Result())))

    async def answer(self, blocks: list[Any]) -> Result:
        if self.turn and self.turn.stop.is_cancelled:
            await self.turn.end()
        if self.turn:
            raise UsageError("This session is still answering. Cancel that first.")
        turn = self.turn = Work()
        last: list[Any] = []

        def show(event: Event) -> None:
            updates = list(self.updates.of(event))
            if isinstance(event, Result) or turn.stop.is_cancelled:
                last.extend(updates)
            elif updates:
                turn.wait_for(self.send(updates))

        def ask() -> Result:
            return self.agent.watch(question_of(blocks, self.agent.session().context), show, stop=turn.stop)

        try:
            result = await turn.start(ask)
            await self.send(last)
            return result
        except asyncio.CancelledError:
            await turn.end()
            raise
        finally:
            self.turn = None

    def _approve(self, approval: Approval) -> Verdict | None:
        always = ", ".join(rule.pattern or rule.tool for rule in approval.offer)
        options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
        if 0 < len(always) <= LONGEST_OFFER:
            name = f"Always allow {always}"
            options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="no", name="Deny", kind="reject_once"))
        call = self.updates.to_approve(approval)
        assert self.turn
        try:
            reply = self.turn.wait_for(
                self._editor.request_permission(session_id=self.id, tool_call=call, options=options)
            )
        except (acp.RequestError, ValueError, ConnectionError):  # the editor cannot ask
            return None
        chosen = getattr(reply and reply.outcome, "option_id", "no")  # a refusal is a choice too
        if chosen == "no" or chosen not in [option.option_id for option in options]:
            return Verdict(False)
        self.turn.wait_for(
            self.send([schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress")])
        )
        return Verdict(True, approval.offer if chosen == "always" else ())

    async def close(self) -> None:
        if self.turn:
            await self.turn.end()
        self.agent.close()


class AcpServer:
    """Its public methods are the protocol's. One process serves one folder, that of its first session."""

    def __init__(self, open_host: OpenHost) -> None:
        self._open_host = open_host
        self._hosts: dict[str, Agent] = {}  # by the MCP servers that the editor has added
        self._sessions: dict[str, _Session] = {}
        self._folder: Path | None = None
        self._opening = asyncio.Lock()
        self._editor: Any = None

    async def serve(self, stdin: BinaryIO, stdout: TextIO) -> None:
        loop = asyncio.get_running_loop()
        try:
            pipe = await loop.connect_write_pipe(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), stdout
            )
        except ValueError:
            raise UsageError("serve acp is for an editor to start: its stdout has to be a pipe.") from None
        agent: Any = self
        try:
            await acp.run_agent(agent, asyncio.StreamWriter(*pipe, None, loop), reader_of(stdin))
            if (task := asyncio.current_task()) and task.cancelling():  # by Ctrl-C, which the SDK swallows
                raise asyncio.CancelledError
        finally:
            await asyncio.gather(*(session.close() for session in self._sessions.values()))
            for host in self._hosts.values():
                host.close()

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
        return schema.NewSessionResponse(session_id=(await self._open(cwd, mcp_servers or [], None)).id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> Any:
        await self.close_session(session_id)
        await (await self._open(cwd, mcp_servers or [], session_id)).recap()
        return schema.LoadSessionResponse()

    async def close_session(self, session_id: str, **_: Any) -> Any:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def list_sessions(self, cwd: str | None = None, cursor: str | None = None, **_: Any) -> Any:
        start = int(cursor) if cursor and cursor.isdecimal() else 0
        folder = Path(cwd).resolve() if cwd else Path.cwd()

        def page() -> list[listing.Listing]:
            return list(islice(listing.listings(begun_in=folder), start, start + PAGE + 1))

        found = await Work().start(page)
        sessions = [
            schema.SessionInfo(
                session_id=each.id, cwd=str(folder), title=each.question[:200], updated_at=each.updated
            )
            for each in found[:PAGE]
        ]
        return schema.ListSessionsResponse(
            sessions=sessions, next_cursor=str(start + PAGE) if found[PAGE:] else None
        )

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if not (session := self._sessions.get(session_id)):
            raise acp.RequestError(-32602, f"No session {session_id[:100]!r} is open.")
        with _as_request_error(session.agent.session().context.settings.mask):
            result = await session.answer(prompt)
            if result.status == "error" and result.failure:
                raise result.failure
        return schema.PromptResponse(stop_reason=_stop_reason(result), field_meta={"status": result.status})

    async def cancel(self, session_id: str, **_: Any) -> None:
        if (session := self._sessions.get(session_id)) and session.turn:
            session.turn.stop.cancel()

    async def _open(self, cwd: str, servers: list[Any], saved: str | None) -> _Session:
        def load() -> _Session:
            self._enter(Path(cwd))
            if repr(servers) not in self._hosts:
                self._hosts[repr(servers)] = self._open_host(partial(with_servers, servers=servers))
            host = self._hosts[repr(servers)]
            host.session().connect()
            return _Session(host, saved, self._editor)

        async with self._opening:
            with _as_request_error():
                session = await Work().start(load)
        self._sessions[session.id] = session
        return session

    def _enter(self, folder: Path) -> None:
        if self._folder is None:
            os.chdir(folder)
            self._folder = Path.cwd()
            os.environ["PWD"] = str(self._folder)
        elif folder.resolve() != self._folder:
            raise UsageError(f"This process serves {self._folder}. Start another for {folder}.")


@contextmanager
def _as_request_error(mask: Callable[[str], str] = str) -> Iterator[None]:
    """An editor shows the message of such an error, and only "Internal error" for any other."""
    try:
        yield
    except (ReactError, OSError) as error:
        raise acp.RequestError(-32603, mask(str(error))) from None


def _stop_reason(result: Result) -> schema.StopReason:
    if result.status == "interrupted":
        return "cancelled"
    if result.status == "refused":
        return "refusal"
    if result.status == "limit":
        return "max_tokens" if isinstance(result.failure, ContextError) else "max_turn_requests"
    return "end_turn"
