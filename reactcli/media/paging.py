"""Parts of a text that is too long to send whole. The text stays UTF-8, and is never copied whole."""

import re
from collections.abc import Iterator
from typing import Any

from reactcli.core.errors import ToolError
from reactcli.core.words import counted

THE_END = "[That is the end.]"

_PIECE, _OVERLAP = 2**20, 2000  # bytes that are searched at a time; more of a line that is cut there
_LONG_LINE = 10_000  # characters. In a longer one, each stretch counts as a match
_LINE_END = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(\$)")  # a `$` that is neither escaped nor in a set
_AROUND = 400  # how much of a long line a match shows
_LANDMARKS = (b'<file name="', b"[page ", b"[sheet ", b"[slide ")  # lines that say where in a text one is


def ends_of(text: bytes, room: int) -> str:
    """Its start and its end, and the names of the files that it is made of, in about `room` bytes."""
    index = _index(text, room // 3)
    room -= len(index)
    head, tail = text[: room * 2 // 3], text[len(text) - room // 3 :]
    head = head[: head.rfind(b"\n", len(head) // 2) + 1 or None]
    tail = tail[tail.find(b"\n", 0, len(tail) // 2) + 1 :]
    first, last = head.count(b"\n") + 1, text.count(b"\n", 0, len(text) - len(tail) - 1) + 1
    gap = f"[... lines {first} to {last} are left out ...]"
    return "\n".join(filter(None, [index, _decoded(head).rstrip("\n"), gap, _decoded(tail)]))


def _index(text: bytes, room: int) -> str:
    if not text.startswith(_LANDMARKS[0]):
        return ""
    entries, line, counted_to = [], 1, 0
    for found in re.finditer(rb'(?m)^<file name="([^"\n]{1,300})"(?: note=".*")?>$', text):
        line, counted_to = line + text.count(b"\n", counted_to, found.start()), found.start()
        entries.append(f"{_decoded(found[1])} ({line})")
        if (room := room - len(entries[-1]) - 2) < 0:
            entries[-1] = "and more: search for <file name"
            break
    return f"[Its files, each with its first line: {', '.join(entries)}]"


def page(text: bytes, line: int, column: int, room: int) -> str:
    """Numbered lines from this place on, and where to go on. A column counts bytes."""
    begins = _start_of_line(text, line)
    at = min(begins + column - 1, _end_of_line(text, begins))
    shown: list[str] = []
    while at < len(text):
        end = _end_of_line(text, at)
        if end - at > room and shown:
            return "\n".join([*shown, f"[Go on with line={line}.]"])
        if end - at > room:
            end = _whole_character(text, at + room)
            return f"{line}\t{_decoded(text[at:end])}\n[Go on with line={line}, column={end - begins + 1}.]"
        shown.append(f"{line}\t{_decoded(text[at:end]).rstrip()}")
        room -= end - at + len(f"{line}\t\n")
        line, at, begins = line + 1, end + 1, end + 1
    return "\n".join([*shown, THE_END])


def from_line(text: bytes, line: int) -> str:
    return text[_start_of_line(text, line) if line > 1 else 0 :].decode(errors="replace")


def search(text: bytes, wanted: str, line: int, column: int, room: int) -> str:
    """The numbered lines from this place on that match, as many as fit, and how many there are."""
    begins = _start_of_line(text, line)
    start = min(begins + column - 1, _end_of_line(text, begins))
    for pattern in _readings(wanted):
        if shown := _listed(text, _matches(text, pattern, start), room):
            return shown
    return f"No line matches {wanted!r}{f' from line {line} on' * (line > 1)}. Try fewer or other words."


def _readings(wanted: str) -> Iterator[Any]:
    """As plain text first, since `[error]` or `f(x)` is seldom meant as a regular expression."""
    import regex  # unlike re it has a timeout

    flags = regex.IGNORECASE | regex.MULTILINE
    yield regex.compile(regex.escape(wanted), flags)
    if re.search(r"[][\\|.*+?(){^$]", wanted):
        try:
            yield regex.compile(_LINE_END.sub(_before_any_line_end, wanted), flags)
        except (regex.error, RecursionError):
            return


def _before_any_line_end(found: re.Match[str]) -> str:
    return r"(?=\r?$)" if found[1] else found[0]


def _matches(text: bytes, pattern: Any, start: int) -> Iterator[int]:
    """Where they begin: one for each line, or for each stretch of a long line."""
    while start < len(text):
        end = text.find(b"\n", start + _PIECE, start + 2 * _PIECE) + 1 or start + 2 * _PIECE
        piece = text[start : end + _OVERLAP].decode(errors="surrogateescape")
        position = seen = 0
        while position < len(piece) and (found := _find(pattern, piece, position)):
            start += len(piece[seen : found.start()].encode(errors="surrogateescape"))
            if start >= min(end, len(text)):
                break
            yield start
            seen = found.start()
            position = piece.find("\n", seen, seen + _LONG_LINE) + 1 or seen + _AROUND // 2
        start = end


def _find(pattern: Any, piece: str, position: int) -> Any:
    try:
        return pattern.search(piece, position, timeout=5, concurrent=True)
    except TimeoutError:
        raise ToolError("That pattern takes too long to match. Use a simpler one.") from None


def _listed(text: bytes, matches: Iterator[int], room: int) -> str:
    shown: list[str] = []
    line, seen, count = 1, 0, 0
    for at in matches:
        line += text.count(b"\n", seen, at)
        begins, end = text.rfind(b"\n", 0, at) + 1, _end_of_line(text, at)
        place, entry = f"line={line}", f"{line}\t{_decoded(text[begins : begins + _AROUND][: end - begins])}"
        if end - begins > _AROUND:
            left = max(begins, at - _AROUND // 2)
            place += f", column={at - begins + 1}"
            entry = (
                f"{line}, column {left - begins + 1}\t{_decoded(text[left : min(end, at + _AROUND // 2)])}"
            )
        entry = f"{_landmarks(text, seen, begins)}{entry.rstrip()}"
        if (room := room - len(entry) - 1) < 0 and shown:
            total = count + 1 + sum(1 for _ in matches)
            return "\n".join([*shown, f"[{count:,} of {total:,} matches. Search again with {place}.]"])
        shown.append(entry)
        seen, count = at, count + 1
    return "\n".join([*shown, f"[{counted(count, 'matching line')}]"]) if shown else ""


def _landmarks(text: bytes, start: int, end: int) -> str:
    """The last lines between two places that name a file, and a page or a sheet of it."""
    lines = ""
    for mark in _LANDMARKS:
        at = text.rfind(b"\n" + mark, start, end) + 1
        if at or (end and not start and text.startswith(mark)):
            lines, start = f"{lines}{_decoded(text[at : min(_end_of_line(text, at), at + 200)])}\n", at
    return lines


def _start_of_line(text: bytes, line: int) -> int:
    at, left = 0, line - 1
    while at < len(text) and (count := text.count(b"\n", at, at + 65536)) < left:
        at, left = at + 65536, left - count
    for _ in range(left if at < len(text) else 0):
        at = text.index(b"\n", at) + 1
    if at >= len(text):
        last = text.count(b"\n", 0, -1) + 1
        raise ToolError(f"There is no line {line}. The last is {last}.")
    return at


def _end_of_line(text: bytes, at: int) -> int:
    end = text.find(b"\n", at)
    return len(text) if end < 0 else end


def _whole_character(text: bytes, at: int) -> int:
    """The nearest place, at or before this one, where a character begins."""
    return next((place for place in range(at, at - 4, -1) if text[place] & 0xC0 != 0x80), at)


def _decoded(part: bytes) -> str:
    return part.decode(errors="replace").strip("\ufffd")  # a cut may fall inside a character
