"""Takes a snapshot. git's index would lose permissions, empty folders and nested repositories."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from reactcli.core.walking import NONE_TRACKED, IgnoreRules, Tracked
from reactcli.guard.secrets import SecretFiles, is_secret_content, is_secret_entry
from reactcli.guard.snapshots.ancestors import AncestorTest
from reactcli.guard.snapshots.objects import Inventory, Objects
from reactcli.guard.snapshots.times import CLOCK_TICK
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, blob_of, read_version

MAX_FILES, MAX_BYTES = 100_000, 1_000_000_000

_INODE_BITS = 64


class TooLargeError(OSError):
    """The folder is past a limit."""


@dataclass(frozen=True)
class Snapshot:
    """The working folder at one moment. Paths are relative to it."""

    versions: dict[str, str] = field(default_factory=dict)
    # Each path's ctime and inode in one number, by which it is known to be unchanged.
    # The ctime is left out if it is too recent to rely on.
    stamps: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # what is not covered, with its inode and mtime
    keys: list[str] = field(default_factory=list)  # the same of the key files, to know one that is renamed
    links: dict[str, int] = field(default_factory=dict)  # the inode of each file that has another name too
    tracked: Tracked = NONE_TRACKED
    listed: Sequence[str] = ()  # the paths that were looked at whatever the ignore rules say
    inventory: Inventory = field(default_factory=dict)  # the store's files that hold the contents
    has_inodes: bool = True  # format 1 kept none

    def skip_test(self) -> Callable[[str], bool]:
        """Gives a test of whether a path is one about which this snapshot knows nothing."""
        seen = set(self.listed) - self.skipped.keys()
        skipped = AncestorTest(self.skipped.__contains__)
        return lambda path: path not in seen and skipped.holds_at_or_above(path)

    def with_only_stored_content(self, objects: Objects) -> "Snapshot":
        """Without the files whose copies the store has lost, so that the next snapshot copies them again."""
        if self.has_inodes and objects.is_unchanged(self.inventory):
            return self
        intact, inventory = objects.verify(set(map(blob_of, self.versions.values())) - {""})
        versions = {path: version for path, version in self.versions.items() if blob_of(version) in intact}
        stamps = {path: self.stamps[path] for path in versions}
        return replace(self, versions=versions, stamps=stamps, inventory=inventory)


def take_snapshot(
    folder: Path,
    objects: Objects,
    last: Snapshot,
    hidden: Iterable[str],
    is_after: bool,
    listed: Sequence[str] = (),
    walks: bool = True,
) -> Snapshot:
    """Reads only what has changed since the `last`. Raises OSError.

    After a call, all that was covered before it still is, whatever the call did to the ignore rules.
    The `listed` paths are covered even if they are ignored. Unless it `walks`, nothing else is.
    """
    settled, rules = time.time_ns() - CLOCK_TICK, IgnoreRules(folder, last.tracked)
    scan = _Scan(folder, last, rules, set(hidden), is_after)
    if walks:
        scan.walk()
    scan.visit(listed)
    versions, stamps, skipped = dict(last.versions), scan.stamps, scan.skipped
    links = {path: inode for path, inode in last.links.items() if path in stamps and path not in scan.changed}
    inventory = dict(last.inventory)
    with objects.adding(inventory) as add:
        for path, status in scan.changed.items():
            try:
                versions[path], content = read_version(f"{folder}/{path}")
            except OSError:
                del stamps[path]
                skipped[path] = identity(status)
                continue
            if is_secret_content(path, content):
                del stamps[path], versions[path]
                skipped[path] = identity(status)
                continue
            if blob_of(versions[path]) not in ("", blob_of(last.versions.get(path))):
                add(blob_of(versions[path]), content)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                links[path] = status.st_ino
            if status.st_ctime_ns > settled:
                stamps[path] = status.st_ino
    if len(versions) != len(stamps):
        versions = {path: versions[path] for path in stamps}
    if not walks:
        return Snapshot(versions, stamps, skipped, [*last.keys, *scan.keys], links, listed=listed)
    return Snapshot(versions, stamps, skipped, scan.keys, links, rules.tracked, listed, inventory)


class _Scan:
    def __init__(
        self, folder: Path, last: Snapshot, rules: IgnoreRules, hidden: set[str], is_after: bool
    ) -> None:
        self._folder, self._last = folder, last
        self._rules, self._hidden = rules, hidden
        self._secret_files = SecretFiles(folder)
        self._kept = last.versions if is_after else {}  # whatever the ignore rules say
        self._waiting, self._bytes = [""], 0
        self.stamps: dict[str, int] = {}
        self.changed: dict[str, os.stat_result] = {}
        self.skipped: dict[str, str] = {}
        self.keys: list[str] = []

    def walk(self) -> None:
        while self._waiting:
            prefix = self._waiting.pop()
            try:
                descriptor = os.open(f"{self._folder}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
            except OSError:
                if not prefix:
                    raise
                self.skipped[prefix.rstrip("/")] = ""
                continue
            try:
                self._list(prefix, descriptor)
            finally:
                os.close(descriptor)
            if len(self.stamps) > MAX_FILES or self._bytes > MAX_BYTES:
                raise TooLargeError(
                    f"{self._folder} holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB"
                )

    def visit(self, paths: Sequence[str]) -> None:
        """Look at single paths that the walk did not cover."""
        off_limits = AncestorTest(self._is_off_limits)
        symlinks = AncestorTest(lambda directory: os.path.islink(f"{self._folder}/{directory}"))
        for path in paths:
            if path in self.stamps or symlinks.holds_above(path):
                continue
            try:
                status = os.lstat(f"{self._folder}/{path}")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                self.skipped[path] = ""
                continue
            name = os.path.basename(path)
            if name == ".git" or off_limits.holds_above(path) or not self._may_copy(path, name, status):
                self.skipped[path] = identity(status)
            elif path not in self.skipped or not stat.S_ISDIR(status.st_mode):
                self.skipped.pop(path, None)
                self.stamps[path] = status.st_ctime_ns << _INODE_BITS | status.st_ino
                self.changed[path] = status

    def _is_off_limits(self, directory: str) -> bool:
        name = os.path.basename(directory)
        if name == ".git" or is_secret_entry(name, True):
            return True
        return self._is_private_location(directory)

    def _is_private_location(self, path: str) -> bool:
        whole = os.path.join(self._folder, path)
        return whole in self._hidden or self._secret_files.is_secret_location(whole)

    def _list(self, prefix: str, descriptor: int) -> None:
        """This runs for every file, twice for each call, so an unchanged one takes the shortest way."""
        known, stamps = self._last.stamps, self.stamps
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
            if known.get(path) != stamp:
                if not self._is_covered(path, name, status):
                    self.skipped[path] = identity(status)
                    continue
                self.changed[path] = status
                self._bytes += status.st_size
            stamps[path] = stamp
            if stat.S_ISDIR(status.st_mode):
                self._waiting.append(f"{path}/")

    def _is_covered(self, path: str, name: str, status: os.stat_result) -> bool:
        if not self._may_copy(path, name, status):
            return False
        return path in self._kept or not self._rules.ignores(path, stat.S_ISDIR(status.st_mode))

    def _may_copy(self, path: str, name: str, status: os.stat_result) -> bool:
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_secret_entry(name, is_folder) or identity(status) in self._last.keys:
            self.keys.append(identity(status))
            return False
        return status.st_size <= MAX_FILE_BYTES and not self._is_private_location(path)


def inode_of(stamp: int) -> int:
    return stamp % (1 << _INODE_BITS)


def identity(status: os.stat_result) -> str:
    """What stays the same when a file is renamed."""
    return f"{status.st_ino} {status.st_mtime_ns}"
