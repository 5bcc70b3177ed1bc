"""Opens a conversation for writing: a new or resumed conversation, a job, a batch row or a recording."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import make_private_directory, try_lock
from reactcli.core.messages import Json, Reply, Started
from reactcli.guard.secrets import Mask
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.jobs import find_symlinked_paths
from reactcli.history.journal import encode, is_journal, make_header, read_journal
from reactcli.history.portable import remove_local_data
from reactcli.history.records import (
    End,
    Record,
    Setup,
    Waiting,
    attachments_in,
    charges_in,
    innermost,
)
from reactcli.history.store import conversations_directory, open_locked, remove_files

_APPEND = os.O_RDWR | os.O_APPEND


class JournalWriter:
    """Appends records to a journal. The file is not opened until the first question is written.

    A write failure normally causes only a warning. It is an error in two cases:

    - A job is about to start a call or to pause. Without that record, a retry could not tell that it did.
    - The file is a recording. The user asked for it explicitly, so the run fails once the question has ended.
    """

    def __init__(
        self,
        path: Path,
        open_file: Callable[[], int],
        initial_entries: list[Record | Json],
        mask: Mask,
        warn: Warn,
        is_job: Callable[[], bool],
        is_recording: bool = False,
    ) -> None:
        self._is_job = is_job
        self.path = path.absolute()
        self._is_recording = is_recording
        self._open_file = open_file
        self._buffer = initial_entries
        self._mask = mask
        self._warn = warn
        self._descriptor: int | None = None
        self._error = ""  # Nothing is written after an error, so a partly written line stays the last line.

    def buffer(self, record: Record) -> None:
        """Keep the record in memory until the next write."""
        self._buffer.append(record)

    def write(self, record: Record) -> None:
        self.buffer(record)
        if isinstance(record, Setup) and isinstance(self._buffer[0], dict):  # the header is still unwritten
            return
        is_required = isinstance(innermost(record), Started | Waiting)  # it must be on disk before it applies
        if not self._error:
            self._flush(must_sync=is_required)
        if not self._error:
            return
        if self._is_recording:
            if isinstance(record, End):
                raise UsageError(f"Cannot record to {self.path}: {self._error}.")
        elif is_required and self._is_job():
            raise UsageError(f"An unattended run cannot continue unsaved: {self._error} ({self.path}).")
        elif is_required:
            self._mark_as_incomplete()

    def _mark_as_incomplete(self) -> None:
        """Remove the final newline, which needs no disk space. It tells readers that records are missing."""
        if self._descriptor is None:
            return
        with suppress(OSError):
            size = os.fstat(self._descriptor).st_size
            if size and os.pread(self._descriptor, 1, size - 1) == b"\n":
                os.ftruncate(self._descriptor, size - 1)

    def _flush(self, must_sync: bool) -> None:
        try:
            if self._descriptor is None:
                self._descriptor = self._open_file()
            # The user may delete a recording at any time, so attachments must not depend on its copies.
            blobs.save(attachments_in(self._buffer), self.path, release_memory=not self._is_recording)
            data = encode(self._buffer, self._mask)
            self._buffer = []
            while data:
                bytes_written = os.write(self._descriptor, data)
                data = data[bytes_written:]
            if must_sync:
                os.fsync(self._descriptor)
        except OSError as error:
            self._error = error.strerror or str(error)
            if not self._is_recording:
                self._warn(f"The conversation is not being saved: {self._error} ({self.path}).")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None
        self._error = "It has been closed"


def open_new(mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """Return a new conversation with a random id, which is saved in the history."""
    conversation = Conversation(os.urandom(6).hex())
    path = conversations_directory() / f"{conversation.id}.jsonl"
    writer = _build_new_file_writer(conversation, path, mask, warn)
    _attach_writer(conversation, writer, cleanup)
    return conversation


def _build_new_file_writer(conversation: Conversation, path: Path, mask: Mask, warn: Warn) -> JournalWriter:
    def create_file() -> int:
        make_private_directory(path.parent)
        descriptor = os.open(path, _APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        try_lock(descriptor)
        return descriptor

    return JournalWriter(path, create_file, [build_header()], mask, warn, lambda: conversation.is_job)


def open_saved(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """Return the saved conversation at `path`. If the file is not writable, warn and continue unsaved."""
    try:
        descriptor = open_locked(path, cleanup, _APPEND)
    except OSError as error:
        warn(f"The conversation is not being saved: {error.strerror} ({path}).")
        return read_journal(path).conversation
    return _load_for_appending(path, descriptor, mask, warn, cleanup)


def open_job(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """Return the job's conversation, creating the file if needed. Only one process can have it open."""
    make_private_directory(path.parent)
    descriptor = open_locked(path, cleanup, _APPEND | os.O_CREAT)

    @cleanup.callback
    def remove_if_unused() -> None:
        if not os.fstat(descriptor).st_size:
            remove_files(path)

    return _load_for_appending(path, descriptor, mask, warn, cleanup)


def open_row(path: Path, mask: Mask, warn: Warn, cleanup: ExitStack) -> Conversation:
    """Return the conversation of a batch row.

    The file is only created when a retry would need it: when a call starts or waits for approval, or when
    the row ends without an answer after a request was charged.
    """
    if path.exists():
        return open_job(path, mask, warn, cleanup)
    conversation = Conversation(path.stem)
    writer = _build_new_file_writer(conversation, path, mask, warn)

    def needs_file(record: Record) -> bool:
        if isinstance(record, End) and record.status != "answered":
            return any(charges_in(conversation.records))
        return isinstance(innermost(record), Started | Waiting)

    _attach_writer(conversation, writer, cleanup, _buffer_until(writer, needs_file))
    return conversation


def _load_for_appending(
    path: Path, descriptor: int, mask: Mask, warn: Warn, cleanup: ExitStack
) -> Conversation:
    """Return the conversation in a locked file, which may be empty, with a writer that appends to it."""
    conversation = Conversation(path.stem)
    valid_bytes = 0
    if os.fstat(descriptor).st_size:
        journal = read_journal(path)
        conversation = journal.conversation
        valid_bytes = journal.valid_bytes

    def repair_last_line() -> int:
        os.ftruncate(descriptor, valid_bytes)
        if valid_bytes and os.pread(descriptor, 1, valid_bytes - 1) != b"\n":
            os.write(descriptor, b"\n")
        return os.dup(descriptor)

    initial_entries: list[Record | Json] = []
    if not valid_bytes:
        entered_as = find_symlinked_paths()
        header = build_header(entered_as=str(entered_as[0])) if entered_as else build_header()
        initial_entries.append(header)
    writer = JournalWriter(path, repair_last_line, initial_entries, mask, warn, lambda: conversation.is_job)
    _attach_writer(conversation, writer, cleanup)
    return conversation


def _buffer_until(writer: JournalWriter, should_start: Callable[[Record], bool]) -> Callable[[Record], None]:
    """Return a write function that only buffers records until `should_start` is true for one of them."""
    has_started = False

    def write(record: Record) -> None:
        nonlocal has_started
        if has_started or should_start(record):
            has_started = True
            writer.write(record)
        else:
            writer.buffer(record)

    return write


def start_recording(
    conversation: Conversation, path: Path, mask: Mask, warn: Warn, cleanup: ExitStack
) -> None:
    """Also write the conversation to `path` as a recording, without anything specific to this machine."""
    if os.path.exists(path) and not (is_journal(path) or _is_empty_file(path)):
        raise UsageError(f"{path} exists and is not a recording. Name another file for --record.")
    try:
        descriptor = open_locked(path, cleanup, _APPEND | os.O_CREAT)
    except OSError as error:
        raise UsageError(f"Cannot record to {path}: {error.strerror}.") from None

    def clear_file() -> int:
        os.ftruncate(descriptor, 0)
        blobs.remove(path)
        return os.dup(descriptor)

    initial_entries: list[Record | Json] = [make_header(created=_timestamp())]
    initial_entries += [_convert_for_recording(record, path) for record in conversation.records]
    writer = JournalWriter(
        path, clear_file, initial_entries, mask, warn, lambda: conversation.is_job, is_recording=True
    )
    # An existing recording is only replaced at the first reply, so a run that gets none does not destroy it.
    is_new = not os.fstat(descriptor).st_size
    write = _buffer_until(writer, lambda record: is_new or isinstance(record, Reply))
    conversation.writers.append(lambda record: write(_convert_for_recording(record, path)))
    cleanup.callback(writer.close)


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _convert_for_recording(record: Record, recording: Path) -> Record:
    """Return the record without what applies only on this machine."""

    def convert_setup(setup: Setup) -> Setup:
        tools = setup.tools
        if tools is not None and os.path.isabs(tools):
            tools = os.path.relpath(tools, recording.absolute().parent)
        # A recording may come from someone else, so it must not carry a job's approval rules, or commands.
        job: Json | None = None if setup.job is None else {}
        return replace(setup, tools=tools, situation="", job=job, checks=())

    return remove_local_data(record, convert_setup)


def _attach_writer(
    conversation: Conversation,
    writer: JournalWriter,
    cleanup: ExitStack,
    write: Callable[[Record], None] | None = None,
) -> None:
    conversation.writers.append(write or writer.write)
    conversation.is_saved = True
    cleanup.callback(writer.close)


def build_header(**fields: str) -> Json:
    return make_header(created=_timestamp(), folder=str(Path.cwd()), **fields)


def _timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
