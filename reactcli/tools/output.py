"""A tool's result as text of a bounded size."""

import io
import re
import threading
from copy import copy

from reactcli.guard.secrets import Secrets
from reactcli.media.kinds import kind_of
from reactcli.media.terminal import Terminal

MAX_OBSERVATION = 20_000  # characters
MAX_KEPT = 64_000_000  # bytes of a clipped result, for the model to search

_CONTROL = re.compile("[\0-\6\x0e-\x1a\x1c-\x1f]")
_CUT = re.compile(r"\n\[\.\.\. the rest of the ([\d,]+) bytes was not kept \.\.\.\]")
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


def note_of_cut(size: int) -> str:
    """The last line of an output of which only the start is kept."""
    return f"\n[... the rest of the {size:,} bytes was not kept ...]"


def size_before_cut(kept: bytes) -> str:
    """As `note_of_cut` writes it. Empty if the output is whole."""
    found = _CUT.search(kept[-2000:].decode(errors="replace"))
    return found[1] if found else ""


def start_of(text: str) -> bytes:
    """As much of a masked result as is kept."""
    data = text.encode(errors="replace")
    if len(data) <= MAX_KEPT:
        return data
    return data[:MAX_KEPT] + note_of_cut(len(data)).encode()


class BoundedOutput:
    """Takes any amount of output and gives its two ends, with no secret cut in two."""

    def __init__(self, limit: int, secrets: Secrets) -> None:
        self._kept = io.BytesIO()
        self._half = max(limit - 400, 200) // 2  # leaves room for notes, so that nothing is clipped twice
        self._mask, self._spare = secrets.mask_bytes, secrets.longest
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, data: bytes) -> None:
        kept = self._half + self._spare
        room = kept - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-kept:]
        self._size += len(data)
        self._kept.write(data[: max(MAX_KEPT - self._kept.tell(), 0)])

    def whole(self) -> bytes | None:
        """All of it, up to a limit, if `text` leaves some out."""
        if not self.is_cut or is_binary(self._head):
            return None
        if self._size > MAX_KEPT:
            self._kept.truncate(self._kept.seek(MAX_KEPT - self._spare))  # which may hold part of a secret
            self._kept.write(note_of_cut(self._size).encode())
        return self._mask(self._kept.getvalue())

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
        if is_binary(self._head):
            return _not_shown(self._size)
        missing = self._size - 2 * self._half
        if missing <= 0:
            return output_text(self._head + self._tail)
        if self._size == len(self._head) + len(self._tail):
            whole = self._mask(self._head + self._tail)
            if len(whole) <= 2 * self._half:
                return output_text(whole)
            head, tail = whole[: self._half], whole[-self._half :]
        else:  # only the spare bytes can hold the part of a secret that masking would miss
            head, tail = self._mask(self._head), self._mask(self._tail)
            head, tail = head[: max(len(head) - self._spare, 0)], tail[self._spare :]
        return f"{output_text(head)}\n[... {missing:,} bytes left out ...]\n{output_text(tail)}"


class CommandOutput(BoundedOutput):
    """What a terminal would show of a process's output. Another thread may read it while more comes."""

    def __init__(self, limit: int, secrets: Secrets, is_raw: bool = False) -> None:
        super().__init__(limit, secrets)
        self._terminal = None if is_raw else Terminal(self._add_lines, secrets.mask)
        self.may_have_lost_data = False
        self._is_first = True
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            if data and self._is_first:
                self._is_first = False
                if is_binary(data):
                    self._terminal = None
            if self._terminal:
                self._terminal.feed(data)
            else:
                super().add(data)

    def _add_lines(self, text: str) -> None:
        super().add(text.encode())

    def finish(self) -> None:
        with self._lock:
            if self._terminal:
                self._terminal.finish()
                self.may_have_lost_data = self._terminal.may_have_lost_data
            self._terminal = None

    def text(self) -> str:
        with self._lock:
            if not self._terminal:
                return super().text()
            so_far = copy(self)
            so_far._kept = io.BytesIO()
            so_far._add_lines(self._terminal.screen())
        return BoundedOutput.text(so_far)


def is_binary(start: bytes) -> bool:
    return kind_of(start) not in (None, "RTF") or is_garbled(start[:4000].decode(errors="replace"))


def is_garbled(text: str) -> bool:
    """Text may hold NULs, as from `find -print0`, or be in another encoding. Binary data does both."""
    return len(_CONTROL.findall(text)) > len(text) / 50 and text.count("\ufffd") > max(len(text) / 50, 3)


def output_text(data: bytes) -> str:
    if is_binary(data):
        return _not_shown(len(data))
    return data.decode(errors="replace").replace("\0", "\\0")


def _not_shown(size: int) -> str:
    return f"[{size:,} bytes of binary data, not shown]"
