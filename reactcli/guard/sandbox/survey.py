"""Finds the key files and repositories in the working folder, before each command."""

import os
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from reactcli.core.programs import run_git
from reactcli.guard.paths import is_dotenv, is_secret_entry

MAX_FOLDERS = 5000  # the nearest first

# By name alone: were a pyvenv.cfg enough, a command could make one to take a folder's keys out of sight.
_NOT_ENTERED = {".hg", ".venv", ".tox", ".mypy_cache", "__pycache__", "node_modules", "site-packages"}


@dataclass
class _Listing:
    changed: int = 0
    folders: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)


class Survey:
    """Only the folders that have changed are read again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[str, _Listing] = {}
        self._is_exempt: dict[str, bool] = {}  # for each one that has been found

    def find(self) -> tuple[list[Path], list[Path]]:
        """What is to be hidden, and each `.git`."""
        secrets, repositories = self._search()
        new = [path for path in secrets if path not in self._is_exempt]
        committed = self._committed(new)
        self._is_exempt |= {path: path in committed for path in new}
        self._is_exempt = dict.fromkeys(repositories, False) | self._is_exempt
        return self._not_exempt(secrets), self._not_exempt(repositories)

    def adopt_new(self) -> None:
        """After a command. A key or a repository that it has made, say for a test, is its own to use."""
        secrets, repositories = self._search()
        made = [path for path in secrets if os.path.isfile(path) and not is_dotenv(os.path.basename(path))]
        self._is_exempt = dict.fromkeys([*made, *repositories], True) | self._is_exempt

    def _not_exempt(self, paths: list[str]) -> list[Path]:
        return [Path(path) for path in paths if not self._is_exempt[path]]

    def _search(self) -> tuple[list[str], list[str]]:
        secrets, repositories = [], []
        waiting = deque([str(self._folder)])
        for _ in range(MAX_FOLDERS):
            if not waiting:
                break
            listing = self._listing(waiting.popleft())
            waiting += listing.folders
            secrets += listing.secrets
            repositories += listing.repositories
        return secrets, repositories

    def _listing(self, folder: str) -> _Listing:
        try:
            changed = os.stat(folder).st_ctime_ns
            if folder not in self._listings or self._listings[folder].changed != changed:
                self._listings[folder] = _read(folder, changed)
        except OSError:  # there is no telling what it holds
            return _Listing(secrets=[folder])
        return self._listings[folder]

    def _committed(self, secrets: list[str]) -> set[str]:
        """A key in the repository, such as a test's certificate, can be read from `.git` anyway."""
        names = {path: os.path.basename(path) for path in secrets}
        asked = [
            path
            for path, name in names.items()
            if name == ".docker" or (name != ".env" and os.path.isfile(path))
        ]
        if not asked:
            return set()
        try:
            listed = run_git("ls-files", "-z", "--", *asked, folder=self._folder, GIT_LITERAL_PATHSPECS="1")
        except OSError:  # no repository, or no git
            return set()
        files = [self._folder / name for name in os.fsdecode(listed).split("\0") if name]
        return {str(path) for file in files for path in (file, *file.parents)}.intersection(asked)


def _read(folder: str, changed: int) -> _Listing:
    listing = _Listing(changed)
    os.stat(f"{folder}/.")  # fails if the folder may be listed but not entered
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == ".git" and not entry.is_symlink():
                listing.repositories.append(entry.path)
            elif is_secret_entry(entry.name, entry.is_dir()):
                listing.secrets.append(entry.path)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_ENTERED:
                listing.folders.append(entry.path)
    return listing
