"""Tries again after a passing fault, a bounded number of times."""

import random
import time

from reactcli.core.errors import PassingError, ProviderError
from reactcli.core.events import Notice
from reactcli.models.base import Provider, ReplyStream, Request

RETRIES, RATE_LIMIT_RETRIES = 3, 5
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0


class Retrying:
    def __init__(self, provider: Provider, retries: int | None = None) -> None:
        self._provider, self._retries = provider, retries
        self._quiet_until = 0.0  # shared, so that one worker's 429 holds back a whole batch

    def reply(self, request: Request) -> ReplyStream:
        retries = 0
        while True:
            while (pause := self._quiet_until - time.monotonic()) > 0:
                request.deadline.sleep(pause)
            try:
                return (yield from self._provider.reply(request))
            except PassingError as error:
                allowed = self._allowed(error)
                if retries >= allowed and request.deadline.remaining:
                    tries = "tries" if retries else "try"
                    raise ProviderError(f"{error}\nGave up after {retries + 1} {tries}.") from None
                backoff = min(FIRST_WAIT * 2 ** min(retries, 30), LONGEST_WAIT) * random.uniform(0.75, 1.0)
                wait = min(backoff if error.retry_after is None else error.retry_after, LONGEST_WAIT)
                if wait >= request.deadline.remaining:
                    raise request.deadline.error(error) from None
                if error.rate_limited:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
                retries += 1
                yield Notice(f"{error} (retry {retries} of {allowed} in {wait:.1f} s)")
                request.deadline.sleep(wait)

    def _allowed(self, error: PassingError) -> int:
        if self._retries is not None:
            return self._retries
        return RATE_LIMIT_RETRIES if error.rate_limited else RETRIES
