"""Detects extra file names after `-f NAME`, which would otherwise become words of the question."""

import glob
import os
import re
import shlex
from itertools import takewhile
from pathlib import Path

from reactcli.core.errors import UsageError

_MAX_NAMES_SHOWN = 3


def reject_stray_files(arguments: list[str], question_words: list[str], files: list[str]) -> None:
    """Raise UsageError if the words after `-f NAME` look like more file names.

    The shell expands `-f docs/*.md`, so every name except the first is parsed as part of the question.
    """
    word_set = set(question_words)
    options = list(takewhile(lambda argument: argument != "--", arguments))
    for position, argument in enumerate(options):
        previous = options[position - 1] if position else ""
        first = _parse_file_flag(argument, previous, files)
        if first is None:
            continue
        following = list(takewhile(lambda word: word in word_set, options[position + 1 :]))
        strays = list(takewhile(_is_file_name, following))
        if not strays:
            continue
        # If the question is quoted or is elsewhere on the line, these names cannot be its first words.
        is_question_elsewhere = len(following) < len(question_words)
        is_question_quoted = any(" " in word for word in question_words[len(strays) :])
        if is_question_elsewhere or is_question_quoted or not _may_be_prose(first, strays):
            raise UsageError(_format_error(first, strays))


def _parse_file_flag(argument: str, previous: str, files: list[str]) -> str | None:
    """Return the NAME in `-f NAME`, `-qfNAME`, `--file NAME` or `--file=NAME`, or else None."""
    if re.fullmatch("--file|-[a-zA-Z]*f", previous) and argument in files:
        return argument
    joined = re.fullmatch("(?:--file=|-[a-zA-Z]*?f)(.+)", argument, re.DOTALL)
    return joined[1] if joined and joined[1] in files else None


def _is_file_name(word: str) -> bool:
    """Return whether a word is an existing path, or a quoted glob that matches one."""
    if os.path.lexists(word):
        return True
    is_quoted_glob = "*" in word and " " not in word and not word.replace("*", "x").isalpha()
    return is_quoted_glob and any(glob.iglob(word, recursive=True))


def _may_be_prose(first: str, strays: list[str]) -> bool:
    """Return whether the names could be ordinary words of the question.

    An example is `-f app.py test this function` in a project that has a directory named test.
    """
    if not all(word.isalpha() for word in strays):
        return False
    if os.path.isfile(strays[0]) and not strays[0].islower():  # such as Makefile or LICENSE
        return False
    is_same_kind = not Path(first).suffix and os.path.isdir(first) == os.path.isdir(strays[0])
    return not is_same_kind and not _is_expanded_star([first, *strays])


def _is_expanded_star(names: list[str]) -> bool:
    """Return whether the names are exactly what a shell expands `*` to."""
    everything = glob.glob("*")
    return names in (sorted(everything), sorted(everything, key=str.casefold))


def _format_error(first: str, strays: list[str]) -> str:
    names = [first, *strays]
    repeated = " ".join(f"-f {shlex.quote(name)}" for name in names[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        repeated += " ..."
    message = f"-f takes one name, so {strays[0]} would be part of the question. Repeat the flag: {repeated}"
    if pattern := _guess_glob(names):
        message += f"\nIf the shell expanded a glob, quote it: -f {shlex.quote(pattern)}"
    return f"{message}\nIf {strays[0]} does belong to the question, put the whole question in quotes."


def _guess_glob(names: list[str]) -> str | None:
    """Return a glob that could have produced the names, or None if they are in different directories."""
    paths = [Path(name) for name in names]
    if len({path.parent for path in paths}) > 1:
        return None
    suffix = paths[0].suffix if len({path.suffix for path in paths}) == 1 else ""
    return str(paths[0].parent / f"*{suffix}")
