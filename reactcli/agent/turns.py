"""Keeps an Agent to one question at a time."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Output, Result
from reactcli.loop.run import Run

Events = Generator[Event, None, None]

WIND_UP_SECONDS = 5.0  # for a cancelled question to end


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current = Deadline()
        self._paused: tuple[threading.Thread, Events] | None = None  # a run that waits for its reader

    def take(self, start: Callable[[], Run], stop: Deadline) -> Events:
        """The events of the run that `start` makes. The turn is over before the Result is given."""
        self._wait_for_turn()
        self._current = stop
        try:
            with closing(start().events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    if isinstance(event, Output):
                        continue
                    self._paused = threading.current_thread(), events
                    yield event
                    if self._current is not stop:
                        raise UsageError("This stream has ended: the Agent was asked another question.")
                    self._paused = None
        finally:
            if self._current is stop:
                self._current, self._paused = Deadline(), None
                self._lock.release()
        yield event

    def _wait_for_turn(self) -> None:
        """A thread that has left a stream half read takes that stream's turn."""
        paused = self._paused
        if paused and paused[0] is threading.current_thread():
            self._paused = None
            paused[1].close()
        elif not self._lock.acquire(timeout=WIND_UP_SECONDS if self._current.is_cancelled else 0):
            raise UsageError(
                "This Agent is still answering another question. "
                "Wait for it, close its stream, or use one Agent each."
            )
