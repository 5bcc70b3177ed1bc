"""What one command may reach, in no system's terms."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Walls:
    """Every path exists, and has its links resolved. Anything that is not named is read-only."""

    folder: Path
    temp: Path
    writable: list[Path]  # the folder too
    read_only: list[Path]  # also where they lie in a writable folder
    hidden: list[Path]
    network: bool

    @property
    def pinned(self) -> list[Path]:
        """The folders that may not be renamed, since that would carry a protected path out of its cover."""
        above = {parent for path in (*self.read_only, *self.hidden) for parent in path.parents}
        return sorted(path for path in above if any(each in path.parents for each in self.writable))
