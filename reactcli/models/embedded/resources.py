"""Checks that there is enough free memory and disk space for a model."""

import shutil
from pathlib import Path

from reactcli.core.errors import UsageError

GB = 1e9


def free_memory() -> float:
    """Return the available memory in bytes, capped at the container's limit if there is one."""
    import psutil

    free = float(psutil.virtual_memory().available)
    cgroup_file = Path("/sys/fs/cgroup/memory.max")
    if cgroup_file.exists():
        limit = cgroup_file.read_text().strip()
        if limit.isdigit():
            return min(free, int(limit))
    return free


def free_disk(directory: Path) -> float:
    """Return the free bytes on the file system of `directory`, which need not exist yet."""
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    return shutil.disk_usage(nearest).free


def require_memory(needed_bytes: float) -> None:
    free = free_memory()
    if free < needed_bytes:
        raise UsageError(
            f"This model needs {needed_bytes / GB:.1f} GB of memory and {free / GB:.1f} GB is free. "
            "Close other programs, or name a smaller model with -m local:HUB_ID."
        )


def require_disk(directory: Path, needed_bytes: float) -> None:
    free = free_disk(directory)
    if free < needed_bytes:
        raise UsageError(
            f"This model needs {needed_bytes / GB:.1f} GB of disk space in {directory}, "
            f"and {free / GB:.1f} GB is free."
        )
