"""Tracks whether the user trusts the programs that a repository's git config would run."""

import os
import re
from itertools import pairwise
from pathlib import Path

from reactcli.core.file_walker import list_up_to_repo_root
from reactcli.core.files import hash_text
from reactcli.core.messages import truncate_middle
from reactcli.guard.git_programs import find_configured_programs
from reactcli.guard.subjects import CommandLine
from reactcli.spec import trust

_GIT = re.compile(r"(?<![\w.-])git(?![\w./-])")


def describe_untrusted_git_config(line: CommandLine) -> str:
    """Return the reason why git's config makes this command line need approval, or "" if it does not."""
    for directory in _find_git_directories(line):
        try:
            programs = _find_untrusted_programs(directory)
        except OSError as error:
            return f"The repository's git settings cannot be checked: {error}."
        if programs:
            listed = truncate_middle("; ".join(programs), 500)
            return f"The repository's git settings would run a program ({listed})."
    return ""


def _find_git_directories(line: CommandLine) -> list[Path]:
    """Return the directories in which a command line runs git, following `cd` and `git -C`."""
    current = Path.cwd()
    directories = []
    for words in line.parsed.commands:
        if words[:1] == ("cd",):
            current = current / os.path.expanduser(words[-1] if len(words) > 1 else "~")
        elif any(_GIT.search(word) for word in words):  # also finds git behind a wrapper or inside `sh -c`
            directory = current
            for option, value in pairwise(words):
                if option == "-C":
                    directory = directory / os.path.expanduser(value)
            directories.append(directory if os.path.isdir(directory) else current)
    return [Path(os.path.realpath(path)) for path in dict.fromkeys(directories) if os.path.isdir(path)]


def _find_untrusted_programs(directory: Path) -> list[str]:
    """Return the programs that git would run in a directory, or [] if they are trusted. Raises OSError."""
    programs = find_configured_programs(directory)
    if programs and trust.is_trusted(get_trust_key(directory), hash_text(repr(programs)), directory):
        return []
    return programs


def grant(directory: Path, programs: list[str]) -> None:
    trust.grant(get_trust_key(directory), hash_text(repr(programs)))


def get_trust_key(directory: Path) -> Path:
    """Return the pseudo-path under which trust in a repository's git programs is recorded."""
    return list_up_to_repo_root(directory)[-1] / ".git#programs"
