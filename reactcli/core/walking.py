"""The files under a folder, without those that git ignores."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

# Skipped even where no .gitignore says so.
NEVER_WALKED = {".git", ".hg", ".venv", "venv", "node_modules", "__pycache__", ".mypy_cache", ".tox"}

_Rules = list[tuple[str, Any]]  # each file's folder, ending in a slash, and its patterns. Outermost first


def up_to_repository(start: Path) -> list[Path]:
    """A folder and its parents, up to the root of its repository. Outside one, only the folder."""
    folders = [start, *start.parents]
    for count, folder in enumerate(folders, 1):
        if os.path.exists(folder / ".git"):
            return folders[:count]
    return [start]


class IgnoreRules:
    """For the paths under a folder. If that is itself ignored, it was asked for, and no rule above counts."""

    def __init__(self, start: Path) -> None:
        self._start = start
        self._by_folder: dict[str, _Rules] = {}

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        """The path is relative to the start, and the folders above it are not ignored."""
        parent, name = os.path.split(path)
        if name in NEVER_WALKED and (is_folder or name == ".git"):
            return True
        return _is_ignored(os.path.join(self._start, path) + "/" * is_folder, self._rules_for(parent))

    @property
    def is_start_ignored(self) -> bool:
        return _is_ignored(f"{self._start}/", self._above)

    @cached_property
    def _above(self) -> _Rules:
        folders = up_to_repository(self._start)
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        rules = _read(config / "git/ignore", folders[-1]) + _read(
            folders[-1] / ".git/info/exclude", folders[-1]
        )
        for folder in reversed(folders[1:]):
            rules += _read(folder / ".gitignore", folder)
        return rules

    def _rules_for(self, folder: str) -> _Rules:
        if folder not in self._by_folder:
            if folder:
                inherited = self._rules_for(os.path.dirname(folder))
            else:
                inherited = [] if self.is_start_ignored else self._above
            place = self._start / folder
            self._by_folder[folder] = inherited + _read(place / ".gitignore", place)
        return self._by_folder[folder]


def walk_files(start: Path, with_ignored: bool = False) -> Iterator[str]:
    """Paths from the start, in order of name: a folder's files, and then its folders."""
    rules = IgnoreRules(start)

    def is_wanted(path: str, is_folder: bool) -> bool:
        if with_ignored:
            return os.path.basename(path) != ".git"
        return not rules.ignores(path, is_folder)

    for place, folders, names in os.walk(start):
        folder = place.removeprefix(str(start)).lstrip("/")
        folders[:] = [name for name in sorted(folders) if is_wanted(os.path.join(folder, name), True)]
        paths = (os.path.join(folder, name) for name in sorted(names))
        yield from (path for path in paths if is_wanted(path, False))


def _read(file: Path, folder: Path) -> _Rules:
    with suppress(OSError, ValueError):  # git too goes on without a file that it cannot use
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        if any(line.strip() and not line.startswith("#") for line in lines):
            from pathspec import GitIgnoreSpec

            return [(os.path.join(folder, ""), GitIgnoreSpec.from_lines(lines))]
    return []


def _is_ignored(path: str, rules: _Rules) -> bool:
    for folder, patterns in reversed(rules):
        if name := path.removeprefix(folder):
            verdict = patterns.check_file(name).include
            if verdict is not None:
                return bool(verdict)
    return False
