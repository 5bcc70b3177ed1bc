"""Quarantines protected files that a sandboxed command creates.

A file that does not exist yet cannot be mounted read-only, so it is renamed after the command instead.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.protected_paths import ProtectedPaths


class Quarantine:
    """Watches for protected files that appear from now on."""

    def __init__(self, protected_paths: ProtectedPaths, is_writable: Callable[[Path], bool]) -> None:
        self._protected_paths = protected_paths
        self._is_writable = is_writable
        self._known = _resolve_protected_paths(protected_paths, is_writable)

    def rename_new_files(self) -> dict[Path, Path]:
        """Return the new name of each file that was quarantined."""
        renamed: dict[Path, Path] = {}
        with _grant_access(filter(self._is_writable, self._protected_paths.parent_directories)):
            for path in self._find_new_files():
                with suppress(FileNotFoundError):  # another command's quarantine came first
                    renamed |= _quarantine(path)
        return renamed

    def accept_new_files(self, is_chosen: Callable[[Path], bool] = lambda path: True) -> list[Path]:
        """Leave the chosen files that have appeared so far in place, and return them."""
        accepted = [path for path in self._find_new_files() if path.suffix != ".pyc" and is_chosen(path)]
        self._known |= {path: real_path(path) for path in accepted}
        return accepted

    def _find_new_files(self) -> Iterator[Path]:
        existing = _resolve_protected_paths(self._protected_paths, self._is_writable)
        for path, resolved in sorted(existing.items()):
            is_new = self._known.get(path) != resolved and os.path.lexists(path)
            if is_new and self._is_writable(real_path(path.parent)):
                yield path


def _resolve_protected_paths(
    protected_paths: ProtectedPaths, is_writable: Callable[[Path], bool]
) -> dict[Path, Path]:
    """Map each existing protected path that a command could have created or replaced to its resolved path."""
    existing = protected_paths.find_existing()
    symlinks = [path.parent for path in existing if path.parent.is_symlink()]
    return {path: real_path(path) for path in (*existing, *symlinks) if is_writable(path)}


def _quarantine(path: Path) -> dict[Path, Path]:
    if path.suffix == ".pyc" and not path.is_dir():  # any test that imports a tool's module creates one
        path.unlink()
        return {}
    return {path: path.rename(f"{path}.blocked-{os.urandom(3).hex()}")}


@contextmanager
def _grant_access(directories: Iterable[Path]) -> Iterator[None]:
    """Temporarily give the owner full access to the directories.

    A command could remove a directory's permissions to stop a file in it from being renamed.
    """
    with ExitStack() as restore:
        for directory in directories:
            with suppress(OSError):
                is_real_directory = directory.is_dir() and real_path(directory) == directory
                if is_real_directory and not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
                    mode = directory.stat().st_mode
                    directory.chmod(mode | 0o700)
                    restore.callback(directory.chmod, mode)
        yield
