"""Turns the engine's reports on reading a prompt into `Progress` events with an estimate of the time left."""

import time
from collections.abc import Iterator

from reactcli.core.events import Progress
from reactcli.core.messages import Json

MIN_REPORTED_TOKENS = 100  # a bar for fewer tokens would only flicker


class ProgressMeter:
    """Follows one prompt, which the engine may read in several requests. Cached tokens are not counted."""

    def __init__(self, prompt_tokens: int) -> None:
        self._prompt_tokens = prompt_tokens
        self._cached_tokens: int | None = None
        self._done = 0
        self._started_at = time.monotonic()

    def update(self, event: Json) -> Iterator[Progress]:
        """Yield the progress that an event of the engine reports, if any."""
        report = event.get("prompt_progress")
        if not report:
            return
        if self._cached_tokens is None:
            self._cached_tokens = report["cache"]
        total = self._prompt_tokens - self._cached_tokens
        if total < MIN_REPORTED_TOKENS:
            return
        # A request may read the last token of the previous one again, but the bar never moves back.
        done = min(max(report["processed"] - self._cached_tokens, self._done), total)
        self._done = done
        if done == 0:
            self._started_at = time.monotonic()
            yield Progress(done, total)
        else:
            seconds_per_token = (time.monotonic() - self._started_at) / done
            yield Progress(done, total, seconds_per_token * (total - done))
