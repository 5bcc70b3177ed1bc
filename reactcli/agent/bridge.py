"""Gives the synchronous loop's events to async code."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from reactcli.agent.turns import WIND_UP_SECONDS
from reactcli.core.deadline import Deadline
from reactcli.core.events import Event
from reactcli.tools.background import callers_loop


def bridged(events: Generator[Event, None, None], stop: Deadline) -> AsyncGenerator[Event, None]:
    """Takes each event on a thread of its own. Cancelling, closing or dropping the result cancels `stop`."""
    stream = _pull(events, stop)
    weakref.finalize(stream, stop.cancel)  # at once, where asyncio would close it some time later
    return stream


async def _pull(events: Generator[Event, None, None], stop: Deadline) -> AsyncGenerator[Event, None]:
    loop, context = asyncio.get_running_loop(), copy_context()
    context.run(callers_loop.set, loop)
    # Not the loop's own executor, whose few threads would cap how many questions overlap.
    thread = ThreadPoolExecutor(1, "reactcli-question")

    def next_event() -> Event | None:
        return context.run(next, events, None)

    try:
        while event := await loop.run_in_executor(thread, next_event):
            yield event
    finally:
        stop.cancel()
        closed = loop.run_in_executor(thread, context.run, events.close)
        thread.shutdown(wait=False)
        await asyncio.wait([closed], timeout=WIND_UP_SECONDS)
