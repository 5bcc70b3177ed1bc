"""A tool's result as text of a bounded size."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from typing import Any

from reactcli.guard.secrets import Secrets

MAX_OBSERVATION = 20_000  # characters

_HINT = re.compile(r"\n\[hint: [^\n]{1,4000}\]\Z")


def observation_limit(context: int | None) -> int:
    """About an eighth of a small model's context, so that one result cannot fill it."""
    return min(MAX_OBSERVATION, max(context // 2, 1000)) if context else MAX_OBSERVATION


def with_hint(text: str, hint: object) -> str:
    """Adds a line of advice, if there is any. It is never clipped, and `replay` does not compare it."""
    return f"{text}\n[hint: {' '.join(str(hint).splitlines())[:4000]}]" if hint else text


def split_hint(text: str) -> tuple[str, str]:
    found = _HINT.search(text, max(len(text) - 4010, 0))
    return (text[: found.start()], found[0]) if found else (text, "")


class BoundedOutput:
    """Takes any amount of output and keeps its two ends, with no secret cut in two."""

    def __init__(self, limit: int, secrets: Secrets) -> None:
        self._half = max(limit - 400, 200) // 2  # leaves room for notes, so that nothing is clipped twice
        self._mask, self._spare = secrets.mask, secrets.longest
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, data: bytes) -> None:
        kept = self._half + self._spare
        room = kept - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-kept:]
        self._size += len(data)

    @property
    def is_cut(self) -> bool:
        return self._size > 2 * self._half

    def latest(self) -> str:
        """The end of the output while more may come. A last word that may be half of a secret waits."""
        text = self.text()[-2000:]
        if self._spare and text[-1:].strip():
            return text.removesuffix(text.rsplit(maxsplit=1)[-1])
        return text

    def text(self) -> str:
        missing = self._size - 2 * self._half
        if missing <= 0:
            return as_text(self._head + self._tail)
        if self._size == len(self._head) + len(self._tail):
            whole = self._masked(self._head + self._tail)
            if len(whole) <= 2 * self._half:
                return as_text(whole)
            head, tail = whole[: self._half], whole[-self._half :]
        else:  # only the spare bytes can hold the part of a secret that masking would miss
            head, tail = self._masked(self._head), self._masked(self._tail)
            head, tail = head[: max(len(head) - self._spare, 0)], tail[self._spare :]
        return f"{as_text(head)}\n[... {missing:,} bytes left out ...]\n{as_text(tail)}"

    def _masked(self, data: bytes) -> bytes:
        return self._mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def as_text(result: Any) -> str:
    if result is None:
        return ""
    if isinstance(result, bytes):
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


def drain(items: Iterator[Any], output: BoundedOutput) -> str:
    """A generator's items, one a line."""
    for item in items:
        output.add(as_text(item).removesuffix("\n").encode(errors="replace") + b"\n")
    return output.text().removesuffix("\n")
