"""One call that may write: what is noted before it, and what it turns out to have changed."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from reactcli.core.walking import up_to_repository
from reactcli.guard.snapshots.activity import Activity, OtherWriters
from reactcli.guard.snapshots.ancestors import parent_of, relative_to
from reactcli.guard.snapshots.arrivals import Arrivals
from reactcli.guard.snapshots.changes import CHANGED_AFTER_END, OTHER_CONVERSATION, Changes
from reactcli.guard.snapshots.heads import read_head
from reactcli.guard.snapshots.objects import Objects
from reactcli.guard.snapshots.scanning import Snapshot, identity, take_snapshot
from reactcli.guard.snapshots.uncovered import MAX_WATCHED, Watch, fingerprint, is_cache_or_vcs
from reactcli.guard.snapshots.versions import blob_of, is_folder


@dataclass(frozen=True)
class OpenCall:
    """It is saved while the call runs, so that another process can finish the work after a kill."""

    snapshot: Snapshot
    started: int  # in ns, just after the snapshot
    announced: int  # in ns, just before the snapshot
    owner: str = ""  # of its announcement
    has_targets: bool = False  # if so, the snapshot holds only those
    watched: dict[str, str] = field(default_factory=dict)  # the fingerprints of what has no copy
    sources: dict[str, str] = field(default_factory=dict)  # the identities of named paths with no copy


def open_targeted_call(changes: Changes, objects: Objects, keys: list[str], activity: Activity) -> OpenCall:
    """For a call that writes only the activity's paths. `keys` are the identities of known key files."""
    folder = Path(changes.folder)
    paths = [relative_to(changes.folder, path) or path for path in activity.paths]
    inside = [path for path in paths if not os.path.isabs(path)]
    snapshot = take_snapshot(
        folder, objects, Snapshot(keys=keys), changes.hidden, is_after=False, listed=inside, walks=False
    )
    watch = Watch(changes.folder, changes.calls)
    for path in paths:
        if path not in snapshot.versions:
            watch.add(path)
    _note_own_head(changes)
    for path in set(inside) - set(map(parent_of, inside)):
        _note_head(changes, up_to_repository((folder / path).parent)[-1])
    return OpenCall(snapshot, time.time_ns(), activity.started, activity.owner, True, watch.fingerprints)


def open_call(
    changes: Changes, objects: Objects, last: Snapshot, activity: Activity, named: Sequence[Path]
) -> OpenCall:
    """For a call that may write anywhere."""
    # An ignored file that was the target of an earlier call stays covered for the rest of the question.
    listed = [path for path, version in changes.after.items() if blob_of(version)]
    folder = Path(changes.folder)
    snapshot = take_snapshot(folder, objects, last, changes.hidden, is_after=False, listed=listed)
    watch = Watch(changes.folder, changes.calls)
    sources, named_inside = {}, []
    for whole in _expanded(named):
        path = relative_to(changes.folder, whole)
        if (
            whole == changes.folder
            or path in snapshot.versions
            or is_cache_or_vcs(path or os.path.basename(whole))
        ):
            continue
        with suppress(OSError):
            status = os.lstat(whole)
            if not watch.was_made_by_an_earlier_call(whole, status):
                sources[whole] = identity(status)
            if path:
                named_inside.append(path)
    watch.add_trees(snapshot.skipped)
    watch.add_trees(named_inside)
    watched = {path: known for path, known in watch.fingerprints.items() if path not in snapshot.versions}
    _note_own_head(changes)
    _note_nested_heads(changes, snapshot)
    return OpenCall(snapshot, time.time_ns(), activity.started, activity.owner, False, watched, sources)


def close_call(
    call: OpenCall, changes: Changes, objects: Objects, ended: int | None = None
) -> tuple[Snapshot, list[str]]:
    """Add what the call did to `changes`. Returns the snapshot after it, and the paths that differ.

    `ended` is given when some time has passed since the call. Raises OSError, and has then added nothing.
    """
    folder, old = changes.folder, call.snapshot
    new = take_snapshot(
        Path(folder),
        objects,
        old,
        changes.hidden,
        is_after=True,
        listed=old.listed,
        walks=not call.has_targets,
    )
    until = time.time_ns() if ended is None else ended
    others = OtherWriters(call.owner, call.announced, until)
    changed, left_the_snapshot = _compare(old, new)

    changes.note_changes_between_calls(changed, old)
    doubts = {}
    if not call.has_targets:
        doubts = Arrivals(changes, old, new, call.started, call.sources).among(changed)
        for path in changed:
            if others.may_have_written(os.path.join(folder, path), is_new=path not in old.versions):
                doubts[path] = OTHER_CONVERSATION
        _note_nested_heads(changes, new)
    if ended is not None:
        late = [path for path in changed if _was_written_since(folder, path, new, ended)]
        doubts |= dict.fromkeys(late, CHANGED_AFTER_END)
    changes.add(changed, old, new, doubts)
    _note_uncovered(changes, old, new)
    _note_lost(changes, call, left_the_snapshot, others)
    changes.calls.append([call.started, until])
    return new, changed


def narrow(activity: Activity, folder: str, new: Snapshot, changed: Sequence[str]) -> None:
    """Once a call has ended, what it wrote is unknown only where the snapshots do not look."""
    elsewhere = [
        tree
        for tree in activity.trees
        if tree != folder and not relative_to(folder, tree) and not relative_to(tree, folder)
    ]
    activity.trees = elsewhere + [
        os.path.join(folder, path) for path in new.skipped if not is_cache_or_vcs(path)
    ]
    activity.paths = [os.path.join(folder, path) for path in changed]


def _compare(old: Snapshot, new: Snapshot) -> tuple[list[str], list[str]]:
    """The paths that changed, and those that are still there but no longer covered. Both are sorted."""
    differing = [path for path, version in new.versions.items() if old.versions.get(path) != version]
    differing += old.versions.keys() - new.versions.keys()
    was_skipped, is_skipped = old.skip_test(), new.skip_test()
    changed, left_the_snapshot = [], []
    for path in sorted(differing):
        if path not in new.versions and is_skipped(path):
            left_the_snapshot.append(path)
        elif path in old.versions or not was_skipped(path):
            changed.append(path)
    return changed, left_the_snapshot


def _was_written_since(folder: str, path: str, new: Snapshot, moment: int) -> bool:
    version = new.versions.get(path)
    if version is None or is_folder(version):  # putting it back could destroy nothing
        return False
    try:
        return os.lstat(os.path.join(folder, path)).st_ctime_ns >= moment
    except OSError:
        return True


def _note_uncovered(changes: Changes, old: Snapshot, new: Snapshot) -> None:
    touched = {path for path, known in old.skipped.items() if new.skipped.get(path) != known}
    touched |= new.skipped.keys() - old.skipped.keys()
    files = {
        path
        for path in touched
        if not is_cache_or_vcs(path) and not os.path.isdir(os.path.join(changes.folder, path))
    }
    changes.uncovered = sorted({*changes.uncovered, *files})


def _note_lost(changes: Changes, call: OpenCall, left_the_snapshot: list[str], others: OtherWriters) -> None:
    lost = {}
    for path, known in (call.watched | changes.lost).items():
        whole = os.path.join(changes.folder, path)
        if fingerprint(whole) == known:  # untouched, or moved back
            continue
        if call.has_targets or path in changes.lost or not others.wrote(whole):
            lost[path] = known
    for path in left_the_snapshot:  # as by growing past the size limit
        was_made_by_question = path in changes.before and changes.before[path] is None
        if was_made_by_question:
            changes.forget(path)
        else:
            lost[path] = ""
    changes.lost = lost


def _expanded(named: Sequence[Path]) -> Iterator[str]:
    """With wildcards expanded, and symlinks resolved in all but the last name."""
    for word in map(str, named):
        if "\0" in word:
            continue
        for path in [word, *islice(glob.iglob(word), MAX_WATCHED)]:
            parent, name = os.path.split(path)
            yield os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _note_own_head(changes: Changes) -> None:
    if not changes.heads:
        root = up_to_repository(Path(changes.folder))[-1]
        changes.heads[str(root)] = read_head(root) or ""


def _note_nested_heads(changes: Changes, snapshot: Snapshot) -> None:
    for path in snapshot.skipped:
        if path.endswith("/.git"):
            _note_head(changes, Path(changes.folder, parent_of(path)))


def _note_head(changes: Changes, root: Path) -> None:
    if str(root) not in changes.heads and (head := read_head(root)) is not None:
        changes.heads[str(root)] = head
