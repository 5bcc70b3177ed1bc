"""Finds the files that a call did not make, but brought in from a place of which there is no copy."""

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from reactcli.guard.snapshots.ancestors import AncestorTest
from reactcli.guard.snapshots.changes import FROM_ELSEWHERE, LINKED_IN, MOVED_IN, POSSIBLE_COPY, Changes
from reactcli.guard.snapshots.scanning import Snapshot, identity, inode_of
from reactcli.guard.snapshots.times import birth_time, rounded_up
from reactcli.guard.snapshots.versions import blob_of


class _File(NamedTuple):
    status: os.stat_result
    born: int | None


class Arrivals:
    """`sources` has the identity of each path that the call named and that the snapshot does not cover."""

    def __init__(
        self, changes: Changes, old: Snapshot, new: Snapshot, started: int, sources: Mapping[str, str]
    ) -> None:
        self._folder, self._doubts = changes.folder, changes.doubts
        self._old, self._new, self._started = old, new, started
        self._gone_sources = [known for path, known in sources.items() if not os.path.lexists(path)]

    def among(self, changed: Sequence[str]) -> dict[str, str]:
        """The paths that undo must leave, each with the reason. `changed` is sorted."""
        files = {}
        for path in changed:
            whole = os.path.join(self._folder, path)
            with suppress(OSError):
                status = os.lstat(whole)
                files[path] = _File(status, birth_time(whole, status))
        has_lost_track = self._has_lost_track(files)
        reasons: dict[str, str] = {}
        in_moved_directory = AncestorTest(lambda directory: reasons.get(directory) == MOVED_IN)
        for path, file in files.items():
            # Without a birth time, a known inode may be that of a deleted file, given to a new one.
            is_inode_unsure = file.born is None and has_lost_track
            if self._was_covered(path, file) and not is_inode_unsure:
                reason = self._doubts_by_inode.get(file.status.st_ino)  # it may have been renamed
            elif self._is_from_elsewhere(path, file):
                reason = LINKED_IN if self._may_have_another_name(file) else MOVED_IN
            elif (has_lost_track or in_moved_directory.holds_above(path)) and self._may_be_a_copy(file):
                reason = POSSIBLE_COPY
            else:
                reason = None
            if reason:
                reasons[path] = reason
        return reasons

    def _has_lost_track(self, files: Mapping[str, _File]) -> bool:
        """Whether something without a copy is gone, and was not just renamed.

        A move from another file system looks like that, and so does a move followed by `sed -i`.
        """
        renamed_out_of_view = set(self._new.skipped.values())
        gone = {_inode_in(known) for known in self._gone_sources if known not in renamed_out_of_view}
        for path, reason in self._doubts.items():
            if reason in FROM_ELSEWHERE and path in self._old.stamps and path not in self._new.stamps:
                gone.add(inode_of(self._old.stamps[path]))
        still_here = {file.status.st_ino for file in files.values() if not self._is_born_in_call(file)}
        return bool(gone - still_here)

    def _was_covered(self, path: str, file: _File) -> bool:
        """Whether the snapshot before the call has this very file, under any name."""
        if self._is_born_in_call(file):  # a new file may be given the inode of a deleted one
            return False
        if path in self._old.stamps and inode_of(self._old.stamps[path]) in (file.status.st_ino, 0):
            return True
        return file.status.st_ino in self._old_inodes

    def _is_from_elsewhere(self, path: str, file: _File) -> bool:
        if self._old.has_inodes and file.born is not None and not self._is_born_in_call(file):
            return True
        if file.born is None and file.status.st_ino in self._uncovered_inodes:
            return True
        if identity(file.status) in self._skipped_identities:
            return True
        # `mv` from another file system and `tar x` keep the time of the last modification.
        if not stat.S_ISREG(file.status.st_mode) or not self._is_before_call(file.status.st_mtime_ns):
            return False
        return blob_of(self._new.versions.get(path)) not in self._blobs_that_stay

    def _may_have_another_name(self, file: _File) -> bool:
        if stat.S_ISDIR(file.status.st_mode) or file.status.st_nlink == 1:
            return False
        return file.status.st_ino not in map(_inode_in, self._gone_sources)

    def _may_be_a_copy(self, file: _File) -> bool:
        if self._is_before_call(file.status.st_mtime_ns):
            return True
        return not stat.S_ISDIR(file.status.st_mode) and file.status.st_size > 0

    def _is_born_in_call(self, file: _File) -> bool:
        return file.born is not None and not self._is_before_call(file.born)

    def _is_before_call(self, moment: int) -> bool:
        return rounded_up(moment) < self._started

    @cached_property
    def _old_inodes(self) -> set[int]:
        return set(map(inode_of, self._old.stamps.values()))

    @cached_property
    def _skipped_identities(self) -> set[str]:
        return set(self._old.skipped.values()) - {""}

    @cached_property
    def _uncovered_inodes(self) -> set[int]:
        return set(map(_inode_in, [*self._skipped_identities, *self._gone_sources]))

    @cached_property
    def _doubts_by_inode(self) -> dict[int, str]:
        stamps = self._old.stamps
        return {inode_of(stamps[path]): reason for path, reason in self._doubts.items() if path in stamps}

    @cached_property
    def _blobs_that_stay(self) -> set[str]:
        return {blob_of(version) for path, version in self._old.versions.items() if path not in self._doubts}


def _inode_in(file_identity: str) -> int:
    return int(file_identity.partition(" ")[0])
