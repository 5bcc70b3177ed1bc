"""How a question's changes and an open call are saved. Reading either raises ValueError if it is damaged."""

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
from reactcli.guard.snapshots.scanning import Snapshot

_CALL_HEADER = b"reactcli call 2\n"
_VERSION = re.compile(r"4[0-7]{4} |(10[0-7]{4}|1207[0-7]{2}) [0-9a-f]{40}")


class NewerFormatError(ValueError):
    pass


def encode_changes(changes: Changes) -> bytes:
    return _with_checksum(vars(changes) | {"format": FORMAT})


def decode_changes(data: bytes) -> Changes:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise NewerFormatError
        if fields["format"] == 1 and "checksum" not in fields:
            changes = Changes(**fields)
            is_intact = _is_plausible(changes)
        else:
            del fields["checksum"]
            changes = Changes(**fields)
            is_intact = _with_checksum(fields) == data
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError("a field is missing or of the wrong type") from error
    if not is_intact:
        raise ValueError("a field has been changed")
    return changes


def encode_call(call: OpenCall) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, protocol=5)  # JSON takes five times as long
    pickler.fast = True  # nothing here refers to itself, and looking for that takes most of the time
    pickler.dump(vars(call) | {"snapshot": vars(call.snapshot)})
    body = stream.getvalue()
    return b"".join([_CALL_HEADER, _crc(body), body])


def decode_call(data: bytes, modified: int) -> OpenCall:
    """`modified` is the time of the file, which in format 1 is when the call started."""
    if data.startswith(pickle.PROTO):
        return OpenCall(_decode_format_1_snapshot(data), started=modified, announced=modified)
    body = memoryview(data)[len(_CALL_HEADER) + 4 :]
    if not data.startswith(_CALL_HEADER + _crc(body)) or not body:
        raise ValueError("the checksum does not match")
    fields = pickle.loads(body)
    return OpenCall(**fields | {"snapshot": Snapshot(**fields["snapshot"])})


def _decode_format_1_snapshot(data: bytes) -> Snapshot:
    """Its stamps hold no inodes, so they are dropped, and every file is read again."""
    try:
        snapshot = Snapshot(**pickle.loads(data))
        is_intact = all(map(_is_path, snapshot.versions)) and all(
            map(_is_version, snapshot.versions.values())
        )
    except Exception as error:  # pickle has no one error for damage
        raise ValueError("it is no snapshot") from error
    if not is_intact:
        raise ValueError("a field has been changed")
    return replace(snapshot, stamps=dict.fromkeys(snapshot.versions, 0), has_inodes=False)


def _with_checksum(fields: dict[str, Any]) -> bytes:
    checksum = _crc(json.dumps(fields).encode()).hex()
    return json.dumps(fields | {"checksum": checksum}).encode()


def _crc(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _is_plausible(changes: Changes) -> bool:
    """Format 1 has no checksum, so its shape is all that can be checked."""
    paths = changes.before.keys()
    texts = [changes.question, *changes.hidden, *changes.uncovered, *changes.doubts.values()]
    numbers = [changes.position, changes.is_told, *changes.links.values()]
    return (
        os.path.isabs(changes.folder)
        and paths == changes.after.keys()
        and paths >= {*changes.doubts, *(changes.left or [])}
        and all(map(_is_path, paths))
        and all(map(_is_version, [*changes.before.values(), *changes.after.values()]))
        and all(isinstance(text, str) for text in texts)
        and all(isinstance(number, int) for number in numbers)
    )


def _is_path(path: str) -> bool:
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def _is_version(version: str | None) -> bool:
    return version is None or bool(_VERSION.fullmatch(version))
