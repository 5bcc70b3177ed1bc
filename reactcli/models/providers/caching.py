"""Prompt caching for Claude, which caches only up to the blocks that a request marks.

A request reads an entry only if an earlier request marked the same block. So each request marks the end of
the system prompt, which other conversations share, and its own end, where the next request will read.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from reactcli.core.deadline import Deadline
from reactcli.core.messages import Json
from reactcli.models.base import Request

DEFAULT_MARKER: Json = {"type": "ephemeral"}
# Claude looks for an entry only in the 20 blocks before a marker. This is lower, to leave a margin.
_LOOKBACK_BLOCKS = 15
_MIN_CACHED_CHARS = 2000  # Claude caches no prompt of under 512 tokens.
_MAX_WARM_UP_SECONDS = 30.0


def choose_marker(request: Request, options: Json, unsupported: set[str]) -> Json | None:
    """Return the value for `cache_control`, which the user's options may set, or None for no caching."""
    if not request.is_cacheable or "cache markers" in unsupported:
        return None
    marker: Json | None = options.get("cache_control", DEFAULT_MARKER)
    return marker or None


def adapt(body: Json, error_text: str, unsupported: set[str]) -> str | None:
    """Work around a server that rejects the top-level marker, or all of them. Return what was changed."""
    if not re.search("cache_control|prompt.caching", error_text, re.IGNORECASE):
        return None
    if "cache_control" in body:
        unsupported.add("cache_control")
        return "The server rejects a top-level `cache_control`; retrying with it on the last block."
    if "cache markers" not in unsupported:
        unsupported.add("cache markers")
        return "The server rejects `cache_control`; retrying without prompt caching."
    return None


def mark_text(text: str, marker: Json) -> list[Json]:
    return [{"type": "text", "text": text, "cache_control": marker}]


def mark_turn(turn: Json, marker: Json) -> None:
    """Put the marker on the last block of a turn, in either the Messages or the Chat Completions format."""
    content = turn["content"]
    if isinstance(content, list):
        turn["content"] = [*content[:-1], {**content[-1], "cache_control": marker}]
    elif content:
        turn["content"] = mark_text(content, marker)


def mark_conversation(body: Json, marker: Json, unsupported: set[str]) -> None:
    """Mark the end of the request, so that the next one can read all of it from the cache."""
    turns = body["messages"]
    _mark_end_of_previous_request(turns, marker)
    if "cache_control" not in unsupported:
        body["cache_control"] = marker
    elif turns[-1]["role"] != "assistant":
        mark_turn(turns[-1], marker)


def _mark_end_of_previous_request(turns: list[Json], marker: Json) -> None:
    """Mark where the previous request ended, if a step with many calls has put that out of Claude's reach."""
    blocks = 0
    for index in reversed(range(1, len(turns))):
        turn = turns[index]
        blocks += len(turn["content"]) if isinstance(turn["content"], list) else 1
        blocks += len(turn.get("tool_calls", ()))
        if turn["role"] == "assistant":
            if blocks > _LOOKBACK_BLOCKS:
                mark_turn(turns[index - 1], marker)
            return


class CacheWarmUp:
    """Holds back concurrent requests until the first one with the same prompt has begun to be answered.

    An entry can only be read from then on, so rows of a batch that start together would each pay to write it.
    """

    def __init__(self) -> None:
        self._is_written: dict[str, threading.Event] = {}  # by system prompt

    @contextmanager
    def wait_for_turn(self, request: Request) -> Iterator[None]:
        """Send the request inside this block, and leave it when the reply begins."""
        is_written = threading.Event()
        size = len(request.system) + sum(len(tool.description) for tool in request.tools)
        if request.is_cacheable and size >= _MIN_CACHED_CHARS:
            first = self._is_written.setdefault(request.system, is_written)
            if first is not is_written:
                _wait(first, request.deadline)
        try:
            yield
        finally:
            is_written.set()


def _wait(event: threading.Event, deadline: Deadline) -> None:
    wait_limit = Deadline(_MAX_WARM_UP_SECONDS)
    while wait_limit.remaining and not event.wait(0.05):
        deadline.check()
