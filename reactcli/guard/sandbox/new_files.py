"""A protected file that does not exist cannot be made read-only, so it is set aside if a command makes it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.guard.controls import Controls
from reactcli.guard.paths import real_path


@contextmanager
def setting_aside_new_files(
    controls: Controls, is_writable: Callable[[Path], bool]
) -> Iterator[dict[Path, Path]]:
    """Around a command. Afterwards the dict has the new name of each such path."""
    before = _protected_paths(controls, is_writable)
    renamed: dict[Path, Path] = {}
    try:
        yield renamed
    finally:
        with _unlocked(filter(is_writable, controls.folders)):
            for path, real in sorted(_protected_paths(controls, is_writable).items()):
                is_new = before.get(path) != real and os.path.lexists(path)
                if is_new and is_writable(real_path(path.parent)):
                    renamed |= _set_aside(path)


def _protected_paths(controls: Controls, is_writable: Callable[[Path], bool]) -> dict[Path, Path]:
    """Each one that a command could make or replace, with where it leads."""
    present = controls.present()
    links = [path.parent for path in present if path.parent.is_symlink()]
    return {path: real_path(path) for path in (*present, *links) if is_writable(path)}


def _set_aside(path: Path) -> dict[Path, Path]:
    if path.suffix == ".pyc" and not path.is_dir():  # any test that imports a tool's module leaves one
        path.unlink()
        return {}
    return {path: path.rename(f"{path}.blocked-{os.urandom(3).hex()}")}


@contextmanager
def _unlocked(directories: Iterable[Path]) -> Iterator[None]:
    """A command could take away a directory's permissions, so that what it made there cannot be moved."""
    with ExitStack() as restore:
        for directory in directories:
            with suppress(OSError):
                is_own = directory.is_dir() and real_path(directory) == directory
                if is_own and not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
                    mode = directory.stat().st_mode
                    directory.chmod(mode | 0o700)
                    restore.callback(directory.chmod, mode)
        yield
