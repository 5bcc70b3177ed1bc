"""Collects a tool's output and truncates it to a size that a model can take."""

import io
import re
import threading
from copy import copy

from reactcli.guard.secrets import Secrets
from reactcli.media.file_types import detect_file_type
from reactcli.media.terminal import TerminalRenderer

MAX_OBSERVATION_CHARS = 20_000
MAX_STORED_BYTES = 64_000_000  # How much of a truncated result is stored for the model to search.

_CONTROL_CHARACTER = re.compile("[\0-\6\x0e-\x1a\x1c-\x1f]")
_TRUNCATION_NOTE = re.compile(r"\n\[\.\.\. the rest of the ([\d,]+) bytes was not kept \.\.\.\]")
_OMISSION_NOTE = re.compile(r"\[\.\.\. [\d,]+ \w+ left out \.\.\.\]")
_HINT = re.compile(r"\n\[hint: [^\n]{1,4000}\]\Z")


def get_observation_limit(context: int | None) -> int:
    """Return the maximum length of an Observation in characters, for a context window of `context` tokens.

    For a small model this is about an eighth of the window, so that one result cannot fill it.
    """
    return min(MAX_OBSERVATION_CHARS, max(context // 2, 1000)) if context else MAX_OBSERVATION_CHARS


def append_hint(text: str, hint: str) -> str:
    """Append a hint line, unless `hint` is empty. Hints are never truncated, and `replay` ignores them."""
    if not hint:
        return text
    one_line = " ".join(hint.splitlines())
    return f"{text}\n[hint: {one_line[:4000]}]"


def split_hint(text: str) -> tuple[str, str]:
    """Return the text without its final hint line, and that line (empty if there is none)."""
    match = _HINT.search(text, max(len(text) - 4010, 0))
    return (text[: match.start()], match[0]) if match else (text, "")


def is_truncated(text: str) -> bool:
    """Return whether the middle of a result has been left out."""
    return _OMISSION_NOTE.search(text) is not None


def format_truncation_note(size: int) -> str:
    """Return the line that ends a stored output of which only the start was kept."""
    return f"\n[... the rest of the {size:,} bytes was not kept ...]"


def find_original_size(stored: bytes) -> str:
    """Return the original size as written in the truncation note, or "" if the output is complete."""
    match = _TRUNCATION_NOTE.search(stored[-2000:].decode(errors="replace"))
    return match[1] if match else ""


def encode_for_storage(text: str) -> bytes:
    """Encode a result for storage, truncated to MAX_STORED_BYTES. Its secrets must be masked already."""
    data = text.encode(errors="replace")
    if len(data) <= MAX_STORED_BYTES:
        return data
    return data[:MAX_STORED_BYTES] + format_truncation_note(len(data)).encode()


class BoundedOutput:
    """Collects any amount of output and shows its start and end, without exposing part of a secret."""

    def __init__(self, limit: int, secrets: Secrets) -> None:
        self._stored = io.BytesIO()
        # Leave space for notes, so that the result is not truncated a second time.
        self._half_limit = max(limit - 400, 200) // 2
        self._mask = secrets.mask_bytes
        # Extra bytes kept in the head and the tail, so that a secret at the boundary can still be masked.
        self._margin = secrets.max_secret_bytes
        self._head = b""
        self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        max_bytes = self._half_limit + self._margin
        free_in_head = max_bytes - len(self._head)
        self._head += data[:free_in_head]
        self._tail = (self._tail + data[free_in_head:])[-max_bytes:]
        self._size += len(data)
        self._stored.write(data[: max(MAX_STORED_BYTES - self._stored.tell(), 0)])

    def get_full_output(self) -> bytes | None:
        """Return the masked output up to MAX_STORED_BYTES, or None if it is binary or `text` shows it all."""
        if not self.is_truncated or is_binary(self._head):
            return None
        if self._size > MAX_STORED_BYTES:
            # Drop the margin, which may end in part of a secret.
            self._stored.truncate(self._stored.seek(MAX_STORED_BYTES - self._margin))
            self._stored.write(format_truncation_note(self._size).encode())
        return self._mask(self._stored.getvalue())

    @property
    def is_truncated(self) -> bool:
        return self._size > 2 * self._half_limit

    def get_recent_text(self) -> str:
        """Return the end of the output so far, without an unfinished last word that may start a secret."""
        text = self.text()[-2000:]
        if self._margin and text[-1:].strip():
            return text.removesuffix(text.rsplit(maxsplit=1)[-1])
        return text

    def text(self) -> str:
        """Return the output, with its middle left out if it is over the limit."""
        if is_binary(self._head):
            return _format_binary_note(self._size)
        omitted = self._size - 2 * self._half_limit
        if omitted <= 0:
            return decode_output(self._head + self._tail)
        if self._size == len(self._head) + len(self._tail):
            masked = self._mask(self._head + self._tail)
            if len(masked) <= 2 * self._half_limit:
                return decode_output(masked)
            head = masked[: self._half_limit]
            tail = masked[-self._half_limit :]
        else:
            # Masking misses a partial secret. One can only be in a margin, so drop the margins.
            head = self._mask(self._head)
            head = head[: max(len(head) - self._margin, 0)]
            tail = self._mask(self._tail)[self._margin :]
        return f"{decode_output(head)}\n[... {omitted:,} bytes left out ...]\n{decode_output(tail)}"


class CommandOutput(BoundedOutput):
    """A process's output as a terminal would show it. Another thread may read it while it is written."""

    def __init__(self, limit: int, secrets: Secrets, is_raw: bool = False) -> None:
        super().__init__(limit, secrets)
        self._terminal = None if is_raw else TerminalRenderer(self._add_lines, secrets.mask)
        self.may_have_lost_data = False
        self._is_first_chunk = True
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            if data and self._is_first_chunk:
                self._is_first_chunk = False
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
            # The lines on the screen may still change, so add them to a copy.
            snapshot = copy(self)
            snapshot._stored = io.BytesIO()
            snapshot._add_lines(self._terminal.screen())
        return BoundedOutput.text(snapshot)


def is_binary(start: bytes) -> bool:
    return detect_file_type(start) not in (None, "RTF") or is_garbled(start[:4000].decode(errors="replace"))


def is_garbled(text: str) -> bool:
    """Return whether decoded bytes have both many control characters and many decoding errors.

    Either one alone may be text: `find -print0` writes NULs, and text may be in another encoding.
    """
    has_controls = len(_CONTROL_CHARACTER.findall(text)) > len(text) / 50
    return has_controls and text.count("\ufffd") > max(len(text) / 50, 3)


def decode_output(data: bytes) -> str:
    """Return output as text with its NULs escaped, or a placeholder if it is binary."""
    if is_binary(data):
        return _format_binary_note(len(data))
    return data.decode(errors="replace").replace("\0", "\\0")


def _format_binary_note(size: int) -> str:
    return f"[{size:,} bytes of binary data, not shown]"
