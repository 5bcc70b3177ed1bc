"""What one question changed, worked out from the snapshots around each of its calls."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from reactcli.guard.snapshots.scanning import CLOCK_TICK, Snapshot, identity
from reactcli.guard.snapshots.versions import blob_of, is_folder

FORMAT = 1

CHANGED_BETWEEN = "it was also changed between the agent's calls"
CHANGED_AFTER_KILL = "it may have been changed after reactcli was killed"
MOVED_IN = "it was moved or unpacked here, and may be the only copy"


@dataclass
class Changes:
    folder: str
    question: str
    position: int  # of the question, among its conversation's records
    hidden: list[str] = field(default_factory=list)  # by the sandbox, and so never copied
    before: dict[str, str | None] = field(default_factory=dict)  # by path. None where there was nothing
    after: dict[str, str | None] = field(default_factory=dict)
    links: dict[str, int] = field(default_factory=dict)  # the inode of each that had another name before
    doubts: dict[str, str] = field(default_factory=dict)  # paths that undo must leave, each with the reason
    uncovered: list[str] = field(default_factory=list)  # files that changed, and of which there is no copy
    left: list[str] | None = None  # once it is undone: the paths that were not put back
    is_told: bool = False  # whether the model knows of the undo
    format: int = FORMAT

    def add_call(self, old: Snapshot, new: Snapshot, started: int, ended: int | None = None) -> None:
        """Times are in ns. `ended` is given when `new` was taken some time after the call."""
        differing = [path for path, version in new.versions.items() if old.versions.get(path) != version]
        differing += old.versions.keys() - new.versions.keys()
        arrived = [path for path in differing if self._has_arrived(path, old, started)]
        known = set(map(blob_of, old.versions.values())) if arrived else set()
        strangers = {path for path in arrived if blob_of(new.versions.get(path)) not in known}
        for path in differing:
            before, after = old.versions.get(path), new.versions.get(path)
            if (not before and _is_skipped(path, old)) or (not after and _is_skipped(path, new)):
                continue
            if self.after.get(path, before) != before:
                self.doubts[path] = CHANGED_BETWEEN
            elif ended is not None and self._changed_at(path, after) >= ended:
                self.doubts[path] = CHANGED_AFTER_KILL
            elif path in strangers:
                self.doubts[path] = MOVED_IN
            if path not in self.before and path in old.links:
                self.links[path] = old.links[path]
            self.before.setdefault(path, before)
            self.after[path] = after
            if self.before[path] == after:
                del self.before[path], self.after[path]
                self.doubts.pop(path, None)
        self._note_uncovered(old, new)

    def _note_uncovered(self, old: Snapshot, new: Snapshot) -> None:
        touched = {path for path, known in old.skipped.items() if new.skipped.get(path) != known}
        touched |= new.skipped.keys() - old.skipped.keys()
        files = {path for path in touched if not os.path.isdir(Path(self.folder, path))}  # caches, mostly
        self.uncovered = sorted({*self.uncovered, *files})

    def _changed_at(self, path: str, version: str | None) -> int:
        """0 where putting the path back could destroy nothing."""
        if version is None or is_folder(version):
            return 0
        return os.lstat(Path(self.folder, path)).st_ctime_ns

    def _has_arrived(self, path: str, old: Snapshot, started: int) -> bool:
        """Whether the file was there before the call, but elsewhere or out of sight."""
        try:
            status = os.lstat(Path(self.folder, path))
        except OSError:
            return False
        if path in old.versions:
            return identity(status) in old.skipped.values()
        slack = CLOCK_TICK if status.st_mtime_ns % 10**9 == 0 else CLOCK_TICK // 100
        return stat.S_ISREG(status.st_mode) and status.st_mtime_ns < started - slack


def _is_skipped(path: str, snapshot: Snapshot) -> bool:
    while path and path not in snapshot.skipped:
        path = os.path.dirname(path)
    return bool(path)
