"""Terminal I/O that does not import Rich: the real stdin and stdout, warnings, and text sanitization."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BufferedReader
from typing import TextIO

from reactcli.core.errors import UsageError
from reactcli.core.messages import to_json

_CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_warning_masks: list[Callable[[str], str]] = []


def escape_controls(text: str) -> str:
    """Return the text with control characters escaped, so that it cannot hide output or move the cursor."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def sanitize(text: str) -> str:
    """Return untrusted text ready to show: drop colour codes, convert CRLF to LF, escape other controls."""
    return escape_controls(_COLOUR_CODE.sub("", text).replace("\r\n", "\n"))


def add_warning_mask(mask: Callable[[str], str]) -> None:
    """Register a function that masks secrets in every later warning."""
    _warning_masks.append(mask)


def warn(text: str) -> None:
    for mask in _warning_masks:
        text = mask(text)
    with suppress(OSError):  # A closed stderr must not prevent the answer from being printed.
        sys.stderr.write(f"reactcli: {sanitize(text)}\n")


class Stdout:
    """The real stdout, reserved for results. Anything else printed, even by a child, goes to stderr."""

    def __init__(self) -> None:
        self.stream: TextIO = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
        os.dup2(2, 1)
        self.is_terminal = self.stream.isatty()

    def line(self, text: str) -> None:
        try:
            self.stream.write(f"{sanitize(text) if self.is_terminal else text}\n")
            self.stream.flush()
        except OSError as error:
            # Redirect to /dev/null, or the flush at exit would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            if isinstance(error, BrokenPipeError):
                raise SystemExit(141) from None  # Exit as if by SIGPIPE, like a filter piped to `head`.
            raise UsageError(f"Cannot write to stdout: {error.strerror}.") from None

    def json(self, value: object) -> None:
        self.line(_CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", to_json(value)))


@cache
def stdout() -> Stdout:
    return Stdout()


@cache
def stdin() -> BufferedReader:
    """Return the real stdin. If it is a pipe or a file, tools that read stdin get /dev/null from now on."""
    real_stdin = os.fdopen(os.dup(0), "rb")
    if not real_stdin.isatty():
        with open(os.devnull, "rb") as devnull:
            os.dup2(devnull.fileno(), 0)
    return real_stdin
