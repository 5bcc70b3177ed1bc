"""Takes the snapshots around the calls of a question."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.guard.snapshots.activity import Activity, announced, announced_if_possible, expected_activity
from reactcli.guard.snapshots.calls import OpenCall, close_call, narrow, open_call, open_targeted_call
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.scanning import Snapshot, TooLargeError
from reactcli.guard.snapshots.store import Entry, new_entry, store_of
from reactcli.guard.snapshots.times import wait_until_past


class SnapshotError(UsageError):
    """The snapshot before a call could not be taken, so the call could not be undone."""


class Recorder:
    """Does nothing until a call may write."""

    def __init__(self, warn: Warn, hidden: Iterable[Path] = ()) -> None:
        self._hidden = list(map(str, hidden))
        self._warn, self._folder = warn, Path.cwd()
        self._store = store_of(self._folder)
        self._owner = os.urandom(8).hex()
        self._question: tuple[str, Changes] | None = None
        self._entry: Entry | None = None
        self._last = Snapshot()
        self._unclosed: tuple[OpenCall, int] | None = None  # a call with no snapshot after it, and its end
        self._cleanup = ExitStack()

    @contextmanager
    def question(self, conversation: str, text: str, position: int) -> Iterator[None]:
        changes = Changes(str(self._folder), text, position, self._hidden)
        self._question = conversation, changes
        try:
            yield
        finally:
            if changes.unrecorded:
                with suppress(OSError):  # the disk may have had no room for it until now
                    self._save_question()
            entry, self._entry, self._question, self._unclosed = self._entry, None, None, None
            self._cleanup.close()
            with suppress(OSError):
                if entry and changes.is_empty and not entry.open_call.exists():
                    entry.delete()

    @contextmanager
    def call(self, targets: Sequence[Path] | None = None, named: Sequence[Path] = ()) -> Iterator[None]:
        """Record one call. Whatever changes outside such a block is the user's doing.

        `targets` are the real paths that it will write, or None if that is not known. `named` are the
        absolute paths in a command's words. Entering raises SnapshotError if it could not be undone.
        """
        if not self._question:
            yield
            return
        conversation, changes = self._question
        with ExitStack() as announcement:
            try:
                entry = self._entry or self._begin_question(conversation, changes)
                self._close_unclosed_call(entry, changes)
                activity = expected_activity(self._owner, self._folder, targets, named)
                announcement.enter_context(announced(activity, is_recorded=targets is None))
                call = self._open(entry, changes, activity, targets is not None, named)
            except OSError as error:
                raise SnapshotError(f"No snapshot could be taken for undo: {self._explain(error)}") from error
            try:
                yield
            finally:
                self._close(entry, changes, call, activity)

    @contextmanager
    def unrecorded_call(
        self, targets: Sequence[Path] | None = None, named: Sequence[Path] = ()
    ) -> Iterator[None]:
        """For a call that goes ahead after a SnapshotError. `undo` then fails, and says why."""
        if self._question:
            self._question[1].unrecorded = "it ran without a snapshot"
        try:
            with announced_if_possible(expected_activity(self._owner, self._folder, targets, named)):
                yield
        finally:
            with suppress(OSError):  # the user has been told that it cannot be undone
                self._save_question()

    def _save_question(self) -> None:
        if self._question:
            conversation, changes = self._question
            entry = self._entry or self._begin_question(conversation, changes)
            entry.save(changes)

    def _begin_question(self, conversation: str, changes: Changes) -> Entry:
        self._store.objects.create()
        with suppress(OSError):  # as when another process is at it
            self._store.prune_if_due()
        self._last = self._store.last_snapshot()
        entry = new_entry(self._store, conversation)
        self._cleanup.enter_context(entry.claimed())
        with suppress(FileNotFoundError):  # without /bin/sh, undo trusts nothing that a killed call wrote
            self._cleanup.enter_context(_marking_death(entry.killed))
        self._entry = entry
        return entry

    def _open(
        self, entry: Entry, changes: Changes, activity: Activity, has_targets: bool, named: Sequence[Path]
    ) -> OpenCall:
        objects = self._store.objects
        objects.create()  # the user may have deleted the store to make room
        known_heads = len(changes.heads)
        if has_targets:
            call = open_targeted_call(changes, objects, self._last.keys, activity)
        else:
            self._last = self._last.with_only_stored_content(objects)
            call = open_call(changes, objects, self._last, activity, named)
            self._last = call.snapshot
        if len(changes.heads) > known_heads or not entry.path.exists():
            entry.save(changes)
        entry.begin_call(call)
        wait_until_past(call.started)
        return call

    def _close(self, entry: Entry, changes: Changes, call: OpenCall, activity: Activity) -> None:
        ended = time.time_ns()
        try:
            snapshot, changed = close_call(call, changes, self._store.objects)
            if not call.has_targets:
                self._last = snapshot
                narrow(activity, changes.folder, snapshot, changed)
            entry.save(changes)
            entry.end_call(call)
        except OSError as error:
            # The open call stays on disk, from which the next call or `undo` tries again.
            self._unclosed = call, ended
            with suppress(OSError):
                entry.mark_end(ended)
            wait_until_past(ended)
            self._warn(f"The last call's changes could not be recorded for undo: {self._explain(error)}")

    def _close_unclosed_call(self, entry: Entry, changes: Changes) -> None:
        """The next call takes its place on disk, so this is the last try."""
        if self._unclosed is None:
            return
        call, ended = self._unclosed
        self._store.objects.create()
        if not changes.includes(call.started):
            try:
                close_call(call, changes, self._store.objects, ended)
            except TooLargeError as error:
                changes.unrecorded = str(error)
        entry.save(changes)
        entry.discard_call()
        self._unclosed = None

    def _explain(self, error: OSError) -> str:
        if isinstance(error, TooLargeError):
            return f"{error}. Work in a smaller directory, or list the large directories in .gitignore."
        place = error.filename or self._store.path
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Free some space there, or set REACTCLI_HOME to a directory on another disk."
        else:
            remedy = "Check that path and its permissions, or set REACTCLI_HOME to a directory you can write."
        return f"{error.strerror or error}: {place}. {remedy}"


@contextmanager
def _marking_death(marker: Path) -> Iterator[None]:
    """If this process dies in the block, a file is made at that moment. Later changes are not the agent's."""
    import subprocess

    watch = ["/bin/sh", "-c", 'read alive || : >"$0"', str(marker)]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
    )
    try:
        yield
    finally:
        process.communicate(b"\n")
