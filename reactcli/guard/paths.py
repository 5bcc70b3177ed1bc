"""Which file a path really leads to."""

import os
from pathlib import Path


def real_path(path: Path) -> Path:
    """The path with its symbolic links resolved. Open this, and not the path that was given."""
    return Path(os.path.realpath(path))


def is_within(real: Path, folder: Path) -> bool:
    """Whether a result of `real_path` is in a folder.

    At a circle of links `realpath` gives up, and leaves the links after it unresolved. Such a path may lead
    anywhere, so it is within nothing.
    """
    if not real.is_relative_to(real_path(folder)):
        return False
    return not any(map(os.path.islink, (real, *real.parents)))
