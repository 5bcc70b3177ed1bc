"""The conversation file: JSON Lines, only ever appended to. docs/conversations.md describes the format."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from reactcli.core.decoding import decode
from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import Call, Json, Observation, Reply, Usage, User
from reactcli.history.conversation import Conversation, End, Record, Setup, Summary, Undo

FORMAT = 1
_TYPES: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (Setup, User, Reply, Observation, Summary, Undo, End)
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


def encode(entries: Iterable[Record | Json], mask: Callable[[str], str] = str) -> bytes:
    objects = (each if isinstance(each, dict) else record_to_dict(each) for each in entries)
    text = "".join(json.dumps(each, ensure_ascii=False, default=vars) + "\n" for each in objects)
    return mask(text).encode(errors="backslashreplace")  # which is JSON's own escape for a lone surrogate


def record_to_dict(record: Record) -> Json:
    return {"type": type(record).__name__.lower(), **vars(record)}


def read_journal(path: Path) -> Journal:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    is_wide = b"\0" in data[:8]  # a recording that an editor saved as UTF-16
    *lines, last = (decode(data, str(path)).encode() if is_wide else data).split(b"\n")
    sound_bytes = len(data)
    try:
        json.loads(last)
        lines.append(last)
    except (ValueError, RecursionError):
        sound_bytes -= len(last)
    header, conversation = None, Conversation(id=path.stem)
    for number, line in enumerate(lines, 1):
        try:
            if header is None and line.strip():
                header = _read_header(line, path)
            elif line.strip():
                conversation.add(_read_record(json.loads(line)))
        except (ValueError, RecursionError) as error:
            cause = "it is not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(
                f"{path} is damaged at line {number}: {cause}. The file is left as it is."
            ) from None
    if header is None:
        raise UsageError(f"{path} holds no conversation.")
    return Journal(path, header, conversation, sound_bytes)


def is_journal(path: Path) -> bool:
    if not os.path.isfile(path):  # opening a pipe would wait for a writer
        return False
    with suppress(OSError, ValueError, AttributeError), path.open("rb") as stream:
        return bool(json.loads(stream.readline(65536)).get("type") == "conversation")
    return False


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
    if not isinstance(data, dict) or str(data.get("type")) not in _TYPES:
        raise ValueError("it is no known kind of record")
    record: Record = _build(_TYPES[data["type"]], data)
    return record


def _build(kind: Any, data: Any) -> Any:
    """Make a dataclass from its JSON, checking each field. Unknown keys are passed over."""
    if not isinstance(data, dict):
        raise ValueError(f"a {kind.__name__.lower()} is not an object")
    values = {}
    for name, is_required, fits in _checks(kind):
        if name not in data and not is_required:
            continue
        if name not in data or not fits(value := data[name]):
            raise ValueError(f"its {name} is missing or wrong")
        if name == "calls":
            value = tuple(_build(Call, call) for call in value)
        values[name] = _build(Usage, value) if name == "usage" else value
    return kind(**values)


@cache
def _checks(kind: Any) -> list[tuple[str, bool, Callable[[Any], bool]]]:
    def check_for(hint: Any) -> Callable[[Any], bool]:
        if get_origin(hint) is Literal:
            return get_args(hint).__contains__
        stored_as = {Any: object, Usage: dict, Json: dict, tuple[Call, ...]: list}.get(hint, hint)
        return lambda value: isinstance(value, stored_as)

    return [
        (each.name, each.default is each.default_factory is MISSING, check_for(each.type))
        for each in fields(kind)
    ]


class Writer:
    """Appends records. The file is opened at the first question, and a failure costs only a warning."""

    def __init__(
        self,
        path: Path,
        open_file: Callable[[], int],
        waiting: list[Record | Json],
        mask: Callable[[str], str],
        warn: Warn,
    ) -> None:
        self.path = path
        self._open, self._waiting, self._mask, self._warn = open_file, waiting, mask, warn
        self._descriptor: int | None = None
        self._has_failed = False

    def hold(self, record: Record) -> None:
        """Until the next write."""
        self._waiting.append(record)

    def write(self, record: Record) -> None:
        self.hold(record)
        if self._has_failed or isinstance(record, Setup):
            return
        try:
            if self._descriptor is None:
                self._descriptor = self._open()
            data = encode(self._waiting, self._mask)
            self._waiting = []
            while data:
                data = data[os.write(self._descriptor, data) :]
            if isinstance(record, Reply) and record.calls:
                os.fsync(self._descriptor)  # a call is on disk before it runs
        except OSError as error:
            self._has_failed = True  # so that a torn line stays the last
            self._warn(f"The conversation is not being saved: {error.strerror} ({self.path}).")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._has_failed = None, True
