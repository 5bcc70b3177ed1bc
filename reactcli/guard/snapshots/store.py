"""The on-disk store of one working directory's snapshots. docs/repository.md describes the files."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory, hash_text, set_error_filename, try_lock, write_atomically
from reactcli.guard.snapshots.calls import OpenCall, close_call
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.formats import (
    NewerFormatError,
    decode_call,
    decode_changes,
    encode_call,
    encode_changes,
)
from reactcli.guard.snapshots.objects import ObjectStore
from reactcli.guard.snapshots.scanner import Snapshot, TooLargeError
from reactcli.guard.snapshots.versions import get_blob_id

RETENTION_DAYS = 30
MAX_QUESTIONS = 200
_SECONDS_PER_DAY = 24 * 3600


def get_snapshots_directory() -> Path:
    return get_user_directory("data") / "snapshots"


class SnapshotStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.objects = ObjectStore(path / "git")
        self.latest = path / "latest"

    def read_last_snapshot(self) -> Snapshot:
        """Return the cached last snapshot, or an empty snapshot if the cache is missing or corrupt."""
        with suppress(OSError, UsageError):
            return _read_call(self.latest).snapshot
        return Snapshot()

    def prune_if_due(self) -> None:
        """Once a day, delete old questions, unreferenced blobs and the stores of unused directories."""
        marker = self.path / "pruned"
        is_new = not marker.exists()
        if not is_new and _get_age_seconds(marker) < _SECONDS_PER_DAY:
            return
        marker.touch()
        for other in get_snapshots_directory().iterdir():
            if other != self.path and _get_age_seconds(other) > RETENTION_DAYS * _SECONDS_PER_DAY:
                shutil.rmtree(other, ignore_errors=True)
        if is_new:
            return
        snapshots = [self.read_last_snapshot()]
        versions: list[str | None] = []
        for number, entry in enumerate(list_store_entries(self.path)):
            if number >= MAX_QUESTIONS or _get_age_seconds(entry.path) > RETENTION_DAYS * _SECONDS_PER_DAY:
                entry.delete()
                continue
            with suppress(UsageError):  # a corrupt entry cannot be undone anyway
                changes = entry.read()
                versions += [*changes.before.values(), *changes.after.values()]
                if entry.open_call_file.exists():
                    snapshots.append(_read_call(entry.open_call_file).snapshot)
        versions += [version for snapshot in snapshots for version in snapshot.versions.values()]
        self.objects.keep_only(set(map(get_blob_id, versions)) - {""})


def get_store(directory: Path) -> SnapshotStore:
    return SnapshotStore(get_snapshots_directory() / hash_text(str(directory)))


class QuestionEntry:
    """The files that the store keeps for one question."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = SnapshotStore(path.parent)
        self.open_call_file = path.with_suffix(".open")  # the snapshot before a call that has not ended
        self.lock_file = path.with_suffix(".lock")
        self.kill_marker = path.with_suffix(".killed")  # its mtime is when the open call ended
        self.undo_patch = path.with_suffix(".patch")  # the changes that undo reverted

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.lock_file.open("ab") as stream:
            if not try_lock(stream.fileno()):
                raise UsageError("That question is still running, or being undone. Wait for it to end.")
            yield

    def save(self, changes: Changes) -> None:
        write_atomically(self.path, encode_changes(changes))

    def begin_call(self, call: OpenCall) -> None:
        temp_file = self.path.with_suffix(".draft")
        try:
            with set_error_filename(temp_file):
                temp_file.write_bytes(encode_call(call))
            temp_file.replace(self.open_call_file)
        finally:
            temp_file.unlink(missing_ok=True)

    def end_call(self, call: OpenCall) -> None:
        if call.has_targets:
            self.open_call_file.unlink()
        else:
            self.open_call_file.replace(self.store.latest)

    def mark_end(self, timestamp: int) -> None:
        self.kill_marker.touch()
        os.utime(self.kill_marker, ns=(timestamp, timestamp))

    def discard_call(self) -> None:
        self.open_call_file.unlink(missing_ok=True)
        self.kill_marker.unlink(missing_ok=True)

    def read(self) -> Changes:
        try:
            changes = decode_changes(self.path.read_bytes())
        except NewerFormatError:
            message = f"{self.path} is in a newer format, or is damaged. Upgrade reactcli to use it."
            raise UsageError(message) from None
        except ValueError:
            raise _build_damaged_error(self.path) from None
        if hash_text(changes.folder) != self.store.path.name:
            raise _build_damaged_error(self.path)
        return changes

    def read_and_recover(self) -> Changes:
        """Return the changes, first closing any call that was left open, for example by a kill.

        The caller must hold the entry's lock.
        """
        changes = self.read()
        if not self.open_call_file.exists():
            return changes
        try:
            call = _read_call(self.open_call_file)
            if not changes.includes_call(call.started):
                ended = self.kill_marker.stat().st_mtime_ns if self.kill_marker.exists() else call.started
                close_call(call, changes, self.store.objects, ended)
        except UsageError:
            changes.unrecorded = "the snapshot from before it is damaged"
        except TooLargeError as error:
            changes.unrecorded = str(error)
        self.save(changes)
        self.discard_call()
        return changes

    def delete(self) -> None:
        for path in self.path.parent.glob(f"{self.path.stem}.*"):
            path.unlink(missing_ok=True)


def create_entry(store: SnapshotStore, conversation: str) -> QuestionEntry:
    return QuestionEntry(store.path / f"{time.time_ns()}-{conversation}.json")


def list_store_entries(store: Path) -> list[QuestionEntry]:
    """Return the entries of one store, newest first."""
    return [QuestionEntry(path) for path in sorted(store.glob("*-*.json"), reverse=True)]


def list_conversation_entries(conversation: str) -> list[QuestionEntry]:
    """Return a conversation's entries from every directory in which it has run, newest first."""
    paths = [
        path
        for path in get_snapshots_directory().glob("*/*-*.json")
        if path.stem.partition("-")[2] == conversation
    ]
    return [QuestionEntry(path) for path in sorted(paths, key=lambda path: path.name, reverse=True)]


def _get_age_seconds(path: Path) -> float:
    return time.time() - os.stat(path).st_mtime


def _read_call(path: Path) -> OpenCall:
    try:
        return decode_call(path.read_bytes(), path.stat().st_mtime_ns)
    except ValueError:
        raise _build_damaged_error(path) from None


def _build_damaged_error(path: Path) -> UsageError:
    return UsageError(f"{path} is damaged. Delete it to diff or undo the earlier changes.")
