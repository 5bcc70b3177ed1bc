"""Times out a response that stays open but makes no progress, such as one with only keep-alives."""

import time
from collections.abc import Iterable, Iterator

from reactcli.core.errors import RetryableError
from reactcli.core.events import Notice

NOTICE_INTERVAL_SECONDS = 30.0


class IdleTimer:
    """Measures the time since a request was sent, or since its reply last made progress."""

    def __init__(self, host: str, limit_seconds: float) -> None:
        self.limit_seconds = limit_seconds
        self._host = host
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()
        self._next_notice = NOTICE_INTERVAL_SECONDS

    @property
    def _idle_seconds(self) -> float:
        return time.monotonic() - self._since

    def watch(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the chunks of a response, and raise if they have brought no progress for too long."""
        for chunk in chunks:
            yield chunk
            if self._idle_seconds > self.limit_seconds:
                raise self.build_error()

    def build_error(self) -> RetryableError:
        return RetryableError(
            f"{self._host} sent no output for {self.limit_seconds:g} s. "
            "For a slow model, raise that limit with -o idle_timeout=SECONDS."
        )

    def take_notice(self) -> Notice | None:
        """Return a notice about the wait, if one is due."""
        seconds = self._idle_seconds
        if seconds < self._next_notice:
            return None
        self._next_notice = seconds + NOTICE_INTERVAL_SECONDS
        return Notice(
            f"Waiting for {self._host}: no output for {seconds:.0f} s, of at most {self.limit_seconds:g} s."
        )
