"""Runs coroutines on an event loop on behalf of synchronous code."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

T = TypeVar("T")

# Set during a run that was started from async code, whose tools may hold objects bound to its event loop.
caller_event_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("callers_loop", default=None)
_start_lock = threading.Lock()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="reactcli-async").start()
    return loop


def get_shared_loop() -> asyncio.AbstractEventLoop:
    """Return the background event loop, which runs MCP clients and the async tools of synchronous callers."""
    with _start_lock:
        return _start_loop()


def submit(work: Awaitable[T], loop: asyncio.AbstractEventLoop | None = None) -> Future[T]:
    """Start `work` on `loop`, falling back to the caller's event loop and then to the shared loop."""

    async def wait() -> T:
        # A synchronous run started inside `work` blocks this loop, so its tools must not be sent here.
        caller_event_loop.set(None)
        try:
            return await work
        except SystemExit as error:  # This would stop the event loop and all of its other tasks.
            raise RuntimeError(f"SystemExit: {error}") from None

    return asyncio.run_coroutine_threadsafe(wait(), loop or caller_event_loop.get() or get_shared_loop())
