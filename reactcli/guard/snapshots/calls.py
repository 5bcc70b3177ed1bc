"""Captures the state before a call that may write, and works out afterwards what the call changed."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.guard.snapshots.activity import Activity, OtherWriters
from reactcli.guard.snapshots.ancestors import get_parent, relative_to
from reactcli.guard.snapshots.changes import CHANGED_AFTER_END, OTHER_CONVERSATION, Changes
from reactcli.guard.snapshots.heads import read_head
from reactcli.guard.snapshots.moved_in import MovedInDetector
from reactcli.guard.snapshots.objects import ObjectStore
from reactcli.guard.snapshots.scanner import Snapshot, get_identity, take_snapshot
from reactcli.guard.snapshots.uncovered import (
    MAX_WATCHED,
    UncoveredFileWatcher,
    is_cache_or_vcs,
    read_fingerprint,
)
from reactcli.guard.snapshots.versions import get_blob_id, is_directory


@dataclass(frozen=True)
class OpenCall:
    """The state captured before a call.

    It is on disk while the call runs, so that another process can finish recording if this one is killed. The
    field names are part of the stored format.
    """

    snapshot: Snapshot
    started: int  # in ns, just after the snapshot
    announced: int  # in ns, just before the snapshot
    owner: str = ""  # the owner id in the call's announcement
    has_targets: bool = False  # if set, the snapshot contains only the call's targets
    watched: dict[str, str] = field(default_factory=dict)  # fingerprints of paths with no saved copy
    sources: dict[str, str] = field(default_factory=dict)  # identities of mentioned paths with no saved copy


def open_targeted_call(
    changes: Changes, objects: ObjectStore, secret_identities: list[str], activity: Activity
) -> OpenCall:
    """Capture the state before a call that writes only to `activity.paths`.

    `secret_identities` are the file identities of known secret files, which are never copied.
    """
    directory = Path(changes.folder)
    paths = [relative_to(changes.folder, path) or path for path in activity.paths]
    inside = [path for path in paths if not os.path.isabs(path)]
    previous = Snapshot(keys=secret_identities)
    snapshot = take_snapshot(
        directory, objects, previous, changes.hidden, is_after_call=False, listed=inside, walk=False
    )
    watcher = UncoveredFileWatcher(changes.folder, changes.calls)
    for path in paths:
        if path not in snapshot.versions:
            watcher.add(path)
    _record_project_head(changes)
    for path in set(inside) - set(map(get_parent, inside)):
        _record_head(changes, list_up_to_repo_root((directory / path).parent)[-1])
    return OpenCall(snapshot, time.time_ns(), activity.started, activity.owner, True, watcher.fingerprints)


def open_call(
    changes: Changes,
    objects: ObjectStore,
    previous_snapshot: Snapshot,
    activity: Activity,
    mentioned_paths: Sequence[Path],
) -> OpenCall:
    """Capture the state before a call that may write anywhere."""
    # An ignored file that was the target of an earlier call stays covered for the rest of the question.
    listed = [path for path, version in changes.after.items() if get_blob_id(version)]
    directory = Path(changes.folder)
    snapshot = take_snapshot(
        directory, objects, previous_snapshot, changes.hidden, is_after_call=False, listed=listed
    )
    watcher = UncoveredFileWatcher(changes.folder, changes.calls)
    watcher.add_trees(snapshot.skipped)
    watched, sources = _watch_mentioned_paths(changes, snapshot, watcher, mentioned_paths)
    _record_project_head(changes)
    _record_nested_heads(changes, snapshot)
    return OpenCall(snapshot, time.time_ns(), activity.started, activity.owner, False, watched, sources)


def extend_call(call: OpenCall, changes: Changes, mentioned_paths: Sequence[Path]) -> OpenCall:
    """Return the open call, extended to cover another command that runs at the same time."""
    watcher = UncoveredFileWatcher(changes.folder, [*changes.calls, [call.started, time.time_ns()]])
    watched, sources = _watch_mentioned_paths(changes, call.snapshot, watcher, mentioned_paths)
    return replace(call, watched=watched | call.watched, sources=sources | call.sources)


def _watch_mentioned_paths(
    changes: Changes, snapshot: Snapshot, watcher: UncoveredFileWatcher, mentioned_paths: Sequence[Path]
) -> tuple[dict[str, str], dict[str, str]]:
    """Add the paths that the snapshot has no copy of, and return OpenCall's `watched` and `sources`."""
    sources = {}
    mentioned_inside = []
    for absolute in _expand_paths(mentioned_paths):
        path = relative_to(changes.folder, absolute)
        if (
            absolute == changes.folder
            or path in snapshot.versions
            or is_cache_or_vcs(path or os.path.basename(absolute))
        ):
            continue
        with suppress(OSError):
            status = os.lstat(absolute)
            if not watcher.was_created_by_earlier_call(absolute, status):
                sources[absolute] = get_identity(status)
            if path:
                mentioned_inside.append(path)
    watcher.add_trees(mentioned_inside)
    watched = {
        path: fingerprint
        for path, fingerprint in watcher.fingerprints.items()
        if path not in snapshot.versions
    }
    return watched, sources


def close_call(
    call: OpenCall, changes: Changes, objects: ObjectStore, ended: int | None = None
) -> tuple[Snapshot, list[str]]:
    """Add the call's changes to `changes`. Return the snapshot after the call and the changed paths.

    Pass `ended` if the call ended some time ago. If this raises OSError, `changes` is not modified.
    """
    directory = changes.folder
    old = call.snapshot
    new = take_snapshot(
        Path(directory),
        objects,
        old,
        changes.hidden,
        is_after_call=True,
        listed=old.listed,
        walk=not call.has_targets,
    )
    until = time.time_ns() if ended is None else ended
    others = OtherWriters(call.owner, call.announced, until)
    changed, no_longer_covered = _compare_snapshots(old, new)

    changes.record_changes_between_calls(changed, old)
    skip_reasons = {}
    if not call.has_targets:
        skip_reasons = MovedInDetector(changes, old, new, call.started, call.sources).find_skip_reasons(
            changed
        )
        for path in changed:
            if others.may_have_written(os.path.join(directory, path), is_new=path not in old.versions):
                skip_reasons[path] = OTHER_CONVERSATION
        _record_nested_heads(changes, new)
    if ended is not None:
        late = [path for path in changed if _was_written_since(directory, path, new, ended)]
        skip_reasons |= dict.fromkeys(late, CHANGED_AFTER_END)
    changes.add(changed, old, new, skip_reasons)
    _record_uncovered(changes, old, new)
    _record_lost(changes, call, no_longer_covered, others)
    changes.calls.append([call.started, until])
    return new, changed


def narrow_activity(activity: Activity, directory: str, new: Snapshot, changed: Sequence[str]) -> None:
    """Reduce a finished call's activity to its changed paths, plus the trees that snapshots do not cover."""
    outside = [
        tree
        for tree in activity.trees
        if tree != directory and not relative_to(directory, tree) and not relative_to(tree, directory)
    ]
    uncovered = [os.path.join(directory, path) for path in new.skipped if not is_cache_or_vcs(path)]
    activity.trees = outside + uncovered
    activity.paths = [os.path.join(directory, path) for path in changed]


def _compare_snapshots(old: Snapshot, new: Snapshot) -> tuple[list[str], list[str]]:
    """Return two sorted lists: the changed paths, and the paths that exist but are no longer covered."""
    differing = [path for path, version in new.versions.items() if old.versions.get(path) != version]
    differing += old.versions.keys() - new.versions.keys()
    was_skipped = old.build_skip_predicate()
    is_skipped = new.build_skip_predicate()
    changed = []
    no_longer_covered = []
    for path in sorted(differing):
        if path not in new.versions and is_skipped(path):
            no_longer_covered.append(path)
        elif path in old.versions or not was_skipped(path):
            changed.append(path)
    return changed, no_longer_covered


def _was_written_since(directory: str, path: str, new: Snapshot, timestamp: int) -> bool:
    version = new.versions.get(path)
    if version is None or is_directory(version):  # undoing this change cannot destroy any content
        return False
    try:
        return os.lstat(os.path.join(directory, path)).st_ctime_ns >= timestamp
    except OSError:
        return True


def _record_uncovered(changes: Changes, old: Snapshot, new: Snapshot) -> None:
    touched = {path for path, previous in old.skipped.items() if new.skipped.get(path) != previous}
    touched |= new.skipped.keys() - old.skipped.keys()
    files = {
        path
        for path in touched
        if not is_cache_or_vcs(path) and not os.path.isdir(os.path.join(changes.folder, path))
    }
    changes.uncovered = sorted({*changes.uncovered, *files})


def _record_lost(
    changes: Changes, call: OpenCall, no_longer_covered: list[str], others: OtherWriters
) -> None:
    """Update `changes.lost` with the paths that were deleted or modified and have no saved copy."""
    lost = {}
    for path, previous in (call.watched | changes.lost).items():
        absolute = os.path.join(changes.folder, path)
        if read_fingerprint(absolute) == previous:  # untouched, or moved back
            continue
        if call.has_targets or path in changes.lost or not others.wrote(absolute):
            lost[path] = previous
    for path in no_longer_covered:  # for example, a file that grew past the size limit
        was_created_by_question = path in changes.before and changes.before[path] is None
        if was_created_by_question:
            changes.discard(path)
        else:
            lost[path] = ""
    changes.lost = lost


def _expand_paths(mentioned_paths: Sequence[Path]) -> Iterator[str]:
    """Yield each path and its glob matches, with symlinks resolved in all but the last component."""
    for word in map(str, mentioned_paths):
        if "\0" in word:
            continue
        for path in [word, *islice(glob.iglob(word), MAX_WATCHED)]:
            parent, name = os.path.split(path)
            yield os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _record_project_head(changes: Changes) -> None:
    if not changes.heads:
        root = list_up_to_repo_root(Path(changes.folder))[-1]
        changes.heads[str(root)] = read_head(root) or ""


def _record_nested_heads(changes: Changes, snapshot: Snapshot) -> None:
    for path in snapshot.skipped:
        if path.endswith("/.git"):
            _record_head(changes, Path(changes.folder, get_parent(path)))


def _record_head(changes: Changes, root: Path) -> None:
    if str(root) in changes.heads:
        return
    head = read_head(root)
    if head is not None:
        changes.heads[str(root)] = head
