"""Symlink resolution and directory containment checks."""

import os
from collections.abc import Iterable
from pathlib import Path


def real_path(path: Path) -> Path:
    """Return the path with its symlinks resolved. After checking the result, open it, not the original."""
    return Path(os.path.realpath(path))


def is_under_any(path: Path, directories: Iterable[Path]) -> bool:
    """Return whether the path is one of the directories or is below one. Symlinks are not resolved."""
    return any(path.is_relative_to(directory) for directory in directories)


def is_within(resolved: Path, directory: Path) -> bool:
    """Return whether a path returned by `real_path` is inside a directory.

    `realpath` stops at a symlink loop and leaves later symlinks unresolved. Such a path could point anywhere,
    so it is not considered to be inside any directory.
    """
    if not resolved.is_relative_to(real_path(directory)):
        return False
    return not any(map(os.path.islink, (resolved, *resolved.parents)))
