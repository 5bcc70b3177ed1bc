"""When a question has to stop: at its time limit, or when it is cancelled."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reactcli.core.errors import InterruptError, LimitError, ReactError


class Deadline:
    """A time limit that any thread may cut short.

    One made `within` another ends no later than that, and to cancel either is to cancel both.
    """

    def __init__(self, seconds: float | None = None, within: "Deadline | None" = None) -> None:
        self._seconds = seconds
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._cancelled = threading.Event()
        self._stoppers: list[Callable[[], object]] = []
        if within:
            self._cancelled, self._stoppers = within._cancelled, within._stoppers
            if within._end < self._end:
                self._seconds, self._end = within._seconds, within._end

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    @property
    def remaining(self) -> float:
        if self.is_cancelled:
            return 0.0
        return max(0.0, self._end - time.monotonic())

    def cancel(self) -> None:
        self._cancelled.set()
        for stop in list(self._stoppers):
            stop()

    def error(self, last_fault: object = "") -> ReactError:
        if self.is_cancelled:
            return InterruptError("Cancelled.")
        cause = f" Last fault: {last_fault}" if last_fault else ""
        return LimitError(
            f"Stopped at the time limit of {self._seconds:g} s; raise it with --timeout.{cause}"
        )

    def check(self) -> None:
        if not self.remaining:
            raise self.error()

    def sleep(self, seconds: float) -> None:
        """Wait, and raise as soon as the deadline ends."""
        self._cancelled.wait(min(seconds, self.remaining))
        self.check()

    @contextmanager
    def on_cancel(self, stop: Callable[[], object]) -> Iterator[None]:
        """Call `stop` if the question is cancelled during this block."""
        self._stoppers.append(stop)
        try:
            if self.is_cancelled:
                stop()
            yield
        finally:
            self._stoppers.remove(stop)

    @contextmanager
    def on_end(self, stop: Callable[[], object]) -> Iterator[None]:
        """Call `stop` if the question is cancelled, or its time runs out, during this block."""
        timer = threading.Timer(min(self.remaining + 0.01, threading.TIMEOUT_MAX), stop)
        timer.daemon = True
        if self._end != math.inf:
            timer.start()
        try:
            with self.on_cancel(stop):
                yield
        finally:
            timer.cancel()
