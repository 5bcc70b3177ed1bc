"""One working folder's snapshots on disk. docs/repository.md describes the files."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, naming, try_lock, user_folder, write_atomically
from reactcli.guard.snapshots.calls import OpenCall, close_call
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.formats import (
    NewerFormatError,
    decode_call,
    decode_changes,
    encode_call,
    encode_changes,
)
from reactcli.guard.snapshots.objects import Objects
from reactcli.guard.snapshots.scanning import Snapshot, TooLargeError
from reactcli.guard.snapshots.versions import blob_of

KEPT_DAYS, KEPT_QUESTIONS = 30, 200
_DAY = 24 * 3600


def root() -> Path:
    return user_folder("data") / "snapshots"


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.objects = Objects(path / "git")
        self.latest = path / "latest"

    def last_snapshot(self) -> Snapshot:
        """Only a cache, so one that is missing or damaged costs nothing but time."""
        with suppress(OSError, UsageError):
            return _read_call(self.latest).snapshot
        return Snapshot()

    def prune_if_due(self) -> None:
        """Once a day: old questions, the stores of folders that are no longer worked in, and their files."""
        marker = self.path / "pruned"
        is_new = not marker.exists()
        if not is_new and _age(marker) < _DAY:
            return
        marker.touch()
        for other in root().iterdir():
            if other != self.path and _age(other) > KEPT_DAYS * _DAY:
                shutil.rmtree(other, ignore_errors=True)
        if is_new:
            return
        snapshots = [self.last_snapshot()]
        versions: list[str | None] = []
        for number, entry in enumerate(entries_in(self.path)):
            if number >= KEPT_QUESTIONS or _age(entry.path) > KEPT_DAYS * _DAY:
                entry.delete()
                continue
            with suppress(UsageError):  # a damaged one cannot be undone anyway
                changes = entry.read()
                versions += [*changes.before.values(), *changes.after.values()]
                if entry.open_call.exists():
                    snapshots.append(_read_call(entry.open_call).snapshot)
        versions += [version for snapshot in snapshots for version in snapshot.versions.values()]
        self.objects.keep_only(set(map(blob_of, versions)) - {""})


def store_of(folder: Path) -> Store:
    return Store(root() / digest(str(folder)))


class Entry:
    """The files of one question."""

    def __init__(self, path: Path) -> None:
        self.path, self.store = path, Store(path.parent)
        self.open_call = path.with_suffix(".open")  # the snapshot before a call that has not ended
        self.lock = path.with_suffix(".lock")
        self.killed = path.with_suffix(".killed")  # its time is when the open call ended
        self.undone = path.with_suffix(".patch")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with self.lock.open("ab") as stream:
            if not try_lock(stream.fileno()):
                raise UsageError("That question is still running, or being undone. Wait for it to end.")
            yield

    def save(self, changes: Changes) -> None:
        write_atomically(self.path, encode_changes(changes))

    def begin_call(self, call: OpenCall) -> None:
        draft = self.path.with_suffix(".draft")
        try:
            with naming(draft):
                draft.write_bytes(encode_call(call))
            draft.replace(self.open_call)
        finally:
            draft.unlink(missing_ok=True)

    def end_call(self, call: OpenCall) -> None:
        if call.has_targets:
            self.open_call.unlink()
        else:
            self.open_call.replace(self.store.latest)

    def mark_end(self, moment: int) -> None:
        self.killed.touch()
        os.utime(self.killed, ns=(moment, moment))

    def discard_call(self) -> None:
        self.open_call.unlink(missing_ok=True)
        self.killed.unlink(missing_ok=True)

    def read(self) -> Changes:
        try:
            changes = decode_changes(self.path.read_bytes())
        except NewerFormatError:
            message = f"{self.path} is in a newer format, or is damaged. Upgrade reactcli to use it."
            raise UsageError(message) from None
        except ValueError:
            raise _damaged(self.path) from None
        if digest(changes.folder) != self.store.path.name:
            raise _damaged(self.path)
        return changes

    def read_whole(self) -> Changes:
        """With what a call did that has no snapshot after it, as after a kill. The entry must be claimed."""
        changes = self.read()
        if not self.open_call.exists():
            return changes
        try:
            call = _read_call(self.open_call)
            if not changes.includes(call.started):
                ended = self.killed.stat().st_mtime_ns if self.killed.exists() else call.started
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


def new_entry(store: Store, conversation: str) -> Entry:
    return Entry(store.path / f"{time.time_ns()}-{conversation}.json")


def entries_in(store: Path) -> list[Entry]:
    """Newest first."""
    return [Entry(path) for path in sorted(store.glob("*-*.json"), reverse=True)]


def entries_of(conversation: str) -> list[Entry]:
    """Newest first, in whichever folders the conversation has run."""
    paths = [path for path in root().glob("*/*-*.json") if path.stem.partition("-")[2] == conversation]
    return [Entry(path) for path in sorted(paths, key=lambda path: path.name, reverse=True)]


def _age(path: Path) -> float:
    return time.time() - os.stat(path).st_mtime


def _read_call(path: Path) -> OpenCall:
    try:
        return decode_call(path.read_bytes(), path.stat().st_mtime_ns)
    except ValueError:
        raise _damaged(path) from None


def _damaged(path: Path) -> UsageError:
    return UsageError(f"{path} is damaged. Delete it to reach the changes before it.")
