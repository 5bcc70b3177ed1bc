"""What one question changed, added up over its calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reactcli.guard.snapshots.scanning import Snapshot

FORMAT = 2

CHANGED_BETWEEN = "it was also changed between the agent's calls"
CHANGED_AFTER_END = "it may have been changed after reactcli was killed or failed to take a snapshot"
MOVED_IN = "it was moved or unpacked here, and may be the only copy"
LINKED_IN = "it is a hard link to a file from elsewhere, and may now be the only copy"
POSSIBLE_COPY = "it may be the only copy of something that the same call moved or deleted"
FROM_ELSEWHERE = (MOVED_IN, LINKED_IN, POSSIBLE_COPY)
OTHER_CONVERSATION = "another conversation may have written it at the same time"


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
    lost: dict[str, str] = field(default_factory=dict)  # deleted or modified, with no copy: the fingerprints
    heads: dict[str, str] = field(default_factory=dict)  # git's HEAD at the start, by repository root
    calls: list[list[int]] = field(default_factory=list)  # when each started and ended, in ns
    unrecorded: str = ""  # if the changes of a call are missing, why
    left: list[str] | None = None  # once it is undone: the paths that were not put back
    is_told: bool = False  # whether the model knows of the undo
    format: int = FORMAT

    @property
    def is_empty(self) -> bool:
        return not (self.after or self.uncovered or self.lost or self.unrecorded)

    def includes(self, call_started: int) -> bool:
        return any(started == call_started for started, _ in self.calls)

    def note_changes_between_calls(self, paths: Sequence[str], old: Snapshot) -> None:
        for path in paths:
            if path in self.after and self.after[path] != old.versions.get(path):
                self.doubts[path] = CHANGED_BETWEEN

    def add(self, paths: Sequence[str], old: Snapshot, new: Snapshot, doubts: Mapping[str, str]) -> None:
        """Take in the paths that one call changed."""
        for path in paths:
            before, after = old.versions.get(path), new.versions.get(path)
            if path not in self.before:
                self.before[path] = before
                if path in old.links:
                    self.links[path] = old.links[path]
            elif self.after[path] != before and self.before[path] == after:
                # The call wiped out what the user did between calls, so that is what undo brings back.
                self.before[path] = before
                self.doubts.pop(path, None)
            self.after[path] = after
            if after is None and self.doubts.get(path) in FROM_ELSEWHERE:
                del self.doubts[path]  # it has moved on, and what it had replaced can come back
            if path in doubts:
                self.doubts.setdefault(path, doubts[path])
            if self.before[path] == after:
                self.forget(path)

    def forget(self, path: str) -> None:
        del self.before[path], self.after[path]
        self.doubts.pop(path, None)
