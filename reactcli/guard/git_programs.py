"""The programs that a repository's own settings have git run, even for `git status` or `git diff`.

A clone brings no such settings, but an unpacked archive or a shared directory does.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from reactcli.core.programs import find_program, read_git_config, run_git

MAX_REPOSITORIES = 200  # with its submodules

_RUNS_A_PROGRAM = re.compile(
    r"core\.(fsmonitor|alternaterefscommand)|diff\.external|diff\..+\.(command|textconv)|merge\..+\.driver"
    r"|filter\..+\.(clean|smudge|process)|gpg\.(.+\.)?program|hook\..+\.command|lfs\.extension\..+"
)
# In a partial clone, any command may fetch what is missing.
_FETCHES = re.compile(r"extensions\.partialclone|remote\..+\.promisor")
_RUNS_TO_FETCH = re.compile(
    r"core\.(sshcommand|gitproxy|askpass)|credential\.(.+\.)?helper|remote\..+\.(uploadpack|vcs)|protocol\..*allow"
)
_HARMLESS_VALUE = re.compile(r"|true|false|git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


def configured_programs(directory: Path) -> list[str]:
    """Each as "setting = value", for the repository here and its submodules. Raises OSError."""
    if not find_program("git"):
        return []
    found: list[str] = []
    repositories = [directory]
    for repository in repositories:  # the list grows on the way
        if len(repositories) > MAX_REPOSITORIES:
            raise OSError(f"it has over {MAX_REPOSITORIES} submodules")
        own = [(name, value) for scope, name, value in read_git_config(repository) if _is_repositorys(scope)]
        if not _is_in_repository(repository):
            continue
        where = "" if repository == directory else f"{os.path.relpath(repository, directory)}: "
        found += [where + program for program in (*_in_settings(own), *_hooks(repository))]
        repositories += _submodules(repository)
    return found


def _is_repositorys(scope: str) -> bool:
    return scope in ("local", "worktree")


def _is_in_repository(directory: Path) -> bool:
    """Where git finds none, or refuses it as another user's, it reads none of its settings either."""
    try:
        run_git("rev-parse", "--git-dir", folder=directory, timeout=10)
    except TimeoutError:
        raise
    except OSError:
        return False
    return True


def _in_settings(settings: list[tuple[str, str]]) -> Iterator[str]:
    fetches = any(_FETCHES.fullmatch(name) for name, _ in settings)
    for name, value in settings:
        runs = _RUNS_A_PROGRAM.fullmatch(name) or (fetches and _RUNS_TO_FETCH.fullmatch(name))
        if runs and not _HARMLESS_VALUE.fullmatch(value):
            yield f"{name} = {value}"


def _hooks(repository: Path) -> Iterator[str]:
    """Only this one runs for a command that merely reads, since that may refresh the index."""
    named = run_git("rev-parse", "--git-path", "hooks/post-index-change", folder=repository, timeout=10)
    hook = os.fsdecode(named.rstrip(b"\n"))
    if os.access(repository / hook, os.X_OK):
        yield f"the hook {hook}"


def _submodules(repository: Path) -> list[Path]:
    listed = run_git("ls-files", "-sz", "--", ":/", folder=repository, timeout=30)
    names = re.findall(rb"(?:^|\0)160000 \w+ \d\t([^\0]+)", listed)
    paths = (Path(os.path.realpath(repository / os.fsdecode(name))) for name in names)
    return [path for path in paths if os.path.lexists(path / ".git")]
