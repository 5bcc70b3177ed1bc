"""The files under a folder, without those that git ignores."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from reactcli.core.files import home_folder
from reactcli.core.programs import run_git

_NEVER_WALKED = {".git", ".hg", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".tox"}

_Rules = list[tuple[str, Any]]  # each file's folder, ending in a slash, and its patterns. Outermost first
# The time of git's index, and what it holds in spite of the rules, with the folders above that.
Tracked = tuple[int, frozenset[str]]
NONE_TRACKED: Tracked = (0, frozenset())


def up_to_repository(start: Path) -> list[Path]:
    """A folder and its parents, up to the root of its repository. Outside one, only the folder."""
    folders = [start, *start.parents]
    for count, folder in enumerate(folders, 1):
        if os.path.exists(folder / ".git"):
            return folders[:count]
    return [start]


def git_folder(start: Path) -> Path:
    """The repository's `.git`, or the folder that it names in a worktree or a submodule."""
    found = up_to_repository(start)[-1] / ".git"
    if os.path.isfile(found):
        return found.parent / os.fsdecode(found.read_bytes().removeprefix(b"gitdir:").strip())
    return found


def common_git_folder(start: Path) -> Path:
    """Where the repository keeps its objects, branches and config. A worktree shares the main one's."""
    folder = git_folder(start)
    with suppress(OSError):
        folder /= os.fsdecode((folder / "commondir").read_bytes().strip())
    return Path(os.path.realpath(folder))


def is_never_walked(folder: str) -> bool:
    """Whether it is skipped even where no .gitignore says so, as a virtual environment is."""
    return os.path.basename(folder) in _NEVER_WALKED or os.path.exists(f"{folder}/pyvenv.cfg")


class IgnoreRules:
    """For the paths under a folder. If that is itself ignored, it was asked for, and no rule above counts."""

    def __init__(self, start: Path, known: Tracked = NONE_TRACKED) -> None:
        self._start, self._known = start, known
        self._by_folder: dict[str, _Rules] = {}

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        """The path is relative to the start, and the folders above it are not ignored."""
        (parent, name), whole = os.path.split(path), os.path.join(self._start, path)
        if name == ".git":
            return True
        is_matched = (is_folder and is_never_walked(whole)) or _is_ignored(
            whole + "/" * is_folder, self._rules_for(parent)
        )
        return is_matched and path not in self.tracked[1]

    @cached_property
    def tracked(self) -> Tracked:
        """git is asked again only when its index has changed."""
        try:
            changed = os.stat(git_folder(self._start) / "index").st_ctime_ns
            return self._known if changed == self._known[0] else (changed, _tracked(self._start, changed))
        except OSError:  # no repository, or no git
            return NONE_TRACKED

    @property
    def is_start_ignored(self) -> bool:
        return _is_ignored(f"{self._start}/", self._above)

    @cached_property
    def _above(self) -> _Rules:
        folders = up_to_repository(self._start)
        top = folders[-1]
        rules = _read(_users_ignore_file(top), top) + _read(_excludes_file(top), top)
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


@lru_cache(16)
def _tracked(folder: Path, _index_changed: int) -> frozenset[str]:
    listed = os.fsdecode(run_git("ls-files", "-zci", "--exclude-standard", folder=folder))
    files = map(Path, listed.split("\0")[:-1])
    return frozenset(str(path) for file in files for path in (file, *file.parents[:-1]))


@lru_cache(16)
def _users_ignore_file(folder: Path) -> Path:
    with suppress(OSError):
        if named := run_git("config", "--path", "core.excludesFile", folder=folder).rstrip(b"\n"):
            return folder / os.fsdecode(named)
    return Path(os.environ.get("XDG_CONFIG_HOME") or home_folder() / ".config", "git/ignore")


def _read(file: Path, folder: Path) -> _Rules:
    with suppress(OSError):  # git too goes on without a file that it cannot use
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        if any(line.strip() and not line.startswith("#") for line in lines):
            from pathspec import GitIgnoreSpec

            return [(os.path.join(folder, ""), GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]
    return []


def _is_pattern(line: str) -> bool:
    """git passes over a line that it cannot read, and keeps the others."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _excludes_file(top: Path) -> Path:
    """A worktree shares that of its repository."""
    with suppress(OSError):
        if (top / ".git").is_file():
            return top / os.fsdecode(
                run_git("rev-parse", "--git-path", "info/exclude", folder=top).rstrip(b"\n")
            )
    return top / ".git/info/exclude"


def _is_ignored(path: str, rules: _Rules) -> bool:
    for folder, patterns in reversed(rules):
        if name := path.removeprefix(folder):
            verdict = patterns.check_file(name).include
            if verdict is not None:
                return bool(verdict)
    return False
