"""Serialises `Changes` and `OpenCall`. The decoders raise ValueError if the data is corrupt."""

import io
import json
import os
import pickle
import re
import zlib
from dataclasses import replace
from typing import Any

from reactcli.guard.snapshots.calls import OpenCall
from reactcli.guard.snapshots.changes import FORMAT, Changes
from reactcli.guard.snapshots.scanner import Snapshot

_CALL_HEADER = b"reactcli call 2\n"
_VERSION = re.compile(r"4[0-7]{4} |(10[0-7]{4}|1207[0-7]{2}) [0-9a-f]{40}")


class NewerFormatError(ValueError):
    pass


def encode_changes(changes: Changes) -> bytes:
    return _encode_with_checksum(vars(changes) | {"format": FORMAT})


def decode_changes(data: bytes) -> Changes:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise NewerFormatError
        if fields["format"] == 1 and "checksum" not in fields:
            changes = Changes(**fields)
            is_intact = _is_well_formed(changes)
        else:
            del fields["checksum"]
            changes = Changes(**fields)
            is_intact = _encode_with_checksum(fields) == data
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError("a field is missing or of the wrong type") from error
    if not is_intact:
        raise ValueError("a field has been changed")
    return changes


def encode_call(call: OpenCall) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, protocol=5)  # JSON takes five times as long
    pickler.fast = True  # skips cycle detection, which is unnecessary here and takes most of the time
    pickler.dump(vars(call) | {"snapshot": vars(call.snapshot)})
    body = stream.getvalue()
    return b"".join([_CALL_HEADER, _compute_crc(body), body])


def decode_call(data: bytes, mtime: int) -> OpenCall:
    """Decode an open call. `mtime` is the file's mtime, which format 1 uses as the call's start time."""
    if data.startswith(pickle.PROTO):
        return OpenCall(_decode_format_1_snapshot(data), started=mtime, announced=mtime)
    body = memoryview(data)[len(_CALL_HEADER) + 4 :]
    if not data.startswith(_CALL_HEADER + _compute_crc(body)) or not body:
        raise ValueError("the checksum does not match")
    fields = pickle.loads(body)
    return OpenCall(**fields | {"snapshot": Snapshot(**fields["snapshot"])})


def _decode_format_1_snapshot(data: bytes) -> Snapshot:
    """Decode a format 1 snapshot. Its stamps have no inodes, so they are reset and every file is reread."""
    try:
        snapshot = Snapshot(**pickle.loads(data))
        versions = snapshot.versions
        is_intact = all(map(_is_valid_path, versions)) and all(map(_is_valid_version, versions.values()))
    except Exception as error:  # pickle can raise almost any exception for corrupt data
        raise ValueError("the data is not a snapshot") from error
    if not is_intact:
        raise ValueError("a field has been changed")
    return replace(snapshot, stamps=dict.fromkeys(snapshot.versions, 0), has_inodes=False)


def _encode_with_checksum(fields: dict[str, Any]) -> bytes:
    checksum = _compute_crc(json.dumps(fields).encode()).hex()
    return json.dumps(fields | {"checksum": checksum}).encode()


def _compute_crc(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _is_well_formed(changes: Changes) -> bool:
    """Validate the types and structure of format 1 changes, which have no checksum."""
    paths = changes.before.keys()
    texts = [changes.question, *changes.hidden, *changes.uncovered, *changes.doubts.values()]
    numbers = [changes.position, changes.is_told, *changes.links.values()]
    return (
        os.path.isabs(changes.folder)
        and paths == changes.after.keys()
        and paths >= {*changes.doubts, *(changes.left or [])}
        and all(map(_is_valid_path, paths))
        and all(map(_is_valid_version, [*changes.before.values(), *changes.after.values()]))
        and all(isinstance(text, str) for text in texts)
        and all(isinstance(number, int) for number in numbers)
    )


def _is_valid_path(path: str) -> bool:
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def _is_valid_version(version: str | None) -> bool:
    return version is None or bool(_VERSION.fullmatch(version))
