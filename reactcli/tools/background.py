"""Runs async work from the synchronous loop's threads."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

T = TypeVar("T")

# Set while a question comes from async code, whose tools may hold things that are bound to its event loop.
callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("callers_loop", default=None)
_starting = threading.Lock()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="reactcli-async").start()
    return loop


def shared_loop() -> asyncio.AbstractEventLoop:
    """The one event loop, on a thread of its own, that MCP clients and a synchronous caller's tools share."""
    with _starting:
        return _start_loop()


def submit(work: Awaitable[T], loop: asyncio.AbstractEventLoop | None = None) -> Future[T]:
    """Start `work` on the given loop, or else the caller's, or else the shared one."""

    async def wait() -> T:
        callers_loop.set(None)  # a synchronous question from here blocks this loop, so it cannot use it
        try:
            return await work
        except SystemExit as error:  # would stop the loop for everyone
            raise RuntimeError(f"SystemExit: {error}") from None

    return asyncio.run_coroutine_threadsafe(wait(), loop or callers_loop.get() or shared_loop())
