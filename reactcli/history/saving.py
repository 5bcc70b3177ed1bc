"""Opens a conversation for writing: a new one, a saved one, a job, a row of a batch or a recording."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import make_private_folder, try_lock
from reactcli.core.messages import Json, Observation, Reply, Started, User
from reactcli.guard.secrets import Mask
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.jobs import symlinked_paths
from reactcli.history.journal import encode, is_journal, make_header, read_journal
from reactcli.history.records import (
    Delegated,
    End,
    Record,
    Setup,
    Waiting,
    attachments_in,
    charges_in,
    innermost,
)
from reactcli.history.store import claim, own_folder, remove

_APPEND = os.O_RDWR | os.O_APPEND


class Writer:
    """Appends records. The file is opened at the first question.

    A failure costs only a warning, until a job is to start a call or to pause: nobody could tell that later.
    A recording was asked for by name, so its failure is the run's, once the question has ended.
    """

    def __init__(
        self,
        path: Path,
        open_file: Callable[[], int],
        waiting: list[Record | Json],
        mask: Mask,
        warn: Warn,
        is_copy: bool = False,  # as a recording is, which its owner may remove at any time
    ) -> None:
        self.path, self._is_copy = path.absolute(), is_copy
        self._open, self._waiting, self._mask, self._warn = open_file, waiting, mask, warn
        self._descriptor: int | None = None
        self._fault = ""  # why nothing more is written, so that a torn line stays the last

    def hold(self, record: Record) -> None:
        """Until the next write."""
        self._waiting.append(record)

    def write(self, record: Record) -> None:
        self.hold(record)
        if isinstance(record, Setup):
            return
        own = innermost(record)
        is_vital = isinstance(own, Started | Waiting)
        if not self._fault:
            # A call is on disk before it runs.
            self._flush(must_sync=is_vital or (isinstance(own, Reply) and bool(own.calls)))
        if self._fault and self._is_copy:
            if isinstance(record, End):
                raise UsageError(f"Cannot record to {self.path}: {self._fault}.")
        elif self._fault and is_vital:
            raise UsageError(f"An unattended run cannot go on unsaved: {self._fault} ({self.path}).")

    def _flush(self, must_sync: bool) -> None:
        try:
            if self._descriptor is None:
                self._descriptor = self._open()
            blobs.save(attachments_in(self._waiting), self.path, frees_memory=not self._is_copy)
            data = encode(self._waiting, self._mask)
            self._waiting = []
            while data:
                data = data[os.write(self._descriptor, data) :]
            if must_sync:
                os.fsync(self._descriptor)
        except OSError as error:
            self._fault = error.strerror or str(error)
            if not self._is_copy:
                self._warn(f"The conversation is not being saved: {self._fault} ({self.path}).")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._fault = None, "It has been closed"


def start(mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    conversation = Conversation(os.urandom(6).hex())
    writer = _creating(own_folder() / f"{conversation.id}.jsonl", mask, warn)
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

    missing: list[Record | Json] = []
    if not sound_bytes:
        entered_as = symlinked_paths()
        missing.append(_header(entered_as=str(entered_as[0])) if entered_as else _header())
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
        if isinstance(record, Delegated):
            return replace(record, record=portable(record.record))
        if isinstance(record, User | Observation):
            return replace(record, files={})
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


def _attach(
    conversation: Conversation,
    writer: Writer,
    cleanup: ExitStack,
    write: Callable[[Record], None] | None = None,
) -> None:
    conversation.writers.append(write or writer.write)
    conversation.is_saved = True
    cleanup.callback(writer.close)


def _header(**facts: str) -> Json:
    return make_header(created=_now(), folder=str(Path.cwd()), **facts)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
