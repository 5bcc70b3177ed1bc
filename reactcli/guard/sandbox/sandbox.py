"""What the sandbox allows, and how a command is put into it."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reactcli.core.errors import ToolError, UsageError
from reactcli.core.files import home_folder
from reactcli.core.programs import find_program
from reactcli.core.walking import up_to_repository
from reactcli.guard.controls import Controls
from reactcli.guard.paths import real_path
from reactcli.guard.sandbox import bubblewrap, git, seatbelt
from reactcli.guard.sandbox.home import SandboxHome
from reactcli.guard.sandbox.new_files import setting_aside_new_files
from reactcli.guard.sandbox.policy import HIDE, READ, WRITE, PathRule, SandboxPolicy, is_visible, rule_for
from reactcli.guard.sandbox.secret_scan import SecretScan
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.secrets import SETTINGS_FILES, SecretFiles

_SYSTEM = seatbelt if sys.platform == "darwin" else bubblewrap


@dataclass(frozen=True)
class SandboxSettings:
    """The `sandbox` table of an agent file. Its paths have their symlinks resolved."""

    network: bool = False
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    hide: Sequence[Path] = ()
    agent_directories: Sequence[Path] = ()  # where the scripts and data of command tools are


class Sandbox:
    """Raises UsageError, with the remedy, where no sandbox works."""

    name: str = _SYSTEM.NAME

    def __init__(self, controls: Controls, settings: SandboxSettings = SandboxSettings()) -> None:
        self.settings = settings
        self._controls, self._directory = controls, Path.cwd()
        self._writable = [self._directory, *settings.write]
        for directory in settings.write:
            if not directory.exists():
                directory.mkdir(parents=True)
        self._program = find_program(_SYSTEM.PROGRAM) or ""
        self._temp = tempfile.TemporaryDirectory(prefix="reactcli-", ignore_cleanup_errors=True)
        self._substitutes = Substitutes(real_path(Path(self._temp.name)))
        self._own_temp = self._substitutes.directory()
        self._indexes = git.IndexCopies(self._substitutes)
        self._secret_files = SecretFiles(self._directory)
        self._programs = [os.path.realpath(entry) for entry in os.get_exec_path()]
        self._plan()
        if problem := self._problem():
            self.close()
            raise UsageError(f"The sandbox cannot be used: {problem}.\n{_SYSTEM.REMEDY}")

    def _plan(self) -> None:
        """Work out the rules that hold for every command."""
        settings, temp = self.settings, _SYSTEM.temp_directory(self._own_temp)
        repository = up_to_repository(self._directory)[-1]
        self._shows_repository = self._is_writable(repository) or _is_a_project(repository)
        readable = [repository] if self._shows_repository else []
        readable += [path for path in settings.agent_directories if _is_in_home(path) and _is_a_project(path)]
        readable += filter(os.path.exists, settings.read)
        home = SandboxHome(self._writable, readable, settings.network, self._substitutes, temp)
        self._variables = {"TMPDIR": temp, **home.variables}
        rules = dict(home.rules)
        for path in readable:
            if not is_visible(path, rules) or not self._is_writable(path):
                rules[path] = READ
        self._fixed_rules = rules | dict.fromkeys(self._writable, WRITE)
        self._latest_rules = self._fixed_rules
        if not _SYSTEM.CAN_MOUNT:
            self._variables["HOME"] = str(home.as_symlinks(self._fixed_rules))
        roots = [path for path in (*readable, *self._writable) if path.is_dir()]
        self._scan = SecretScan(roots, skipped=[*home.rules, *settings.hide, *self._secret_files.locations])

    def close(self) -> None:
        self._temp.cleanup()

    @property
    def description(self) -> str:
        """For the model."""
        places = ", ".join(["the working folder", "$TMPDIR", *map(str, self.settings.write)])
        text = f"Commands run in a sandbox. They can write only to {places}, and not to .git."
        text += " Secret files and the user's home directory are hidden."
        return text if self.settings.network else f"{text} There is no network."

    def _problem(self) -> str:
        import subprocess

        if not self._program:
            return f"{_SYSTEM.PROGRAM} is not on PATH"
        try:
            command = self._wrap(["/bin/sh", "-c", ":"], self._fixed_rules)
            tried = subprocess.run(command, input=b"", capture_output=True)
        except OSError as error:
            return f"{self._program}: {error.strerror}"
        if not tried.returncode:
            return ""
        return tried.stderr.decode(errors="replace").strip().rstrip(".") or f"{self._program} failed"

    def wrap(self, command: Sequence[str]) -> list[str]:
        """The command that runs this one inside. Raises ToolError if the secrets cannot all be hidden."""
        self._latest_rules = self._current_rules()
        return self._wrap(command, self._latest_rules)

    def _wrap(self, command: Sequence[str], rules: dict[Path, PathRule]) -> list[str]:
        network = self.settings.network
        policy = SandboxPolicy(
            self._directory, self._own_temp, rules, network, self._variables, self._programs
        )
        return [self._program, *_SYSTEM.arguments(policy), *command]

    def _current_rules(self) -> dict[Path, PathRule]:
        secrets, git_directories = self._scan.find()
        rules = dict(self._fixed_rules)
        if self._shows_repository:
            git_directories += git.own_directories(self._directory)
        for path in _existing([*self._controls.present(), *git_directories]):
            if rule_for(path, rules) == WRITE or self._is_needed_outside(path, git_directories):
                rules[path] = READ
        secrets = _existing([*self._secret_files.locations, *secrets])
        hidden = [path for path in secrets if path not in self.settings.read] + _existing(self.settings.hide)
        for path in sorted(hidden):
            if is_visible(path, rules):
                rules = {other: rule for other, rule in rules.items() if self._outlasts(other, path)}
                rules[path] = self._rule_for_secret(path)
        if _SYSTEM.CAN_MOUNT:
            repositories = [
                self._directory,
                *(path.parent for path in git_directories if path.name == ".git"),
            ]
            copies = git.configs_without_credentials(repositories, self._substitutes)
            copies |= self._indexes.for_hidden(hidden, repositories, partial(self._run_quietly, rules))
            rules |= {
                path: PathRule("read", copy) for path, copy in copies.items() if is_visible(path, rules)
            }
        return rules

    def _is_needed_outside(self, path: Path, git_directories: list[Path]) -> bool:
        """The agent's own files and a worktree's repository are shown, also in the home directory."""
        return not self._is_writable(path) and (path in git_directories or not self.is_hidden_by_user(path))

    def _outlasts(self, path: Path, hidden: Path) -> bool:
        """Inside a hidden directory, only what the user has named, and a command tool's script, stay."""
        if not str(path).startswith(f"{hidden}/"):
            return True
        if any(
            path.is_relative_to(named)
            for named in (*self._writable, *self.settings.read)
            if hidden in named.parents
        ):
            return True
        return hidden not in self.settings.hide and path in self._controls.present()

    def _rule_for_secret(self, path: Path) -> PathRule:
        if path.name in SETTINGS_FILES and path.is_file() and path not in self.settings.hide:
            return PathRule("read", self._substitutes.without_credentials(path))
        return HIDE

    def _run_quietly(self, rules: dict[Path, PathRule], command: list[str], stdin: bytes) -> bytes:
        import subprocess

        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        try:
            done = subprocess.run(
                self._wrap(command, rules), input=stdin, capture_output=True, env=environment, timeout=60
            )
        except subprocess.TimeoutExpired:
            raise ToolError("Not run: git took over a minute to read the repository's index.") from None
        return b"" if done.returncode else done.stdout

    @contextmanager
    def guarding(self) -> Iterator[dict[Path, Path]]:
        """Around a command. Afterwards the dict has the new name of each protected file that it has made."""
        try:
            with setting_aside_new_files(self._controls, self._is_writable) as renamed:
                yield renamed
        finally:
            self._scan.adopt_new()

    # The file tools run outside, and must be no way round.

    def is_hidden_by_user(self, real: Path) -> bool:
        covers = [place for place in self.settings.hide if real.is_relative_to(place)]
        return any(not self._directory.is_relative_to(place) for place in covers)

    def hides_from_file_tools(self, real: Path, secret_files: SecretFiles) -> bool:
        return self.is_hidden_by_user(real) or (
            secret_files.includes(real) and real not in self.settings.read
        )

    def lets_read(self, real: Path) -> bool:
        if real in self.settings.read:
            return True
        return is_visible(real, self._fixed_rules) and not self.hides_from_file_tools(
            real, self._secret_files
        )

    def lets_write(self, real: Path) -> bool:
        return self._is_writable(real) and not self._controls.include(real)

    def _is_writable(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._writable))

    # When the sandbox is in the way, the model is told which setting would allow it.

    def how_to_read(self, real: Path) -> str:
        if self.is_hidden_by_user(real):
            return "The user has listed it in the sandbox's `hide` setting."
        return f'The user can allow it with `sandbox = {{ read = ["{real}"] }}`.'

    def how_to_write(self, real: Path) -> str:
        if self._controls.include(real):
            return "It decides what runs later, so only `--no-sandbox` lets it be changed."
        directory = real if real.is_dir() else real.parent
        return f'The user can allow it with `sandbox = {{ write = ["{directory}"] }}`.'

    def was_hidden(self, real: Path) -> bool:
        """Whether the path exists, and the latest command could not see it."""
        return not is_visible(real, self._latest_rules) and os.path.exists(real)


def _is_in_home(path: Path) -> bool:
    return real_path(home_folder()) in path.parents


def _is_a_project(directory: Path) -> bool:
    """A repository of dotfiles may be the whole home directory, or all of ~/.config."""
    if real_path(home_folder()).is_relative_to(directory):
        return False
    return not SecretFiles(directory).is_secret_location(str(directory))


def _existing(paths: Iterable[Path]) -> list[Path]:
    found = (path for path in paths if os.path.isfile(path) or os.path.isdir(path))
    return list(dict.fromkeys(map(real_path, found)))
