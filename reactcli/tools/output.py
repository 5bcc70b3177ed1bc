"""A tool's result as text of a bounded size."""

import dataclasses
import inspect
import json
from collections.abc import Iterator
from typing import Any

from reactcli.core.decoding import decode
from reactcli.core.errors import UsageError

MAX_OBSERVATION = 20_000  # characters


def observation_limit(context: int | None) -> int:
    """About an eighth of a small model's context, so that one result cannot fill it."""
    return min(MAX_OBSERVATION, max(context // 2, 1000)) if context else MAX_OBSERVATION


def clip(text: str, limit: int = MAX_OBSERVATION) -> str:
    """Keep the head and the tail, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    kept = max(limit - 60, 2) // 2
    return f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters left out ...]\n{text[-kept:]}"


class BoundedOutput:
    """Takes any amount of output and keeps its two ends."""

    def __init__(self, limit: int) -> None:
        self._half = max(limit - 400, 200) // 2  # leaves room for notes, so that nothing is clipped twice
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]
        self._size += len(data)

    def text(self) -> str:
        if missing := self._size - len(self._head) - len(self._tail):
            head, tail = (end.decode(errors="replace") for end in (self._head, self._tail))
            return f"{head}\n[... {missing:,} bytes left out ...]\n{tail}"
        return as_text(self._head + self._tail)


def as_text(result: Any) -> str:
    if result is None:
        return ""
    if isinstance(result, bytes):
        try:
            return decode(result, "output")
        except UsageError:
            return result.decode(errors="replace").replace("\0", "\\0")
    if isinstance(result, dict | list | tuple | set) or (_plain(result) != str(result)):
        try:
            return json.dumps(result, ensure_ascii=False, default=_plain)
        except (TypeError, ValueError):  # keys that JSON lacks, or a cycle
            pass
    return str(result)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return list(value) if isinstance(value, set | frozenset) else str(value)


def drain(items: Iterator[Any], limit: int) -> str:
    """A generator's items, one a line."""
    output = BoundedOutput(limit)
    for item in items:
        output.add(as_text(item).removesuffix("\n").encode(errors="replace") + b"\n")
    return output.text().removesuffix("\n")
