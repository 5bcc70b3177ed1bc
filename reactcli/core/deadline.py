"""The time limit and the cancellation of a run."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reactcli.core.errors import SIGNAL_POLL_SECONDS, InterruptError, LimitError, ReactError


class Deadline:
    """A time limit that any thread can cancel early.

    A deadline that has a parent expires no later than the parent. Cancelling either one cancels both.
    """

    def __init__(self, seconds: float | None = None, parent: "Deadline | None" = None) -> None:
        self._seconds = seconds
        self._expires_at = math.inf if seconds is None else time.monotonic() + seconds
        self._cancelled = threading.Event()
        self._cancel_callbacks: list[Callable[[], object]] = []
        if parent:
            self._cancelled = parent._cancelled
            self._cancel_callbacks = parent._cancel_callbacks
            if parent._expires_at < self._expires_at:
                self._seconds = parent._seconds
                self._expires_at = parent._expires_at

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    @property
    def remaining(self) -> float:
        """The number of seconds left, which is 0 after a cancellation."""
        if self.is_cancelled:
            return 0.0
        return max(0.0, self._expires_at - time.monotonic())

    def cancel(self) -> None:
        self._cancelled.set()
        for callback in list(self._cancel_callbacks):
            callback()

    @contextmanager
    def cancellable_copy(self) -> Iterator["Deadline"]:
        """Yield a deadline that ends when this one does, but that can also be cancelled on its own."""
        copy = Deadline()
        copy._seconds = self._seconds
        copy._expires_at = self._expires_at
        with self.on_cancel(copy.cancel):
            yield copy

    def error(self, last_error: object = "") -> ReactError:
        """Return the error that reports the cancellation or the timeout."""
        if self.is_cancelled:
            return InterruptError("Cancelled.")
        cause = f" Last fault: {last_error}" if last_error else ""
        return LimitError(
            f"Stopped at the time limit of {self._seconds:g} s; raise it with --timeout.{cause}"
        )

    def check(self) -> None:
        """Raise an error if the deadline has expired or was cancelled."""
        if not self.remaining:
            raise self.error()

    def sleep(self, seconds: float) -> None:
        """Sleep, but raise an error as soon as the deadline expires or is cancelled."""
        wake_at = time.monotonic() + min(seconds, self.remaining)
        while not self.is_cancelled and (seconds_left := wake_at - time.monotonic()) > 0:
            self._cancelled.wait(min(seconds_left, SIGNAL_POLL_SECONDS))
        self.check()

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback` if the deadline is cancelled before or during the block."""
        self._cancel_callbacks.append(callback)
        try:
            if self.is_cancelled:
                callback()
            yield
        finally:
            self._cancel_callbacks.remove(callback)

    @contextmanager
    def on_cancel_or_timeout(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback` if the deadline is cancelled or expires before or during the block."""
        timer = threading.Timer(min(self.remaining + 0.01, threading.TIMEOUT_MAX), callback)
        timer.daemon = True
        if self._expires_at != math.inf:
            timer.start()
        try:
            with self.on_cancel(callback):
                yield
        finally:
            timer.cancel()
