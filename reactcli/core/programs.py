"""The programs that reactcli itself runs: git and the sandbox."""

import os
import shutil
from pathlib import Path

from reactcli.core.environment import own_environment


def find_program(name: str) -> str | None:
    """On PATH, but never in the working folder, where a tool could have put one of its own."""
    here = Path.cwd()
    folders = [Path(os.path.realpath(entry)) for entry in os.get_exec_path()]
    safe = [folder for folder in folders if here == Path("/") or not folder.is_relative_to(here)]
    return shutil.which(name, path=os.pathsep.join(map(str, safe)))


def run_git(
    *arguments: str | Path, folder: Path, stdin: bytes = b"", timeout: float | None = None, **variables: str
) -> bytes:
    """What git prints. It runs no program that a repository's settings name. Raises OSError."""
    import subprocess

    try:
        done = subprocess.run(
            git_command(*arguments),
            input=stdin,
            capture_output=True,
            cwd=folder,
            env=git_environment(**variables),
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git {arguments[0]} took over {timeout:g} s") from None
    if done.returncode and (done.returncode != 1 or done.stderr):  # a silent 1 is "nothing found"
        raise OSError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    return done.stdout


def read_git_config(folder: Path) -> list[tuple[str, str, str]]:
    """The scope, name and value of each setting that applies there, includes too. Raises OSError."""
    inherited = own_environment()
    variables = {name: inherited[name] for name in ("GIT_CONFIG_GLOBAL",) if name in inherited}
    listed = run_git(
        "config", "--list", "--show-scope", "-z", folder=folder, stdin=b"", timeout=10, **variables
    )
    fields = os.fsdecode(listed).split("\0")
    settings = []
    for scope, setting in zip(fields[::2], fields[1::2], strict=False):
        name, has_value, value = setting.partition("\n")
        settings.append((scope, name, value if has_value else "true"))
    return settings


def git_command(*arguments: str | Path) -> list[str]:
    if not (git := find_program("git")):
        raise FileNotFoundError("git is not installed")
    return [git, "--no-pager", "-c", "core.fsmonitor=false", *map(str, arguments)]


def git_environment(**variables: str) -> dict[str, str]:
    """Without the variables by which a hook's caller points git at a repository or an index."""
    inherited = own_environment()
    kept = {name: inherited[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in inherited}
    return kept | {"LC_ALL": "C"} | variables
