"""Notices file names that follow `-f NAME`, which would otherwise become words of the question."""

import glob
import os
import re
import shlex
from itertools import takewhile
from pathlib import Path

from reactcli.core.errors import UsageError

_MOST_SHOWN = 3


def refuse_stray_files(arguments: list[str], words: list[str], files: list[str]) -> None:
    """After `-f docs/*.md`, the shell leaves every name but the first among the question's words."""
    known_words = set(words)
    options = list(takewhile(lambda argument: argument != "--", arguments))
    for position, argument in enumerate(options):
        first = _file_given(argument, options[position - 1] if position else "", files)
        if first is None:
            continue
        following = list(takewhile(known_words.__contains__, options[position + 1 :]))
        strays = list(takewhile(_names_a_file, following))
        if not strays:
            continue
        # A question that is quoted, or stands elsewhere, does not begin with these names.
        is_question_apart = len(following) < len(words) or any(" " in word for word in words[len(strays) :])
        if is_question_apart or not _may_be_prose(first, strays):
            raise UsageError(_advice(first, strays))


def _file_given(argument: str, previous: str, files: list[str]) -> str | None:
    """The name in `-f NAME`, `-qfNAME`, `--file NAME` or `--file=NAME`."""
    if re.fullmatch("--file|-[a-zA-Z]*f", previous) and argument in files:
        return argument
    joined = re.fullmatch("(?:--file=|-[a-zA-Z]*?f)(.+)", argument, re.DOTALL)
    return joined[1] if joined and joined[1] in files else None


def _names_a_file(word: str) -> bool:
    if os.path.lexists(word):
        return True
    is_quoted_glob = "*" in word and " " not in word and not word.replace("*", "x").isalpha()
    return is_quoted_glob and any(glob.iglob(word, recursive=True))


def _may_be_prose(first: str, strays: list[str]) -> bool:
    """As in `-f app.py test this function`, in a project that has a directory named test."""
    if not all(word.isalpha() for word in strays):
        return False
    if os.path.isfile(strays[0]) and not strays[0].islower():  # such as Makefile or LICENSE
        return False
    is_same_kind = not Path(first).suffix and os.path.isdir(first) == os.path.isdir(strays[0])
    return not is_same_kind and not _is_expanded_star([first, *strays])


def _is_expanded_star(names: list[str]) -> bool:
    everything = glob.glob("*")
    return names in (sorted(everything), sorted(everything, key=str.casefold))


def _advice(first: str, strays: list[str]) -> str:
    names = [first, *strays]
    repeated = " ".join(f"-f {shlex.quote(name)}" for name in names[:_MOST_SHOWN])
    if len(names) > _MOST_SHOWN:
        repeated += " ..."
    advice = f"-f takes one name, so {strays[0]} would be part of the question. Repeat the flag: {repeated}"
    if pattern := _glob_for(names):
        advice += f"\nIf the shell expanded a glob, quote it: -f {shlex.quote(pattern)}"
    return f"{advice}\nIf {strays[0]} does belong to the question, put the whole question in quotes."


def _glob_for(names: list[str]) -> str | None:
    paths = list(map(Path, names))
    if len({path.parent for path in paths}) > 1:
        return None
    suffix = paths[0].suffix if len({path.suffix for path in paths}) == 1 else ""
    return str(paths[0].parent / f"*{suffix}")
