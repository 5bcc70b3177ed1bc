"""Takes the changes of secret files out of what a command such as `git diff` or `git log -p` prints."""

import codecs
import os
import re
from contextlib import suppress
from pathlib import Path

from reactcli.core.walking import up_to_repository
from reactcli.guard.secrets.files import SETTINGS_FILES, SecretFiles

NOT_SHOWN = b"[the changes are not shown, since this file holds secrets]\n"
_LONGEST_HEADER = 10_000  # bytes
_MARKERS = (b"diff --", b": trailing whitespace", b"indent")  # output with none of them needs no filter

_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_FILE_HEADER = re.compile(rb"([|*\\/ ]*)diff --(?:git|cc|combined) (.+)")  # after the lines of --graph
# `git diff --check` follows each of these with the line that it is about.
_WHITESPACE_ERROR = re.compile(rb"(.+):\d+: (?:trailing whitespace|[a-z ]*indent)")
_HUNK_HEADER = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


class DiffFilter:
    """Takes the output in pieces of any size, and gives it back without the hunks of secret files."""

    def __init__(self) -> None:
        self._unfinished_line = b""
        self._secret_files: SecretFiles | None = None
        self._is_in_secret_file = False
        self._has_said_so = False
        self._indent = 0
        self._lines_left = 0.0  # of the hunk. A line that both versions have counts twice

    def feed(self, data: bytes) -> bytes:
        data = self._unfinished_line + data
        end = data.rfind(b"\n") + 1
        lines, rest = data[:end], data[end:]
        if self._is_in_secret_file or any(marker in lines for marker in _MARKERS):
            lines = b"".join(self._filter(line + b"\n") for line in lines.split(b"\n")[:-1])
        if self._is_in_secret_file or _may_begin_a_header(rest):
            self._unfinished_line = rest[:_LONGEST_HEADER] if self._lines_left > 0 else rest
            if len(self._unfinished_line) <= _LONGEST_HEADER:
                return lines
        self._unfinished_line = b""
        return lines + rest

    def finish(self) -> bytes:
        rest, self._unfinished_line = self._unfinished_line, b""
        return self._filter(rest) if rest else b""

    def _filter(self, line: bytes) -> bytes:
        plain = _COLOUR.sub(b"", line)
        header = _FILE_HEADER.match(plain)
        if header and (self._lines_left <= 0 or not header[1]):
            self._is_in_secret_file = self._names_a_secret_file(header[2])
            self._indent, self._lines_left, self._has_said_so = len(header[1]), 0, False
            return line
        if self._lines_left <= 0 and (error := _WHITESPACE_ERROR.match(plain)):
            self._is_in_secret_file = self._names_a_secret_file(error[1])
            self._indent, self._lines_left, self._has_said_so = 0, int(self._is_in_secret_file), False
            return line
        if not self._is_in_secret_file:
            return line
        plain = plain[self._indent :]
        if hunk := _HUNK_HEADER.match(plain):
            self._lines_left = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif plain.startswith((b"@@@", b"GIT binary patch")):  # these run to the next file
            self._lines_left = float("inf")
        elif self._lines_left <= 0:
            return line
        elif plain.startswith((b" ", b"\n")):
            self._lines_left -= 2
        elif not plain.startswith(b"\\"):
            self._lines_left -= 1
        if self._has_said_so:
            return b""
        self._has_said_so = True
        return NOT_SHOWN

    def _names_a_secret_file(self, names: bytes) -> bool:
        """Names may hold spaces, and their prefixes can be set, so every reading is tried."""
        here = Path.cwd()
        self._secret_files = self._secret_files or SecretFiles(here)
        repository = up_to_repository(here)[-1]
        names = names.rstrip(b"\r")
        if b'"' in names:
            with suppress(ValueError):
                names = codecs.escape_decode(names.replace(b'"', b""))[0]
        words = os.fsdecode(names).replace("\0", "").split(" ")[:20]
        readings = {" ".join(words[start:]) for start in range(len(words))}
        readings |= {" ".join(words[:end]) for end in range(1, len(words))}
        readings |= {name.partition("/")[2] for name in readings}
        if any(os.path.basename(name) in SETTINGS_FILES for name in readings):
            return True  # the token may be what the change removes
        return any(self._secret_files.includes(repository / name) for name in readings if name)


def _may_begin_a_header(start: bytes) -> bool:
    """Any other unfinished line, such as a progress bar, is passed on at once."""
    if len(start) > _LONGEST_HEADER:
        return False
    text = _COLOUR.sub(b"", start).lstrip(b"|*\\/ ").partition(b"\x1b")[0]
    return b"diff --".startswith(text[:7])
