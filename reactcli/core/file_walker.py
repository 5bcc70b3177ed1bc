"""Lists the files under a directory, skipping the files that git ignores."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from reactcli.core.files import get_home_directory
from reactcli.core.programs import run_git

_ALWAYS_SKIPPED = {".git", ".hg", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".tox"}

# For each ignore file, outermost first: its directory, with a trailing slash, and its patterns.
_Rules = list[tuple[str, Any]]
# The ctime of git's index, and the files that git tracks despite the ignore rules, with their directories.
TrackedFiles = tuple[int, frozenset[str]]
NO_TRACKED_FILES: TrackedFiles = (0, frozenset())


def list_up_to_repo_root(start: Path) -> list[Path]:
    """Return `start` and its parents up to the repository root, or only `start` outside a repository."""
    directories = [start, *start.parents]
    for count, directory in enumerate(directories, 1):
        if os.path.exists(directory / ".git"):
            return directories[:count]
    return [start]


def find_git_directory(start: Path) -> Path:
    """Return the repository's `.git` directory, following the `.git` file of a worktree or a submodule."""
    dot_git = list_up_to_repo_root(start)[-1] / ".git"
    if os.path.isfile(dot_git):
        return dot_git.parent / os.fsdecode(dot_git.read_bytes().removeprefix(b"gitdir:").strip())
    return dot_git


def find_common_git_directory(start: Path) -> Path:
    """Return the directory with the repository's objects, branches and config, which all worktrees share."""
    directory = find_git_directory(start)
    with suppress(OSError):
        directory /= os.fsdecode((directory / "commondir").read_bytes().strip())
    return Path(os.path.realpath(directory))


def is_always_skipped(directory: str) -> bool:
    """Return whether a directory is skipped even without an ignore rule, as a virtual environment is."""
    return os.path.basename(directory) in _ALWAYS_SKIPPED or os.path.exists(f"{directory}/pyvenv.cfg")


class IgnoreRules:
    """git's ignore rules for the paths under the directory `start`.

    If `start` is itself ignored, the caller has asked for it explicitly, so the rules above it do not apply.
    """

    def __init__(self, start: Path, cached_tracked: TrackedFiles = NO_TRACKED_FILES) -> None:
        self._start = start
        self._cached_tracked = cached_tracked
        self._rules_by_directory: dict[str, _Rules] = {}

    def ignores(self, path: str, is_directory: bool = False) -> bool:
        """Return whether `path` is ignored. It must be relative to `start`, and have no ignored parent."""
        parent, name = os.path.split(path)
        if name == ".git":
            return True
        full_path = os.path.join(self._start, path)
        if is_directory and is_always_skipped(full_path):
            is_matched = True
        else:
            suffix = "/" if is_directory else ""
            is_matched = _is_ignored(full_path + suffix, self._load_rules(parent))
        return is_matched and path not in self.tracked[1]

    @cached_property
    def tracked(self) -> TrackedFiles:
        """The files that git tracks despite the rules. git runs again only if its index has changed."""
        try:
            index_ctime = os.stat(find_git_directory(self._start) / "index").st_ctime_ns
            if index_ctime == self._cached_tracked[0]:
                return self._cached_tracked
            return index_ctime, _list_tracked_ignored_paths(self._start, index_ctime)
        except OSError:  # there is no repository, or git is not installed
            return NO_TRACKED_FILES

    @property
    def is_start_ignored(self) -> bool:
        return _is_ignored(f"{self._start}/", self._rules_above_start)

    @cached_property
    def _rules_above_start(self) -> _Rules:
        directories = list_up_to_repo_root(self._start)
        root = directories[-1]
        rules = _read_rules(_find_global_ignore_file(root), root)
        rules += _read_rules(_find_exclude_file(root), root)
        for directory in reversed(directories[1:]):
            rules += _read_rules(directory / ".gitignore", directory)
        return rules

    def _load_rules(self, directory: str) -> _Rules:
        """Return all the rules that apply in a directory, which is given relative to `start`."""
        if directory not in self._rules_by_directory:
            if directory:
                inherited = self._load_rules(os.path.dirname(directory))
            else:
                inherited = [] if self.is_start_ignored else self._rules_above_start
            full_path = self._start / directory
            self._rules_by_directory[directory] = inherited + _read_rules(full_path / ".gitignore", full_path)
        return self._rules_by_directory[directory]


def walk_files(start: Path, include_ignored: bool = False) -> Iterator[str]:
    """Yield file paths relative to `start`, sorted by name, with files before subdirectories."""
    rules = IgnoreRules(start)

    def is_included(path: str, is_directory: bool) -> bool:
        if include_ignored:
            return os.path.basename(path) != ".git"
        return not rules.ignores(path, is_directory)

    for full_path, subdirectories, file_names in os.walk(start):
        directory = full_path.removeprefix(str(start)).lstrip("/")
        subdirectories[:] = [
            name for name in sorted(subdirectories) if is_included(os.path.join(directory, name), True)
        ]
        for name in sorted(file_names):
            path = os.path.join(directory, name)
            if is_included(path, False):
                yield path


@lru_cache(16)
def _list_tracked_ignored_paths(directory: Path, _index_ctime: int) -> frozenset[str]:
    """Return the tracked files that match an ignore rule, and their parents. The ctime is a cache key."""
    output = os.fsdecode(run_git("ls-files", "-zci", "--exclude-standard", directory=directory))
    files = map(Path, output.split("\0")[:-1])
    return frozenset(str(path) for file in files for path in (file, *file.parents[:-1]))


@lru_cache(16)
def _find_global_ignore_file(directory: Path) -> Path:
    with suppress(OSError):
        configured = run_git("config", "--path", "core.excludesFile", directory=directory).rstrip(b"\n")
        if configured:
            return directory / os.fsdecode(configured)
    return Path(os.environ.get("XDG_CONFIG_HOME") or get_home_directory() / ".config", "git/ignore")


def _read_rules(ignore_file: Path, directory: Path) -> _Rules:
    with suppress(OSError):  # git also skips an ignore file that it cannot read
        lines = ignore_file.read_text("utf-8-sig", "replace").splitlines() if ignore_file.is_file() else []
        if any(line.strip() and not line.startswith("#") for line in lines):
            from pathspec import GitIgnoreSpec

            patterns = GitIgnoreSpec.from_lines(filter(_is_valid_pattern, lines))
            return [(os.path.join(directory, ""), patterns)]
    return []


def _is_valid_pattern(line: str) -> bool:
    """Return whether pathspec accepts a line. git skips an invalid line and still applies the others."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _find_exclude_file(root: Path) -> Path:
    """Return the path of `info/exclude`. A worktree uses the file of its main repository."""
    with suppress(OSError):
        if (root / ".git").is_file():
            output = run_git("rev-parse", "--git-path", "info/exclude", directory=root)
            return root / os.fsdecode(output.rstrip(b"\n"))
    return root / ".git/info/exclude"


def _is_ignored(path: str, rules: _Rules) -> bool:
    for directory, patterns in reversed(rules):
        if relative_path := path.removeprefix(directory):
            is_ignored = patterns.check_file(relative_path).include  # None if no pattern matches
            if is_ignored is not None:
                return bool(is_ignored)
    return False
