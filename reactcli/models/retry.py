"""Retries a request after a transient error, a limited number of times and with exponential backoff."""

import random
import time

from reactcli.core.errors import AccountError, ProviderError, RetryableError
from reactcli.core.events import Notice
from reactcli.models.base import Provider, ReplyStream, Request

DEFAULT_RETRIES = 3
DEFAULT_RATE_LIMIT_RETRIES = 8  # they take over 90 seconds, and so outlast a limit per minute
FIRST_WAIT = 0.5  # seconds
MAX_BACKOFF = 60.0  # seconds
MAX_REQUESTED_WAIT = 3600.0  # seconds. A provider that asks for more is not retried.


class RetryingProvider:
    """Wraps a provider and retries its transient errors. `max_retries` overrides both defaults."""

    def __init__(self, provider: Provider, max_retries: int | None = None) -> None:
        self._provider = provider
        self._max_retries = max_retries
        self._paused_until = 0.0  # shared between threads, so that one worker's 429 pauses a whole batch

    def reply(self, request: Request) -> ReplyStream:
        retries = 0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                request.deadline.sleep(pause)
            try:
                return (yield from self._provider.reply(request))
            except RetryableError as error:
                max_retries = self._get_max_retries(error)
                if retries >= max_retries and request.deadline.remaining:
                    tries = "tries" if retries else "try"
                    raise ProviderError(f"{error}\nGave up after {retries + 1} {tries}.") from None
                backoff = min(FIRST_WAIT * 2 ** min(retries, 30), MAX_BACKOFF) * random.uniform(0.75, 1.0)
                wait = max(backoff, error.retry_after or 0)
                if wait >= request.deadline.remaining:
                    raise request.deadline.error(error) from None
                if wait > MAX_REQUESTED_WAIT:
                    raise AccountError(f"{error}\nIt asks for a wait of {wait / 3600:.1f} hours.") from None
                if error.rate_limited:
                    self._paused_until = max(self._paused_until, time.monotonic() + wait)
                retries += 1
                yield Notice(f"{error} (retry {retries} of {max_retries} in {wait:.1f} s)")
                request.deadline.sleep(wait)

    def _get_max_retries(self, error: RetryableError) -> int:
        if self._max_retries is not None:
            return self._max_retries
        return DEFAULT_RATE_LIMIT_RETRIES if error.rate_limited else DEFAULT_RETRIES
