"""The files that decide what runs next time. Whoever can change them is past every rule."""

import glob
import os
import sys
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from reactcli.guard.paths import real_path

_IN_ANY_PROJECT = (".git", ".env", "tools.toml", "agents/*.toml")


class Controls:
    """`named` are an agent's own files, and the code and prompts that they name."""

    def __init__(self, named: Iterable[Path] = ()) -> None:
        here = Path.cwd()
        self._patterns = [os.path.join(glob.escape(str(here)), pattern) for pattern in _IN_ANY_PROJECT]
        folders = {here / "agents"}
        for path in named:
            path = real_path(path.parent) / path.name
            folders.add(path.parent / "__pycache__")
            self._patterns.append(glob.escape(str(path)))
            if path.suffix == ".py":  # Python would run its bytecode in its place
                self._patterns.append(glob.escape(f"{path.parent}/__pycache__/{path.stem}.") + "*.pyc")
        self.folders = sorted(
            {each for folder in folders for each in (folder, *folder.parents)}
        )  # above them
        if here in (environment := real_path(Path(sys.prefix))).parents:  # where reactcli itself is
            self._patterns.append(glob.escape(str(environment)))

    def present(self) -> list[Path]:
        found = (path for pattern in self._patterns for path in glob.glob(pattern))
        return list(map(Path, dict.fromkeys(found)))

    def include(self, real: Path) -> bool:
        """Whether a path with its links resolved is one of them, lies in one or would become one."""
        if ".git" in map(str.lower, real.parts):
            return True
        if any(fnmatch(str(real).lower(), pattern.lower()) for pattern in self._patterns):
            return True
        in_any_case = Path(str(real).lower())
        return any(in_any_case.is_relative_to(str(real_path(path)).lower()) for path in self.present())
