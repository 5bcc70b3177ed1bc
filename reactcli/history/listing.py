"""Saved conversations in brief."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, Observation, Pending, Reply, Started
from reactcli.core.prices import total_cost
from reactcli.history import store
from reactcli.history.conversation import Conversation
from reactcli.history.journal import may_be_waiting, read_journal
from reactcli.history.records import Called, End, Record, Setup, charges_in, innermost, is_question


@dataclass(frozen=True)
class Listing:
    id: str
    updated: str
    question: str = ""
    model: str | None = None
    folder: str | None = None
    status: str | None = None  # of its last question
    cost: float | None = None
    pending: list[Pending] = field(default_factory=list)
    key: str | None = None

    def to_dict(self) -> Json:
        return vars(self) | {"pending": [call.to_dict() for call in self.pending]}


def listings(search: str = "", begun_in: Path | None = None) -> Iterator[Listing]:
    """Newest first."""
    for path in store.newest_first(begun_in):
        with suppress(OSError):  # deleted meanwhile
            if not search or _mentions(path, search.casefold()):
                yield _listing(path)


def waiting(search: str = "") -> Iterator[Listing]:
    """Those with calls that wait for a person, also the rows of batches."""
    for path in store.newest_first(with_batches=True):
        with suppress(OSError, UsageError):
            is_likely = may_be_waiting(path) and (not search or _mentions(path, search.casefold()))
            if is_likely and (listing := _listing(path)).pending:
                yield listing


def is_waiting(path: Path) -> bool:
    with suppress(OSError, UsageError):  # whoever opens it reports the damage
        return may_be_waiting(path) and bool(read_journal(path).conversation.pending)
    return False


def _mentions(path: Path, wanted: str) -> bool:
    written = json.dumps(wanted, ensure_ascii=False)[1:-1]
    with path.open("rb") as stream:
        if not any(written in line.decode(errors="replace").casefold() for line in stream):
            return False
    try:
        records = read_journal(path).conversation.records
    except UsageError:
        return True
    return any(wanted in text.casefold() for record in records for text in _texts_of(innermost(record)))


def _texts_of(record: Record) -> Iterator[str]:
    yield getattr(record, "text", "")
    if isinstance(record, Reply | Called):
        for call in record.calls:  # also as they are, without the escapes of a repr
            yield from map(str, [call.arguments, *call.arguments.values()])
    if isinstance(record, Setup) and record.job:
        yield record.job.get("key", "")


def _listing(path: Path) -> Listing:
    updated = datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(timespec="seconds")
    facts = {}
    with path.open("rb") as stream, suppress(ValueError, TypeError):
        for line in stream:
            facts.update(json.loads(line))
            if "text" in facts and facts.get("kind") != "note":
                break
    question = str(facts.get("text", "(damaged)"))[:200]
    start = (path.stem, updated, question, facts.get("model"), facts.get("folder"))
    try:
        conversation = read_journal(path).conversation
    except UsageError:
        return Listing(*start)
    cost = total_cost(charges_in(conversation.records))
    return Listing(
        *start, _status(conversation), cost, conversation.pending, (facts.get("job") or {}).get("key")
    )


def _status(conversation: Conversation) -> str:
    if conversation.pending:
        return "waiting"
    for record in reversed(conversation.records):
        if isinstance(record, End):
            return record.status
        if is_question(record) or isinstance(innermost(record), Reply | Started | Observation):
            break
    return "unfinished"  # it is running, or was killed
