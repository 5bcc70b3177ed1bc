"""Helpers for both servers: opening conversations, and running the synchronous agent loop from asyncio."""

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
from reactcli.agent.run_lock import CANCEL_GRACE_SECONDS
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.messages import Call, to_text
from reactcli.guard.approval_requests import Approver
from reactcli.history import store
from reactcli.spec.context import EditorBuffers
from reactcli.tools.event_loop import submit

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64_000_000


def open_conversation(
    base_agent: Agent, approve: Approver, saved_id: str | None, buffers: EditorBuffers | None = None
) -> Agent:
    """Return an agent with its own conversation, which shares the tools and the model of `base_agent`.

    `saved_id` is the id of a saved conversation to resume, or None to start a new one.
    """
    with ExitStack() as on_failure:
        context = replace(base_agent.get_context(), approve=approve, buffers=buffers)
        agent: Agent = on_failure.enter_context(
            Agent.from_spec(base_agent.get_spec(), context, share_from=base_agent)
        )
        if saved_id is not None:
            agent.switch_conversation(_find_saved_conversation(saved_id))
        agent.connect()
        on_failure.pop_all()
    return agent


def _find_saved_conversation(conversation_id: str) -> Path:
    """Return the file of a conversation that was started in the working directory.

    The whole id is required, so that a client cannot find other people's conversations by trying prefixes.
    """
    for path in store.list_newest_first(started_in=Path.cwd()):
        if path.stem == conversation_id:
            return path
    raise UsageError(f"This directory has no saved conversation {conversation_id[:100]!r}.")


def format_call_title(call: Call) -> str:
    """Return the tool's name and argument values as one line of at most 120 characters."""
    values = [to_text(value)[:200] for value in call.arguments.values()]
    words = " ".join([call.tool, *values]).split()
    title = " ".join(words)
    return title if len(title) <= 120 else f"{title[:119]}…"


class Worker:
    """Runs one blocking function on its own thread, so that the event loop can keep serving requests."""

    def __init__(self) -> None:
        self.deadline = Deadline()  # cancelled to ask the function to stop
        self._loop = asyncio.get_running_loop()
        self._finished: Future[object] = Future()

    def start(self, function: Callable[[], T]) -> "asyncio.Future[T]":
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def run() -> None:
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)
            self._finished.set_result(None)

        threading.Thread(target=run, daemon=True, name="reactcli-served").start()
        return asyncio.wrap_future(result)

    def run_on_loop(self, awaitable: Awaitable[T]) -> T | None:
        """From the worker thread, run an awaitable on the event loop and wait for it.

        Return its result, or None if the worker is cancelled first.
        """
        future = submit(awaitable, self._loop)
        with self.deadline.on_cancel(future.cancel), suppress(CancelledError):
            return future.result()
        return None

    async def stop(self) -> None:
        """Cancel the function, and wait briefly so that it can save its state."""
        self.deadline.cancel()
        await asyncio.wait([asyncio.wrap_future(self._finished)], timeout=CANCEL_GRACE_SECONDS)


def open_stream_reader(stream: BinaryIO) -> asyncio.StreamReader:
    """Return an async reader for a stream. A daemon thread feeds it, so a signal ends the server at once."""
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)

    def feed() -> None:
        with suppress(RuntimeError):  # raised once the event loop is closed
            with suppress(OSError):
                while data := os.read(stream.fileno(), 1 << 16):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            loop.call_soon_threadsafe(reader.feed_eof)

    os.set_blocking(stream.fileno(), True)
    threading.Thread(target=feed, daemon=True, name="reactcli-stdin").start()
    return reader
