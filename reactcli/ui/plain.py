"""The terminal without Rich: the real stdin and stdout, warnings, and outside text made safe to show."""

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

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_masks: list[Callable[[str], str]] = []


def escaped(text: str) -> str:
    """Every control character written out, so that nothing can hide or move."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def safe(text: str) -> str:
    """Like `escaped`, but colours and Windows line ends are dropped as noise."""
    return escaped(_COLOUR.sub("", text).replace("\r\n", "\n"))


def hide_in_warnings(mask: Callable[[str], str]) -> None:
    _masks.append(mask)


def warn(text: str) -> None:
    for mask in _masks:
        text = mask(text)
    with suppress(OSError):  # a closed stderr must not cost the answer
        sys.stderr.write(f"reactcli: {safe(text)}\n")


class Stdout:
    """The real stdout, kept for results. Whatever else is printed, by any process, goes to stderr."""

    def __init__(self) -> None:
        self.stream: TextIO = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
        os.dup2(2, 1)
        self.is_terminal = self.stream.isatty()

    def line(self, text: str) -> None:
        try:
            self.stream.write(f"{safe(text) if self.is_terminal else text}\n")
            self.stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())  # or exiting would try again
            if isinstance(error, BrokenPipeError):
                raise SystemExit(141) from None  # as a filter does when `head` has read enough
            raise UsageError(f"Cannot write to stdout: {error.strerror}.") from None

    def json(self, value: object) -> None:
        self.line(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(value)))


@cache
def stdout() -> Stdout:
    return Stdout()


@cache
def stdin() -> BufferedReader:
    """The real stdin. From now on a tool that reads a pipe or a file there gets nothing of it."""
    private = os.fdopen(os.dup(0), "rb")
    if not private.isatty():
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
    return private
