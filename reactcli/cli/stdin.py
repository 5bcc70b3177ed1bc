"""Reads `ask`'s question and its context from arguments, stdin and files."""

import os
import select
import stat
import sys
from pathlib import Path

from reactcli.core.decoding import decode_argument, read_stream, read_text
from reactcli.core.errors import UsageError
from reactcli.ui.attachments import with_attachments
from reactcli.ui.plain import warn

PATIENCE = 2.0


def read_question(words: list[str], files: list[str], no_stdin: bool) -> str:
    question = decode_argument(" ".join(words), warn).strip()
    attachments = [
        ("stdin", _read()) if name == "-" else (decode_argument(name), read_text(Path(name), warn))
        for name in files
    ]
    if not no_stdin and "-" not in files and not sys.stdin.isatty():
        piped = _read_if_meant(is_needed=not question)
        if not question:
            question = piped.strip()
        elif piped.strip():
            warn(f"Attached stdin ({len(piped):,} characters) to the question; -n leaves it out.")
            attachments.append(("stdin", piped))
    if not (question or any(text.strip() for _, text in attachments)):
        raise UsageError('There is no question. Write one, as in: reactcli ask "What is 17 * 23?"')
    return with_attachments(question, attachments)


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
