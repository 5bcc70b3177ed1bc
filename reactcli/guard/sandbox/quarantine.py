"""Quarantines protected files that a sandboxed command creates.

A file that does not exist yet cannot be mounted read-only, so it is renamed after the command instead.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.protected_paths import ProtectedPaths


@contextmanager
def quarantine_new_files(
    protected_paths: ProtectedPaths, is_writable: Callable[[Path], bool]
) -> Iterator[dict[Path, Path]]:
    """Wrap a command. On exit, the yielded dict maps each quarantined path to its new name."""
    before = _resolve_protected_paths(protected_paths, is_writable)
    renamed: dict[Path, Path] = {}
    try:
        yield renamed
    finally:
        with _grant_access(filter(is_writable, protected_paths.parent_directories)):
            for path, resolved in sorted(_resolve_protected_paths(protected_paths, is_writable).items()):
                is_new = before.get(path) != resolved and os.path.lexists(path)
                if is_new and is_writable(real_path(path.parent)):
                    renamed |= _quarantine(path)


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
