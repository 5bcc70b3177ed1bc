"""Finds and runs the external programs that reactcli itself needs: git and the sandbox."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reactcli.core.env_overrides import get_original_environ


def find_program(name: str) -> str | None:
    """Return the path of a program on PATH, or None if it is not found.

    Entries inside the working directory are skipped, because a tool could have planted a program there.
    """
    cwd = Path.cwd()
    directories = [Path(os.path.realpath(entry)) for entry in os.get_exec_path()]
    if cwd != Path("/"):
        directories = [directory for directory in directories if not directory.is_relative_to(cwd)]
    return shutil.which(name, path=os.pathsep.join(map(str, directories)))


@contextmanager
def run_if_killed(script: str, argument: str) -> Iterator[None]:
    """Run a shell script, with the argument as $0, if this process dies inside the block as on `kill -9`."""
    import subprocess

    # The shell's `read` fails if the pipe closes before a line arrives.
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", f"read alive || {script}", argument],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    )
    try:
        yield
    finally:
        watchdog.communicate(b"\n")


def run_git(
    *arguments: str | Path,
    directory: Path,
    stdin: bytes = b"",
    timeout: float | None = None,
    **extra_env: str,
) -> bytes:
    """Run git and return its stdout. Raises OSError if git fails.

    git is started so that it runs no program that is named in a repository's config.
    """
    import subprocess

    try:
        process = subprocess.run(
            build_git_command(*arguments),
            input=stdin,
            capture_output=True,
            cwd=directory,
            env=_build_git_environment(**extra_env),
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git {arguments[0]} took over {timeout:g} s") from None
    is_nothing_found = process.returncode == 1 and not process.stderr
    if process.returncode and not is_nothing_found:
        raise OSError(f"git {arguments[0]} failed: {process.stderr.decode(errors='replace').strip()[:300]}")
    return process.stdout


def read_git_config(directory: Path) -> list[tuple[str, str, str]]:
    """Return the scope, name and value of each git config entry that applies in `directory`.

    Entries from included files are listed too. Raises OSError if git fails.
    """
    environ = get_original_environ()
    extra_env = {}
    if "GIT_CONFIG_GLOBAL" in environ:
        extra_env["GIT_CONFIG_GLOBAL"] = environ["GIT_CONFIG_GLOBAL"]
    output = run_git(
        "config", "--list", "--show-scope", "-z", directory=directory, stdin=b"", timeout=10, **extra_env
    )
    fields = os.fsdecode(output).split("\0")
    entries = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        name, separator, value = entry.partition("\n")
        entries.append((scope, name, value if separator else "true"))
    return entries


def build_git_command(*arguments: str | Path) -> list[str]:
    git = find_program("git")
    if not git:
        raise FileNotFoundError("git is not installed")
    return [git, "--no-pager", "-c", "core.fsmonitor=false", *map(str, arguments)]


def _build_git_environment(**extra_env: str) -> dict[str, str]:
    """Return a minimal environment for git.

    If reactcli runs from a git hook, the inherited variables would point git at another repository or index.
    """
    environ = get_original_environ()
    inherited = {name: environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in environ}
    return inherited | {"LC_ALL": "C"} | extra_env
