"""One working folder's snapshots on disk. docs/repository.md describes the files."""

import json
import os
import pickle
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, naming, try_lock, user_folder, write_atomically
from reactcli.guard.snapshots.changes import FORMAT, Changes
from reactcli.guard.snapshots.objects import Objects
from reactcli.guard.snapshots.scanning import Snapshot, take_snapshot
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
            return _read_snapshot(self.latest)
        return Snapshot()

    def prune_if_due(self) -> None:
        """Once a day: old questions, the stores of folders that are no longer worked in, and their files."""
        marker = self.path / "pruned"
        is_new = not marker.exists()
        if not is_new and _age(marker) < _DAY:
            return
        marker.touch()
        for other in root().iterdir():
            if _age(other) > KEPT_DAYS * _DAY:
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
                    snapshots.append(_read_snapshot(entry.open_call))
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
        self.killed = path.with_suffix(".killed")  # its time is when the process died
        self.undone = path.with_suffix(".patch")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with self.lock.open("ab") as stream:
            if not try_lock(stream.fileno()):
                raise UsageError("That question is still running, or being undone. Wait for it to end.")
            yield

    def save(self, changes: Changes) -> None:
        write_atomically(self.path, json.dumps(vars(changes)).encode())

    def begin_call(self, snapshot: Snapshot) -> None:
        draft = self.path.with_suffix(".draft")
        with naming(draft):
            draft.write_bytes(pickle.dumps(vars(snapshot), protocol=5))  # JSON takes five times as long
        draft.replace(self.open_call)

    def end_call(self) -> None:
        self.open_call.replace(self.store.latest)

    def read(self) -> Changes:
        try:
            data = json.loads(self.path.read_bytes())
            if data["format"] > FORMAT:
                raise UsageError(f"{self.path} is in a newer format. Upgrade reactcli to use it.")
            return Changes(**data)
        except (ValueError, TypeError, KeyError):
            raise _damaged(self.path) from None

    def read_whole(self) -> Changes:
        """With what a call did during which reactcli was killed. The entry must be claimed."""
        changes = self.read()
        if self.open_call.exists():
            old, started = _read_snapshot(self.open_call), self.open_call.stat().st_mtime_ns
            ended = self.killed.stat().st_mtime_ns if self.killed.exists() else started
            now = take_snapshot(Path(changes.folder), self.store.objects, old, changes.hidden, is_after=True)
            changes.add_call(old, now, started, ended)
            self.save(changes)
            self.end_call()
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


def _read_snapshot(path: Path) -> Snapshot:
    data = path.read_bytes()
    try:
        return Snapshot(**pickle.loads(data))
    except Exception:  # pickle has no one error for damage
        raise _damaged(path) from None


def _damaged(path: Path) -> UsageError:
    return UsageError(f"{path} is damaged. Delete it to reach the changes before it.")
