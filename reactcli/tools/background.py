"""The one event loop, on a thread of its own, that async tools and MCP clients share."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import CancelledError, Future
from functools import cache
from typing import TypeVar

from reactcli.tools.jobs import Stopped, stopped_by

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="reactcli-async").start()
    return loop


def submit(work: Awaitable[T]) -> Future[T]:
    async def wait() -> T:
        try:
            return await work
        except SystemExit as error:  # would stop the loop for everyone
            raise RuntimeError(f"SystemExit: {error}") from None

    with _starting:
        return asyncio.run_coroutine_threadsafe(wait(), _loop())


def wait_for(work: Awaitable[T]) -> T:
    future = submit(work)
    with stopped_by(future.cancel):
        try:
            return future.result()
        except CancelledError:
            raise Stopped from None
