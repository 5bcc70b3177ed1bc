"""Takes a snapshot. git's index would lose permissions, empty folders and nested repositories."""

import os
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from reactcli.core.walking import NONE_TRACKED, IgnoreRules, Tracked
from reactcli.guard.secrets import SecretFiles, is_secret_entry
from reactcli.guard.snapshots.objects import Objects
from reactcli.guard.snapshots.versions import MAX_FILE_BYTES, blob_of, read_version

MAX_FILES, MAX_BYTES = 100_000, 1_000_000_000

CLOCK_TICK = 2_000_000_000  # ns, on the coarsest file system. Two changes within one may share a time


@dataclass(frozen=True)
class Snapshot:
    """The working folder at one moment. Paths are relative to it."""

    versions: dict[str, str] = field(default_factory=dict)
    # Each path's ctime plus its inode, by which it is known to be unchanged. 0 if too recent to rely on.
    stamps: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # what is not covered, with its inode and mtime
    keys: list[str] = field(default_factory=list)  # the same of the key files, to know one that is renamed
    links: dict[str, int] = field(default_factory=dict)  # the inode of each file that has another name too
    tracked: Tracked = NONE_TRACKED


def take_snapshot(
    folder: Path, objects: Objects, last: Snapshot, hidden: Iterable[str], is_after: bool
) -> Snapshot:
    """Reads only what has changed since the `last`. Raises OSError.

    After a call, all that was covered before it still is, whatever the call did to the ignore rules.
    """
    settled, rules = time.time_ns() - CLOCK_TICK, IgnoreRules(folder, last.tracked)
    scan = _Scan(folder, last, rules, {*map(str, SecretFiles(folder).locations), *hidden}, is_after)
    scan.walk()
    versions, stamps, skipped = dict(last.versions), scan.stamps, scan.skipped
    links = {path: inode for path, inode in last.links.items() if path in stamps and path not in scan.changed}
    with objects.adding() as add:
        for path, status in scan.changed.items():
            try:
                versions[path], content = read_version(f"{folder}/{path}")
            except OSError:
                del stamps[path]
                skipped[path] = identity(status)
                continue
            if blob_of(versions[path]) not in ("", blob_of(last.versions.get(path))):
                add(content)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                links[path] = status.st_ino
            if status.st_ctime_ns > settled:
                stamps[path] = 0
    if len(versions) != len(stamps):
        versions = {path: versions[path] for path in stamps}
    return Snapshot(versions, stamps, skipped, scan.keys, links, rules.tracked)


class _Scan:
    def __init__(
        self, folder: Path, last: Snapshot, rules: IgnoreRules, private: set[str], is_after: bool
    ) -> None:
        self._folder, self._last = folder, last
        self._rules, self._private = rules, private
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
                self.skipped[prefix.rstrip("/")] = ""
                continue
            try:
                self._list(prefix, descriptor)
            finally:
                os.close(descriptor)
            if len(self.stamps) > MAX_FILES or self._bytes > MAX_BYTES:
                raise OSError(f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB")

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
            stamp = status.st_ctime_ns + status.st_ino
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
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_secret_entry(name, is_folder) or identity(status) in self._last.keys:
            self.keys.append(identity(status))
            return False
        if status.st_size > MAX_FILE_BYTES or os.path.join(self._folder, path) in self._private:
            return False
        return path in self._kept or not self._rules.ignores(path, is_folder)


def identity(status: os.stat_result) -> str:
    """What stays the same when a file is renamed."""
    return f"{status.st_ino} {status.st_mtime_ns}"
