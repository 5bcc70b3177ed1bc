"""Detects when a call deletes or modifies a file that snapshots do not cover, and so has no saved copy.

This module reads only file metadata, never contents.
"""

import os
import stat
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from reactcli.core.files import get_user_directory
from reactcli.guard.snapshots.times import read_birth_time

MAX_WATCHED = 5_000  # directory entries in total, which bounds the cost of a large node_modules

DIRECTORY_FINGERPRINT = "directory"

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".parcel-cache", ".turbo", ".vite", ".gradle", ".eslintcache", ".coverage", ".DS_Store"),
}
_CACHE_SUFFIXES = (".pyc", ".pyo", ".tsbuildinfo")
# The contents of these directories change constantly, so only their removal is reported.
_VOLATILE_DIRECTORIES = {".git", ".hg", ".svn", ".jj", ".cache"}

TimeRange = Sequence[int]  # when a call started and ended, in ns


def is_cache_or_vcs(path: str) -> bool:
    """Return whether the path is a cache, or is inside a cache or a version control directory."""
    names = path.split("/")
    if path.endswith(_CACHE_SUFFIXES) or not _CACHES.isdisjoint(names):
        return True
    return not _VOLATILE_DIRECTORIES.isdisjoint(names[:-1])


def read_fingerprint(path: str) -> str | None:
    """Return a string that changes when the file is modified or replaced, or None if it does not exist."""
    try:
        return _format_fingerprint(os.lstat(path))
    except OSError:
        return None


class UncoveredFileWatcher:
    """Collects the fingerprints of uncovered paths before a call.

    Paths inside the working directory, `root`, are relative to it. Other paths are absolute.
    """

    def __init__(self, root: str, earlier_calls: Sequence[TimeRange]) -> None:
        self._root = root
        self._earlier_calls = earlier_calls
        self._reactcli_directories = {
            os.path.realpath(get_user_directory(kind)) for kind in ("data", "cache")
        }
        self.fingerprints: dict[str, str] = {}

    def add(self, path: str) -> bool:
        """Watch one path. Return whether it is a directory whose contents should be watched too."""
        absolute = os.path.join(self._root, path)
        try:
            status = os.lstat(absolute)
        except OSError:
            return False
        return self._add_entry(path, absolute, status)

    def add_trees(self, paths: Iterable[str]) -> None:
        """Watch paths and their contents. Directories share MAX_WATCHED, so a large one cannot use it all."""
        directories = [path for path in paths if not is_cache_or_vcs(path) and self.add(path)]
        remaining = MAX_WATCHED
        for number, directory in enumerate(directories):
            remaining -= self._add_contents(directory, remaining // (len(directories) - number))

    def _add_contents(self, top: str, limit: int) -> int:
        """Watch up to `limit` entries below `top`, breadth first. Return the number of entries examined."""
        queue = deque([top])
        count = 0
        while queue and count < limit:
            directory = queue.popleft()
            for entry in _list_entries(os.path.join(self._root, directory), limit - count):
                count += 1
                path = f"{directory}/{entry.name}"
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if not is_cache_or_vcs(entry.name) and self._add_entry(path, entry.path, status):
                        queue.append(path)
        return count

    def _add_entry(self, path: str, absolute: str, status: os.stat_result) -> bool:
        mode = status.st_mode
        if absolute in self._reactcli_directories:
            return False
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
            return False
        if not self.was_created_by_earlier_call(absolute, status):
            self.fingerprints[path] = _format_fingerprint(status)
        return stat.S_ISDIR(mode) and os.path.basename(path) not in _VOLATILE_DIRECTORIES

    def was_created_by_earlier_call(self, absolute: str, status: os.stat_result) -> bool:
        if not self._earlier_calls or status.st_ctime_ns < self._earlier_calls[0][0]:
            return False
        created = read_birth_time(absolute, status) or status.st_ctime_ns
        return any(started <= created <= ended for started, ended in self._earlier_calls)


def _list_entries(directory: str, limit: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(islice(entries, limit))
    except OSError:
        return []


def _format_fingerprint(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return DIRECTORY_FINGERPRINT  # a directory's mtime is not used, because adding a file also changes it
    return f"{status.st_mode:o} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
