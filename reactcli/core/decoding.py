"""The one place where bytes become text, the same way in every locale."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from reactcli.core.errors import UsageError

Warn = Callable[[str], None]

MAX_TEXT_BYTES = 10_000_000

_MARKS = [  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_WELL_FORMED = re.compile("[^\x00-\x7f\ufffd]")


def ignore(_warning: str) -> None:
    """A `Warn` for callers with nobody to tell."""


def decode(data: bytes, source: str, warn: Warn = ignore) -> str:
    """Read UTF-8, UTF-16, UTF-32 or, with a warning, Windows-1252. Refuse what is binary."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None) or _unmarked(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode(encoding, "replace")
        damaged = text.count("\ufffd")
        if encoding == "utf-8" and len(_WELL_FORMED.findall(text)) < damaged:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
            warning = f"{source} is not UTF-8; reading it as Windows-1252."
        else:
            warning = f"{source} is damaged {encoding.upper()}; {damaged} characters were replaced."
        if "\0" not in text:
            warn(warning)
    if "\0" in text or _is_mostly_controls(text[:4096]):
        raise UsageError(f"{source} is binary, not text. Convert it to text first.")
    return text.lstrip("\ufeff")


def _unmarked(data: bytes) -> str:
    """UTF-16 without its mark shows as a zero in every other byte."""
    even, odd = data[0:512:2], data[1:512:2]
    for zeros, letters, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) <= len(letters) / 20:
            return name
    return "utf-8"


def _is_mostly_controls(sample: str) -> bool:
    return len(re.findall("[\x01-\x06\x0e-\x1a\x1c-\x1f]", sample)) > max(4, len(sample) / 20)


def read_stream(stream: BinaryIO, source: str, warn: Warn = ignore, limit: int = MAX_TEXT_BYTES) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise UsageError(f"{source} is over the limit of {limit // 1_000_000} MB. Pass a part of it.")
    return decode(data, source, warn)


def read_text(path: Path, warn: Warn = ignore, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), warn, limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def read_lines_as_lf(path: Path, warn: Warn = ignore) -> str:
    """For configuration, where the kind of line ending means nothing."""
    return re.sub("\r+\n?", "\n", read_text(path, warn))


def decode_argument(argument: str, warn: Warn = ignore) -> str:
    return decode(os.fsencode(argument), "The question", warn)


def encodable(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no API or file would take."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
