"""The files under a folder, without those that git ignores."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

# Skipped even where no .gitignore says so.
_NEVER_WALKED = {".git", ".hg", ".venv", "venv", "node_modules", "__pycache__", ".mypy_cache", ".tox"}

_Rules = list[tuple[Path, Any]]  # each .gitignore's folder and patterns, outermost first


def up_to_repository(start: Path) -> list[Path]:
    """A folder and its parents, up to the root of its repository. Outside one, only the folder."""
    folders = [start, *start.parents]
    for count, folder in enumerate(folders, 1):
        if os.path.exists(folder / ".git"):
            return folders[:count]
    return [start]


def walk_files(start: Path) -> Iterator[Path]:
    """In order of name. A start that is itself ignored was asked for, so the rules above it do not count."""
    above: _Rules = []
    for folder in reversed(up_to_repository(start)[1:]):
        above += _rules_in(folder)
    inherited = {start: [] if _is_ignored(start, above, is_folder=True) else above}
    for place, folders, names in os.walk(start):
        folder = Path(place)
        rules = inherited.pop(folder) + _rules_in(folder)
        folders[:] = [
            name
            for name in sorted(set(folders) - _NEVER_WALKED)
            if not _is_ignored(folder / name, rules, is_folder=True)
        ]
        inherited.update({folder / name: rules for name in folders})
        yield from (folder / name for name in sorted(names) if not _is_ignored(folder / name, rules))


def _rules_in(folder: Path) -> _Rules:
    if not os.path.isfile(folder / ".gitignore"):
        return []
    from pathspec import GitIgnoreSpec

    with suppress(OSError, ValueError):  # git too goes on without a file that it cannot use
        lines = (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
        return [(folder, GitIgnoreSpec.from_lines(lines))]
    return []


def _is_ignored(path: Path, rules: _Rules, is_folder: bool = False) -> bool:
    for folder, patterns in reversed(rules):
        name = str(path.relative_to(folder))
        verdict = patterns.check_file(f"{name}/" if is_folder else name).include
        if verdict is not None:
            return bool(verdict)
    return False
