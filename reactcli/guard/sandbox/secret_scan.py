"""Scans the project for secret files and git repositories before each sandboxed command."""

import copy
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from reactcli.core.errors import ToolError
from reactcli.guard.sandbox.git import find_tracked_blobs
from reactcli.guard.secrets import has_secret_content, is_dotenv, is_secret_entry, is_source_file
from reactcli.guard.snapshots.versions import get_blob_id, read_version

MAX_DIRECTORIES = 100_000
MAX_HIDDEN = 1000

# These are skipped by name only. If a pyvenv.cfg were enough, a command could create one to exclude a
# directory from the scan and then read its secrets.
_UNSCANNED_DIRECTORIES = {
    ".hg",
    ".venv",
    ".tox",
    ".mypy_cache",
    "__pycache__",
    "node_modules",
    "site-packages",
}
_SYSTEM_DIRECTORIES = ("/proc", "/sys", "/dev")


@dataclass
class _Listing:
    """The cached scan result for one directory."""

    ctime: int = 0
    directories: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    has_secret_content: dict[tuple[str, int], bool] = field(default_factory=dict)  # by name and inode


class SecretScan:
    """An incremental scan that rereads only changed directories.

    Paths in `skipped` are not scanned, because they already have sandbox rules.
    """

    def __init__(self, roots: Sequence[Path], skipped: Collection[Path]) -> None:
        self._roots = [str(root) for root in roots if not any(other in root.parents for other in roots)]
        self._skipped = {*map(str, skipped), *_SYSTEM_DIRECTORIES}
        self._roots += [str(root) for root in roots if not self._skipped.isdisjoint(map(str, root.parents))]
        self._listings: dict[str, _Listing] = {}
        # For each secret file: its ctime at the last decision, and whether it was left readable.
        self._decisions: dict[str, tuple[int, bool]] = {}
        self._is_created_by_command: dict[str, bool] = {}  # keyed by the path of `.git`

    def find(self) -> tuple[list[Path], list[Path]]:
        """Return the paths to hide and the `.git` paths to protect. Raises ToolError above a limit."""
        secrets, repositories = self._walk()
        undecided = [path for path in secrets if self._needs_decision(path)]
        committed = _find_committed(undecided)
        self._decisions |= {path: (_read_ctime(path), path in committed) for path in undecided}
        hidden = [Path(path) for path in secrets if not self._decisions[path][1]]
        if len(hidden) > MAX_HIDDEN:
            raise ToolError(
                f"Not run: the project holds over {MAX_HIDDEN:,} secret files, such as {hidden[-1]}, and the "
                "sandbox cannot hide so many. Name their directories in its `hide` setting."
            )
        for path in repositories:
            self._is_created_by_command.setdefault(path, False)
        return hidden, [Path(path) for path in repositories if not self._is_created_by_command[path]]

    def accept_new_files(self) -> None:
        """Let later commands use the keys and repositories that the last command created, say for a test."""
        with suppress(ToolError):  # the next command reports the error
            secrets, repositories = self._walk()
            for path in secrets:
                if path in self._decisions:
                    is_readable = self._decisions[path][1]
                else:
                    is_readable = os.path.isfile(path) and not is_dotenv(os.path.basename(path))
                if is_readable:
                    self._decisions[path] = _read_ctime(path), True
            for path in repositories:
                self._is_created_by_command.setdefault(path, True)

    def copy(self) -> Self:
        """Return a scan that starts from this one's cache, for use on another thread."""
        scan = copy.copy(self)
        scan._listings = dict(self._listings)
        return scan

    def list_secrets(self) -> set[Path]:
        """Return every secret path seen so far, readable or not. Raises ToolError above a limit."""
        self._walk()
        # The walk's own list also has the directories that it could not read, as when a build removes one.
        return {Path(path) for listing in self._listings.values() for path in listing.secrets}

    def _needs_decision(self, path: str) -> bool:
        if path not in self._decisions:
            return True
        decided_ctime, _ = self._decisions[path]
        return decided_ctime != _read_ctime(path)

    def _walk(self) -> tuple[list[str], list[str]]:
        """Return the paths of all secrets and of all `.git` entries."""
        secrets = []
        repositories = []
        directories = list(dict.fromkeys(self._roots))
        for count, directory in enumerate(directories):  # subdirectories are appended during the loop
            if count == MAX_DIRECTORIES:
                raise ToolError(
                    f"Not run: the project holds over {MAX_DIRECTORIES:,} directories, and the sandbox "
                    "cannot look for secrets in so many. Name large ones in its `hide` setting."
                )
            listing = self._listings.get(directory)
            try:
                ctime = os.stat(directory).st_ctime_ns
                if listing is None or listing.ctime != ctime:
                    listing = self._scan_directory(directory, ctime, listing)
                    self._listings[directory] = listing
            except OSError:  # an unreadable directory might contain secrets
                listing = _Listing(secrets=[directory])
            directories += listing.directories
            secrets += listing.secrets
            repositories += listing.repositories
        return secrets, repositories

    def _scan_directory(self, directory: str, ctime: int, previous: _Listing | None) -> _Listing:
        listing = _Listing(ctime)
        cached = previous.has_secret_content if previous else {}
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
                    if entry.name not in _UNSCANNED_DIRECTORIES:
                        listing.directories.append(entry.path)
                elif not is_source_file(entry.name):
                    cache_key = entry.name, entry.inode()
                    is_secret = cached[cache_key] if cache_key in cached else has_secret_content(entry.path)
                    listing.has_secret_content[cache_key] = is_secret
                    if is_secret:
                        listing.secrets.append(entry.path)
        return listing


def _read_ctime(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _find_committed(secrets: list[str]) -> set[str]:
    """Return the secrets that git tracks with the same content, such as a test certificate.

    Hiding them would be pointless, because their content can be read from `.git`.
    """
    candidates = [Path(path) for path in secrets if os.path.basename(path) != ".env"]
    blobs = {file: blob for files in find_tracked_blobs(candidates).values() for file, blob in files.items()}
    committed = set()
    for path in candidates:
        if path.name == ".docker" and any(path in file.parents for file in blobs):  # a project's Dockerfiles
            committed.add(str(path))
        elif path in blobs and not path.is_symlink():
            with suppress(OSError):
                version, _ = read_version(str(path))
                if get_blob_id(version) == blobs[path]:
                    committed.add(str(path))
    return committed
