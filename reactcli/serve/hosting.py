"""What both servers share: one loaded agent for many conversations, and a bridge to its synchronous loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TypeVar

from reactcli.agent import Agent
from reactcli.agent.turns import WIND_UP_SECONDS
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.messages import Call, as_written
from reactcli.guard.approvals import Approver
from reactcli.history import store
from reactcli.tools.background import submit

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64_000_000


def conversation_of(host: Agent, approve: Approver, saved: str | None) -> Agent:
    """An agent that shares the host's tools and model. `saved` is the id of a conversation to go on with."""
    session = host.session()
    with ExitStack() as on_failure:
        context = replace(session.context, approve=approve)
        agent = on_failure.enter_context(Agent.from_spec(session.spec, context, beside=host))
        if saved is not None:
            agent.session().take_up(_saved_here(saved))
        agent.session().connect()
        on_failure.pop_all()
    return agent


def _saved_here(conversation: str) -> Path:
    """By its whole id, so that a client cannot fish for the conversations of others."""
    for path in store.newest_first(begun_in=Path.cwd()):
        if path.stem == conversation:
            return path
    raise UsageError(f"This folder has no saved conversation {conversation[:100]!r}.")


def title_of(call: Call) -> str:
    """A call in one short line."""
    values = (as_written(each) for each in call.arguments.values())
    line = " ".join(" ".join([call.tool, *(value[:200] for value in values)]).split())
    return line if len(line) <= 120 else f"{line[:119]}…"


class Work:
    """Something that runs on a thread of its own, while the event loop goes on serving."""

    def __init__(self) -> None:
        self.stop = Deadline()
        self._loop = asyncio.get_running_loop()
        self._outcome: Future[object] = Future()

    def start(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            self._outcome.set_result(None)

        threading.Thread(target=run, daemon=True, name="reactcli-served").start()
        return asyncio.wrap_future(outcome)

    def wait_for(self, request: Awaitable[T]) -> T | None:
        """From that thread: have the event loop do this. None if the work is stopped first."""
        future = submit(request, self._loop)
        with self.stop.on_cancel(future.cancel), suppress(CancelledError):
            return future.result()
        return None

    async def end(self) -> None:
        """Stop it, and give it a moment to save what it has."""
        self.stop.cancel()
        await asyncio.wait([asyncio.wrap_future(self._outcome)], timeout=WIND_UP_SECONDS)


def reader_of(stream: BinaryIO) -> asyncio.StreamReader:
    """It is fed by a thread that nothing waits for, so that a signal can end the server at once."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)

    def feed() -> None:
        with suppress(RuntimeError):  # the loop has ended
            with suppress(OSError):
                while data := os.read(stream.fileno(), 1 << 16):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            loop.call_soon_threadsafe(reader.feed_eof)

    os.set_blocking(stream.fileno(), True)
    threading.Thread(target=feed, daemon=True, name="reactcli-stdin").start()
    return reader
