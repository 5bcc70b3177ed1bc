"""Times out a response that stays open but makes no progress, such as one with only keep-alives."""

import time
from collections.abc import Iterable, Iterator

from reactcli.core.errors import RetryableError
from reactcli.core.events import Notice
from reactcli.models.transport.endpoint import Endpoint

NOTICE_INTERVAL_SECONDS = 30.0


class IdleTimer:
    """Measures the time since a request was sent, or since its reply last made progress."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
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
            if self._idle_seconds > self._endpoint.idle_timeout:
                raise build_idle_error(self._endpoint)

    def take_notice(self) -> Notice | None:
        """Return a notice about the wait, if one is due."""
        seconds = self._idle_seconds
        if seconds < self._next_notice:
            return None
        self._next_notice = seconds + NOTICE_INTERVAL_SECONDS
        limit = self._endpoint.idle_timeout
        return Notice(
            f"Waiting for {self._endpoint.host}: no output for {seconds:.0f} s, of at most {limit:g} s."
        )


def build_idle_error(endpoint: Endpoint) -> RetryableError:
    return RetryableError(
        f"{endpoint.host} sent no output for {endpoint.idle_timeout:g} s. "
        "For a slow model, raise that limit with -o idle_timeout=SECONDS."
    )
