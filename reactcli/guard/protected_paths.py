"""The files that determine what code runs later. Changing one of them could bypass every rule."""

import glob
import os
import sys
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from reactcli.guard.paths import real_path

_ALWAYS_PROTECTED = (".git", ".env", "tools.toml", "agents/*.toml")  # relative to the working directory


class ProtectedPaths:
    """The protected paths of a project.

    `agent_files` are an agent's own files, plus the code and prompt files that they refer to.
    """

    def __init__(self, agent_files: Iterable[Path] = ()) -> None:
        cwd = Path.cwd()
        self._patterns = [os.path.join(glob.escape(str(cwd)), pattern) for pattern in _ALWAYS_PROTECTED]
        directories = {cwd / "agents"}
        for path in agent_files:
            path = real_path(path.parent) / path.name
            directories.add(path.parent / "__pycache__")
            self._patterns.append(glob.escape(str(path)))
            if path.suffix == ".py":  # Python would run cached bytecode instead of the source
                self._patterns.append(glob.escape(f"{path.parent}/__pycache__/{path.stem}.") + "*.pyc")
        # Every directory above a protected path.
        self.parent_directories = sorted(
            {ancestor for directory in directories for ancestor in (directory, *directory.parents)}
        )
        python_prefix = real_path(Path(sys.prefix))
        if cwd in python_prefix.parents:  # reactcli itself is installed inside the project
            self._patterns.append(glob.escape(str(python_prefix)))

    def find_existing(self) -> list[Path]:
        paths = (path for pattern in self._patterns for path in glob.glob(pattern))
        return [Path(path) for path in dict.fromkeys(paths)]

    def includes(self, resolved: Path) -> bool:
        """Return whether a resolved path is protected or inside a protected directory. It need not exist."""
        if ".git" in map(str.lower, resolved.parts):
            return True
        if any(fnmatch(str(resolved).lower(), pattern.lower()) for pattern in self._patterns):
            return True
        lowercase = Path(str(resolved).lower())
        return any(lowercase.is_relative_to(str(real_path(path)).lower()) for path in self.find_existing())
