"""Scans the working directory to take a snapshot.

git's index is not used, because it would lose permissions, empty directories and nested repositories.
"""

import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from reactcli.core.file_walker import NO_TRACKED_FILES, IgnoreRules, TrackedFiles
from reactcli.guard.secrets import SecretFiles, is_secret_content, is_secret_entry
from reactcli.guard.snapshots.ancestors import AncestorPredicate
from reactcli.guard.snapshots.objects import Inventory, ObjectStore
from reactcli.guard.snapshots.times import CLOCK_TICK_NS
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, get_blob_id, read_version

MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000

_INODE_BITS = 64


class TooLargeError(OSError):
    """The working directory exceeds MAX_FILES or MAX_BYTES."""


@dataclass(frozen=True)
class Snapshot:
    """The state of the working directory at one moment, keyed by relative path.

    A path is "covered" if the snapshot records its version, so that undo can restore it. The field names are
    part of the stored format.
    """

    versions: dict[str, str] = field(default_factory=dict)
    # Each path's ctime and inode, packed into one number. If the stamp is unchanged, so is the file.
    # The ctime is omitted if it is too recent to be reliable.
    stamps: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # the file identity of each uncovered path
    keys: list[str] = field(default_factory=list)  # identities of secret files, to detect their renames
    links: dict[str, int] = field(default_factory=dict)  # the inode of each file that has other hard links
    tracked: TrackedFiles = NO_TRACKED_FILES
    listed: Sequence[str] = ()  # paths that were examined regardless of the ignore rules
    inventory: Inventory = field(default_factory=dict)  # the object files that contain the contents
    has_inodes: bool = True  # False for format 1, which stored no inodes

    def build_skip_predicate(self) -> Callable[[str], bool]:
        """Return a predicate that is true for paths that this snapshot skipped and knows nothing about."""
        seen = set(self.listed) - self.skipped.keys()
        skipped = AncestorPredicate(self.skipped.__contains__)
        return lambda path: path not in seen and skipped.matches_at_or_above(path)

    def drop_missing_blobs(self, objects: ObjectStore) -> "Snapshot":
        """Return a snapshot without the files whose blobs are lost, so that they get stored again."""
        if self.has_inodes and objects.is_unchanged(self.inventory):
            return self
        intact, inventory = objects.verify(set(map(get_blob_id, self.versions.values())) - {""})
        versions = {
            path: version for path, version in self.versions.items() if get_blob_id(version) in intact
        }
        stamps = {path: self.stamps[path] for path in versions}
        return replace(self, versions=versions, stamps=stamps, inventory=inventory)


def take_snapshot(
    root: Path,
    objects: ObjectStore,
    previous: Snapshot,
    hidden: Iterable[str],
    is_after_call: bool,
    listed: Sequence[str] = (),
    walk: bool = True,
) -> Snapshot:
    """Take a snapshot, reading only the files that changed since `previous`. Raises OSError.

    If `is_after_call` is set, every path that `previous` covers stays covered, even if the call changed the
    ignore rules. The `listed` paths are covered even if they are ignored. If `walk` is False, only the
    `listed` paths are covered.
    """
    reliable_before = time.time_ns() - CLOCK_TICK_NS
    rules = IgnoreRules(root, previous.tracked)
    scanner = _Scanner(root, previous, rules, set(hidden), is_after_call)
    if walk:
        scanner.walk()
    scanner.visit(listed)
    versions = dict(previous.versions)
    stamps = scanner.stamps
    skipped = scanner.skipped
    links = {
        path: inode
        for path, inode in previous.links.items()
        if path in stamps and path not in scanner.changed
    }
    inventory = dict(previous.inventory)
    with objects.open_writer(inventory) as add:
        for path, status in scanner.changed.items():
            try:
                versions[path], content = read_version(f"{root}/{path}")
            except OSError:
                del stamps[path]
                skipped[path] = get_identity(status)
                continue
            if is_secret_content(path, content):
                del stamps[path]
                del versions[path]
                skipped[path] = get_identity(status)
                continue
            if get_blob_id(versions[path]) not in ("", get_blob_id(previous.versions.get(path))):
                add(get_blob_id(versions[path]), content)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                links[path] = status.st_ino
            if status.st_ctime_ns > reliable_before:
                stamps[path] = status.st_ino
    if len(versions) != len(stamps):
        versions = {path: versions[path] for path in stamps}
    if not walk:
        return Snapshot(
            versions, stamps, skipped, [*previous.keys, *scanner.secret_identities], links, listed=listed
        )
    return Snapshot(
        versions, stamps, skipped, scanner.secret_identities, links, rules.tracked, listed, inventory
    )


class _Scanner:
    def __init__(
        self, root: Path, previous: Snapshot, rules: IgnoreRules, hidden: set[str], is_after_call: bool
    ) -> None:
        self._root = root
        self._previous = previous
        self._rules = rules
        self._hidden = hidden
        self._secret_files = SecretFiles(root)
        # These paths are covered regardless of the ignore rules.
        self._always_covered = previous.versions if is_after_call else {}
        self._pending_directories = [""]
        self._changed_bytes = 0
        self.stamps: dict[str, int] = {}
        self.changed: dict[str, os.stat_result] = {}
        self.skipped: dict[str, str] = {}
        self.secret_identities: list[str] = []

    def walk(self) -> None:
        while self._pending_directories:
            prefix = self._pending_directories.pop()
            try:
                descriptor = os.open(f"{self._root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
            except OSError:
                if not prefix:
                    raise
                self.skipped[prefix.rstrip("/")] = ""
                continue
            try:
                self._scan_directory(prefix, descriptor)
            finally:
                os.close(descriptor)
            if len(self.stamps) > MAX_FILES or self._changed_bytes > MAX_BYTES:
                raise TooLargeError(f"{self._root} holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB")

    def visit(self, paths: Sequence[str]) -> None:
        """Examine individual paths that the walk did not cover."""
        excluded = AncestorPredicate(self._is_excluded_directory)
        symlinks = AncestorPredicate(lambda directory: os.path.islink(f"{self._root}/{directory}"))
        for path in paths:
            if path in self.stamps or symlinks.matches_above(path):
                continue
            try:
                status = os.lstat(f"{self._root}/{path}")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                self.skipped[path] = ""
                continue
            name = os.path.basename(path)
            if name == ".git" or excluded.matches_above(path) or not self._may_copy(path, name, status):
                self.skipped[path] = get_identity(status)
            elif path not in self.skipped or not stat.S_ISDIR(status.st_mode):
                self.skipped.pop(path, None)
                self.stamps[path] = status.st_ctime_ns << _INODE_BITS | status.st_ino
                self.changed[path] = status

    def _is_excluded_directory(self, directory: str) -> bool:
        name = os.path.basename(directory)
        if name == ".git" or is_secret_entry(name, is_directory=True):
            return True
        return self._is_hidden_or_secret(directory)

    def _is_hidden_or_secret(self, path: str) -> bool:
        absolute = os.path.join(self._root, path)
        return absolute in self._hidden or self._secret_files.is_secret_location(absolute)

    def _scan_directory(self, prefix: str, descriptor: int) -> None:
        """Scan one directory. The loop runs twice per call for every file, so the unchanged case is fast."""
        previous_stamps = self._previous.stamps
        stamps = self.stamps
        for name in os.listdir(descriptor):
            path = prefix + name
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
            except OSError:
                self.skipped[path] = ""
                continue
            stamp = status.st_ctime_ns << _INODE_BITS | status.st_ino
            if previous_stamps.get(path) != stamp:
                if not self._is_covered(path, name, status):
                    self.skipped[path] = get_identity(status)
                    continue
                self.changed[path] = status
                self._changed_bytes += status.st_size
            stamps[path] = stamp
            if stat.S_ISDIR(status.st_mode):
                self._pending_directories.append(f"{path}/")

    def _is_covered(self, path: str, name: str, status: os.stat_result) -> bool:
        if not self._may_copy(path, name, status):
            return False
        return path in self._always_covered or not self._rules.ignores(path, stat.S_ISDIR(status.st_mode))

    def _may_copy(self, path: str, name: str, status: os.stat_result) -> bool:
        if is_secret_entry(name, stat.S_ISDIR(status.st_mode)) or get_identity(status) in self._previous.keys:
            self.secret_identities.append(get_identity(status))
            return False
        return status.st_size <= MAX_FILE_BYTES and not self._is_hidden_or_secret(path)


def get_inode(stamp: int) -> int:
    return stamp % (1 << _INODE_BITS)


def get_identity(status: os.stat_result) -> str:
    """Return a file's identity: its inode and mtime, which do not change when it is renamed."""
    return f"{status.st_ino} {status.st_mtime_ns}"
