"""Trust in the programs that a repository's git settings name."""

import os
import re
from itertools import pairwise
from pathlib import Path

from reactcli.core.files import digest
from reactcli.core.messages import clip
from reactcli.core.walking import up_to_repository
from reactcli.guard.git_programs import configured_programs
from reactcli.guard.subjects import CommandLine
from reactcli.spec import trust

_GIT = re.compile(r"(?<![\w.-])git(?![\w./-])")


def untrusted_git_settings(line: CommandLine) -> str:
    """Why a line that runs git may not do so unasked. Empty if it may."""
    for directory in _where_git_runs(line):
        try:
            programs = _untrusted_programs(directory)
        except OSError as error:
            return f"The repository's git settings cannot be checked: {error}."
        if programs:
            return f"The repository's git settings would run a program ({clip('; '.join(programs), 500)})."
    return ""


def _where_git_runs(line: CommandLine) -> list[Path]:
    here, found = Path.cwd(), []
    for words in line.parsed.commands:
        if words[:1] == ("cd",):
            here = here / os.path.expanduser(words[-1] if words[1:] else "~")
        elif any(_GIT.search(word) for word in words):  # also behind a wrapper, or inside `sh -c`
            directory = here
            for option, value in pairwise(words):
                if option == "-C":
                    directory = directory / os.path.expanduser(value)
            found.append(directory if os.path.isdir(directory) else here)
    return [Path(os.path.realpath(each)) for each in dict.fromkeys(found) if os.path.isdir(each)]


def _untrusted_programs(directory: Path) -> list[str]:
    """What git would run there that the user has not agreed to. Raises OSError."""
    programs = configured_programs(directory)
    if programs and trust.is_trusted(git_record(directory), digest(repr(programs)), directory):
        return []
    return programs


def grant(directory: Path, programs: list[str]) -> None:
    trust.grant(git_record(directory), digest(repr(programs)))


def git_record(directory: Path) -> Path:
    """The name under which that trust is kept."""
    return up_to_repository(directory)[-1] / ".git#programs"
