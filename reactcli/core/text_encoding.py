"""Decodes bytes to text. All decoding happens here, so that the result is the same in every locale."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from reactcli.core.errors import UsageError, Warn, ignore_warning

MAX_TEXT_BYTES = 10_000_000

# The list is short because chardet misreads short Western texts if it has more single-byte code pages to try.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030 big5 cp932 cp949"
WIDE_BOMS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # the byte order marks of UTF-16 and UTF-32
_NUL_RUN = re.compile(rb"\0+")
_MAX_LEADING_NULS = 500_000_000
_CHUNK_BYTES = 2**20
# How many invalid bytes a UTF-8 text may have per valid non-ASCII character, keyed by chardet's guess.
# Windows-1252 text seldom contains a valid UTF-8 sequence by chance, but text in a CJK encoding often does.
_MAX_BAD_BYTE_RATIO = {"Windows-1252": 3, "Windows-1251": 1}
_MAX_BAD_BYTE_RATIO_CJK = 0.3


def detect_encoding(data: bytes, source: str, warn: Warn = ignore_warning) -> str:
    """Return the encoding of `data`, and warn if it is a guess or if the text is damaged.

    `source` names the data in messages. Raises UsageError for binary data.
    """
    if b"\0" not in data and _is_utf8(data):  # chardet takes 0.1 s to import, and most runs do not need it
        return "utf-8-sig"
    import chardet

    has_many_nuls = looks_binary(data)
    sample = data
    if not (has_many_nuls or data.startswith(WIDE_BOMS)):
        # chardet treats a stray NUL or the colour codes in a log as signs of binary data.
        sample = data.replace(b"\0", b"").replace(b"\x1b[", b"[")
    detected = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS.split())
    encoding = detected["encoding"]
    if encoding is None or (has_many_nuls and "\0" in data.decode(encoding, "replace")):
        raise UsageError(
            f"{source} is binary, not text: it holds NUL or control bytes. Convert it to text first."
        )
    if not encoding.lower().startswith(("utf-16", "utf-32")) and _is_damaged_utf8(sample, encoding):
        warn(f"{source} has some bytes that are not UTF-8 text, which are shown as \ufffd.")
        return "utf-8-sig"
    if detected["confidence"] < 1:
        warn(f"{source} is not UTF-8; reading it as {encoding}. Save it as UTF-8 if that is wrong.")
    return encoding


def iter_chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))


def _is_utf8(data: bytes) -> bool:
    try:
        for _ in codecs.iterdecode(iter_chunks(data), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _is_damaged_utf8(data: bytes, guessed_encoding: str) -> bool:
    """Return whether `data` is UTF-8 with a few invalid bytes.

    chardet rules out UTF-8 at the first invalid byte, and its guess would garble every accented character.
    """
    if data.startswith(codecs.BOM_UTF8) or guessed_encoding.lower().startswith("utf-8"):
        return True
    non_ascii_count = 0
    invalid_count = 0
    for text in codecs.iterdecode(iter_chunks(data), "utf-8", "replace"):
        non_ascii_count += len(text) - len(text.encode("ascii", "ignore"))
        invalid_count += text.count("\ufffd")
    max_ratio = _MAX_BAD_BYTE_RATIO.get(guessed_encoding, _MAX_BAD_BYTE_RATIO_CJK)
    return invalid_count <= (non_ascii_count - invalid_count) * max_ratio


def looks_binary(data: bytes) -> bool:
    """Return whether `data` has NULs throughout, meaning more than one run of NULs per ten lines.

    A few runs are allowed because a crash can leave one or two in a log file.
    """
    if b"\0" not in data or data.startswith(WIDE_BOMS):
        return False
    max_runs = (data.count(b"\n") + 9) // 10
    excess_runs = islice(_NUL_RUN.finditer(data), max_runs, None)
    return next(excess_runs, None) is not None


def read_file_sample(stream: BinaryIO) -> bytes:
    """Return enough of a file's start for `looks_binary`, skipping any leading run of NULs."""
    sample = stream.read(8000)
    while sample and not sample.strip(b"\0") and stream.tell() < _MAX_LEADING_NULS:
        sample = stream.read(_CHUNK_BYTES)
    if sample.startswith(bytes(4)):
        after_nuls = sample.lstrip(b"\0")[:8000] + stream.read(8000)
        return after_nuls or sample
    return sample


def decode(data: bytes, source: str, warn: Warn = ignore_warning) -> str:
    """Return `data` as text, in its detected encoding. Raises UsageError for binary data."""
    text = data.decode(detect_encoding(data, source, warn), "replace")
    return replace_nuls(text).lstrip("\ufeff")


def replace_nuls(text: str) -> str:
    """Replace each run of NULs with a single replacement character, as if it were one invalid byte."""
    return re.sub("\0+", "\ufffd", text) if "\0" in text else text


def read_bytes(stream: BinaryIO, source: str, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Read a stream to its end. Raises UsageError if it is longer than `max_bytes`."""
    buffer = io.BytesIO()
    # A single read of `max_bytes` would make Python allocate that much memory up front.
    while chunk := stream.read(_CHUNK_BYTES):
        if buffer.tell() + len(chunk) > max_bytes:
            raise UsageError(f"{source} is over the limit of {max_bytes // 1_000_000} MB. Pass a part of it.")
        buffer.write(chunk)
        if len(chunk) < _CHUNK_BYTES:  # on a terminal, another read would wait for a second Ctrl-D
            break
    return buffer.getvalue()


def read_file(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Return a file's bytes. Raises UsageError if it is unreadable or larger than `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise UsageError(f"{path} is over the limit of {max_bytes // 1_000_000:,} MB. Pass a part of it.")
        with path.open("rb") as stream:
            return read_bytes(stream, str(path), max_bytes)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(stream: BinaryIO, source: str, warn: Warn = ignore_warning) -> str:
    return decode(read_bytes(stream, source), source, warn)


def read_text(path: Path, warn: Warn = ignore_warning) -> str:
    return decode(read_file(path), str(path), warn)


def read_text_with_lf(path: Path, warn: Warn = ignore_warning) -> str:
    """Return a file's text with LF line endings. Use this for config files, where the kind is irrelevant."""
    return re.sub("\r+\n?", "\n", read_text(path, warn))


def decode_argument(argument: str, source: str, warn: Warn = ignore_warning) -> str:
    """Decode a command-line argument by its original bytes, regardless of the locale."""
    return decode(os.fsencode(argument), source, warn)


def sanitize_surrogates(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which cannot be sent to an API or saved as UTF-8."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fold_case(text: str) -> str:
    """Return the text casefolded and normalized to NFC, for caseless comparison."""
    import unicodedata

    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
