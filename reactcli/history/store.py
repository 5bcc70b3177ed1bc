"""Saved conversations: one file each, grouped by working folder. There is no index to lock or lose."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import digest, make_private_folder, try_lock, user_folder
from reactcli.core.messages import Json, Reply
from reactcli.guard.secrets import Mask
from reactcli.guard.snapshots.store import entries_of
from reactcli.history.conversation import Conversation, Record, Setup, innermost
from reactcli.history.journal import Writer, is_journal, make_header, read_journal

_APPEND = os.O_RDWR | os.O_APPEND


def _root() -> Path:
    return user_folder("data") / "conversations"


def _here() -> Path:
    return _root() / digest(str(Path.cwd()))


def _entries(folder: Path | None = None) -> Iterator[os.DirEntry[str]]:
    for each in [folder] if folder else _root().glob("*"):
        with suppress(OSError), os.scandir(each) as entries:
            yield from (entry for entry in entries if entry.name.endswith(".jsonl"))


def newest_first(folder: Path | None = None) -> Iterator[Path]:
    dated = []
    for entry in _entries(folder):
        with suppress(OSError):
            if (status := entry.stat()).st_size:  # an empty file was killed before its first write
                dated.append((status.st_mtime_ns, entry.path))
    return (Path(path) for _, path in sorted(dated, reverse=True))


def latest() -> Path:
    if path := next(newest_first(_here()), None):
        return path
    raise UsageError("This folder has no conversation to continue. `reactcli history list` shows the others.")


def find(prefix: str) -> Path:
    matches = [Path(entry.path) for entry in _entries() if prefix and entry.name.startswith(prefix)]
    if not matches:
        raise UsageError(f"No conversation's id begins with {prefix!r}. See `reactcli history list`.")
    if len(matches) > 1:
        some = ", ".join(sorted(path.stem for path in matches)[:5])
        raise UsageError(f"{len(matches)} conversations begin with {prefix!r} ({some}). Give more of the id.")
    return matches[0]


def find_file_or_id(name: str) -> Path:
    return Path(name) if os.path.isfile(name) or "/" in name or "." in name else find(name)


def start(mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    conversation = Conversation(os.urandom(6).hex())
    path = _here() / f"{conversation.id}.jsonl"

    def create() -> int:
        make_private_folder(path.parent)
        descriptor = os.open(path, _APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        try_lock(descriptor)
        return descriptor

    _attach(conversation, Writer(path, create, [_header()], mask, warn), cleanup)
    return conversation


def resume(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    try:
        descriptor = claim(path, cleanup, _APPEND)
    except OSError as error:
        warn(f"The conversation is not being saved: {error.strerror} ({path}).")
        return read_journal(path).conversation
    journal = read_journal(path)

    def mend() -> int:
        os.ftruncate(descriptor, journal.sound_bytes)
        if journal.sound_bytes and os.pread(descriptor, 1, journal.sound_bytes - 1) != b"\n":
            os.write(descriptor, b"\n")
        return os.dup(descriptor)

    missing: list[Record | Json] = [] if journal.sound_bytes else [_header()]
    _attach(journal.conversation, Writer(path, mend, missing, mask, warn), cleanup)
    return journal.conversation


def record(conversation: Conversation, path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> None:
    """Also write the conversation to `path`, without what would tie it to this machine."""
    if os.path.exists(path) and not (is_journal(path) or (path.is_file() and not path.stat().st_size)):
        raise UsageError(f"{path} exists and is not a recording. Name another file for --record.")
    try:
        descriptor = claim(path, cleanup, _APPEND | os.O_CREAT)
    except OSError as error:
        raise UsageError(f"Cannot record to {path}: {error.strerror}.") from None

    def portable(record: Record) -> Record:
        if not isinstance(record, Setup):
            return record
        is_path = record.tools is not None and os.path.isabs(record.tools)
        tools = os.path.relpath(str(record.tools), path.absolute().parent) if is_path else record.tools
        return replace(record, tools=tools, tools_named=False, base_url=None, situation="")

    def empty() -> int:
        os.ftruncate(descriptor, 0)
        return os.dup(descriptor)

    writer = Writer(
        path, empty, [make_header(created=_now()), *map(portable, conversation.records)], mask, warn
    )
    is_held = os.fstat(descriptor).st_size > 0  # a run that gets no reply must not cost a good recording

    def write(record: Record) -> None:
        nonlocal is_held
        is_held = is_held and not isinstance(record, Reply)
        (writer.hold if is_held else writer.write)(portable(record))

    conversation.writers.append(write)
    cleanup.callback(writer.close)


def delete(path: Path) -> None:
    with ExitStack() as cleanup:
        claim(path, cleanup)
        path.unlink()
    for entry in entries_of(path.stem):
        entry.delete()


def claim(path: Path, cleanup: ExitStack, flags: int = os.O_RDONLY) -> int:
    """Open a conversation, and keep other processes from it until `cleanup` closes."""
    descriptor = os.open(path, flags, 0o600)
    cleanup.callback(os.close, descriptor)
    if not try_lock(descriptor):
        raise UsageError(
            f"Conversation {path.stem} is in use by another reactcli. Wait for it, or start a new one."
        )
    return descriptor


def _attach(conversation: Conversation, writer: Writer, cleanup: ExitStack) -> None:
    conversation.writers.append(writer.write)
    cleanup.callback(writer.close)


def _header() -> Json:
    return make_header(created=_now(), folder=str(Path.cwd()))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Listing:
    id: str
    updated: str
    question: str = ""
    model: str | None = None
    folder: str | None = None


def listings(search: str = "", is_only_here: bool = False) -> Iterator[Listing]:
    """Newest first. Without a search, only the start of each file is read."""
    for path in newest_first(_here() if is_only_here else None):
        with suppress(OSError):  # deleted meanwhile
            if not search or _mentions(path, search.casefold()):
                yield _listing(path)


def _mentions(path: Path, wanted: str) -> bool:
    written = json.dumps(wanted, ensure_ascii=False)[1:-1]
    with path.open("rb") as stream:
        if not any(written in line.decode(errors="replace").casefold() for line in stream):
            return False
    try:
        records = read_journal(path).conversation.records
    except UsageError:
        return True
    texts = (
        f"{getattr(each, 'text', '')} {[call.arguments for call in getattr(each, 'calls', ())]}"
        for each in map(innermost, records)
    )
    return any(wanted in text.casefold() for text in texts)


def _listing(path: Path) -> Listing:
    updated = datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(timespec="seconds")
    facts = {}
    with path.open("rb") as stream, suppress(ValueError, TypeError):
        for line in stream:
            facts.update(json.loads(line))
            if "text" in facts and facts.get("kind") != "note":
                break
    return Listing(
        path.stem, updated, str(facts.get("text", "(damaged)"))[:200], facts.get("model"), facts.get("folder")
    )
