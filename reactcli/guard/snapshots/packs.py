"""Reads and writes git pack files (see `git help gitformat-pack`) that contain only blobs, with no deltas.

One pack contains everything that a snapshot adds, so two fsync calls make any number of files durable.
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
_LARGE_OFFSET = 1 << 31  # an offset with this bit set is an index into a table of 8-byte offsets


class PackWriter:
    """Builds one pack in a temporary directory, which `cleanup` removes."""

    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self._directory = directory
        self._temp_directory = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tmp_", dir=directory))
        )
        self._stream = cleanup.enter_context((self._temp_directory / "pack").open("w+b"))
        self._size = self._stream.write(_PACK_HEADER + bytes(4))  # the count is filled in at the end
        self._entries: dict[bytes, tuple[int, int]] = {}  # the CRC and offset of each blob

    def add(self, blob: str, content: bytes) -> None:
        name = bytes.fromhex(blob)
        if name in self._entries:
            return
        entry = _encode_entry_header(len(content)) + zlib.compress(content, 1)
        self._entries[name] = zlib.crc32(entry), self._size
        self._size += self._stream.write(entry)

    def finish(self) -> list[Path]:
        """Sync the pack and its index to disk, then rename them into place and return their paths."""
        self._stream.seek(len(_PACK_HEADER))
        self._stream.write(struct.pack(">I", len(self._entries)))
        self._stream.seek(0)
        checksum = hashlib.file_digest(self._stream, _sha1).digest()
        _write_durably(self._stream, checksum)
        with (self._temp_directory / "idx").open("wb") as stream:
            _write_durably(stream, self._build_index(checksum))
        # git names a pack by its checksum. A random name stops an identical pack from replacing one in use.
        name = f"pack-{os.urandom(_NAME_SIZE).hex()}"
        return [
            (self._temp_directory / kind).replace(self._directory / f"{name}.{kind}")
            for kind in ("pack", "idx")
        ]

    def _build_index(self, pack_checksum: bytes) -> bytes:
        names = sorted(self._entries)
        first_bytes = [name[0] for name in names]
        counts = [bisect_right(first_bytes, byte) for byte in range(256)]
        crcs = []
        offsets = []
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
    """Map each blob id to its start and end offset in the pack. Empty if the index is missing or corrupt."""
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
    for position, offset in enumerate(struct.unpack_from(f">{count}I", index, offsets_start)):
        if offset >= _LARGE_OFFSET:
            (offset,) = struct.unpack_from(
                ">Q", index, offsets_start + 4 * count + 8 * (offset - _LARGE_OFFSET)
            )
        name_start = _NAMES_START + position * _NAME_SIZE
        names[offset] = index[name_start : name_start + _NAME_SIZE].hex()
    starts = sorted(names)
    return {names[start]: (start, end) for start, end in zip(starts, [*starts[1:], pack_end], strict=False)}


def read_entry(pack: Path, start: int, end: int) -> bytes:
    """Return an entry's content, which the caller must verify. Raises OSError or zlib.error."""
    with pack.open("rb") as stream:
        stream.seek(start)
        entry = stream.read(max(end - start, 0))
    last_header_byte = next((position for position, byte in enumerate(entry) if byte < 0x80), 0)
    return zlib.decompress(entry[last_header_byte + 1 :])


def _encode_entry_header(size: int) -> bytes:
    """Encode the header of a pack entry.

    The first byte has the type and the lowest four bits of the size, and each later byte has seven more bits.
    A byte's top bit is set if another byte follows.
    """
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
