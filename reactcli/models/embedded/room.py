"""Whether a model fits in memory and on disk."""

import shutil
from pathlib import Path

from reactcli.core.errors import UsageError

GB = 1e9


def free_memory() -> float:
    import psutil

    free = float(psutil.virtual_memory().available)
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        return min(free, int(limit))
    return free


def free_disk(folder: Path) -> float:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(nearest).free


def require_memory(needed: float) -> None:
    if (free := free_memory()) < needed:
        raise UsageError(
            f"This model needs {needed / GB:.1f} GB of memory and {free / GB:.1f} GB is free. "
            "Close other programs, or name a smaller model with -m local:HUB_ID."
        )


def require_disk(folder: Path, needed: float) -> None:
    if (free := free_disk(folder)) < needed:
        raise UsageError(
            f"This model needs {needed / GB:.1f} GB of disk space in {folder}, "
            f"and {free / GB:.1f} GB is free."
        )
