"""Reads and searches parts of a text that is too long to send in full.

The text stays encoded as UTF-8, and is never copied as a whole. Lines and columns count from 1, and a column
is a byte position.
"""

import re
from collections.abc import Iterator
from typing import Any

from reactcli.core.errors import ToolError
from reactcli.core.plurals import format_count

END_MARKER = "[That is the end.]"

_CHUNK_BYTES = 2**20  # how much is searched at a time
_OVERLAP_BYTES = 2000  # how far a search reads past its chunk, in case the chunk ends inside a line
_LONG_LINE_CHARS = 10_000  # a longer line can count as several matches, one for each excerpt
_EXCERPT_SIZE = 400  # how much of a long line is shown around a match
# Group 1 matches a `$` in a regular expression that is neither escaped nor inside a character class.
_DOLLAR_ANCHOR = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(\$)")
# The prefixes of the header lines that begin a file, a page, a sheet or a slide.
_SECTION_HEADERS = (b'<file name="', b"[page ", b"[sheet ", b"[slide ")


def format_head_and_tail(text: bytes, max_bytes: int) -> str:
    """Return the start and the end of a text, and an index of the files in it, in about `max_bytes`."""
    index = _format_file_index(text, max_bytes // 3)
    remaining = max_bytes - len(index)
    head = text[: remaining * 2 // 3]
    tail = text[len(text) - remaining // 3 :]
    # Each part is trimmed to whole lines, unless that would remove more than half of it.
    last_newline = head.rfind(b"\n", len(head) // 2)
    if last_newline >= 0:
        head = head[: last_newline + 1]
    tail = tail[tail.find(b"\n", 0, len(tail) // 2) + 1 :]
    first_omitted = head.count(b"\n") + 1
    last_omitted = text.count(b"\n", 0, len(text) - len(tail) - 1) + 1
    gap = f"[... lines {first_omitted} to {last_omitted} are left out ...]"
    parts = [index, _decode_slice(head).rstrip("\n"), gap, _decode_slice(tail)]
    return "\n".join(part for part in parts if part)


def _format_file_index(text: bytes, max_chars: int) -> str:
    """Return the name and first line number of each file in a bundle, or "" for any other text."""
    if not text.startswith(_SECTION_HEADERS[0]):
        return ""
    entries = []
    line = 1
    counted_to = 0
    remaining = max_chars
    for match in re.finditer(rb'(?m)^<file name="([^"\n]{1,300})"(?: note=".*")?>$', text):
        line += text.count(b"\n", counted_to, match.start())
        counted_to = match.start()
        entry = f"{_decode_slice(match[1])} ({line})"
        remaining -= len(entry) + 2
        if remaining < 0:
            entries.append("and more: search for <file name")
            break
        entries.append(entry)
    return f"[Its files, each with its first line: {', '.join(entries)}]"


def read_page(text: bytes, line: int, column: int, max_bytes: int) -> str:
    """Return as many numbered lines as fit, from the given line and column, and say where to continue."""
    line_start = _find_line_start(text, line)
    offset = min(line_start + column - 1, _find_line_end(text, line_start))
    remaining = max_bytes
    lines: list[str] = []
    while offset < len(text):
        end = _find_line_end(text, offset)
        if end - offset > remaining:
            if lines:
                return "\n".join([*lines, f"[Go on with line={line}.]"])
            end = _find_character_start(text, offset + remaining)
            next_page_hint = f"[Go on with line={line}, column={end - line_start + 1}.]"
            return f"{line}\t{_decode_slice(text[offset:end])}\n{next_page_hint}"
        lines.append(f"{line}\t{_decode_slice(text[offset:end]).rstrip()}")
        remaining -= end - offset + len(f"{line}\t\n")
        line += 1
        line_start = end + 1
        offset = line_start
    return "\n".join([*lines, END_MARKER])


def read_from_line(text: bytes, line: int) -> str:
    """Return all the text from the given line on, without line numbers."""
    start = _find_line_start(text, line) if line > 1 else 0
    return text[start:].decode(errors="replace")


def search(text: bytes, query: str, line: int, column: int, max_chars: int) -> str:
    """Return as many numbered matching lines as fit, from the given line and column, and the match count."""
    line_start = _find_line_start(text, line)
    start = min(line_start + column - 1, _find_line_end(text, line_start))
    for pattern in _compile_patterns(query):
        if result := _format_matches(text, _find_matches(text, pattern, start), max_chars):
            return result
    scope = f" from line {line} on" if line > 1 else ""
    return f"No line matches {query!r}{scope}. Try fewer or other words."


def _compile_patterns(query: str) -> Iterator[Any]:
    """Yield the query as a literal pattern, and then as a regular expression if it could be one.

    The literal pattern comes first because `[error]` or `f(x)` is seldom meant as a regular expression.
    """
    import regex  # unlike `re`, it supports a timeout

    flags = regex.IGNORECASE | regex.MULTILINE
    yield regex.compile(regex.escape(query), flags)
    if re.search(r"[][\\|.*+?(){^$]", query):
        try:
            yield regex.compile(_DOLLAR_ANCHOR.sub(_make_anchor_accept_crlf, query), flags)
        except (regex.error, RecursionError):
            return


def _make_anchor_accept_crlf(match: re.Match[str]) -> str:
    return r"(?=\r?$)" if match[1] else match[0]


def _find_matches(text: bytes, pattern: Any, start: int) -> Iterator[int]:
    """Yield the byte offsets of the matches: at most one per line, or one per excerpt of a long line."""
    offset = start
    while offset < len(text):
        newline = text.find(b"\n", offset + _CHUNK_BYTES, offset + 2 * _CHUNK_BYTES)
        chunk_end = newline + 1 if newline >= 0 else offset + 2 * _CHUNK_BYTES
        chunk = text[offset : chunk_end + _OVERLAP_BYTES].decode(errors="surrogateescape")
        # These two count characters of the chunk, while `offset` counts bytes of the text.
        position = 0
        previous_match = 0
        while position < len(chunk):
            match = _search_with_timeout(pattern, chunk, position)
            if not match:
                break
            offset += len(chunk[previous_match : match.start()].encode(errors="surrogateescape"))
            if offset >= min(chunk_end, len(text)):
                break
            yield offset
            previous_match = match.start()
            line_end = chunk.find("\n", previous_match, previous_match + _LONG_LINE_CHARS)
            position = line_end + 1 if line_end >= 0 else previous_match + _EXCERPT_SIZE // 2
        offset = chunk_end


def _search_with_timeout(pattern: Any, chunk: str, position: int) -> Any:
    try:
        return pattern.search(chunk, position, timeout=5, concurrent=True)
    except TimeoutError:
        raise ToolError("That pattern takes too long to match. Use a simpler one.") from None


def _format_matches(text: bytes, offsets: Iterator[int], max_chars: int) -> str:
    """Return the matching lines that fit in `max_chars` and a summary line, or "" if nothing matches."""
    entries: list[str] = []
    line = 1
    previous_offset = 0
    remaining = max_chars
    for offset in offsets:
        line += text.count(b"\n", previous_offset, offset)
        line_start = text.rfind(b"\n", 0, offset) + 1
        line_end = _find_line_end(text, offset)
        if line_end - line_start > _EXCERPT_SIZE:
            location = f"line={line}, column={offset - line_start + 1}"
            excerpt_start = max(line_start, offset - _EXCERPT_SIZE // 2)
            excerpt_end = min(line_end, offset + _EXCERPT_SIZE // 2)
            excerpt = _decode_slice(text[excerpt_start:excerpt_end])
            entry = f"{line}, column {excerpt_start - line_start + 1}\t{excerpt}"
        else:
            location = f"line={line}"
            entry = f"{line}\t{_decode_slice(text[line_start:line_end])}"
        entry = _find_section_headers(text, previous_offset, line_start) + entry.rstrip()
        remaining -= len(entry) + 1
        if remaining < 0 and entries:
            total = len(entries) + 1 + sum(1 for _ in offsets)
            summary = f"[{len(entries):,} of {total:,} matches. Search again with {location}.]"
            return "\n".join([*entries, summary])
        entries.append(entry)
        previous_offset = offset
    if not entries:
        return ""
    return "\n".join([*entries, f"[{format_count(len(entries), 'matching line')}]"])


def _find_section_headers(text: bytes, start: int, end: int) -> str:
    """Return the last file header between two offsets, and the last page, sheet or slide header after it."""
    headers = ""
    for prefix in _SECTION_HEADERS:
        offset = text.rfind(b"\n" + prefix, start, end) + 1
        is_on_first_line = start == 0 and end > 0 and text.startswith(prefix)
        if offset > 0 or is_on_first_line:
            header_end = min(_find_line_end(text, offset), offset + 200)
            headers += f"{_decode_slice(text[offset:header_end])}\n"
            start = offset
    return headers


def _find_line_start(text: bytes, line: int) -> int:
    """Return the offset at which a line starts. Raises ToolError if there is no such line."""
    offset = 0
    lines_to_skip = line - 1
    # Counting newlines a block at a time is much faster than finding each one.
    while offset < len(text):
        newline_count = text.count(b"\n", offset, offset + 65536)
        if newline_count >= lines_to_skip:
            for _ in range(lines_to_skip):
                offset = text.index(b"\n", offset) + 1
            break
        offset += 65536
        lines_to_skip -= newline_count
    if offset >= len(text):
        last_line = text.count(b"\n", 0, -1) + 1
        raise ToolError(f"There is no line {line}. The last is {last_line}.")
    return offset


def _find_line_end(text: bytes, offset: int) -> int:
    end = text.find(b"\n", offset)
    return len(text) if end < 0 else end


def _find_character_start(text: bytes, offset: int) -> int:
    """Return the nearest offset, at or before `offset`, at which a UTF-8 character starts."""
    for candidate in range(offset, offset - 4, -1):
        is_continuation_byte = text[candidate] & 0xC0 == 0x80
        if not is_continuation_byte:
            return candidate
    return offset


def _decode_slice(data: bytes) -> str:
    return data.decode(errors="replace").strip("\ufffd")  # a slice may start or end inside a character
