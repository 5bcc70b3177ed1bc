"""Tracks where concurrent conversations write, so that one does not record another's changes as its own.

Each call that may write is announced by a file in `running/` that lists its paths and times. The file is
locked while the call runs. When the call ends, the file moves to `ended/` if a recorded call overlapped it.
"""

import json
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.files import get_user_directory, make_private_directory, try_lock
from reactcli.guard.snapshots.ancestors import AncestorPredicate, get_parent, relative_to
from reactcli.guard.snapshots.times import read_birth_time, round_up_timestamp, wait_until_past

_RETENTION_NS = 30 * 24 * 3600 * 10**9  # matches how long a killed call can be undone
_RECORDED_SUFFIX = ".recorded"  # marks a call that will later look up the calls that overlapped it


@dataclass
class Activity:
    """The paths that one call may write. Paths are absolute, and times are in nanoseconds."""

    owner: str
    started: int
    paths: list[str]
    trees: list[str]  # the call may write anything at or below these paths
    ended: int | None = None


class ActivityAnnouncer:
    """Announces the calls of an unsaved conversation to other conversations, without taking snapshots."""

    def __init__(self) -> None:
        self._directory = Path.cwd()
        self._owner = os.urandom(8).hex()

    def call(
        self, targets: Sequence[Path] | None = None, mentioned_paths: Sequence[Path] = ()
    ) -> AbstractContextManager[None]:
        return try_announce(build_activity(self._owner, self._directory, targets, mentioned_paths))


def build_activity(
    owner: str, directory: Path, targets: Sequence[Path] | None, mentioned_paths: Sequence[Path]
) -> Activity:
    if targets is None:
        # Most words of a command resolve to paths inside the working directory. These are omitted, because
        # they are redundant and could be secrets.
        resolved = [os.path.realpath(path) for path in mentioned_paths if "\0" not in str(path)]
        outside = [path for path in resolved if not relative_to(str(directory), path)]
        return Activity(owner, time.time_ns(), [], [str(directory), *outside])
    return Activity(owner, time.time_ns(), _add_missing_parents(targets), [])


@contextmanager
def announce(activity: Activity, is_recorded: bool) -> Iterator[None]:
    """Announce the activity for the duration of the block. Only entering the block raises OSError.

    The block may narrow `activity` to the paths that it actually wrote.
    """
    make_private_directory(_get_running_directory())
    make_private_directory(_get_ended_directory())
    _clean_up()
    name = f"{activity.started}.{activity.owner}{_RECORDED_SUFFIX if is_recorded else ''}"
    temp_file = _get_running_directory().with_name(name)
    with ExitStack() as cleanup:
        cleanup.callback(temp_file.unlink, missing_ok=True)
        stream = cleanup.enter_context(temp_file.open("wb"))
        try_lock(stream.fileno())
        stream.write(_encode_activity(activity))
        stream.flush()
        file = temp_file.replace(_get_running_directory() / name)
        if not is_recorded and activity.trees:
            wait_until_past(activity.started)  # this call's writes are identified only by file times
        try:
            yield
        finally:
            with suppress(OSError):  # the file then remains, and is treated like a killed call's
                _end_activity(file, activity)


@contextmanager
def try_announce(activity: Activity) -> Iterator[None]:
    """Announce a call that has no snapshot. Errors are ignored, since the data directory may be read-only."""
    with ExitStack() as cleanup:
        with suppress(OSError):
            cleanup.enter_context(announce(activity, is_recorded=False))
        yield


class OtherWriters:
    """The calls of other conversations that overlapped a time range."""

    def __init__(self, owner: str, since: int, until: int) -> None:
        # Read `running/` before `ended/`, so that a call that ends in between is not missed.
        files = [_get_running_directory() / name for name in _list_announcements(_get_running_directory())]
        activities = [_read_activity(file) for file in files]
        activities += [
            _read_activity(_get_ended_directory() / name)
            for name in _list_announcements(_get_ended_directory())
            if _parse_timestamp(name) >= since
        ]
        latest = {(activity.owner, activity.started): activity for activity in activities if activity}
        others = [other for other in latest.values() if other.owner != owner and other.started <= until]
        self._paths = {path for other in others for path in other.paths}
        self._trees = [(other, _build_tree_predicate(other.trees)) for other in others if other.trees]

    def wrote(self, path: str) -> bool:
        return path in self._paths

    def may_have_written(self, path: str, is_new: bool) -> bool:
        if self.wrote(path):
            return True
        for activity, in_trees in self._trees:
            is_in_trees = in_trees.matches_at_or_above(path) or "/" in activity.trees
            if is_in_trees and _may_have_changed_during(activity, path, is_new):
                return True
        return False


def _may_have_changed_during(activity: Activity, path: str, is_new: bool) -> bool:
    """Return whether the path's timestamps are consistent with a change made during the activity."""
    try:
        status = os.lstat(path)
    except OSError:
        return True  # a deleted file has no timestamps to check
    created = read_birth_time(path, status)
    if is_new and created and activity.ended and created > activity.ended:
        return False
    if is_new and created and stat.S_ISDIR(status.st_mode):
        return created >= activity.started
    return round_up_timestamp(status.st_ctime_ns) >= activity.started


def _build_tree_predicate(trees: Iterable[str]) -> AncestorPredicate:
    return AncestorPredicate(set(trees).__contains__)


def _add_missing_parents(targets: Sequence[Path]) -> list[str]:
    paths = set()
    for path in map(str, targets):
        paths.add(path)
        parent = get_parent(path)
        while parent and not os.path.lexists(parent):
            paths.add(parent)
            parent = get_parent(parent)
    return sorted(paths)


def _end_activity(file: Path, activity: Activity) -> None:
    """Remove the announcement, keeping a copy in `ended/` if another recorded call is still running."""
    if any(
        name.endswith(_RECORDED_SUFFIX) and name != file.name
        for name in _list_announcements(_get_running_directory())
    ):
        activity.ended = time.time_ns()
        (_get_ended_directory() / f"{activity.ended}.{file.name}").write_bytes(_encode_activity(activity))
    file.unlink(missing_ok=True)


def _clean_up() -> None:
    """End the announcements of dead processes, and delete the announcements that have expired."""
    for name in _list_announcements(_get_running_directory()):
        file = _get_running_directory() / name
        with suppress(FileNotFoundError), file.open("rb") as stream:
            if not try_lock(stream.fileno()):
                continue
            if activity := _read_activity(file):
                _end_activity(file, activity)
            else:
                file.unlink()
    cutoff = time.time_ns() - _RETENTION_NS
    for name in _list_announcements(_get_ended_directory()):
        if _parse_timestamp(name) < cutoff:
            (_get_ended_directory() / name).unlink(missing_ok=True)


def _encode_activity(activity: Activity) -> bytes:
    return json.dumps(vars(activity)).encode()


def _read_activity(file: Path) -> Activity | None:
    """Return the activity in a file, or None if the file was just removed or is incomplete.

    Skipping an incomplete file in `ended/` is safe, because its counterpart in `running/` still exists.
    """
    try:
        return Activity(**json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _list_announcements(directory: Path) -> list[str]:
    try:
        return [name for name in os.listdir(directory) if name.partition(".")[0].isdecimal()]
    except FileNotFoundError:
        return []


def _parse_timestamp(name: str) -> int:
    return int(name.partition(".")[0])


def _get_running_directory() -> Path:
    return get_user_directory("data") / "calls/running"


def _get_ended_directory() -> Path:
    return get_user_directory("data") / "calls/ended"
