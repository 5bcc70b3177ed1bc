"""Notices when a call deletes or modifies something of which there is no copy. Nothing here reads a file."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from reactcli.core.files import user_folder
from reactcli.guard.snapshots.times import birth_time

MAX_WATCHED = 5_000  # entries inside directories, which bounds what a node_modules costs

DIRECTORY = "directory"

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".parcel-cache", ".turbo", ".vite", ".gradle", ".eslintcache", ".coverage", ".DS_Store"),
}
_CACHE_SUFFIXES = (".pyc", ".pyo", ".tsbuildinfo")
# These change all the time, so only their removal counts.
_BUSY_DIRECTORIES = {".git", ".hg", ".svn", ".jj", ".cache"}

Span = Sequence[int]  # when a call started and ended, in ns


def is_cache_or_vcs(path: str) -> bool:
    """Whether it is a cache, or inside one, or inside a repository's own directory."""
    names = path.split("/")
    if path.endswith(_CACHE_SUFFIXES) or not _CACHES.isdisjoint(names):
        return True
    return not _BUSY_DIRECTORIES.isdisjoint(names[:-1])


def fingerprint(path: str) -> str | None:
    """Text that changes if a file is modified or replaced. None if there is nothing."""
    try:
        return _fingerprint_of(os.lstat(path))
    except OSError:
        return None


class Watch:
    """Collects fingerprints before a call, by path relative to the folder, or absolute outside it."""

    def __init__(self, folder: str, earlier_calls: Sequence[Span]) -> None:
        self._folder, self._earlier_calls = folder, earlier_calls
        self._own_directories = {os.path.realpath(user_folder(kind)) for kind in ("data", "cache")}
        self.fingerprints: dict[str, str] = {}

    def add(self, path: str) -> bool:
        """Returns whether it is a directory to look into."""
        whole = os.path.join(self._folder, path)
        try:
            status = os.lstat(whole)
        except OSError:
            return False
        return self._add(path, whole, status)

    def add_trees(self, paths: Iterable[str]) -> None:
        """The directories share the limit, so that a large one cannot crowd out the others."""
        directories = [path for path in paths if not is_cache_or_vcs(path) and self.add(path)]
        allowed = MAX_WATCHED
        for number, directory in enumerate(directories):
            allowed -= self._add_contents(directory, allowed // (len(directories) - number))

    def _add_contents(self, top: str, limit: int) -> int:
        """The levels nearest the top come first. Returns the number of entries that it looked at."""
        waiting, count = deque([top]), 0
        while waiting and count < limit:
            directory = waiting.popleft()
            for entry in _list(os.path.join(self._folder, directory), limit - count):
                count += 1
                path = f"{directory}/{entry.name}"
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if not is_cache_or_vcs(entry.name) and self._add(path, entry.path, status):
                        waiting.append(path)
        return count

    def _add(self, path: str, whole: str, status: os.stat_result) -> bool:
        mode = status.st_mode
        if whole in self._own_directories:
            return False
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
            return False
        if not self.was_made_by_an_earlier_call(whole, status):
            self.fingerprints[path] = _fingerprint_of(status)
        return stat.S_ISDIR(mode) and os.path.basename(path) not in _BUSY_DIRECTORIES

    def was_made_by_an_earlier_call(self, whole: str, status: os.stat_result) -> bool:
        if not self._earlier_calls or status.st_ctime_ns < self._earlier_calls[0][0]:
            return False
        born = birth_time(whole, status) or status.st_ctime_ns
        return any(started <= born <= ended for started, ended in self._earlier_calls)


def _list(directory: str, limit: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(islice(entries, limit))
    except OSError:
        return []


def _fingerprint_of(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return DIRECTORY  # its time also changes when something is only added
    return f"{status.st_mode:o} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
