"""Shows what a question changed, and puts it back."""

import errno
import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import overwrite, write_atomically
from reactcli.guard.snapshots.ancestors import AncestorTest, parent_of, relative_to
from reactcli.guard.snapshots.changes import LINKED_IN, Changes
from reactcli.guard.snapshots.heads import commit_of, read_head
from reactcli.guard.snapshots.objects import DamagedObjectError
from reactcli.guard.snapshots.patches import make_patch
from reactcli.guard.snapshots.store import Entry, entries_of
from reactcli.guard.snapshots.uncovered import DIRECTORY
from reactcli.guard.snapshots.versions import blob_of, is_folder, mode_of, read_version

CHANGED_SINCE = "it has been changed since"
_UNREADABLE = "0 unreadable"  # stands for the version of a file that cannot be read, and equals no other
_DRAFT = ".reactcli-undo"  # always this name, so that a second run clears what an interrupted one left


@dataclass(frozen=True)
class Undone:
    restored: list[str]
    removed: list[str]
    left: dict[str, str]  # each with the reason
    patch: Path  # of what was undone


@dataclass(frozen=True)
class MovedHead:
    repository: str
    was: str
    now: str


class Step:
    """The changes of one question."""

    def __init__(self, entry: Entry, changes: Changes) -> None:
        self.changes, self.objects, self._entry = changes, entry.store.objects, entry
        self._folder = changes.folder
        # It remembers its answers, so each pass that changes files is followed by a new one.
        self._symlinks = AncestorTest(os.path.islink)

    @property
    def is_due(self) -> bool:
        """Whether an undo would act on it. What an earlier one had to leave counts if it is now possible."""
        if self.changes.left is None:
            return not self.changes.is_empty
        unchanged = [path for path in self.changes.left if self._now(path) == self.changes.after[path]]
        return len(self._obstacles(unchanged)) < len(unchanged)

    @property
    def paths(self) -> list[str]:
        return sorted(self.changes.after if self.changes.left is None else self.changes.left)

    @property
    def lost(self) -> list[str]:
        """What was deleted or modified and has no copy. A directory stands for all that was in it."""
        lost = self.changes.lost
        in_lost_directory = AncestorTest(lost.__contains__)
        paths = [path for path in sorted(lost) if not in_lost_directory.holds_above(path)]
        return [f"{path}/" if lost[path] == DIRECTORY else path for path in paths]

    def moved_heads(self) -> list[MovedHead]:
        """Of the folder's repository, and of each nested one in which the question changed something."""
        moved, paths = [], self.paths
        for root, was in self.changes.heads.items():
            nested = relative_to(self._folder, root)
            if nested and not any(path.startswith(f"{nested}/") for path in paths):
                continue
            now = read_head(Path(root))
            if now is not None and commit_of(now) != commit_of(was):
                moved.append(MovedHead(root, was, now))
        return moved

    def patch(self, binary: bool) -> tuple[bytes, list[str]]:
        """The patch, and the paths that it lacks because a saved copy is damaged."""
        before, after = self.changes.before, self.changes.after
        intact, damaged = [], []
        for path in self.paths:
            if self._is_stored(before[path]) and self._is_stored(after[path]):
                intact.append(path)
            else:
                damaged.append(path)
        old, new = ({path: versions[path] for path in intact} for versions in (before, after))
        return make_patch(self.objects, old, new, binary), damaged

    def other_changes(self) -> Iterator[str]:
        """What a patch has no way to say."""
        parents = set(map(parent_of, self.paths))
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
        left = self._obstacles(due)
        if self.changes.left is None:
            self._store_again([path for path in due if path not in left])
            write_atomically(self._entry.undone, self.patch(binary=True)[0])
        for path in reversed(due):  # a folder's files before the folder
            if path not in left and _kind(after[path]) not in (0, _kind(before[path])):
                with _noting_failure(path, left):
                    self._remove(path)
        self._symlinks = AncestorTest(os.path.islink)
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

    def _whole(self, path: str) -> str:
        return os.path.join(self._folder, path)

    def _now(self, path: str) -> str | None:
        if self._is_behind_link(path):
            return None
        try:
            return read_version(self._whole(path))[0]
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return _UNREADABLE

    def _is_stored(self, version: str | None) -> bool:
        return not blob_of(version) or self.objects.has(blob_of(version))

    def _store_again(self, paths: Sequence[str]) -> None:
        """Where the store has lost what the question wrote, the patch gets it from the file itself."""
        with self.objects.adding() as add:
            for path in paths:
                if not self._is_stored(self.changes.after[path]) and blob_of(self._now(path)):
                    version, content = read_version(self._whole(path))
                    add(blob_of(version), content)

    def _obstacles(self, paths: Sequence[str]) -> dict[str, str]:
        """The paths that must be left alone, each with the reason."""
        replaced_directories = AncestorTest(self._is_replaced_directory)
        linked_elsewhere = self._still_linked_elsewhere()
        obstacles = {}
        for path in paths:
            if replaced_directories.holds_above(path) or self._has_changed_since(path):
                obstacles[path] = CHANGED_SINCE
            elif path in self.changes.doubts and path not in linked_elsewhere:
                obstacles[path] = self.changes.doubts[path]
            elif not self._is_stored(self.changes.before[path]):
                obstacles[path] = str(DamagedObjectError())
        return obstacles

    def _is_replaced_directory(self, path: str) -> bool:
        """Whether someone else has put a file or a symlink where a directory is needed."""
        now = self._now(path)
        if now is None or is_folder(now):
            return False
        return now != self.changes.after.get(path)

    def _has_changed_since(self, path: str) -> bool:
        before, after, now = self.changes.before[path], self.changes.after[path], self._now(path)
        is_half_done = now is None and _kind(before) != _kind(after)
        is_mode_due = is_folder(now) and is_folder(before) and not is_folder(after)
        return now != after and not (is_half_done or is_mode_due)

    def _still_linked_elsewhere(self) -> set[str]:
        """The hard links that the question made to files which would keep a name without them."""
        statuses = {}
        for path, reason in self.changes.doubts.items():
            if reason == LINKED_IN:
                with suppress(OSError):
                    statuses[path] = os.lstat(self._whole(path))
        names_here = Counter(status.st_ino for status in statuses.values())
        return {path for path, status in statuses.items() if status.st_nlink > names_here[status.st_ino]}

    def _is_behind_link(self, path: str) -> bool:
        return self._symlinks.holds_above(self._whole(path))

    def _place(self, path: str) -> str:
        if self._is_behind_link(path):
            raise OSError("a directory above it has become a symlink")
        return self._whole(path)

    def _remove(self, path: str) -> None:
        place = self._place(path)
        if is_folder(self.changes.after[path]):
            _remove_if_empty(place)
        elif (now := self._now(path)) == self.changes.after[path]:
            os.unlink(place)
        elif now is not None and not is_folder(now):
            raise OSError(CHANGED_SINCE)

    def _is_still_linked(self, path: str) -> bool:
        """Whether it is the very file that had another name before, which must get the old content too."""
        status = os.lstat(self._whole(path))
        return status.st_nlink > 1 and status.st_ino == self.changes.links.get(path)

    def _restore(self, path: str, version: str) -> None:
        whole, mode = self._place(path), mode_of(version)
        os.makedirs(os.path.dirname(whole), exist_ok=True)
        if stat.S_ISDIR(mode):
            if os.path.islink(whole):
                raise OSError(CHANGED_SINCE)
            os.makedirs(whole, exist_ok=True)
            os.chmod(whole, stat.S_IMODE(mode))
            return
        if (now := self._now(path)) == version:  # by way of another of its names
            return
        if now not in (None, self.changes.after[path]):
            raise OSError(CHANGED_SINCE)
        place = Path(whole)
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


def _remove_if_empty(directory: str) -> None:
    """One that holds something which is not the agent's stays."""
    try:
        os.rmdir(directory)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT, errno.ENOTDIR):
            raise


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
        with suppress(UsageError), entry.claimed():  # `undo` reports a damaged one
            changes = entry.read_whole()
            if changes.left is not None and not changes.is_told:
                paths |= changes.after.keys() - changes.left
                changes.is_told = True
                entry.save(changes)
    return sorted(paths)
