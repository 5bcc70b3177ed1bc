"""Lists and searches saved conversations, for `reactcli history list` and similar views."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, Observation, PendingCall, Reply, Started
from reactcli.core.prices import sum_costs
from reactcli.history import store
from reactcli.history.conversation import Conversation
from reactcli.history.journal import may_be_waiting, read_journal
from reactcli.history.records import Called, End, Record, Setup, charges_in, innermost, is_question


@dataclass(frozen=True)
class Listing:
    """An overview of one saved conversation. The field names are the keys of `history list --json`."""

    id: str
    updated: str
    question: str = ""  # the first question
    model: str | None = None
    folder: str | None = None  # the working directory
    status: str | None = None  # the status of the last question
    cost: float | None = None
    pending: list[PendingCall] = field(default_factory=list)
    key: str | None = None  # the job's key
    crashed: list[str] = field(default_factory=list)  # the tools that raised an exception

    def to_dict(self) -> Json:
        return vars(self) | {"pending": [call.to_dict() for call in self.pending]}


def list_conversations(search: str = "", started_in: Path | None = None) -> Iterator[Listing]:
    """Yield the saved conversations, newest first, optionally filtered by text and by working directory."""
    for path in store.list_newest_first(started_in):
        with suppress(OSError):  # The file may have been deleted in the meantime.
            if _matches_search(path, search):
                yield _read_listing(path)


def list_waiting(search: str = "") -> Iterator[Listing]:
    """Yield the conversations that have calls waiting for approval, including batch rows."""
    for path in store.list_newest_first(with_batches=True):
        with suppress(OSError, UsageError):
            if may_be_waiting(path) and _matches_search(path, search):
                listing = _read_listing(path)
                if listing.pending:
                    yield listing


def is_waiting(path: Path) -> bool:
    with suppress(OSError, UsageError):  # A damaged file is reported when it is opened.
        return may_be_waiting(path) and bool(read_journal(path).conversation.pending)
    return False


def _matches_search(path: Path, search: str) -> bool:
    """Return whether the conversation contains the text, ignoring case. An empty search always matches."""
    if not search:
        return True
    needle = search.casefold()
    # Scanning the raw lines rules out most files without parsing them.
    json_needle = json.dumps(needle, ensure_ascii=False)[1:-1]
    with path.open("rb") as stream:
        if not any(json_needle in line.decode(errors="replace").casefold() for line in stream):
            return False
    try:
        records = read_journal(path).conversation.records
    except UsageError:
        return True
    return any(
        needle in text.casefold() for record in records for text in _searchable_texts(innermost(record))
    )


def _searchable_texts(record: Record) -> Iterator[str]:
    yield getattr(record, "text", "")
    if isinstance(record, Reply | Called):
        for call in record.calls:
            yield str(call.arguments)
            # The repr of the dict escapes characters such as backslashes, so search the raw values too.
            for value in call.arguments.values():
                yield str(value)
    if isinstance(record, Setup) and record.job:
        yield record.job.get("key", "")


def _read_listing(path: Path) -> Listing:
    """Return the listing of a conversation file. A damaged file is listed with whatever can be read."""
    updated = datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(timespec="seconds")
    fields = _read_leading_fields(path)
    question = str(fields.get("text", "(damaged)"))[:200]
    listing = Listing(path.stem, updated, question, fields.get("model"), fields.get("folder"))
    try:
        conversation = read_journal(path).conversation
    except UsageError:
        return listing
    if "text" not in fields:  # a fork from before the first question
        listing = replace(listing, question="")
    job = fields.get("job") or {}
    return replace(
        listing,
        status=_last_status(conversation),
        cost=sum_costs(charges_in(conversation.records)),
        pending=conversation.pending,
        key=job.get("key"),
        crashed=_list_crashed_tools(conversation),
    )


def _list_crashed_tools(conversation: Conversation) -> list[str]:
    records = map(innermost, conversation.records)
    tools = [record.tool for record in records if isinstance(record, Observation) and record.traceback]
    return list(dict.fromkeys(tools))


def _read_leading_fields(path: Path) -> Json:
    """Return the merged fields of the file's lines, from the header up to the first question."""
    fields: Json = {}
    with path.open("rb") as stream, suppress(ValueError, TypeError):
        for line in stream:
            fields.update(json.loads(line))
            if "text" in fields and fields.get("kind") != "note":
                break
    return fields


def _last_status(conversation: Conversation) -> str:
    if conversation.pending:
        return "waiting"
    for record in reversed(conversation.records):
        if isinstance(record, End):
            return record.status
        if is_question(record) or isinstance(innermost(record), Reply | Started | Observation):
            break
    return "unfinished"  # The run is still in progress, or was killed.
