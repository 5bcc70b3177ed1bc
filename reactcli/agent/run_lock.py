"""The lock that lets an Agent answer only one question at a time."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Output, Result
from reactcli.loop.run import Run

Events = Generator[Event, None, None]

CANCEL_GRACE_SECONDS = 5.0  # How long to wait for a cancelled run to end.


class RunLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder = Deadline()  # The run that holds the lock is identified by its deadline.
        # While that run is suspended at a yield, these are the thread that consumes it and its generator.
        self._suspended: tuple[threading.Thread, Events] | None = None

    def run_exclusively(self, start_run: Callable[[], Run], deadline: Deadline) -> Events:
        """Acquire the lock, start a run and yield its events. The lock is released before the Result."""
        self._acquire()
        self._holder = deadline
        try:
            with closing(start_run().events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    if isinstance(event, Output):
                        continue
                    self._suspended = (threading.current_thread(), events)
                    yield event
                    if self._holder is not deadline:
                        raise UsageError("This stream has ended: the Agent was asked another question.")
                    self._suspended = None
        finally:
            if self._holder is deadline:
                self._holder = Deadline()
                self._suspended = None
                self._lock.release()
        yield event

    def _acquire(self) -> None:
        """Acquire the lock, or raise UsageError if another run holds it.

        If this thread has abandoned a partly consumed stream, that run is closed and its lock is taken over.
        """
        suspended = self._suspended  # Read once, because another thread may replace it.
        if suspended:
            thread, events = suspended
            if thread is threading.current_thread():
                self._suspended = None
                events.close()
                return
        timeout = CANCEL_GRACE_SECONDS if self._holder.is_cancelled else 0
        if not self._lock.acquire(timeout=timeout):
            raise UsageError(
                "This Agent is still answering another question. "
                "Wait for it, close its stream, or use a separate Agent for each question."
            )
