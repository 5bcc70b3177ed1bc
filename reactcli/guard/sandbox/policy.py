"""What one command may reach, in no system's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]


@dataclass(frozen=True)
class PathRule:
    access: Access
    source: Path | None = None  # what the command finds at the path, if not the path's own content


HIDE, READ, WRITE = PathRule("hidden"), PathRule("read"), PathRule("write")


@dataclass(frozen=True)
class SandboxPolicy:
    """The rule for a path is that of the nearest directory above it. With none, it is read-only."""

    directory: Path  # the working directory
    temp: Path
    rules: Mapping[Path, PathRule]
    network: bool
    variables: Mapping[str, str | None] = field(default_factory=dict)  # None takes one away
    programs: Sequence[str] = ()  # the directories on PATH, with symlinks resolved

    @property
    def pinned(self) -> list[Path]:
        """The directories that may not be renamed, since that would move a path away from its rule."""
        writable = [f"{path}/" for path, rule in self.rules.items() if rule == WRITE]
        found: set[Path] = set()
        for path, rule in self.rules.items():
            if rule != WRITE and str(path).startswith(tuple(writable)):
                found.update(parent for parent in path.parents if str(parent).startswith(tuple(writable)))
        return sorted(parent for parent in found if rule_for(parent, self.rules) == WRITE)


def rule_for(path: Path, rules: Mapping[Path, PathRule]) -> PathRule:
    for each in (path, *path.parents):
        if each in rules:
            return rules[each]
    return READ


def is_visible(path: Path, rules: Mapping[Path, PathRule]) -> bool:
    """Whether a command finds the real file at this path."""
    rule = rule_for(path, rules)
    return rule.access != "hidden" and rule.source is None
