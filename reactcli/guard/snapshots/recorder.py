"""Takes a snapshot before and after each call that may write."""

import errno
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError, Warn
from reactcli.core.programs import run_if_killed
from reactcli.guard.snapshots.activity import Activity, announce, build_activity, try_announce
from reactcli.guard.snapshots.calls import (
    OpenCall,
    close_call,
    extend_call,
    narrow_activity,
    open_call,
    open_targeted_call,
)
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.scanner import Snapshot, TooLargeError
from reactcli.guard.snapshots.store import QuestionEntry, create_entry, get_store
from reactcli.guard.snapshots.times import wait_until_past


class SnapshotError(UsageError):
    """The snapshot before a call could not be taken, so the call could not be undone."""


@dataclass
class _RunningCalls:
    """The calls that share the snapshot that is open now."""

    entry: QuestionEntry
    call: OpenCall
    activity: Activity
    announcements: ExitStack
    count: int = 0


class SnapshotRecorder:
    """Records the changes of each question. It writes nothing to disk until the first call that may write."""

    def __init__(self, warn: Warn, hidden: Iterable[Path] = ()) -> None:
        self._hidden = list(map(str, hidden))
        self._warn = warn
        self._directory = Path.cwd()
        self._store = get_store(self._directory)
        self._owner = os.urandom(8).hex()
        self._question: tuple[str, Changes] | None = None
        self._entry: QuestionEntry | None = None
        self._last_snapshot = Snapshot()
        # A call whose closing snapshot failed, with the time at which the call ended.
        self._unclosed: tuple[OpenCall, int] | None = None
        self._cleanup = ExitStack()
        self._running: _RunningCalls | None = None
        self._lock = threading.Lock()  # parallel calls start and end on their own threads

    @contextmanager
    def question(self, conversation: str, text: str, position: int) -> Iterator[None]:
        """Group the calls in the block as one question, which `undo` reverts as a unit."""
        changes = Changes(str(self._directory), text, position, self._hidden)
        self._question = conversation, changes
        try:
            yield
        finally:
            if changes.unrecorded:
                with suppress(OSError):  # retry, in case the disk was full earlier
                    self._save_question()
            entry = self._entry
            self._entry = None
            self._question = None
            self._unclosed = None
            self._cleanup.close()
            with suppress(OSError):
                if entry and changes.is_empty and not entry.open_call_file.exists():
                    entry.delete()

    @contextmanager
    def call(
        self, targets: Sequence[Path] | None = None, mentioned_paths: Sequence[Path] = ()
    ) -> Iterator[None]:
        """Record one call. Changes made outside such a block are attributed to the user.

        `targets` are the resolved paths that the call will write, or None if they are unknown.
        `mentioned_paths` are a command's arguments, interpreted as absolute paths. Entering the block raises
        SnapshotError if no snapshot can be taken.

        Calls with unknown targets may overlap, and are then recorded as one. Other calls must not overlap.
        """
        if not self._question:
            yield
            return
        conversation, changes = self._question
        with self._lock:
            try:
                if self._running:
                    self._join(self._running, changes, mentioned_paths)
                else:
                    self._running = self._start(conversation, changes, targets, mentioned_paths)
            except OSError as error:
                raise SnapshotError(
                    f"No snapshot could be taken for undo: {self._format_error(error)}"
                ) from error
            running = self._running
            running.count += 1
        try:
            yield
        finally:
            with self._lock:
                running.count -= 1
                if not running.count:
                    self._running = None
                    with running.announcements:
                        self._close_call(running.entry, changes, running.call, running.activity)

    def _start(
        self,
        conversation: str,
        changes: Changes,
        targets: Sequence[Path] | None,
        mentioned_paths: Sequence[Path],
    ) -> _RunningCalls:
        entry = self._entry or self._begin_question(conversation, changes)
        self._close_unclosed_call(entry, changes)
        activity = build_activity(self._owner, self._directory, targets, mentioned_paths)
        with ExitStack() as announcement:
            announcement.enter_context(announce(activity, is_recorded=targets is None))
            call = self._open_call(entry, changes, activity, targets is not None, mentioned_paths)
            return _RunningCalls(entry, call, activity, announcement.pop_all())

    def _join(self, running: _RunningCalls, changes: Changes, mentioned_paths: Sequence[Path]) -> None:
        extended = extend_call(running.call, changes, mentioned_paths)
        if extended != running.call:
            running.entry.begin_call(extended)
            running.call = extended
        activity = build_activity(self._owner, self._directory, None, mentioned_paths)
        if not set(activity.trees) <= set(running.activity.trees):  # it may write somewhere else too
            running.announcements.enter_context(try_announce(activity))

    @contextmanager
    def unrecorded_call(
        self, targets: Sequence[Path] | None = None, mentioned_paths: Sequence[Path] = ()
    ) -> Iterator[None]:
        """Wrap a call that runs despite a SnapshotError. A later `undo` fails and reports the reason."""
        if self._question:
            self._question[1].unrecorded = "it ran without a snapshot"
        try:
            with try_announce(build_activity(self._owner, self._directory, targets, mentioned_paths)):
                yield
        finally:
            with self._lock, suppress(OSError):  # the user already knows that the call cannot be undone
                self._save_question()

    def _save_question(self) -> None:
        if self._question:
            conversation, changes = self._question
            entry = self._entry or self._begin_question(conversation, changes)
            entry.save(changes)

    def _begin_question(self, conversation: str, changes: Changes) -> QuestionEntry:
        self._store.objects.create()
        with suppress(OSError):  # for example, if another process is pruning at the same time
            self._store.prune_if_due()
        self._last_snapshot = self._store.read_last_snapshot()
        entry = create_entry(self._store, conversation)
        self._cleanup.enter_context(entry.lock())
        # Without /bin/sh there is no kill marker, so undo skips every file that a killed call wrote.
        with suppress(FileNotFoundError):
            # The marker's mtime tells undo when this process died. Later changes are not the agent's.
            self._cleanup.enter_context(run_if_killed(': >"$0"', str(entry.kill_marker)))
        self._entry = entry
        return entry

    def _open_call(
        self,
        entry: QuestionEntry,
        changes: Changes,
        activity: Activity,
        has_targets: bool,
        mentioned_paths: Sequence[Path],
    ) -> OpenCall:
        objects = self._store.objects
        objects.create()  # the user may have deleted the store to free disk space
        head_count = len(changes.heads)
        if has_targets:
            call = open_targeted_call(changes, objects, self._last_snapshot.keys, activity)
        else:
            self._last_snapshot = self._last_snapshot.drop_missing_blobs(objects)
            call = open_call(changes, objects, self._last_snapshot, activity, mentioned_paths)
            self._last_snapshot = call.snapshot
        if len(changes.heads) > head_count or not entry.path.exists():
            entry.save(changes)
        entry.begin_call(call)
        wait_until_past(call.started)
        return call

    def _close_call(self, entry: QuestionEntry, changes: Changes, call: OpenCall, activity: Activity) -> None:
        ended = time.time_ns()
        try:
            snapshot, changed = close_call(call, changes, self._store.objects)
            if not call.has_targets:
                self._last_snapshot = snapshot
                narrow_activity(activity, changes.folder, snapshot, changed)
            entry.save(changes)
            entry.end_call(call)
        except OSError as error:
            # The open call stays on disk, so that the next call or `undo` can retry.
            self._unclosed = call, ended
            with suppress(OSError):
                entry.mark_end(ended)
            wait_until_past(ended)
            self._warn(f"The last call's changes could not be recorded for undo: {self._format_error(error)}")

    def _close_unclosed_call(self, entry: QuestionEntry, changes: Changes) -> None:
        """Retry closing the previous call. This is the last chance, since the next call replaces its file."""
        if self._unclosed is None:
            return
        call, ended = self._unclosed
        self._store.objects.create()
        if not changes.includes_call(call.started):
            try:
                close_call(call, changes, self._store.objects, ended)
            except TooLargeError as error:
                changes.unrecorded = str(error)
        entry.save(changes)
        entry.discard_call()
        self._unclosed = None

    def _format_error(self, error: OSError) -> str:
        if isinstance(error, TooLargeError):
            return f"{error}. Work in a smaller directory, or list the large directories in .gitignore."
        path = error.filename or self._store.path
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some space there, or set REACTCLI_HOME to a directory on another disk."
        else:
            hint = "Check that path and its permissions, or set REACTCLI_HOME to a directory you can write."
        return f"{error.strerror or error}: {path}. {hint}"
