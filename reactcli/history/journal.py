"""The conversation file: JSON Lines, only ever appended to. docs/conversations.md describes the format."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from reactcli.core.decoding import decode, read_file
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, Observation, Reply, Started, User, to_json
from reactcli.core.prices import Charge
from reactcli.guard.secrets import Mask, masked
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.records import (
    Called,
    Delegated,
    End,
    Permitted,
    Program,
    Record,
    Setup,
    Summary,
    Undo,
    Waiting,
    attachments_in,
)

FORMAT = 2
MAX_JOURNAL_BYTES = 1_000_000_000

_HEADER_START = b'{"type": "conversation", "format": '
_TYPES: dict[str, Any] = {
    kind.__name__.lower(): kind
    for kind in (
        Setup,
        User,
        Reply,
        Observation,
        Summary,
        Charge,
        Started,
        Waiting,
        Permitted,
        Undo,
        End,
        Program,
        Called,
    )
}


@dataclass(frozen=True)
class Journal:
    """A file that has been read and checked."""

    path: Path
    header: Json
    conversation: Conversation
    sound_bytes: int  # all but a torn last line


def make_header(**facts: object) -> Json:
    return {"type": "conversation", "format": FORMAT, **facts}


def encode(entries: Iterable[Record | Json], mask: Mask = str) -> bytes:
    lines = []
    for entry in entries:
        data = entry if isinstance(entry, dict) else record_to_dict(entry)
        line = json.dumps(data, ensure_ascii=False, default=vars)
        if mask(line) != line:  # only its strings are masked, so that it stays JSON
            line = to_json(masked(json.loads(line), mask))
        lines.append(f"{line}\n")
    return "".join(lines).encode(errors="backslashreplace")  # which is JSON's own escape for a lone surrogate


def record_to_dict(record: Record) -> Json:
    if isinstance(record, Delegated):
        return {"type": "delegated", "tool": record.tool, "record": record_to_dict(record.record)}
    data = {"type": type(record).__name__.lower(), **vars(record)}
    if attachments := data.pop("attachments", None):
        data["attachments"] = [attachment.to_dict() for attachment in attachments]
    for optional in ("is_json", "files", "files_digest", "digests"):
        if not data.get(optional):
            data.pop(optional, None)
    return data


def read_journal(path: Path) -> Journal:
    data = read_file(path, MAX_JOURNAL_BYTES)
    header, conversation = None, Conversation(id=path.stem)
    if _is_torn_header(data):
        return Journal(path, make_header(), conversation, 0)
    is_wide = b"\0" in data[:8]  # a recording that an editor saved as UTF-16
    *lines, last = _lines(decode(data, str(path)).encode() if is_wide else data)
    sound_bytes = len(data)
    if _is_json(last):
        lines.append(last)
    else:
        sound_bytes -= len(last)
    for number, line in enumerate(lines, 1):
        try:
            if header is None and line.strip():
                header = _read_header(line, path)
            elif line.strip():
                conversation.add(_up_to_date(_read_record(json.loads(line)), conversation))
        except (ValueError, RecursionError) as error:
            cause = "it is not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(
                f"{path} is damaged at line {number}: {cause}. The file is left as it is."
            ) from None
    if header is None:
        raise UsageError(f"{path} holds no conversation.")
    for attachment in attachments_in(conversation.records):
        attachment.keep_in(blobs.folder_of(path.absolute()) / attachment.sha256)
    return Journal(path, header, conversation, sound_bytes)


def _up_to_date(record: Record, conversation: Conversation) -> Record:
    """Version 0.2 called a job answered though nobody could approve one of its calls."""
    if not (isinstance(record, End) and record.status == "answered"):
        return record
    if conversation.is_job and conversation.unapproved:
        return replace(
            record, status="unapproved", error="A call needed approval, and nobody could be asked."
        )
    return record


def last_setup(path: Path) -> Setup | None:
    """What a conversation last ran with, without reading it all. `read_journal` reports any damage."""
    for line in reversed(_lines(read_file(path, MAX_JOURNAL_BYTES))):
        if b'"setup"' in line:
            with suppress(ValueError, RecursionError):
                if isinstance(record := _read_record(json.loads(line)), Setup):
                    return record
    return None


def may_be_waiting(path: Path) -> bool:
    """Whether calls have waited since the last answer, without parsing. `Conversation.pending` is exact."""
    data = read_file(path, MAX_JOURNAL_BYTES)
    return data.rfind(b'{"type": "waiting"') > data.rfind(b'\n{"type": "end", "status": "answered"')


def is_journal(path: Path) -> bool:
    if not os.path.isfile(path):  # opening a pipe would wait for a writer
        return False
    with suppress(OSError, ValueError, AttributeError), path.open("rb") as stream:
        first = stream.readline(65536)
        return _is_torn_header(first) or json.loads(first).get("type") == "conversation"
    return False


def _is_torn_header(data: bytes) -> bool:
    """Whether this is all that was written of a conversation's first line, as when the disk filled."""
    is_start = bool(data) and _HEADER_START.startswith(data[: len(_HEADER_START)])
    return is_start and len(_lines(data)) == 1 and not _is_json(data)


def _lines(data: bytes) -> list[bytes]:
    """The last is what follows the last line end, which may be nothing."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _read_header(line: bytes, path: Path) -> Json:
    header = json.loads(line)
    if (
        not isinstance(header, dict)
        or header.get("type") != "conversation"
        or type(header.get("format")) is not int
    ):
        raise UsageError(f"{path} is not a reactcli conversation: line 1 names no format.")
    if header["format"] > FORMAT:
        raise UsageError(
            f"{path} is in format {header['format']}, newer than {FORMAT}. Upgrade reactcli to open it."
        )
    return header


def _read_record(data: Any) -> Record:
    """Unknown keys are passed over. Raises ValueError."""
    kind = str(data.get("type")) if isinstance(data, dict) else ""
    if kind == "delegated":
        return Delegated(str(data.get("tool")), _read_record(data.get("record")))
    if kind not in _TYPES:
        raise ValueError("it is no known kind of record")
    try:
        record: Record = _validator(kind)(data)
    except ValueError as error:  # pydantic's ValidationError
        field = error.errors()[0]["loc"][-1]  # type: ignore[attr-defined]
        raise ValueError(f"its {field} is missing or wrong") from None
    return record


@cache
def _validator(kind: str) -> Callable[[Any], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(_TYPES[kind]).validate_python
