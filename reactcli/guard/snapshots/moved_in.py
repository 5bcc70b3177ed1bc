"""Detects files that a call moved in from outside the snapshot instead of creating them.

Such a file may be the only copy of its content, so undo must not remove it.
"""

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from reactcli.guard.snapshots.ancestors import AncestorPredicate
from reactcli.guard.snapshots.changes import FROM_OUTSIDE_REASONS, LINKED_IN, MOVED_IN, POSSIBLE_COPY, Changes
from reactcli.guard.snapshots.scanner import Snapshot, get_identity, get_inode
from reactcli.guard.snapshots.times import read_birth_time, round_up_timestamp
from reactcli.guard.snapshots.versions import get_blob_id


class _FileInfo(NamedTuple):
    status: os.stat_result
    created: int | None  # the birth time, if the file system records it


class MovedInDetector:
    """Compares the snapshots from before and after one call.

    `sources` maps each path that the call mentioned and the snapshot does not cover to its file identity.
    """

    def __init__(
        self, changes: Changes, old: Snapshot, new: Snapshot, started: int, sources: Mapping[str, str]
    ) -> None:
        self._directory = changes.folder
        self._skip_reasons = changes.doubts
        self._old = old
        self._new = new
        self._started = started
        self._missing_sources = [identity for path, identity in sources.items() if not os.path.lexists(path)]

    def find_skip_reasons(self, changed: Sequence[str]) -> dict[str, str]:
        """Map each changed path that undo must skip to the reason. `changed` must be sorted."""
        files = {}
        for path in changed:
            absolute = os.path.join(self._directory, path)
            with suppress(OSError):
                status = os.lstat(absolute)
                files[path] = _FileInfo(status, read_birth_time(absolute, status))
        has_vanished_file = self._has_vanished_file(files)
        reasons: dict[str, str] = {}
        in_moved_directory = AncestorPredicate(lambda directory: reasons.get(directory) == MOVED_IN)
        for path, file in files.items():
            # Without a birth time, a known inode could be a deleted file's inode reused for a new file.
            is_inode_unreliable = file.created is None and has_vanished_file
            if self._was_covered(path, file) and not is_inode_unreliable:
                reason = self._skip_reasons_by_inode.get(file.status.st_ino)  # follows a rename
            elif self._is_from_outside(path, file):
                reason = LINKED_IN if self._may_have_other_hard_links(file) else MOVED_IN
            elif (has_vanished_file or in_moved_directory.matches_above(path)) and self._may_be_copy(file):
                reason = POSSIBLE_COPY
            else:
                reason = None
            if reason:
                reasons[path] = reason
        return reasons

    def _has_vanished_file(self, files: Mapping[str, _FileInfo]) -> bool:
        """Return whether a file with no saved copy has disappeared, rather than just been renamed.

        This happens with a move from another file system, and with a move followed by `sed -i`.
        """
        renamed_to_uncovered = set(self._new.skipped.values())
        missing_inodes = {
            _parse_inode(identity)
            for identity in self._missing_sources
            if identity not in renamed_to_uncovered
        }
        for path, reason in self._skip_reasons.items():
            if reason in FROM_OUTSIDE_REASONS and path in self._old.stamps and path not in self._new.stamps:
                missing_inodes.add(get_inode(self._old.stamps[path]))
        surviving_inodes = {
            file.status.st_ino for file in files.values() if not self._is_created_during_call(file)
        }
        return bool(missing_inodes - surviving_inodes)

    def _was_covered(self, path: str, file: _FileInfo) -> bool:
        """Return whether the snapshot before the call contains this same file, under any name."""
        if self._is_created_during_call(file):  # a new file may reuse a deleted file's inode
            return False
        if path in self._old.stamps and get_inode(self._old.stamps[path]) in (file.status.st_ino, 0):
            return True
        return file.status.st_ino in self._old_inodes

    def _is_from_outside(self, path: str, file: _FileInfo) -> bool:
        if self._old.has_inodes and file.created is not None and not self._is_created_during_call(file):
            return True
        if file.created is None and file.status.st_ino in self._uncovered_inodes:
            return True
        if get_identity(file.status) in self._skipped_identities:
            return True
        # `mv` from another file system and `tar x` preserve the mtime.
        if not stat.S_ISREG(file.status.st_mode) or not self._is_before_call(file.status.st_mtime_ns):
            return False
        return get_blob_id(self._new.versions.get(path)) not in self._restorable_blobs

    def _may_have_other_hard_links(self, file: _FileInfo) -> bool:
        if stat.S_ISDIR(file.status.st_mode) or file.status.st_nlink == 1:
            return False
        return file.status.st_ino not in map(_parse_inode, self._missing_sources)

    def _may_be_copy(self, file: _FileInfo) -> bool:
        if self._is_before_call(file.status.st_mtime_ns):
            return True
        return not stat.S_ISDIR(file.status.st_mode) and file.status.st_size > 0

    def _is_created_during_call(self, file: _FileInfo) -> bool:
        return file.created is not None and not self._is_before_call(file.created)

    def _is_before_call(self, timestamp: int) -> bool:
        return round_up_timestamp(timestamp) < self._started

    @cached_property
    def _old_inodes(self) -> set[int]:
        return set(map(get_inode, self._old.stamps.values()))

    @cached_property
    def _skipped_identities(self) -> set[str]:
        return set(self._old.skipped.values()) - {""}

    @cached_property
    def _uncovered_inodes(self) -> set[int]:
        return set(map(_parse_inode, [*self._skipped_identities, *self._missing_sources]))

    @cached_property
    def _skip_reasons_by_inode(self) -> dict[int, str]:
        stamps = self._old.stamps
        return {
            get_inode(stamps[path]): reason for path, reason in self._skip_reasons.items() if path in stamps
        }

    @cached_property
    def _restorable_blobs(self) -> set[str]:
        return {
            get_blob_id(version)
            for path, version in self._old.versions.items()
            if path not in self._skip_reasons
        }


def _parse_inode(identity: str) -> int:
    return int(identity.partition(" ")[0])
