"""The one place where bytes become text, the same way in every locale."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from reactcli.core.errors import UsageError, Warn, ignore

MAX_TEXT_BYTES = 10_000_000

# With more one-byte code pages to choose from, chardet misreads a short Western text.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030 big5 cp932 cp949"
WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_NULS = re.compile(rb"\0+")
_MOST_LEADING_NULS = 500_000_000
# How many bad bytes a UTF-8 text may have for each accented character, by what chardet takes it for instead.
# A text in Windows-1252 seldom holds a valid UTF-8 sequence by chance, and one in an Asian encoding often.
_MAX_BAD_BYTE_RATIO = {"Windows-1252": 3, "Windows-1251": 1}
_MAX_BAD_BYTE_RATIO_CJK = 0.3


def encoding_of(data: bytes, source: str, warn: Warn = ignore) -> str:
    """The encoding of a text, with a warning if it is a guess or damaged. Binary data is refused."""
    if b"\0" not in data and _is_utf8(data):  # chardet takes 0.1 s to load, and most runs have no need of it
        return "utf-8-sig"
    import chardet

    has_many_nuls, sample = looks_binary(data), data
    if not (has_many_nuls or data.startswith(WIDE_MARKS)):
        # chardet takes a stray NUL and a log's colours for signs of binary data.
        sample = data.replace(b"\0", b"").replace(b"\x1b[", b"[")
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS.split())
    encoding = found["encoding"]
    if encoding is None or (has_many_nuls and "\0" in data.decode(encoding, "replace")):
        raise UsageError(
            f"{source} is binary, not text: it holds NUL or control bytes. Convert it to text first."
        )
    if not encoding.lower().startswith(("utf-16", "utf-32")) and _is_damaged_utf8(sample, encoding):
        warn(f"{source} has some bytes that are not UTF-8 text, which are shown as \ufffd.")
        return "utf-8-sig"
    if found["confidence"] < 1:
        warn(f"{source} is not UTF-8; reading it as {encoding}. Save it as UTF-8 if that is wrong.")
    return encoding


def in_pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + 2**20] for start in range(0, len(data), 2**20))


def _is_utf8(data: bytes) -> bool:
    try:
        for _ in codecs.iterdecode(in_pieces(data), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _is_damaged_utf8(data: bytes, guess: str) -> bool:
    """chardet rules UTF-8 out at the first bad byte, and its guess would then garble every other accent."""
    if data.startswith(codecs.BOM_UTF8) or guess.lower().startswith("utf-8"):
        return True
    not_ascii = bad = 0
    for text in codecs.iterdecode(in_pieces(data), "utf-8", "replace"):
        not_ascii += len(text) - len(text.encode("ascii", "ignore"))
        bad += text.count("\ufffd")
    return bad <= (not_ascii - bad) * _MAX_BAD_BYTE_RATIO.get(guess, _MAX_BAD_BYTE_RATIO_CJK)


def looks_binary(data: bytes) -> bool:
    """Whether it has NULs throughout. A crash leaves only a run or two among a log's lines."""
    if b"\0" not in data or data.startswith(WIDE_MARKS):
        return False
    most_runs = (data.count(b"\n") + 9) // 10
    return next(islice(_NULS.finditer(data), most_runs, None), None) is not None


def read_start(stream: BinaryIO) -> bytes:
    """Enough for `looks_binary`, from past any run of NULs that the file begins with."""
    start = stream.read(8000)
    while start and not start.strip(b"\0") and stream.tell() < _MOST_LEADING_NULS:
        start = stream.read(2**20)
    if start.startswith(bytes(4)):
        rest = start.lstrip(b"\0")[:8000] + stream.read(8000)
        return rest or start
    return start


def decode(data: bytes, source: str, warn: Warn = ignore) -> str:
    return without_nuls(data.decode(encoding_of(data, source, warn), "replace")).lstrip("\ufeff")


def without_nuls(text: str) -> str:
    """Each run of them counts as one bad byte."""
    return re.sub("\0+", "\ufffd", text) if "\0" in text else text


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
