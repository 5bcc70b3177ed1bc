"""Finds the secret files and the repositories in the project, before each command."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reactcli.core.errors import ToolError
from reactcli.guard.sandbox.git import tracked_blobs
from reactcli.guard.secrets import has_secret_content, is_dotenv, is_secret_entry, is_source_file
from reactcli.guard.snapshots.versions import blob_of, read_version

MAX_DIRECTORIES, MAX_HIDDEN = 100_000, 1000

# By name alone: were a pyvenv.cfg enough, a command could make one to take a directory's keys out of sight.
_INSTALLED_PACKAGES = {".hg", ".venv", ".tox", ".mypy_cache", "__pycache__", "node_modules", "site-packages"}
_SYSTEM_DIRECTORIES = ("/proc", "/sys", "/dev")


@dataclass
class _Listing:
    changed: int = 0
    directories: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    has_secret_content: dict[tuple[str, int], bool] = field(default_factory=dict)  # by name and inode


class SecretScan:
    """Only the directories that have changed are read again. Those in `skipped` have rules already."""

    def __init__(self, roots: Sequence[Path], skipped: Collection[Path]) -> None:
        self._roots = [str(root) for root in roots if not any(other in root.parents for other in roots)]
        self._skipped = {*map(str, skipped), *_SYSTEM_DIRECTORIES}
        self._roots += [str(root) for root in roots if not self._skipped.isdisjoint(map(str, root.parents))]
        self._listings: dict[str, _Listing] = {}
        # For each secret file: when it last changed, and whether it was left readable then.
        self._decisions: dict[str, tuple[int, bool]] = {}
        self._is_own_repository: dict[str, bool] = {}  # whether a command has made it

    def find(self) -> tuple[list[Path], list[Path]]:
        """What is to be hidden, and each `.git`. Raises ToolError past a limit."""
        secrets, repositories = self._search()
        undecided = [path for path in secrets if self._decisions.get(path, (None,))[0] != _changed(path)]
        committed = _committed(undecided)
        self._decisions |= {path: (_changed(path), path in committed) for path in undecided}
        hidden = [Path(path) for path in secrets if not self._decisions[path][1]]
        if len(hidden) > MAX_HIDDEN:
            raise ToolError(
                f"Not run: the project holds over {MAX_HIDDEN:,} secret files, such as {hidden[-1]}, and the "
                "sandbox cannot hide so many. Name their directories in its `hide` setting."
            )
        for path in repositories:
            self._is_own_repository.setdefault(path, False)
        return hidden, [Path(path) for path in repositories if not self._is_own_repository[path]]

    def adopt_new(self) -> None:
        """After a command. A key or a repository that it has made, say for a test, is its own to use."""
        with suppress(ToolError):  # the next command reports it
            secrets, repositories = self._search()
            for path in secrets:
                if path in self._decisions:
                    is_own = self._decisions[path][1]
                else:
                    is_own = os.path.isfile(path) and not is_dotenv(os.path.basename(path))
                if is_own:
                    self._decisions[path] = _changed(path), True
            for path in repositories:
                self._is_own_repository.setdefault(path, True)

    def _search(self) -> tuple[list[str], list[str]]:
        secrets, repositories = [], []
        directories = list(dict.fromkeys(self._roots))
        for count, directory in enumerate(directories):  # the list grows on the way
            if count == MAX_DIRECTORIES:
                raise ToolError(
                    f"Not run: the project holds over {MAX_DIRECTORIES:,} directories, and the sandbox "
                    "cannot look for secrets in so many. Name large ones in its `hide` setting."
                )
            listing = self._listings.get(directory)
            try:
                changed = os.stat(directory).st_ctime_ns
                if listing is None or listing.changed != changed:
                    listing = self._listings[directory] = self._read(directory, changed, listing)
            except OSError:  # there is no telling what it holds
                listing = _Listing(secrets=[directory])
            directories += listing.directories
            secrets += listing.secrets
            repositories += listing.repositories
        return secrets, repositories

    def _read(self, directory: str, changed: int, earlier: _Listing | None) -> _Listing:
        listing = _Listing(changed)
        known = earlier.has_secret_content if earlier else {}
        os.stat(f"{directory}/.")  # fails if the directory may be listed but not entered
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.path in self._skipped:
                    continue
                if entry.name == ".git" and not entry.is_symlink():
                    listing.repositories.append(entry.path)
                elif is_secret_entry(entry.name, entry.is_dir()):
                    listing.secrets.append(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    if entry.name not in _INSTALLED_PACKAGES:
                        listing.directories.append(entry.path)
                elif not is_source_file(entry.name):
                    key = entry.name, entry.inode()
                    is_secret = known[key] if key in known else has_secret_content(entry.path)
                    listing.has_secret_content[key] = is_secret
                    if is_secret:
                        listing.secrets.append(entry.path)
        return listing


def _changed(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _committed(secrets: list[str]) -> set[str]:
    """A key that is in the repository as it stands, such as a test's certificate, is in `.git` anyway."""
    candidates = [Path(path) for path in secrets if os.path.basename(path) != ".env"]
    blobs = {file: blob for files in tracked_blobs(candidates).values() for file, blob in files.items()}
    found = set()
    for path in candidates:
        if path.name == ".docker" and any(path in file.parents for file in blobs):  # a project's Dockerfiles
            found.add(str(path))
        elif path in blobs and not path.is_symlink():
            with suppress(OSError):
                if blob_of(read_version(str(path))[0]) == blobs[path]:
                    found.add(str(path))
    return found
