"""Keeps an Agent to one question at a time."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Result
from reactcli.loop.run import Run

WIND_UP_SECONDS = 5.0  # for a cancelled question to end


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current = Deadline()

    def take(self, start: Callable[[], Run], stop: Deadline) -> Generator[Event, None, None]:
        """The events of the run that `start` makes. The turn is over before the Result is given."""
        patience = WIND_UP_SECONDS if self._current.is_cancelled else 0
        if not self._lock.acquire(timeout=patience):
            raise UsageError(
                "This Agent is still answering another question. Wait for it, or use one Agent each."
            )
        try:
            self._current = stop
            with closing(start().events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    yield event
        finally:
            self._current = Deadline()
            self._lock.release()
        yield event
