"""What the sandbox allows, and how a command is put into it."""

import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.programs import find_program
from reactcli.core.walking import up_to_repository
from reactcli.guard.controls import Controls
from reactcli.guard.paths import private_places, real_path
from reactcli.guard.sandbox import bubblewrap, seatbelt
from reactcli.guard.sandbox.survey import Survey
from reactcli.guard.sandbox.walls import Walls

_SYSTEM = seatbelt if sys.platform == "darwin" else bubblewrap


class Sandbox:
    """Raises UsageError, with the remedy, where no sandbox works."""

    name: str = _SYSTEM.NAME

    def __init__(
        self, controls: Controls, network: bool = False, write: Sequence[Path] = (), hide: Sequence[Path] = ()
    ) -> None:
        self.network, self.hide = network, hide
        self._controls, self._folder = controls, Path.cwd()
        self._writable = [self._folder, *map(real_path, write)]
        dotenvs = [folder / ".env" for folder in up_to_repository(self._folder)]
        self._hidden = [*private_places(), *map(real_path, [*hide, *filter(os.path.isfile, dotenvs)])]
        self._survey = Survey(self._folder)
        self._temp = tempfile.TemporaryDirectory(prefix="reactcli-", ignore_cleanup_errors=True)
        self._program = find_program(_SYSTEM.PROGRAM) or ""
        if problem := self._problem():
            self.close()
            raise UsageError(f"The sandbox cannot be used: {problem}.\n{_SYSTEM.REMEDY}")

    def close(self) -> None:
        self._temp.cleanup()

    @property
    def description(self) -> str:
        """For the model."""
        places = ", ".join(["the working folder", "$TMPDIR", *map(str, self._writable[1:])])
        network = "" if self.network else " There is no network."
        return f"Commands run in a sandbox. They can write only to {places}, and not to .git.{network}"

    def _problem(self) -> str:
        import subprocess

        if not self._program:
            return f"{_SYSTEM.PROGRAM} is not on PATH"
        try:
            tried = subprocess.run(self.wrap(["/bin/sh", "-c", ":"]), input=b"", capture_output=True)
        except OSError as error:
            return f"{self._program}: {error.strerror}"
        if not tried.returncode:
            return ""
        return tried.stderr.decode(errors="replace").strip().rstrip(".") or f"{self._program} failed"

    def wrap(self, command: Sequence[str]) -> list[str]:
        """The command that runs this one inside."""
        secrets, repositories = self._survey.find()
        walls = Walls(
            folder=self._folder,
            temp=real_path(Path(self._temp.name)),
            writable=_existing(self._writable),
            read_only=_existing([*self._controls.present(), *repositories]),
            hidden=_existing([*self._hidden, *secrets]),
            network=self.network,
        )
        return [self._program, *_SYSTEM.arguments(walls), *command]

    def hides(self, real: Path) -> bool:
        """For the file tools, which run outside and must be no way round."""
        covers = [place for place in self._hidden if real.is_relative_to(place)]
        return any(not self._folder.is_relative_to(place) for place in covers)

    def lets_write(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self._writable)) and not self._controls.include(real)

    def census(self) -> dict[Path, Path]:
        """Each protected path that a command could have made or replaced, with where it leads."""
        within = [path for path in self._controls.present() if any(map(path.is_relative_to, self._writable))]
        return {path: real_path(path) for path in within}

    def set_aside_new(self, before: dict[Path, Path]) -> list[Path]:
        """Rename the protected paths that have appeared. What does not exist cannot be made read-only."""
        new = [path for path, real in self.census().items() if before.get(path) != real]
        for path in new:
            with suppress(FileNotFoundError):
                path.rename(f"{path}.blocked-{os.urandom(3).hex()}")
        return new


def _existing(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(real_path(path) for path in paths if os.path.exists(path)))
