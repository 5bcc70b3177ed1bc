"""The one place where bytes become text, the same way in every locale."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from reactcli.core.errors import UsageError, Warn, ignore

MAX_TEXT_BYTES = 10_000_000

# With more one-byte code pages to choose from, chardet misreads a short Western text.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030 big5 cp932 cp949"


def encoding_of(data: bytes, source: str, warn: Warn = ignore) -> str:
    """The encoding of a text, with a warning if it is a guess. Binary data is refused."""
    if _is_utf8(data):  # chardet takes 0.1 s to load, and most runs have no need of it
        return "utf-8-sig"
    import chardet

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS.split())
    if found["encoding"] is None:
        raise _binary(source)
    if found["confidence"] < 1 and found["encoding"].lower().startswith("utf-8"):
        warn(f"{source} has some bytes that are not UTF-8 text.")
    elif found["confidence"] < 1:
        warn(f"{source} is not UTF-8; reading it as {found['encoding']}. Save it as UTF-8 if that is wrong.")
    return found["encoding"]


def in_pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + 2**20] for start in range(0, len(data), 2**20))


def _is_utf8(data: bytes) -> bool:
    try:
        return not any("\0" in text for text in codecs.iterdecode(in_pieces(data), "utf-8"))
    except UnicodeDecodeError:
        return False


def _binary(source: str) -> UsageError:
    return UsageError(
        f"{source} is binary, not text: it holds NUL or control bytes. Convert it to text first."
    )


def decode(data: bytes, source: str, warn: Warn = ignore) -> str:
    text = data.decode(encoding_of(data, source, warn), "replace")
    refuse_nul(text, source)
    return text.lstrip("\ufeff")


def refuse_nul(text: str, source: str) -> None:
    if "\0" in text:
        raise _binary(source)


def read_bytes(stream: BinaryIO, source: str, limit: int = MAX_TEXT_BYTES) -> bytes:
    data = io.BytesIO()
    while piece := stream.read(2**20):  # asked for the limit at once, Python would set that much aside
        if data.tell() + len(piece) > limit:
            raise UsageError(f"{source} is over the limit of {limit // 1_000_000} MB. Pass a part of it.")
        data.write(piece)
        if len(piece) < 2**20:  # a terminal would want a second Ctrl-D
            break
    return data.getvalue()


def read_file(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise UsageError(f"{path} is over the limit of {limit // 1_000_000:,} MB. Pass a part of it.")
        with path.open("rb") as stream:
            return read_bytes(stream, str(path), limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(stream: BinaryIO, source: str, warn: Warn = ignore) -> str:
    return decode(read_bytes(stream, source), source, warn)


def read_text(path: Path, warn: Warn = ignore) -> str:
    return decode(read_file(path), str(path), warn)


def read_lines_as_lf(path: Path, warn: Warn = ignore) -> str:
    """Read configuration, where the kind of line ending means nothing."""
    return re.sub("\r+\n?", "\n", read_text(path, warn))


def decode_argument(argument: str, warn: Warn = ignore) -> str:
    return decode(os.fsencode(argument), "The question", warn)


def encodable(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no API or file would take."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
