"""Reads and writes git's pack files (`git help gitformat-pack`), for blobs that are stored whole.

A pack holds all that one snapshot adds, so two calls of fsync make any number of files durable.
"""

import hashlib
import os
import struct
import tempfile
import zlib
from bisect import bisect_right
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

_PACK_HEADER = b"PACK\0\0\0\2"
_INDEX_HEADER = b"\xfftOc\0\0\0\2"
_NAMES_START = len(_INDEX_HEADER) + 256 * 4
_NAME_SIZE = 20
_BLOB_TYPE = 3
_LARGE_OFFSET = 1 << 31  # an offset with this bit is the number of an entry in a table of 8-byte offsets


class PackWriter:
    """Builds one pack in a temporary directory, which `cleanup` removes."""

    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self._directory = directory
        self._drafts = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tmp_", dir=directory)))
        self._stream = cleanup.enter_context((self._drafts / "pack").open("w+b"))
        self._size = self._stream.write(_PACK_HEADER + bytes(4))  # the count is filled in at the end
        self._entries: dict[bytes, tuple[int, int]] = {}  # the CRC and the offset, by name

    def add(self, blob: str, content: bytes) -> None:
        name = bytes.fromhex(blob)
        if name in self._entries:
            return
        entry = _entry_header(len(content)) + zlib.compress(content, 1)
        self._entries[name] = zlib.crc32(entry), self._size
        self._size += self._stream.write(entry)

    def finish(self) -> list[Path]:
        """Returns the pack and its index. They are on disk before they get their names."""
        self._stream.seek(len(_PACK_HEADER))
        self._stream.write(struct.pack(">I", len(self._entries)))
        self._stream.seek(0)
        checksum = hashlib.file_digest(self._stream, _sha1).digest()
        _write_durably(self._stream, checksum)
        with (self._drafts / "idx").open("wb") as stream:
            _write_durably(stream, self._index(checksum))
        # Not named by its checksum, as git would: an equal pack must not replace one that is relied on.
        name = f"pack-{os.urandom(_NAME_SIZE).hex()}"
        return [(self._drafts / kind).replace(self._directory / f"{name}.{kind}") for kind in ("pack", "idx")]

    def _index(self, pack_checksum: bytes) -> bytes:
        names = sorted(self._entries)
        first_bytes = [name[0] for name in names]
        counts = [bisect_right(first_bytes, byte) for byte in range(256)]
        crcs, offsets = [], []
        large_offsets: list[int] = []
        for name in names:
            crc, offset = self._entries[name]
            crcs.append(crc)
            if offset < _LARGE_OFFSET:
                offsets.append(offset)
            else:
                offsets.append(_LARGE_OFFSET + len(large_offsets))
                large_offsets.append(offset)
        parts = [
            _INDEX_HEADER,
            struct.pack(">256I", *counts),
            *names,
            struct.pack(f">{2 * len(names)}I{len(large_offsets)}Q", *crcs, *offsets, *large_offsets),
            pack_checksum,
        ]
        index = b"".join(parts)
        return index + _sha1(index).digest()


def read_index(pack: Path) -> dict[str, tuple[int, int]]:
    """Where each object starts and ends in the pack. Empty if the index is missing or damaged."""
    try:
        index = pack.with_suffix(".idx").read_bytes()
        pack_end = pack.stat().st_size
    except FileNotFoundError:
        return {}
    if not index.startswith(_INDEX_HEADER) or _sha1(index[:-_NAME_SIZE]).digest() != index[-_NAME_SIZE:]:
        return {}
    (count,) = struct.unpack_from(">I", index, _NAMES_START - 4)
    offsets_start = _NAMES_START + count * (_NAME_SIZE + 4)
    names = {}
    for number, offset in enumerate(struct.unpack_from(f">{count}I", index, offsets_start)):
        if offset >= _LARGE_OFFSET:
            (offset,) = struct.unpack_from(
                ">Q", index, offsets_start + 4 * count + 8 * (offset - _LARGE_OFFSET)
            )
        name_start = _NAMES_START + number * _NAME_SIZE
        names[offset] = index[name_start : name_start + _NAME_SIZE].hex()
    starts = sorted(names)
    return {names[start]: (start, end) for start, end in zip(starts, [*starts[1:], pack_end], strict=False)}


def read_entry(pack: Path, start: int, end: int) -> bytes:
    """The content, which the caller must check against its name. Raises OSError or zlib.error."""
    with pack.open("rb") as stream:
        stream.seek(start)
        entry = stream.read(max(end - start, 0))
    last_of_header = next((number for number, byte in enumerate(entry) if byte < 0x80), 0)
    return zlib.decompress(entry[last_of_header + 1 :])


def _entry_header(size: int) -> bytes:
    """The type and four bits of the size, then seven bits to a byte. The top bit means that more follow."""
    header = bytearray([_BLOB_TYPE << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def _write_durably(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
    os.fsync(stream.fileno())


def _sha1(data: bytes = b"") -> "hashlib._Hash":
    return hashlib.sha1(data, usedforsecurity=False)
