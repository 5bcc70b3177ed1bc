"""A platform-independent description of what one sandboxed command may access."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]


@dataclass(frozen=True)
class PathRule:
    access: Access
    source: Path | None = None  # if set, the command sees this file or directory at the path instead


HIDE = PathRule("hidden")
READ = PathRule("read")
WRITE = PathRule("write")


@dataclass(frozen=True)
class SandboxPolicy:
    """A path without a rule inherits that of its nearest ancestor. The default is read-only."""

    directory: Path  # the working directory
    temp: Path
    rules: Mapping[Path, PathRule]
    network: bool
    variables: Mapping[str, str | None] = field(default_factory=dict)  # None unsets the variable
    path_directories: Sequence[str] = ()  # the directories on PATH, with symlinks resolved
    joins_loopback: bool = False  # the command is started in a network namespace that others share

    @property
    def pinned_directories(self) -> list[Path]:
        """The directories that may not be renamed, because that would move a path out from under its rule."""
        writable_prefixes = tuple(f"{path}/" for path, rule in self.rules.items() if rule == WRITE)
        ancestors: set[Path] = set()
        for path, rule in self.rules.items():
            if rule != WRITE and str(path).startswith(writable_prefixes):
                ancestors.update(
                    parent for parent in path.parents if str(parent).startswith(writable_prefixes)
                )
        return sorted(parent for parent in ancestors if find_rule(parent, self.rules) == WRITE)


def find_rule(path: Path, rules: Mapping[Path, PathRule]) -> PathRule:
    for candidate in (path, *path.parents):
        if candidate in rules:
            return rules[candidate]
    return READ


def is_visible(path: Path, rules: Mapping[Path, PathRule]) -> bool:
    """Return whether a command sees the real file at this path, rather than nothing or a substitute."""
    rule = find_rule(path, rules)
    return rule.access != "hidden" and rule.source is None
