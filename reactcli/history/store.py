"""Saved conversations: one file each, grouped by working folder. There is no index to lock or lose."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import digest, make_private_folder, try_lock, user_folder
from reactcli.core.messages import Json, Reply, Started
from reactcli.guard.secrets import Mask
from reactcli.guard.snapshots.store import entries_of
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.journal import Writer, is_journal, make_header, read_journal
from reactcli.history.records import End, Record, Setup, Waiting, charges_in, innermost

_APPEND = os.O_RDWR | os.O_APPEND


def _root() -> Path:
    return user_folder("data") / "conversations"


def _here() -> Path:
    return _root() / digest(str(Path.cwd()))


def job_file(key: str) -> Path:
    """Where the job of this key in this folder is kept, whether or not it has begun."""
    return _here() / f"{digest(f'{Path.cwd()} {key}')[:12]}.jsonl"


def batch_folder(output: str | None) -> Path:
    """Where a batch keeps the rows that it has not finished: apart, if an output is there to collect them."""
    if output is None:
        return _here()
    batches = _root().with_name("batches")
    begun_anywhere = batches.glob(f"*-{digest(output)}")
    return next(begun_anywhere, batches / f"{_here().name}-{digest(output)}")


def _entries(begun_in: Path | None, with_batches: bool) -> Iterator[os.DirEntry[str]]:
    pattern = f"{digest(str(begun_in))}*" if begun_in else "*"
    folders = list(_root().glob(pattern))
    if with_batches:
        folders += _root().with_name("batches").glob(pattern)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (entry for entry in entries if entry.name.endswith(".jsonl"))


def newest_first(begun_in: Path | None = None, with_batches: bool = False) -> Iterator[Path]:
    dated = []
    for entry in _entries(begun_in, with_batches):
        with suppress(OSError):
            if (status := entry.stat()).st_size:  # an empty file was killed before its first write
                dated.append((status.st_mtime_ns, entry.path))
    return (Path(path) for _, path in sorted(dated, reverse=True))


def latest() -> Path:
    if path := next(newest_first(begun_in=Path.cwd()), None):
        return path
    raise UsageError("This folder has no conversation to continue. `reactcli history list` shows the others.")


def find(prefix: str) -> Path:
    entries = _entries(begun_in=None, with_batches=True)
    matches = [Path(entry.path) for entry in entries if prefix and entry.name.startswith(prefix)]
    if not matches:
        raise UsageError(f"No conversation's id begins with {prefix!r}. See `reactcli history list`.")
    if len(matches) > 1:
        some = ", ".join(sorted(path.stem for path in matches)[:5])
        raise UsageError(f"{len(matches)} conversations begin with {prefix!r} ({some}). Give more of the id.")
    return matches[0]


def find_file_or_id(name: str) -> Path:
    return Path(name) if os.path.isfile(name) or "/" in name or "." in name else find(name)


def folder_of(path: Path) -> Path | None:
    """The working folder that a conversation was begun in."""
    with suppress(ValueError, TypeError, KeyError), path.open("rb") as stream:
        return Path(json.loads(stream.readline())["folder"])
    return None


def start(mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    conversation = Conversation(os.urandom(6).hex())
    writer = _creating(_here() / f"{conversation.id}.jsonl", mask, warn)
    _attach(conversation, writer, cleanup)
    return conversation


def _creating(path: Path, mask: Mask, warn: Warn) -> Writer:
    def create() -> int:
        make_private_folder(path.parent)
        descriptor = os.open(path, _APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        try_lock(descriptor)
        return descriptor

    return Writer(path, create, [_header()], mask, warn)


def resume(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    try:
        descriptor = claim(path, cleanup, _APPEND)
    except OSError as error:
        warn(f"The conversation is not being saved: {error.strerror} ({path}).")
        return read_journal(path).conversation
    return _continuing(path, descriptor, mask, warn, cleanup)


def open_job(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """The conversation in this file, or a new one. Of several processes that ask at once, one gets it."""
    make_private_folder(path.parent)
    descriptor = claim(path, cleanup, _APPEND | os.O_CREAT)

    @cleanup.callback
    def remove_if_unused() -> None:
        if not os.fstat(descriptor).st_size:
            remove(path)

    return _continuing(path, descriptor, mask, warn, cleanup)


def open_row(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """The conversation of a batch's row. It gets a file only with a call or a lost cost to keep track of."""
    if path.exists():
        return open_job(path, mask, warn, cleanup)
    conversation, writer = Conversation(path.stem), _creating(path, mask, warn)

    def is_due(record: Record) -> bool:
        if isinstance(record, End) and record.status != "answered":
            return any(charges_in(conversation.records))
        return isinstance(innermost(record), Started | Waiting)

    _attach(conversation, writer, cleanup, _held_until(writer, is_due))
    return conversation


def _continuing(path: Path, descriptor: int, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    conversation, sound_bytes = Conversation(path.stem), 0
    if os.fstat(descriptor).st_size:
        journal = read_journal(path)
        conversation, sound_bytes = journal.conversation, journal.sound_bytes

    def mend() -> int:
        os.ftruncate(descriptor, sound_bytes)
        if sound_bytes and os.pread(descriptor, 1, sound_bytes - 1) != b"\n":
            os.write(descriptor, b"\n")
        return os.dup(descriptor)

    missing: list[Record | Json] = [] if sound_bytes else [_header()]
    _attach(conversation, Writer(path, mend, missing, mask, warn), cleanup)
    return conversation


def _held_until(writer: Writer, is_due: Callable[[Record], bool]) -> Callable[[Record], None]:
    is_held = True

    def write(record: Record) -> None:
        nonlocal is_held
        is_held = is_held and not is_due(record)
        if is_held:
            writer.hold(record)
        else:
            writer.write(record)

    return write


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
        job = record.job and {}  # its rules are not a stranger's to give
        return replace(record, tools=tools, tools_named=False, base_url=None, situation="", job=job)

    def empty() -> int:
        os.ftruncate(descriptor, 0)
        blobs.remove(path)
        return os.dup(descriptor)

    earlier: list[Record | Json] = [make_header(created=_now()), *map(portable, conversation.records)]
    writer = Writer(path, empty, earlier, mask, warn, is_copy=True)
    is_new = not os.fstat(descriptor).st_size  # a run that gets no reply must not cost a good recording
    write = _held_until(writer, lambda record: is_new or isinstance(record, Reply))
    conversation.writers.append(lambda record: write(portable(record)))
    cleanup.callback(writer.close)


def delete(path: Path) -> None:
    with ExitStack() as cleanup:
        claim(path, cleanup)
        remove(path)
    for entry in entries_of(path.stem):
        entry.delete()


def remove(path: Path) -> None:
    """A conversation's file and its attachments. Those go first, so that a kill leaves none unlisted."""
    blobs.remove(path)
    path.unlink(missing_ok=True)


def claim(path: Path, cleanup: ExitStack, flags: int = os.O_RDONLY) -> int:
    """Open a conversation, and keep other processes from it until `cleanup` closes."""
    descriptor = os.open(path, flags, 0o600)
    cleanup.callback(os.close, descriptor)
    if not try_lock(descriptor) or not os.fstat(descriptor).st_nlink:  # or its holder has just removed it
        raise UsageError(
            f"Conversation {path.stem} is in use by another reactcli. Try again when that has ended."
        )
    return descriptor


def _attach(
    conversation: Conversation,
    writer: Writer,
    cleanup: ExitStack,
    write: Callable[[Record], None] | None = None,
) -> None:
    conversation.writers.append(write or writer.write)
    conversation.is_saved = True
    cleanup.callback(writer.close)


def _header() -> Json:
    return make_header(created=_now(), folder=str(Path.cwd()))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
