"""Builds the diff of a question's changes, and reverts them."""

import errno
import os
import stat
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import overwrite_in_place, write_atomically
from reactcli.guard.snapshots.ancestors import AncestorPredicate, get_parent, relative_to
from reactcli.guard.snapshots.changes import LINKED_IN, Changes
from reactcli.guard.snapshots.heads import get_commit, read_head
from reactcli.guard.snapshots.objects import DamagedObjectError
from reactcli.guard.snapshots.patches import build_diff
from reactcli.guard.snapshots.store import QuestionEntry, list_conversation_entries
from reactcli.guard.snapshots.uncovered import DIRECTORY_FINGERPRINT
from reactcli.guard.snapshots.versions import get_blob_id, get_mode, is_directory, read_version

CHANGED_SINCE = "it has been changed since"
_UNREADABLE = "0 unreadable"  # the version of an unreadable file, which matches no real version
# The name is fixed, so that a rerun removes the file that an interrupted undo left.
_TEMP_FILE_NAME = ".reactcli-undo"


@dataclass(frozen=True)
class UndoResult:
    restored: list[str]
    removed: list[str]
    skipped: dict[str, str]  # the reason for each path that was not reverted
    patch: Path  # a patch of the reverted changes


@dataclass(frozen=True)
class MovedHead:
    """A repository whose git HEAD has moved since the question began."""

    repository: str
    old: str
    new: str


class UndoStep:
    """One question's changes, which can be shown as a diff or undone."""

    def __init__(self, entry: QuestionEntry, changes: Changes) -> None:
        self.changes = changes
        self.objects = entry.store.objects
        self._entry = entry
        self._directory = changes.folder
        # This predicate caches its results, so it must be recreated after a pass that changes files.
        self._symlinks = AncestorPredicate(os.path.islink)

    @property
    def is_undoable(self) -> bool:
        """Whether the changes are not yet undone, or a previously skipped path can now be reverted."""
        if self.changes.left is None:
            return not self.changes.is_empty
        unchanged = [
            path for path in self.changes.left if self._read_current_version(path) == self.changes.after[path]
        ]
        return len(self._find_skip_reasons(unchanged)) < len(unchanged)

    @property
    def paths(self) -> list[str]:
        return sorted(self.changes.after if self.changes.left is None else self.changes.left)

    @property
    def lost_paths(self) -> list[str]:
        """The deleted or modified paths with no saved copy. A lost directory's contents are not listed."""
        lost = self.changes.lost
        in_lost_directory = AncestorPredicate(lost.__contains__)
        paths = [path for path in sorted(lost) if not in_lost_directory.matches_above(path)]
        return [f"{path}/" if lost[path] == DIRECTORY_FINGERPRINT else path for path in paths]

    def find_moved_heads(self) -> list[MovedHead]:
        """Return the moved HEADs of the project's repository and of the nested repositories with changes."""
        moved = []
        paths = self.paths
        for root, old_head in self.changes.heads.items():
            nested = relative_to(self._directory, root)
            if nested and not any(path.startswith(f"{nested}/") for path in paths):
                continue
            new_head = read_head(Path(root))
            if new_head is not None and get_commit(new_head) != get_commit(old_head):
                moved.append(MovedHead(root, old_head, new_head))
        return moved

    def build_patch(self, binary: bool) -> tuple[bytes, list[str]]:
        """Return the patch, and the paths that are omitted from it because a saved copy is damaged."""
        before = self.changes.before
        after = self.changes.after
        intact = []
        damaged = []
        for path in self.paths:
            if self._is_stored(before[path]) and self._is_stored(after[path]):
                intact.append(path)
            else:
                damaged.append(path)
        old = {path: before[path] for path in intact}
        new = {path: after[path] for path in intact}
        return build_diff(self.objects, old, new, binary), damaged

    def describe_other_changes(self) -> Iterator[str]:
        """Yield a line for each change that a patch cannot express: permissions and empty directories."""
        parents = set(map(get_parent, self.paths))
        for path in self.paths:
            before = self.changes.before[path]
            after = self.changes.after[path]
            old_mode = stat.S_IMODE(get_mode(before))
            new_mode = stat.S_IMODE(get_mode(after))
            if before and after and old_mode != new_mode:
                yield f"{path}: mode {old_mode:o} became {new_mode:o}"
            elif is_directory(before) != is_directory(after) and path not in parents:
                action = "created" if is_directory(after) else "removed"
                yield f"{path}/: empty directory {action}"

    def undo(self) -> UndoResult:
        """Revert the changes. This is idempotent, so an interrupted undo can be run again."""
        before = self.changes.before
        after = self.changes.after
        pending = [path for path in self.paths if self._read_current_version(path) != before[path]]
        skipped = self._find_skip_reasons(pending)
        if self.changes.left is None:
            self._store_missing_blobs([path for path in pending if path not in skipped])
            patch, _ = self.build_patch(binary=True)
            write_atomically(self._entry.undo_patch, patch)
        # First remove the paths that are new or changed type, each directory's contents before the directory.
        for path in reversed(pending):
            has_new_type = _get_file_type(after[path]) != _get_file_type(before[path])
            if after[path] and has_new_type and path not in skipped:
                with _skip_on_error(path, skipped):
                    self._remove(path)
        self._symlinks = AncestorPredicate(os.path.islink)
        for path in pending:
            version = before[path]
            if version and path not in skipped:
                with _skip_on_error(path, skipped):
                    self._restore(path, version)
        self.changes.left = sorted(skipped)
        self.changes.is_told = False
        self._entry.save(self.changes)
        reverted = [path for path in pending if path not in skipped]
        files = [path for path in reverted if get_blob_id(before[path]) or get_blob_id(after[path])]
        restored = [path for path in files if before[path]]
        removed = [path for path in files if not before[path]]
        return UndoResult(restored, removed, skipped, self._entry.undo_patch)

    def _make_absolute(self, path: str) -> str:
        return os.path.join(self._directory, path)

    def _read_current_version(self, path: str) -> str | None:
        """Return the path's current version, or None if it is missing or one of its parents is a symlink."""
        if self._is_below_symlink(path):
            return None
        try:
            return read_version(self._make_absolute(path))[0]
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return _UNREADABLE

    def _is_stored(self, version: str | None) -> bool:
        return not get_blob_id(version) or self.objects.has(get_blob_id(version))

    def _store_missing_blobs(self, paths: Sequence[str]) -> None:
        """If the store has lost content that the question wrote, copy it from the file for the patch."""
        with self.objects.open_writer() as add:
            for path in paths:
                if self._is_stored(self.changes.after[path]):
                    continue
                if get_blob_id(self._read_current_version(path)):
                    version, content = read_version(self._make_absolute(path))
                    add(get_blob_id(version), content)

    def _find_skip_reasons(self, paths: Sequence[str]) -> dict[str, str]:
        """Map each path that undo must skip to the reason."""
        replaced_directories = AncestorPredicate(self._is_replaced_directory)
        redundant_hard_links = self._find_redundant_hard_links()
        reasons = {}
        for path in paths:
            if replaced_directories.matches_above(path) or self._has_changed_since(path):
                reasons[path] = CHANGED_SINCE
            elif path in self.changes.doubts and path not in redundant_hard_links:
                reasons[path] = self.changes.doubts[path]
            elif not self._is_stored(self.changes.before[path]):
                reasons[path] = str(DamagedObjectError())
        return reasons

    def _is_replaced_directory(self, path: str) -> bool:
        """Return whether someone else has put a file or a symlink where a directory is needed."""
        current = self._read_current_version(path)
        if current is None or is_directory(current):
            return False
        return current != self.changes.after.get(path)

    def _has_changed_since(self, path: str) -> bool:
        """Return whether the path changed after the question, other than through an interrupted undo."""
        before = self.changes.before[path]
        after = self.changes.after[path]
        current = self._read_current_version(path)
        is_partly_undone = current is None and _get_file_type(before) != _get_file_type(after)
        needs_only_mode = is_directory(current) and is_directory(before) and not is_directory(after)
        return current != after and not (is_partly_undone or needs_only_mode)

    def _find_redundant_hard_links(self) -> set[str]:
        """Return the hard links that the question created and whose files also have a link elsewhere."""
        statuses = {}
        for path, reason in self.changes.doubts.items():
            if reason == LINKED_IN:
                with suppress(OSError):
                    statuses[path] = os.lstat(self._make_absolute(path))
        link_counts = Counter(status.st_ino for status in statuses.values())
        return {path for path, status in statuses.items() if status.st_nlink > link_counts[status.st_ino]}

    def _is_below_symlink(self, path: str) -> bool:
        return self._symlinks.matches_above(self._make_absolute(path))

    def _get_write_path(self, path: str) -> str:
        """Return the absolute path to write to. Raises OSError if a write would go through a symlink."""
        if self._is_below_symlink(path):
            raise OSError("a directory above it has become a symlink")
        return self._make_absolute(path)

    def _remove(self, path: str) -> None:
        absolute = self._get_write_path(path)
        if is_directory(self.changes.after[path]):
            _remove_if_empty(absolute)
            return
        current = self._read_current_version(path)
        if current == self.changes.after[path]:
            os.unlink(absolute)
        elif current is not None and not is_directory(current):
            raise OSError(CHANGED_SINCE)

    def _is_original_hard_link(self, path: str) -> bool:
        """Return whether the path is still the same hard-linked file as before the question.

        Such a file is restored in place, so that its other hard links get the old content too.
        """
        status = os.lstat(self._make_absolute(path))
        return status.st_nlink > 1 and status.st_ino == self.changes.links.get(path)

    def _restore(self, path: str, version: str) -> None:
        absolute = self._get_write_path(path)
        mode = get_mode(version)
        os.makedirs(os.path.dirname(absolute), exist_ok=True)
        if stat.S_ISDIR(mode):
            if os.path.islink(absolute):
                raise OSError(CHANGED_SINCE)
            os.makedirs(absolute, exist_ok=True)
            os.chmod(absolute, stat.S_IMODE(mode))
            return
        current = self._read_current_version(path)
        if current == version:  # already restored through another hard link
            return
        if current not in (None, self.changes.after[path]):
            raise OSError(CHANGED_SINCE)
        target = Path(absolute)
        content = self.objects.read(get_blob_id(version))
        temp_file = target.with_name(_TEMP_FILE_NAME)
        if stat.S_ISREG(mode) and os.path.lexists(target) and self._is_original_hard_link(path):
            overwrite_in_place(target, content)
            target.chmod(stat.S_IMODE(mode))
            return
        temp_file.unlink(missing_ok=True)
        try:
            if stat.S_ISLNK(mode):
                temp_file.symlink_to(os.fsdecode(content))
            else:
                temp_file.touch(0o600)
                temp_file.write_bytes(content)
                temp_file.chmod(stat.S_IMODE(mode))
            temp_file.replace(target)
        finally:
            temp_file.unlink(missing_ok=True)


def _remove_if_empty(directory: str) -> None:
    """Remove a directory, unless it still contains files that the agent did not create."""
    try:
        os.rmdir(directory)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT, errno.ENOTDIR):
            raise


def _get_file_type(version: str | None) -> int:
    return stat.S_IFMT(get_mode(version))


@contextmanager
def _skip_on_error(path: str, skipped: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        skipped[path] = str(error.strerror or error)


@contextmanager
def open_last_undo_step(conversation: str) -> Iterator[UndoStep | None]:
    """Lock and yield the conversation's latest question that has changes to undo, or yield None."""
    with closing(iter_undo_steps(conversation, since_position=0)) as steps:
        yield next(steps, None)


def iter_undo_steps(conversation: str, since_position: int) -> Generator[UndoStep, None, None]:
    """Lock and yield each question from this position on that has changes to undo, the latest first."""
    for entry in list_conversation_entries(conversation):
        with entry.lock():
            step = UndoStep(entry, entry.read_and_recover())
            if step.changes.position < since_position:
                return
            if step.is_undoable:
                yield step


def take_unreported_undos(conversation: str) -> list[str]:
    """Return the reverted paths that the model has not been told about, and mark them as reported.

    This runs before each question, so it is also the last chance to record the changes of a killed call.
    """
    paths: set[str] = set()
    for entry in list_conversation_entries(conversation):
        with suppress(UsageError), entry.lock():  # `undo` reports a corrupt entry
            changes = entry.read_and_recover()
            if changes.left is not None and not changes.is_told:
                paths |= changes.after.keys() - changes.left
                changes.is_told = True
                entry.save(changes)
    return sorted(paths)
