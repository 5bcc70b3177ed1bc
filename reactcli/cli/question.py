"""Reads `ask`'s question and its context from arguments, stdin and files."""

import os
import select
import stat
import sys
from dataclasses import dataclass
from itertools import filterfalse, groupby

from reactcli.agent.attachments import is_resource, mentioned_resources, read_files, size_in_words
from reactcli.agent.session import Session
from reactcli.cli.stray_files import refuse_stray_files
from reactcli.core.attachment import Attachment
from reactcli.core.decoding import decode_argument, read_bytes
from reactcli.core.messages import User
from reactcli.media.blocks import MOST_INLINE, compose
from reactcli.media.loading import MAX_FILE_BYTES, load
from reactcli.media.terminal import as_shown
from reactcli.ui.plain import warn

PATIENCE = 2.0


@dataclass(frozen=True)
class Asked:
    question: str
    files: list[Attachment]
    typed: str  # the part of the question that was not piped in
    resources: list[str]  # named with -f

    def message(self, session: Session) -> User:
        """Only with the agent are its servers at hand, and all the keys known that a file might hold."""
        servers = session.assembly.servers
        names = dict.fromkeys([*self.resources, *mentioned_resources(self.typed, servers)])
        files = [*self.files, *read_files(names, warn, servers)]
        return compose(self.question, files, session.context.settings.secrets)


def read_question(words: list[str], files: list[str], no_stdin: bool) -> Asked | None:
    """None if there is no question and no file."""
    refuse_stray_files(sys.argv[1:], words, files)
    question = typed = decode_argument(" ".join(words), warn).strip()
    resources, files = list(filter(is_resource, files)), list(filterfalse(is_resource, files))
    attachments: list[Attachment] = []
    for is_stdin, names in groupby(files, "-".__eq__):
        attachments += [_read()] if is_stdin else read_files(names, warn, servers={})
    is_piped = not no_stdin and "-" not in files and not sys.stdin.isatty()
    if is_piped and (piped := _read_if_meant(is_needed=not question)) and not _is_blank(piped):
        if not question and piped.is_text and piped.size <= MOST_INLINE:
            question = piped.read().decode().strip()
        else:
            attachments.append(piped)
            if question:
                warn(f"Attached stdin ({size_in_words(piped)}) to the question; -n leaves it out.")
    if not (question or resources) and all(map(_is_blank, attachments)):
        return None
    return Asked(question, attachments, typed, resources)


def _is_blank(attachment: Attachment) -> bool:
    return attachment.is_text and attachment.size <= MOST_INLINE and not attachment.read().decode().strip()


def _read_if_meant(is_needed: bool) -> Attachment | None:
    mode = os.fstat(0).st_mode
    if not is_needed and stat.S_ISREG(mode) and os.lseek(0, 0, os.SEEK_CUR) > 0:
        warn("Skipped stdin: it is a file that something else has begun to read. -f - attaches the rest.")
        return None
    if not select.select([0], [], [], PATIENCE)[0]:
        if stat.S_ISSOCK(mode) and not is_needed:
            warn(f"Skipped stdin: it is a socket that stayed silent for {PATIENCE:g} s. -f - waits for it.")
            return None
        warn("Waiting for stdin. If nothing is coming, use -n.")
    return _read()


def _read() -> Attachment:
    os.set_blocking(0, True)  # a parent may have left it otherwise, and reading would then stop short
    piped = load(read_bytes(sys.stdin.buffer, "stdin", MAX_FILE_BYTES), "stdin", warn)
    if piped.is_text and b"\x1b[" in piped.read():  # it was written for a terminal
        return Attachment.of_text(as_shown(piped.read()).encode(), piped.name, piped.notes)
    return piped
