"""Reads the question and attachments of `reactcli ask` from its arguments, stdin and files."""

import os
import select
import stat
import sys
from dataclasses import dataclass
from itertools import groupby

from reactcli.agent import Agent
from reactcli.agent.attachments import (
    find_mentioned_resources,
    format_attachment_size,
    is_resource,
    read_files,
)
from reactcli.cli.stray_files import reject_stray_files
from reactcli.core.attachment import Attachment
from reactcli.core.messages import User
from reactcli.core.text_encoding import decode_argument, read_bytes
from reactcli.media.file_blocks import MAX_INLINE_BYTES
from reactcli.media.loader import MAX_FILE_BYTES, load_attachment
from reactcli.media.terminal import render_terminal_output
from reactcli.ui.plain import warn

STDIN_WAIT_SECONDS = 2.0  # how long stdin may stay silent before a warning


@dataclass(frozen=True)
class QuestionInput:
    """What the user passed to `ask`, read before the agent exists."""

    question: str
    files: list[Attachment]
    typed_text: str  # the part of the question that came from the arguments, not from stdin
    resources: list[str]  # the MCP resources named with -f

    def build_message(self, agent: Agent) -> User:
        """Return the message for the model.

        This needs the agent, whose MCP servers provide the resources, and which knows every secret that
        must be masked in the files.
        """
        servers = agent.get_tools().mcp_servers
        resources = dict.fromkeys([*self.resources, *find_mentioned_resources(self.typed_text, servers)])
        files = [*self.files, *read_files(resources, warn, servers)]
        return agent.build_message(self.question, files)


def read_question(words: list[str], files: list[str], no_stdin: bool) -> QuestionInput | None:
    """Return the question and its attachments, or None if there is neither."""
    reject_stray_files(sys.argv[1:], words, files)
    typed_text = decode_argument(" ".join(words), "The question", warn).strip()
    question = typed_text
    resources = [name for name in files if is_resource(name)]
    paths = [name for name in files if not is_resource(name)]
    attachments: list[Attachment] = []
    for is_stdin, names in groupby(paths, lambda name: name == "-"):
        if is_stdin:
            attachments.append(_read_stdin())
        else:
            attachments += read_files(names, warn, servers={})
    is_piped = not no_stdin and "-" not in paths and not sys.stdin.isatty()
    piped = _read_stdin_if_intended(is_required=not question) if is_piped else None
    if piped and not _is_blank(piped):
        if not question and piped.is_text and piped.size <= MAX_INLINE_BYTES:
            question = piped.read().decode().strip()
        else:
            attachments.append(piped)
            if question:
                warn(f"Attached stdin ({format_attachment_size(piped)}) to the question; -n leaves it out.")
    if not (question or resources) and all(_is_blank(attachment) for attachment in attachments):
        return None
    return QuestionInput(question, attachments, typed_text, resources)


def _is_blank(attachment: Attachment) -> bool:
    return (
        attachment.is_text and attachment.size <= MAX_INLINE_BYTES and not attachment.read().decode().strip()
    )


def _read_stdin_if_intended(is_required: bool) -> Attachment | None:
    """Read stdin, or return None if it seems to be inherited rather than meant for this command.

    With `is_required`, stdin is the only possible source of the question, so it is always read.
    """
    mode = os.fstat(0).st_mode
    if not is_required and stat.S_ISREG(mode) and os.lseek(0, 0, os.SEEK_CUR) > 0:
        warn("Skipped stdin: it is a file that something else has begun to read. -f - attaches the rest.")
        return None
    if not select.select([0], [], [], STDIN_WAIT_SECONDS)[0]:
        if stat.S_ISSOCK(mode) and not is_required:
            warn(
                f"Skipped stdin: it is a socket that stayed silent for {STDIN_WAIT_SECONDS:g} s. "
                "-f - waits for it."
            )
            return None
        warn("Waiting for stdin. If nothing is coming, use -n.")
    return _read_stdin()


def _read_stdin() -> Attachment:
    os.set_blocking(0, True)  # the parent process may have left it non-blocking, which would truncate input
    piped = load_attachment(read_bytes(sys.stdin.buffer, "stdin", MAX_FILE_BYTES), "stdin", warn)
    if piped.is_text and b"\x1b[" in piped.read():  # escape sequences mean it was written for a terminal
        return Attachment.from_text(render_terminal_output(piped.read()).encode(), piped.name, piped.notes)
    return piped
