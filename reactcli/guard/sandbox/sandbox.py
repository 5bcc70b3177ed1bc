"""What the sandbox allows, and how a command is put into it."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.programs import find_program
from reactcli.core.walking import git_folder, up_to_repository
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
        self.writable = [self._folder, *map(real_path, write)]
        for folder in filter(lambda path: not path.exists(), write):
            folder.mkdir(parents=True)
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
        places = ", ".join(["the working folder", "$TMPDIR", *map(str, self.writable[1:])])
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
            writable=_existing(self.writable),
            read_only=_existing([*self._controls.present(), *repositories, git_folder(self._folder)]),
            hidden=_existing([*self._hidden, *secrets]),
            network=self.network,
        )
        return [self._program, *_SYSTEM.arguments(walls), *command]

    def hides(self, real: Path) -> bool:
        """For the file tools, which run outside and must be no way round."""
        covers = [place for place in self._hidden if real.is_relative_to(place)]
        return any(not self._folder.is_relative_to(place) for place in covers)

    def lets_write(self, real: Path) -> bool:
        return self._is_writable(real) and not self._controls.include(real)

    @contextmanager
    def guarding(self) -> Iterator[dict[Path, Path]]:
        """Around a command. What does not exist cannot be made read-only, so it is set aside if it appears.

        Afterwards the dict has the new name of each such path.
        """
        before = self._census()
        renamed: dict[Path, Path] = {}
        try:
            yield renamed
        finally:
            with _unlocked(filter(self._is_writable, self._controls.folders)):
                for path, real in sorted(self._census().items()):
                    is_new = before.get(path) != real and os.path.lexists(path)
                    if is_new and self._is_writable(real_path(path.parent)):
                        renamed |= _set_aside(path)
            self._survey.adopt_new()

    def _census(self) -> dict[Path, Path]:
        """Each protected path that a command could make or replace, with where it leads."""
        present = self._controls.present()
        links = [path.parent for path in present if path.parent.is_symlink()]
        return {path: real_path(path) for path in (*present, *links) if self._is_writable(path)}

    def _is_writable(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.writable))


def _set_aside(path: Path) -> dict[Path, Path]:
    if path.suffix == ".pyc" and not path.is_dir():  # any test that imports a tool's module leaves one
        path.unlink()
        return {}
    return {path: path.rename(f"{path}.blocked-{os.urandom(3).hex()}")}


@contextmanager
def _unlocked(folders: Iterable[Path]) -> Iterator[None]:
    """A command could take away a folder's permissions, so that what it made there cannot be moved."""
    with ExitStack() as restore:
        for folder in folders:
            with suppress(OSError):
                if (
                    folder.is_dir()
                    and real_path(folder) == folder
                    and not os.access(folder, os.R_OK | os.W_OK | os.X_OK)
                ):
                    mode = folder.stat().st_mode
                    folder.chmod(mode | 0o700)
                    restore.callback(folder.chmod, mode)
        yield


def _existing(paths: Iterable[Path]) -> list[Path]:
    found = (path for path in paths if os.path.isfile(path) or os.path.isdir(path))
    return list(dict.fromkeys(map(real_path, found)))
