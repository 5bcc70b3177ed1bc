"""Shows what a question changed, and puts it back."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.files import overwrite, write_atomically
from reactcli.guard.paths import real_path
from reactcli.guard.snapshots.changes import Changes
from reactcli.guard.snapshots.store import Entry, entries_of
from reactcli.guard.snapshots.versions import blob_of, is_folder, mode_of, read_version

CHANGED_SINCE = "it has been changed since"
_DRAFT = ".reactcli-undo"  # always this name, so that a second run clears what an interrupted one left


@dataclass(frozen=True)
class Undone:
    restored: list[str]
    removed: list[str]
    left: dict[str, str]  # each with the reason
    patch: Path  # of what was undone


class Step:
    """The changes of one question."""

    def __init__(self, entry: Entry, changes: Changes) -> None:
        self.changes, self.objects, self._entry = changes, entry.store.objects, entry
        self._folder = Path(changes.folder)

    @property
    def is_due(self) -> bool:
        """Whether an undo would act on it. What an earlier one had to leave counts if it is now possible."""
        if self.changes.left is None:
            return bool(self.changes.after or self.changes.uncovered)
        return any(
            self._now(path) == self.changes.after[path] and not self._obstacle(path)
            for path in self.changes.left
        )

    @property
    def paths(self) -> list[str]:
        return sorted(self.changes.after if self.changes.left is None else self.changes.left)

    def patch(self, binary: bool) -> bytes:
        before, after = self.changes.before, self.changes.after
        return self.objects.patch(
            {p: before[p] for p in self.paths}, {p: after[p] for p in self.paths}, binary
        )

    def other_changes(self) -> Iterator[str]:
        """What a patch has no way to say."""
        parents = set(map(os.path.dirname, self.paths))
        for path in self.paths:
            before, after = self.changes.before[path], self.changes.after[path]
            old, new = (stat.S_IMODE(mode_of(version)) for version in (before, after))
            if before and after and old != new:
                yield f"{path}: mode {old:o} became {new:o}"
            elif is_folder(before) != is_folder(after) and path not in parents:
                yield f"{path}/: empty folder {'made' if is_folder(after) else 'removed'}"

    def undo(self) -> Undone:
        """A path that is as it was needs nothing, so an interrupted undo can be run again."""
        before, after = self.changes.before, self.changes.after
        due = [path for path in self.paths if self._now(path) != before[path]]
        left = {path: reason for path in due if (reason := self._obstacle(path))}
        if self.changes.left is None:
            write_atomically(self._entry.undone, self.patch(binary=True))
        for path in reversed(due):  # a folder's files before the folder
            if path not in left and _kind(after[path]) not in (0, _kind(before[path])):
                with _noting_failure(path, left):
                    self._remove(path)
        for path in due:
            if path not in left and (version := before[path]):
                with _noting_failure(path, left):
                    self._restore(path, version)
        self.changes.left, self.changes.is_told = sorted(left), False
        self._entry.save(self.changes)
        files = [path for path in due if path not in left and blob_of(before[path]) + blob_of(after[path])]
        return Undone(
            [p for p in files if before[p]], [p for p in files if not before[p]], left, self._entry.undone
        )

    def _now(self, path: str) -> str | None:
        if self._is_behind_link(path):
            return None
        try:
            return read_version(str(self._folder / path))[0]
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return "unknown"

    def _obstacle(self, path: str) -> str | None:
        before, after, now = self.changes.before[path], self.changes.after[path], self._now(path)
        for parent in map(str, Path(path).parents[:-1]):
            found = self._now(parent) if _is_no_folder(self._folder / parent) else None
            if found and found != self.changes.after.get(parent):
                return CHANGED_SINCE
        is_half_done = now is None and _kind(before) != _kind(after)
        is_mode_due = is_folder(now) and is_folder(before) and not is_folder(after)
        if now != after and not (is_half_done or is_mode_due):
            return CHANGED_SINCE
        return self.changes.doubts.get(path)

    def _is_behind_link(self, path: str) -> bool:
        parent = (self._folder / path).parent
        return real_path(parent) != parent

    def _place(self, path: str) -> Path:
        if self._is_behind_link(path):
            raise OSError("a folder above it has become a link")
        return self._folder / path

    def _remove(self, path: str) -> None:
        place = self._place(path)
        if not is_folder(self.changes.after[path]):
            if not is_folder(self._now(path)):
                place.unlink(missing_ok=True)
        else:
            with suppress(OSError):  # it holds something that is not the agent's
                place.rmdir()

    def _is_still_linked(self, path: str) -> bool:
        """Whether it is the very file that had another name before, which must get the old content too."""
        status = os.lstat(self._folder / path)
        return status.st_nlink > 1 and status.st_ino == self.changes.links.get(path)

    def _restore(self, path: str, version: str) -> None:
        place, mode = self._place(path), mode_of(version)
        place.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(mode):
            if place.is_symlink():
                raise OSError(CHANGED_SINCE)
            place.mkdir(exist_ok=True)
            place.chmod(stat.S_IMODE(mode))
            return
        if (now := self._now(path)) == version:  # by way of another of its names
            return
        if now not in (None, self.changes.after[path]):
            raise OSError(CHANGED_SINCE)
        content, draft = self.objects.read(blob_of(version)), place.with_name(_DRAFT)
        if stat.S_ISREG(mode) and os.path.lexists(place) and self._is_still_linked(path):
            overwrite(place, content)
            place.chmod(stat.S_IMODE(mode))
            return
        draft.unlink(missing_ok=True)
        try:
            if stat.S_ISLNK(mode):
                draft.symlink_to(os.fsdecode(content))
            else:
                draft.touch(0o600)
                draft.write_bytes(content)
                draft.chmod(stat.S_IMODE(mode))
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)


def _is_no_folder(path: Path) -> bool:
    return path.is_symlink() or not path.is_dir()


def _kind(version: str | None) -> int:
    return stat.S_IFMT(mode_of(version))


@contextmanager
def _noting_failure(path: str, left: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        left[path] = str(error.strerror or error)


@contextmanager
def last_step(conversation: str) -> Iterator[Step | None]:
    """The conversation's latest question whose changes still stand."""
    for entry in entries_of(conversation):
        with entry.claimed():
            if (step := Step(entry, entry.read_whole())).is_due:
                yield step
                return
    yield None


def untold_undos(conversation: str) -> list[str]:
    """The paths that were put back behind the model's back. Each undo is given once.

    This is asked before a question, and so is the last chance to see what a killed call left.
    """
    paths: set[str] = set()
    for entry in entries_of(conversation):
        with entry.claimed():
            changes = entry.read_whole()
            if changes.left is not None and not changes.is_told:
                paths |= changes.after.keys() - changes.left
                changes.is_told = True
                entry.save(changes)
    return sorted(paths)
