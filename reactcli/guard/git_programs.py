"""Finds the programs that a repository's config makes git run, even for `git status` or `git diff`.

A clone never includes such config, but an unpacked archive or a shared directory can.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from reactcli.core.programs import find_program, read_git_config, run_git
from reactcli.guard.paths import real_path

MAX_REPOSITORIES = 200  # a repository plus its submodules

_REPOSITORY_SCOPES = ("local", "worktree")
_PROGRAM_SETTING = re.compile(
    r"core\.(fsmonitor|alternaterefscommand)|diff\.external|diff\..+\.(command|textconv)|merge\..+\.driver"
    r"|filter\..+\.(clean|smudge|process)|gpg\.(.+\.)?program|hook\..+\.command|lfs\.extension\..+"
)
# In a partial clone, any command may fetch missing objects.
_PARTIAL_CLONE_SETTING = re.compile(r"extensions\.partialclone|remote\..+\.promisor")
_FETCH_PROGRAM_SETTING = re.compile(
    r"core\.(sshcommand|gitproxy|askpass)|credential\.(.+\.)?helper|remote\..+\.(uploadpack|vcs)|protocol\..*allow"
)
_HARMLESS_VALUE = re.compile(r"|true|false|git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


def find_configured_programs(directory: Path) -> list[str]:
    """Return the programs configured in a directory's repository and its submodules, as "setting = value".

    Raises OSError if the config cannot be checked.
    """
    if not find_program("git"):
        return []
    programs: list[str] = []
    repositories = [directory]
    for repository in repositories:  # submodules are appended during the loop
        if len(repositories) > MAX_REPOSITORIES:
            raise OSError(f"it has over {MAX_REPOSITORIES} submodules")
        config = [
            (name, value) for scope, name, value in read_git_config(repository) if scope in _REPOSITORY_SCOPES
        ]
        if not _is_in_repository(repository):
            continue
        prefix = "" if repository == directory else f"{os.path.relpath(repository, directory)}: "
        programs += [prefix + program for program in _find_programs_in_config(config)]
        programs += [prefix + hook for hook in _find_hooks(repository)]
        repositories += _find_submodules(repository)
    return programs


def _is_in_repository(directory: Path) -> bool:
    """Return whether git accepts the directory as part of a repository.

    git refuses a repository that another user owns, and then does not read its config either.
    """
    try:
        run_git("rev-parse", "--git-dir", directory=directory, timeout=10)
    except TimeoutError:
        raise
    except OSError:
        return False
    return True


def _find_programs_in_config(config: list[tuple[str, str]]) -> Iterator[str]:
    is_partial_clone = any(_PARTIAL_CLONE_SETTING.fullmatch(name) for name, _ in config)
    for name, value in config:
        if _HARMLESS_VALUE.fullmatch(value):
            continue
        if _PROGRAM_SETTING.fullmatch(name) or (is_partial_clone and _FETCH_PROGRAM_SETTING.fullmatch(name)):
            yield f"{name} = {value}"


def _find_hooks(repository: Path) -> Iterator[str]:
    """Yield the post-index-change hook if it is executable.

    It is the only hook that a read-only command can trigger, because such a command may refresh the index.
    """
    output = run_git("rev-parse", "--git-path", "hooks/post-index-change", directory=repository, timeout=10)
    hook = os.fsdecode(output.rstrip(b"\n"))
    if os.access(repository / hook, os.X_OK):
        yield f"the hook {hook}"


def _find_submodules(repository: Path) -> list[Path]:
    output = run_git("ls-files", "-sz", "--", ":/", directory=repository, timeout=30)
    names = re.findall(rb"(?:^|\0)160000 \w+ \d\t([^\0]+)", output)
    paths = (real_path(repository / os.fsdecode(name)) for name in names)
    return [path for path in paths if os.path.lexists(path / ".git")]
