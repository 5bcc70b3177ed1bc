"""Which conversations are writing where, so that one does not take another's changes for its own.

Each call that may write has a file of paths and times in `running/`, locked for as long as it runs.
When it ends, the file goes to `ended/` if a call that is being recorded overlapped it.
"""

import json
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.files import make_private_folder, try_lock, user_folder
from reactcli.guard.snapshots.ancestors import AncestorTest, parent_of, relative_to
from reactcli.guard.snapshots.times import birth_time, rounded_up, wait_until_past

_KEPT_NS = 30 * 24 * 3600 * 10**9  # as long as a killed call can be undone
_RECORDED = ".recorded"  # ends the name of a call that will ask what overlapped it


@dataclass
class Activity:
    """What one call may write. Paths are absolute, and times are in ns."""

    owner: str
    started: int
    paths: list[str]
    trees: list[str]  # it may write anything at or below these
    ended: int | None = None


class Announcer:
    """For a conversation that is not saved. It takes no snapshots, and only tells the others of its calls."""

    def __init__(self) -> None:
        self._folder = Path.cwd()
        self._owner = os.urandom(8).hex()

    def call(
        self, targets: Sequence[Path] | None = None, named: Sequence[Path] = ()
    ) -> AbstractContextManager[None]:
        return announced_if_possible(expected_activity(self._owner, self._folder, targets, named))


def expected_activity(
    owner: str, folder: Path, targets: Sequence[Path] | None, named: Sequence[Path]
) -> Activity:
    if targets is None:
        # Most words of a command resolve to paths in the folder. They add nothing, and may be secrets.
        real = [os.path.realpath(path) for path in named if "\0" not in str(path)]
        elsewhere = [path for path in real if not relative_to(str(folder), path)]
        return Activity(owner, time.time_ns(), [], [str(folder), *elsewhere])
    return Activity(owner, time.time_ns(), _with_missing_parents(targets), [])


@contextmanager
def announced(activity: Activity, is_recorded: bool) -> Iterator[None]:
    """The block may narrow the activity down to what it did write. Only entering raises OSError."""
    make_private_folder(_running())
    make_private_folder(_ended())
    _tidy()
    name = f"{activity.started}.{activity.owner}{_RECORDED if is_recorded else ''}"
    draft = _running().with_name(name)
    with ExitStack() as cleanup:
        cleanup.callback(draft.unlink, missing_ok=True)
        stream = cleanup.enter_context(draft.open("wb"))
        try_lock(stream.fileno())
        stream.write(_encoded(activity))
        stream.flush()
        file = draft.replace(_running() / name)
        if not is_recorded and activity.trees:
            wait_until_past(activity.started)  # its writes are known only by their times
        try:
            yield
        finally:
            with suppress(OSError):  # the file then stays, and counts as that of a killed call
                _end(file, activity)


@contextmanager
def announced_if_possible(activity: Activity) -> Iterator[None]:
    """For a call with no snapshot, which must also work with a read-only home."""
    with ExitStack() as cleanup:
        with suppress(OSError):
            cleanup.enter_context(announced(activity, is_recorded=False))
        yield


class OtherWriters:
    """The calls of other conversations that overlapped a span of time."""

    def __init__(self, owner: str, since: int, until: int) -> None:
        # In this order, so that a call that ends meanwhile is not missed.
        files = [_running() / name for name in _names_in(_running())]
        found = [_read(file) for file in files]
        found += [_read(_ended() / name) for name in _names_in(_ended()) if _time_in(name) >= since]
        latest = {(each.owner, each.started): each for each in found if each}
        others = [each for each in latest.values() if each.owner != owner and each.started <= until]
        self._paths = {path for each in others for path in each.paths}
        self._trees = [(each, _is_within_any(each.trees)) for each in others if each.trees]

    def wrote(self, path: str) -> bool:
        return path in self._paths

    def may_have_written(self, path: str, is_new: bool) -> bool:
        if self.wrote(path):
            return True
        return any(
            (within.holds_at_or_above(path) or "/" in activity.trees) and _times_allow(activity, path, is_new)
            for activity, within in self._trees
        )


def _times_allow(activity: Activity, path: str, is_new: bool) -> bool:
    """Whether the path can have been changed while that call ran."""
    try:
        status = os.lstat(path)
    except OSError:
        return True  # a deletion leaves no time
    born = birth_time(path, status)
    if is_new and born and activity.ended and born > activity.ended:
        return False
    if is_new and born and stat.S_ISDIR(status.st_mode):
        return born >= activity.started
    return rounded_up(status.st_ctime_ns) >= activity.started


def _is_within_any(trees: Iterable[str]) -> AncestorTest:
    return AncestorTest(set(trees).__contains__)


def _with_missing_parents(targets: Sequence[Path]) -> list[str]:
    paths = set()
    for path in map(str, targets):
        paths.add(path)
        while (path := parent_of(path)) and not os.path.lexists(path):
            paths.add(path)
    return sorted(paths)


def _end(file: Path, activity: Activity) -> None:
    if any(name.endswith(_RECORDED) and name != file.name for name in _names_in(_running())):
        activity.ended = time.time_ns()
        (_ended() / f"{activity.ended}.{file.name}").write_bytes(_encoded(activity))
    file.unlink(missing_ok=True)


def _tidy() -> None:
    """End the calls of processes that have died, and forget those that ended long ago."""
    for name in _names_in(_running()):
        file = _running() / name
        with suppress(FileNotFoundError), file.open("rb") as stream:
            if not try_lock(stream.fileno()):
                continue
            if activity := _read(file):
                _end(file, activity)
            else:
                file.unlink()
    cutoff = time.time_ns() - _KEPT_NS
    for name in _names_in(_ended()):
        if _time_in(name) < cutoff:
            (_ended() / name).unlink(missing_ok=True)


def _encoded(activity: Activity) -> bytes:
    return json.dumps(vars(activity)).encode()


def _read(file: Path) -> Activity | None:
    """None if it has just gone, or is not whole. While one is written, the one in `running/` still stands."""
    try:
        return Activity(**json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _names_in(directory: Path) -> list[str]:
    try:
        return [name for name in os.listdir(directory) if name.partition(".")[0].isdecimal()]
    except FileNotFoundError:
        return []


def _time_in(name: str) -> int:
    return int(name.partition(".")[0])


def _running() -> Path:
    return user_folder("data") / "calls/running"


def _ended() -> Path:
    return user_folder("data") / "calls/ended"
