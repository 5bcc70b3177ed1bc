"""Reads and encodes the journal, the append-only JSON Lines file that holds a conversation.

docs/conversations.md describes the format.
"""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, Observation, Reply, Started, User, to_json
from reactcli.core.prices import Charge
from reactcli.core.text_encoding import decode, read_file
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.migration import migrate_record
from reactcli.history.records import (
    Allowed,
    Called,
    Delegated,
    Dumped,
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

FORMAT = 3
MAX_JOURNAL_BYTES = 1_000_000_000

_HEADER_START = b'{"type": "conversation", "format": '
# These are left out when they are empty or false.
_OPTIONAL_FIELDS = (
    "is_json",
    "files",
    "files_digest",
    "hook_output",
    "traceback",
    "stubbed",
    "stubs",
    "records_starts",
    "service_tier",
    "keeps_steering",
    "digests",
    "checks",
    "python_hooks",
    "questions",
)
_RECORD_TYPES: dict[str, Any] = {
    record_type.__name__.lower(): record_type
    for record_type in (
        Setup,
        User,
        Reply,
        Observation,
        Summary,
        Charge,
        Started,
        Waiting,
        Dumped,
        Permitted,
        Allowed,
        Undo,
        End,
        Program,
        Called,
    )
}


@dataclass(frozen=True)
class Journal:
    """A conversation file that has been parsed and validated."""

    path: Path
    header: Json
    conversation: Conversation
    valid_bytes: int  # the size of the file, excluding a partly written last line


def make_header(**fields: object) -> Json:
    return {"type": "conversation", "format": FORMAT, **fields}


def encode(entries: Iterable[Record | Json], mask: Mask | None = None) -> bytes:
    """Return the records and headers as JSON Lines, with any secrets in them masked by `mask`."""
    lines = []
    for entry in entries:
        data = entry if isinstance(entry, dict) else record_to_dict(entry)
        line = json.dumps(data, ensure_ascii=False, default=vars)
        if mask is not None and mask(line) != line:
            # Mask each string separately, so that the line stays valid JSON.
            line = to_json(mask_json(json.loads(line), mask))
        lines.append(f"{line}\n")
    # For a lone surrogate, backslashreplace produces the same escape as JSON does.
    return "".join(lines).encode(errors="backslashreplace")


def record_to_dict(record: Record) -> Json:
    if isinstance(record, Delegated):
        nested = record_to_dict(record.record)
        return {"type": "delegated", "tool": record.tool, "call_id": record.call_id, "record": nested}
    data = {"type": type(record).__name__.lower(), **vars(record)}
    if attachments := data.pop("attachments", None):
        data["attachments"] = [attachment.to_dict() for attachment in attachments]
    for optional_field in _OPTIONAL_FIELDS:
        if not data.get(optional_field):
            data.pop(optional_field, None)
    return data


def read_journal(path: Path) -> Journal:
    """Read a conversation file. A partly written last line is ignored, and other damage raises UsageError."""
    data = read_file(path, MAX_JOURNAL_BYTES)
    header = None
    conversation = Conversation(id=path.stem)
    if _is_partial_header(data):
        return Journal(path, make_header(), conversation, 0)
    is_utf16 = b"\0" in data[:8]  # An editor may have saved a recording as UTF-16.
    utf8 = decode(data, str(path)).encode() if is_utf16 else data
    *lines, last_line = _split_lines(utf8)
    valid_bytes = len(data)
    if _is_json(last_line):
        lines.append(last_line)
    else:
        valid_bytes -= len(last_line)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            if header is None:
                header = _parse_header(line, path)
            else:
                conversation.add(migrate_record(parse_record(json.loads(line)), conversation))
        except (ValueError, RecursionError) as error:
            cause = "it is not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(
                f"{path} is damaged at line {number}: {cause}. The file is left as it is."
            ) from None
    if header is None:
        raise UsageError(f"{path} holds no conversation.")
    if last_line and not conversation.is_job:
        # A write failed, after which the run continued unsaved. A job would have stopped instead.
        conversation.assume_open_calls_started()
    for record in conversation.records:
        if isinstance(record, Dumped):
            conversation.dumped_call_ids.update(record.calls)
    for attachment in attachments_in(conversation.records):
        attachment.set_source(blobs.blob_directory(path.absolute()) / attachment.sha256)
    return Journal(path, header, conversation, valid_bytes)


def read_last_setup(path: Path) -> Setup | None:
    """Return the last Setup record, or None if there is none, without parsing the whole file.

    Damaged lines are skipped here, since `read_journal` reports them.
    """
    for line in reversed(_split_lines(read_file(path, MAX_JOURNAL_BYTES))):
        if b'"setup"' in line:
            with suppress(ValueError, RecursionError):
                record = parse_record(json.loads(line))
                if isinstance(record, Setup):
                    return record
    return None


def may_be_waiting(path: Path) -> bool:
    """Return whether any call has waited for approval since the last answer.

    This is a quick check that parses nothing. `Conversation.pending` says whether calls are still waiting.
    """
    data = read_file(path, MAX_JOURNAL_BYTES)
    return data.rfind(b'{"type": "waiting"') > data.rfind(b'\n{"type": "end", "status": "answered"')


def is_journal(path: Path) -> bool:
    if not os.path.isfile(path):  # Opening a named pipe would block until it has a writer.
        return False
    with suppress(OSError, ValueError, AttributeError), path.open("rb") as stream:
        first_line = stream.readline(65536)
        return _is_partial_header(first_line) or json.loads(first_line).get("type") == "conversation"
    return False


def _is_partial_header(data: bytes) -> bool:
    """Return whether the data is only a partly written header line, such as a full disk leaves behind."""
    starts_like_header = bool(data) and _HEADER_START.startswith(data[: len(_HEADER_START)])
    return starts_like_header and len(_split_lines(data)) == 1 and not _is_json(data)


def _split_lines(data: bytes) -> list[bytes]:
    """Split on LF, CRLF or CR. The last item is whatever follows the final line ending, and may be empty."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse_header(line: bytes, path: Path) -> Json:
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


def parse_record(data: Any) -> Record:
    """Return the record for one decoded line, ignoring unknown keys. Raises ValueError if it is invalid."""
    record_type = str(data.get("type")) if isinstance(data, dict) else ""
    if record_type == "delegated":
        nested = parse_record(data.get("record"))
        return Delegated(str(data.get("tool")), nested, str(data.get("call_id", "")))
    if record_type not in _RECORD_TYPES:
        raise ValueError("its record type is unknown")
    try:
        record: Record = _get_validator(record_type)(data)
    except ValueError as error:  # pydantic's ValidationError
        field = error.errors()[0]["loc"][-1]  # type: ignore[attr-defined]
        raise ValueError(f"its {field} is missing or wrong") from None
    return record


@cache
def _get_validator(record_type: str) -> Callable[[Any], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(_RECORD_TYPES[record_type]).validate_python
