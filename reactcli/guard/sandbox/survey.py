"""Finds the key files and repositories in the working folder, before each command."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reactcli.core.programs import run_git
from reactcli.core.walking import NEVER_WALKED
from reactcli.guard.paths import SECRET_FOLDERS, is_dotenv, is_secret_name

MAX_FOLDERS = 5000  # the nearest first

_NOT_ENTERED = NEVER_WALKED | {"site-packages"}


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
        self._is_committed: dict[str, bool] = {}

    def find(self) -> tuple[list[Path], list[Path]]:
        """What is to be hidden, and each `.git`."""
        secrets, repositories = [], []
        waiting = deque([str(self._folder)])
        for _ in range(MAX_FOLDERS):
            if not waiting:
                break
            listing = self._listing(waiting.popleft())
            waiting += listing.folders
            secrets += listing.secrets
            repositories += listing.repositories
        return list(map(Path, self._without_committed(secrets))), list(map(Path, repositories))

    def _listing(self, folder: str) -> _Listing:
        try:
            changed = os.stat(folder).st_ctime_ns
            if folder not in self._listings or self._listings[folder].changed != changed:
                self._listings[folder] = _read(folder, changed)
        except OSError:  # there is no telling what it holds
            return _Listing(secrets=[folder])
        return self._listings[folder]

    def _without_committed(self, secrets: list[str]) -> list[str]:
        """A key in the repository, such as a test's certificate, can be read from `.git` anyway."""
        new = [path for path in secrets if path not in self._is_committed]
        self._is_committed |= dict.fromkeys(new, False)
        if asked := [path for path in new if not is_dotenv(os.path.basename(path))]:
            with suppress(OSError):  # no repository, or no git
                listed = run_git(
                    "ls-files", "-z", "--", *asked, folder=self._folder, GIT_LITERAL_PATHSPECS="1"
                )
                committed = {str(self._folder / name) for name in os.fsdecode(listed).split("\0")}
                self._is_committed |= dict.fromkeys(committed.intersection(asked), True)
        return [path for path in secrets if not self._is_committed[path]]


def _read(folder: str, changed: int) -> _Listing:
    listing = _Listing(changed)
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == ".git":
                listing.repositories.append(entry.path)
            elif entry.name in SECRET_FOLDERS or (is_secret_name(entry.name) and not entry.is_dir()):
                listing.secrets.append(entry.path)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_ENTERED:
                listing.folders.append(entry.path)
    return listing
