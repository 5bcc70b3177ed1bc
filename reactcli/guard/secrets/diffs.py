"""Removes changes to secret files from the output of commands such as `git diff` and `git log -p`."""

import codecs
import os
import re
from contextlib import suppress
from pathlib import Path

from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.guard.secrets.files import PACKAGE_CONFIG_FILES, SecretFiles

_OMISSION_NOTE = b"[the changes are not shown, since this file holds secrets]\n"
_MAX_HEADER_BYTES = 10_000
_MARKERS = (b"diff --", b": trailing whitespace", b"indent")  # output without these is not filtered

_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_FILE_HEADER = re.compile(rb"([|*\\/ ]*)diff --(?:git|cc|combined) (.+)")  # group 1 is --graph's prefix
# `git diff --check` prints the offending line after each of these messages.
_WHITESPACE_ERROR = re.compile(rb"(.+):\d+: (?:trailing whitespace|[a-z ]*indent)")
_HUNK_HEADER = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


class DiffFilter:
    """A streaming filter that accepts chunks of any size and drops the hunks of secret files."""

    def __init__(self) -> None:
        self._partial_line = b""
        self._secret_files: SecretFiles | None = None
        self._is_in_secret_file = False
        self._has_emitted_note = False
        self._indent = 0
        self._lines_left = 0.0  # in the current hunk, where a context line counts twice

    def feed(self, data: bytes) -> bytes:
        data = self._partial_line + data
        end = data.rfind(b"\n") + 1
        lines = data[:end]
        rest = data[end:]
        if self._is_in_secret_file or any(marker in lines for marker in _MARKERS):
            lines = b"".join(self._filter_line(line + b"\n") for line in lines.split(b"\n")[:-1])
        if self._is_in_secret_file or _may_start_header(rest):
            self._partial_line = rest[:_MAX_HEADER_BYTES] if self._lines_left > 0 else rest
            if len(self._partial_line) <= _MAX_HEADER_BYTES:
                return lines
        self._partial_line = b""
        return lines + rest

    def finish(self) -> bytes:
        rest = self._partial_line
        self._partial_line = b""
        return self._filter_line(rest) if rest else b""

    def _filter_line(self, line: bytes) -> bytes:
        plain = _COLOUR.sub(b"", line)
        header = _FILE_HEADER.match(plain)
        if header and (self._lines_left <= 0 or not header[1]):
            self._is_in_secret_file = self._refers_to_secret_file(header[2])
            self._indent = len(header[1])
            self._lines_left = 0
            self._has_emitted_note = False
            return line
        if self._lines_left <= 0:
            whitespace_error = _WHITESPACE_ERROR.match(plain)
            if whitespace_error:
                self._is_in_secret_file = self._refers_to_secret_file(whitespace_error[1])
                self._indent = 0
                self._lines_left = 1 if self._is_in_secret_file else 0
                self._has_emitted_note = False
                return line
        if not self._is_in_secret_file:
            return line
        plain = plain[self._indent :]
        if hunk := _HUNK_HEADER.match(plain):
            self._lines_left = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif plain.startswith((b"@@@", b"GIT binary patch")):  # these continue until the next file
            self._lines_left = float("inf")
        elif self._lines_left <= 0:
            return line
        elif plain.startswith((b" ", b"\n")):
            self._lines_left -= 2
        elif not plain.startswith(b"\\"):
            self._lines_left -= 1
        if self._has_emitted_note:
            return b""
        self._has_emitted_note = True
        return _OMISSION_NOTE

    def _refers_to_secret_file(self, names: bytes) -> bool:
        """Return whether the file names in a header could refer to a secret file.

        Names may contain spaces and their prefixes are configurable, so every way to split them is tried.
        """
        cwd = Path.cwd()
        self._secret_files = self._secret_files or SecretFiles(cwd)
        repository = list_up_to_repo_root(cwd)[-1]
        names = names.rstrip(b"\r")
        if b'"' in names:
            with suppress(ValueError):
                names = codecs.escape_decode(names.replace(b'"', b""))[0]
        words = os.fsdecode(names).replace("\0", "").split(" ")[:20]
        candidates = {" ".join(words[start:]) for start in range(len(words))}
        candidates |= {" ".join(words[:end]) for end in range(1, len(words))}
        candidates |= {name.partition("/")[2] for name in candidates}
        if any(os.path.basename(name) in PACKAGE_CONFIG_FILES for name in candidates):
            return True  # the change may remove a token that the file no longer contains
        return any(self._secret_files.includes(repository / name) for name in candidates if name)


def _may_start_header(start: bytes) -> bool:
    """Return whether an incomplete line could become a file header, and so must be buffered.

    Other incomplete lines, such as progress bars, are passed through immediately.
    """
    if len(start) > _MAX_HEADER_BYTES:
        return False
    text = _COLOUR.sub(b"", start).lstrip(b"|*\\/ ").partition(b"\x1b")[0]
    return b"diff --".startswith(text[:7])
