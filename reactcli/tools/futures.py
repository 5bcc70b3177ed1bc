"""Waits for futures without missing a Ctrl-C."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from reactcli.core.errors import SIGNAL_POLL_SECONDS, defer_signals

T = TypeVar("T")


def wait_for_any(*futures: Future[Any]) -> None:
    """Return when one of the futures has finished or has been cancelled."""
    while True:
        with defer_signals():  # A signal inside `wait` could leave a future's lock held.
            wait(futures, SIGNAL_POLL_SECONDS, FIRST_COMPLETED)
            if any(future.done() for future in futures):
                return


def wait_for_result(future: Future[T]) -> T:
    """Like `future.result()`, for code that may run on the main thread."""
    wait_for_any(future)
    return future.result()
