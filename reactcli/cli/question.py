"""Reads `ask`'s question and its context from arguments, stdin and files."""

import os
import select
import stat
import sys
from itertools import pairwise
from pathlib import Path

from reactcli.agent.attachments import Attachment, read_files, with_attachments
from reactcli.core.decoding import decode_argument, read_stream
from reactcli.ui.plain import warn

PATIENCE = 2.0


def read_question(words: list[str], files: list[str], no_stdin: bool) -> str | None:
    """None if there is none."""
    question = decode_argument(" ".join(words), warn).strip()
    _warn_of_expanded_glob(words, files)
    attachments: list[Attachment] = []
    for name in files:
        if name == "-":
            attachments.append(("stdin", _read()))
        else:
            attachments += read_files([name], warn)
    if not no_stdin and "-" not in files and not sys.stdin.isatty():
        piped = _read_if_meant(is_needed=not question)
        if not question:
            question = piped.strip()
        elif piped.strip():
            warn(f"Attached stdin ({len(piped):,} characters) to the question; -n leaves it out.")
            attachments.append(("stdin", piped))
    if not (question or any(text.strip() for _, text in attachments)):
        return None
    return with_attachments(question, attachments)


def _warn_of_expanded_glob(words: list[str], files: list[str]) -> None:
    """After `-f docs/*.md`, the shell leaves every name but the first among the question's words."""
    for name, following in pairwise(sys.argv):
        if name in files and following in words and os.path.isfile(following):
            folder, suffix = Path(name).parent, Path(name).suffix
            warn(
                f"-f takes one name, so {following} is part of the question and is not attached. "
                f"If the shell expanded a glob, quote it: -f '{folder / f'*{suffix}'}'"
            )


def _read_if_meant(is_needed: bool) -> str:
    mode = os.fstat(0).st_mode
    if not is_needed and stat.S_ISREG(mode) and os.lseek(0, 0, os.SEEK_CUR) > 0:
        warn("Skipped stdin: it is a file that something else has begun to read. -f - attaches the rest.")
        return ""
    if not select.select([0], [], [], PATIENCE)[0]:
        if stat.S_ISSOCK(mode) and not is_needed:
            warn(f"Skipped stdin: it is a socket that stayed silent for {PATIENCE:g} s. -f - waits for it.")
            return ""
        warn("Waiting for stdin. If nothing is coming, use -n.")
    return _read()


def _read() -> str:
    os.set_blocking(0, True)  # a parent may have left it otherwise, and reading would then stop short
    return read_stream(sys.stdin.buffer, "stdin", warn)
