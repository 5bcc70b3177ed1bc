"""Builds the sandbox's access rules, and wraps commands so that they run inside it."""

import copy
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from reactcli.core.errors import ToolError, UsageError
from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.core.files import get_home_directory
from reactcli.core.programs import find_program
from reactcli.guard.paths import is_under_any, real_path
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.sandbox import bubblewrap, git, seatbelt
from reactcli.guard.sandbox.home import SandboxHome
from reactcli.guard.sandbox.loopback import SharedLoopback
from reactcli.guard.sandbox.monitor import SandboxMonitor
from reactcli.guard.sandbox.policy import HIDE, READ, WRITE, PathRule, SandboxPolicy, find_rule, is_visible
from reactcli.guard.sandbox.quarantine import Quarantine
from reactcli.guard.sandbox.secret_scan import SecretScan
from reactcli.guard.sandbox.substitutes import Substitutes
from reactcli.guard.secrets import PACKAGE_CONFIG_FILES, SecretFiles

_BACKEND = seatbelt if sys.platform == "darwin" else bubblewrap


@dataclass(frozen=True)
class SandboxOptions:
    """The `sandbox` table of an agent file. All paths have their symlinks resolved."""

    network: bool = False
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    hide: Sequence[Path] = ()
    agent_directories: Sequence[Path] = ()  # these contain the scripts and data of command tools


class Sandbox:
    """A sandbox for the working directory.

    The constructor raises UsageError, with setup instructions, if the sandbox does not work on this system.
    """

    name: str = _BACKEND.NAME

    def __init__(self, protected_paths: ProtectedPaths, options: SandboxOptions = SandboxOptions()) -> None:
        self.options = options
        self._protected_paths = protected_paths
        self._loopback = SharedLoopback()
        self._directory = Path.cwd()
        self._writable = [self._directory, *options.write]
        for directory in options.write:
            if not directory.exists():
                directory.mkdir(parents=True)
        self._program = find_program(_BACKEND.PROGRAM) or ""
        self._temp = tempfile.TemporaryDirectory(prefix="reactcli-", ignore_cleanup_errors=True)
        self._substitutes = Substitutes(real_path(Path(self._temp.name)))
        self._private_temp = self._substitutes.create_directory()
        self._index_copies = git.IndexCopies(self._substitutes)
        self._secret_files = SecretFiles(self._directory)
        self._path_directories = [os.path.realpath(entry) for entry in os.get_exec_path()]
        self._build_base_rules()
        if failure := self._self_test():
            self.close()
            raise UsageError(f"The sandbox cannot be used: {failure}.\n{_BACKEND.SETUP_HINT}")

    def _build_base_rules(self) -> None:
        """Build the rules that apply to every command."""
        options = self.options
        tmpdir = _BACKEND.get_tmpdir(self._private_temp)
        repository = list_up_to_repo_root(self._directory)[-1]
        self._exposes_repository = self._is_writable(repository) or _is_project_directory(repository)
        readable = [repository] if self._exposes_repository else []
        readable += [
            path for path in options.agent_directories if _is_in_home(path) and _is_project_directory(path)
        ]
        readable += [path for path in options.read if os.path.exists(path)]
        home = SandboxHome(self._writable, readable, options.network, self._substitutes, tmpdir)
        self._variables = {"TMPDIR": tmpdir, **home.variables}
        rules = dict(home.rules)
        for path in readable:
            if not is_visible(path, rules) or not self._is_writable(path):
                rules[path] = READ
        self._base_rules = rules | dict.fromkeys(self._writable, WRITE)
        self._latest_rules = self._base_rules
        if not _BACKEND.HAS_NAMESPACES:
            self._variables["HOME"] = str(home.build_symlink_home(self._base_rules))
        roots = [path for path in (*readable, *self._writable) if path.is_dir()]
        self._scan = SecretScan(roots, skipped=[*home.rules, *options.hide, *self._secret_files.locations])

    def close(self) -> None:
        self._temp.cleanup()

    def with_loopback(self, loopback: SharedLoopback) -> Self:
        """Return the same sandbox for one session, whose commands cannot reach another session's servers."""
        sandbox = copy.copy(self)
        sandbox._loopback = loopback
        return sandbox

    @property
    def description(self) -> str:
        """A summary of the restrictions, for the model's prompt."""
        places = ", ".join(["the working folder", "$TMPDIR", *map(str, self.options.write)])
        text = f"Commands run in a sandbox. They can write only to {places}, and not to .git."
        text += " Secret files and the user's home directory are hidden."
        return text if self.options.network else f"{text} There is no network."

    def _self_test(self) -> str:
        """Run a trivial command in the sandbox. Return the reason it failed, or "" if it succeeded."""
        if not self._program:
            return f"{_BACKEND.PROGRAM} is not on PATH"
        try:
            command = self._wrap(["/bin/sh", "-c", ":"], self._base_rules)
            result = subprocess.run(command, input=b"", capture_output=True)
        except OSError as error:
            return f"{self._program}: {error.strerror}"
        if not result.returncode:
            return ""
        return result.stderr.decode(errors="replace").strip().rstrip(".") or f"{self._program} failed"

    def wrap(self, command: Sequence[str]) -> list[str]:
        """Return the command wrapped to run in the sandbox. Raises ToolError if a secret cannot be hidden."""
        self._latest_rules = self._build_current_rules()
        return self._wrap(command, self._latest_rules)

    def wrap_background(self, command: Sequence[str]) -> tuple[list[str], SandboxMonitor]:
        """Like `wrap`, for a command that keeps running. Later commands can reach it over the loopback."""
        if _BACKEND.HAS_NAMESPACES and not self.options.network:
            self._loopback.start(self._program)
        quarantine = Quarantine(self._protected_paths, self._is_writable)
        rules = self._build_current_rules()
        # git replaces its index all the time, which exposes nothing.
        covered = [
            path
            for path, rule in rules.items()
            if rule != WRITE and self._is_writable(path) and path.name != "index"
        ]
        return self._wrap(command, rules), SandboxMonitor(quarantine, covered, self._scan.copy())

    def _wrap(self, command: Sequence[str], rules: dict[Path, PathRule]) -> list[str]:
        network = self.options.network
        prefix = [] if network else self._loopback.command_prefix
        policy = SandboxPolicy(
            self._directory,
            self._private_temp,
            rules,
            network,
            self._variables,
            self._path_directories,
            joins_loopback=bool(prefix),
        )
        return [*prefix, self._program, *_BACKEND.build_arguments(policy), *command]

    def detect_leftovers(self, command: Sequence[str]) -> tuple[Sequence[str], Path | None]:
        """Return a command that creates the returned file if it leaves a process running.

        Such a process cannot be seen from outside, because it ends along with the command's namespace.
        """
        if not _BACKEND.HAS_NAMESPACES:
            return command, None
        name = f".leftovers-{os.urandom(6).hex()}"
        return bubblewrap.mark_leftovers(command, name), self._private_temp / name

    def _build_current_rules(self) -> dict[Path, PathRule]:
        """Return the base rules plus rules for the protected paths and secrets that exist right now."""
        secrets, git_directories = self._scan.find()
        rules = dict(self._base_rules)
        if self._exposes_repository:
            git_directories += git.find_git_directories(self._directory)
        for path in _resolve_existing([*self._protected_paths.find_existing(), *git_directories]):
            if find_rule(path, rules) == WRITE or self._must_be_visible(path, git_directories):
                rules[path] = READ
        secrets = _resolve_existing([*self._secret_files.locations, *secrets])
        hidden = [path for path in secrets if path not in self.options.read]
        hidden += _resolve_existing(self.options.hide)
        for path in sorted(hidden):
            if is_visible(path, rules):
                rules = {other: rule for other, rule in rules.items() if self._survives_hiding(other, path)}
                rules[path] = self._build_secret_rule(path)
        if _BACKEND.HAS_NAMESPACES:
            repositories = [
                self._directory,
                *(path.parent for path in git_directories if path.name == ".git"),
            ]
            copies = git.sanitize_repository_configs(repositories, self._substitutes)
            copies |= self._index_copies.get_copies(hidden, repositories, partial(self._run_internal, rules))
            rules |= {
                path: PathRule("read", source) for path, source in copies.items() if is_visible(path, rules)
            }
        return rules

    def _must_be_visible(self, path: Path, git_directories: list[Path]) -> bool:
        """Return whether an agent file or git directory outside the writable directories must be visible.

        This applies even inside the home directory.
        """
        return not self._is_writable(path) and (path in git_directories or not self.is_hidden_by_user(path))

    def _survives_hiding(self, path: Path, hidden: Path) -> bool:
        """Return whether the rule for `path` is kept when `hidden` is hidden.

        Inside a hidden directory, only paths that the user listed and command tools' scripts stay visible.
        """
        if not str(path).startswith(f"{hidden}/"):
            return True
        for listed in (*self._writable, *self.options.read):
            if hidden in listed.parents and path.is_relative_to(listed):
                return True
        return hidden not in self.options.hide and path in self._protected_paths.find_existing()

    def _build_secret_rule(self, path: Path) -> PathRule:
        if path.name in PACKAGE_CONFIG_FILES and path.is_file() and path not in self.options.hide:
            return PathRule("read", self._substitutes.copy_without_credentials(path))
        return HIDE

    def _run_internal(self, rules: dict[Path, PathRule], command: list[str], stdin: bytes) -> bytes:
        """Run an internal git command in the sandbox. Return its stdout, or b"" if it fails."""
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        try:
            result = subprocess.run(
                self._wrap(command, rules), input=stdin, capture_output=True, env=environment, timeout=60
            )
        except subprocess.TimeoutExpired:
            raise ToolError("Not run: git took over a minute to read the repository's index.") from None
        return b"" if result.returncode else result.stdout

    @contextmanager
    def guard_command(self) -> Iterator[dict[Path, Path]]:
        """Quarantine the protected files that a command creates during the block.

        On exit, the yielded dict maps each of them to its new name.
        """
        quarantine = Quarantine(self._protected_paths, self._is_writable)
        renamed: dict[Path, Path] = {}
        try:
            yield renamed
        finally:
            renamed |= quarantine.rename_new_files()
            self._scan.accept_new_files()

    # The file tools run outside the sandbox, so they use these methods to enforce the same rules.

    def is_hidden_by_user(self, resolved: Path) -> bool:
        """Return whether a `hide` entry covers the path, ignoring entries above the working directory."""
        entries = [entry for entry in self.options.hide if resolved.is_relative_to(entry)]
        return any(not self._directory.is_relative_to(entry) for entry in entries)

    def hides_from_file_tools(self, resolved: Path, secret_files: SecretFiles) -> bool:
        if self.is_hidden_by_user(resolved):
            return True
        return secret_files.includes(resolved) and resolved not in self.options.read

    def allows_read(self, resolved: Path) -> bool:
        if resolved in self.options.read:
            return True
        if not is_visible(resolved, self._base_rules):
            return False
        return not self.hides_from_file_tools(resolved, self._secret_files)

    def allows_write(self, resolved: Path) -> bool:
        return self._is_writable(resolved) and not self._protected_paths.includes(resolved)

    def _is_writable(self, path: Path) -> bool:
        return is_under_any(path, self._writable)

    # When the sandbox blocks an access, these methods tell the model which setting would allow it.

    def format_read_hint(self, resolved: Path) -> str:
        if self.is_hidden_by_user(resolved):
            return "The user has listed it in the sandbox's `hide` setting."
        return f'The user can allow it with `sandbox = {{ read = ["{resolved}"] }}`.'

    def format_write_hint(self, resolved: Path) -> str:
        if self._protected_paths.includes(resolved):
            return "It decides what runs later, so only `unsandboxed` or `--no-sandbox` lets it be changed."
        directory = resolved if resolved.is_dir() else resolved.parent
        return f'The user can allow it with `sandbox = {{ write = ["{directory}"] }}`.'

    def was_hidden(self, resolved: Path) -> bool:
        """Return whether the path exists but was hidden from the most recent command."""
        return not is_visible(resolved, self._latest_rules) and os.path.exists(resolved)


def _is_in_home(path: Path) -> bool:
    return real_path(get_home_directory()) in path.parents


def _is_project_directory(directory: Path) -> bool:
    """Return False for a directory such as the home directory or ~/.config.

    A dotfiles repository can be rooted there, and exposing it would expose the user's secrets.
    """
    if real_path(get_home_directory()).is_relative_to(directory):
        return False
    return not SecretFiles(directory).is_secret_location(str(directory))


def _resolve_existing(paths: Iterable[Path]) -> list[Path]:
    existing = (path for path in paths if os.path.isfile(path) or os.path.isdir(path))
    return list(dict.fromkeys(map(real_path, existing)))
