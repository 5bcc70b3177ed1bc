"""The changes that one question made, accumulated over all of its calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reactcli.guard.snapshots.scanner import Snapshot

FORMAT = 2

# The reasons why undo skips a path. These strings are stored and compared, so they must not be reworded.
CHANGED_BETWEEN_CALLS = "it was also changed between the agent's calls"
CHANGED_AFTER_END = "it may have been changed after reactcli was killed or failed to take a snapshot"
MOVED_IN = "it was moved or unpacked here, and may be the only copy"
LINKED_IN = "it is a hard link to a file from elsewhere, and may now be the only copy"
POSSIBLE_COPY = "it may be the only copy of something that the same call moved or deleted"
FROM_OUTSIDE_REASONS = (MOVED_IN, LINKED_IN, POSSIBLE_COPY)
OTHER_CONVERSATION = "another conversation may have written it at the same time"


@dataclass
class Changes:
    """One question's changes. The field names are the keys of the stored JSON."""

    folder: str  # the working directory
    question: str
    position: int  # the index of the question in its conversation's records
    hidden: list[str] = field(default_factory=list)  # paths that the sandbox hides, which are never copied
    # The version of each changed path before and after the question. None means that it did not exist.
    before: dict[str, str | None] = field(default_factory=dict)
    after: dict[str, str | None] = field(default_factory=dict)
    links: dict[str, int] = field(default_factory=dict)  # the inode of each path that had other hard links
    doubts: dict[str, str] = field(default_factory=dict)  # the reason for each path that undo must skip
    uncovered: list[str] = field(default_factory=list)  # changed files that have no saved copy
    # The original fingerprint of each path that was deleted or modified and has no saved copy.
    lost: dict[str, str] = field(default_factory=dict)
    heads: dict[str, str] = field(default_factory=dict)  # git's HEAD at the start, by repository root
    calls: list[list[int]] = field(default_factory=list)  # the start and end time of each call, in ns
    unrecorded: str = ""  # the reason, if a call's changes could not be recorded
    left: list[str] | None = None  # the paths that undo skipped, or None before the first undo
    is_told: bool = False  # whether the model has been told about the undo
    format: int = FORMAT

    @property
    def is_empty(self) -> bool:
        return not (self.after or self.uncovered or self.lost or self.unrecorded)

    def includes_call(self, call_started: int) -> bool:
        return any(started == call_started for started, _ in self.calls)

    def record_changes_between_calls(self, paths: Sequence[str], old: Snapshot) -> None:
        for path in paths:
            if path in self.after and self.after[path] != old.versions.get(path):
                self.doubts[path] = CHANGED_BETWEEN_CALLS

    def add(
        self, paths: Sequence[str], old: Snapshot, new: Snapshot, skip_reasons: Mapping[str, str]
    ) -> None:
        """Merge in the paths that one call changed."""
        for path in paths:
            before = old.versions.get(path)
            after = new.versions.get(path)
            if path not in self.before:
                self.before[path] = before
                if path in old.links:
                    self.links[path] = old.links[path]
            elif self.after[path] != before and self.before[path] == after:
                # The call reverted a change that the user made between calls, so undo restores that change.
                self.before[path] = before
                self.doubts.pop(path, None)
            self.after[path] = after
            if after is None and self.doubts.get(path) in FROM_OUTSIDE_REASONS:
                # The moved-in file is no longer here, so the file that it replaced can be restored.
                del self.doubts[path]
            if path in skip_reasons:
                self.doubts.setdefault(path, skip_reasons[path])
            if self.before[path] == after:
                self.discard(path)

    def discard(self, path: str) -> None:
        del self.before[path]
        del self.after[path]
        self.doubts.pop(path, None)
