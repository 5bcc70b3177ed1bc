"""Adapts the synchronous loop's event generator for async code."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from reactcli.agent.run_lock import CANCEL_GRACE_SECONDS
from reactcli.core.deadline import Deadline
from reactcli.core.events import Event
from reactcli.tools.event_loop import caller_event_loop


def to_async_stream(events: Generator[Event, None, None], deadline: Deadline) -> AsyncGenerator[Event, None]:
    """Return an async generator that advances `events` on a dedicated thread.

    Cancelling, closing or garbage-collecting the async generator cancels `deadline`.
    """
    stream = _iterate_on_thread(events, deadline)
    # asyncio would only close an abandoned generator some time later. The finalizer runs at once.
    weakref.finalize(stream, deadline.cancel)
    return stream


async def _iterate_on_thread(
    events: Generator[Event, None, None], deadline: Deadline
) -> AsyncGenerator[Event, None]:
    loop = asyncio.get_running_loop()
    context = copy_context()
    context.run(caller_event_loop.set, loop)
    # The event loop's default executor has few threads, which would limit the number of concurrent questions.
    executor = ThreadPoolExecutor(1, "reactcli-question")

    def next_event() -> Event | None:
        return context.run(next, events, None)

    try:
        while event := await loop.run_in_executor(executor, next_event):
            yield event
    finally:
        deadline.cancel()
        closed = loop.run_in_executor(executor, context.run, events.close)
        executor.shutdown(wait=False)
        await asyncio.wait([closed], timeout=CANCEL_GRACE_SECONDS)
