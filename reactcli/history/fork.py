"""Copies a conversation, or its beginning, to a new conversation in the history."""

import os
from dataclasses import replace
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import make_private_directory, write_atomically
from reactcli.core.plurals import format_count
from reactcli.guard.secrets import Mask
from reactcli.history import blobs
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import abandon_open_calls
from reactcli.history.journal import encode
from reactcli.history.journal_writer import build_header
from reactcli.history.records import Record, Setup, attachments_in
from reactcli.history.store import conversations_directory


def fork(conversation: Conversation, before: int | None = None, mask: Mask | None = None) -> Path:
    """Save a copy as a conversation of the working directory, and return its file.

    With `before`, the copy ends before that question. Questions count from 1, without the undone ones.
    """
    records = conversation.records
    if before is not None:
        if not 1 <= before <= len(conversation.questions):
            count = format_count(len(conversation.questions), "question")
            raise UsageError(f"There is no question {before}: conversation {conversation.id} has {count}.")
        records = records[: conversation.questions[before - 1].position]
    copy = Conversation()
    for record in records:
        copy.add(_without_job(record))
    abandon_open_calls(copy)  # or a waiting call could be approved twice, once in each conversation
    path = conversations_directory() / f"{os.urandom(6).hex()}.jsonl"
    try:
        make_private_directory(path.parent)
        blobs.save(attachments_in(copy.records), path)
        write_atomically(path, encode([build_header(), *copy.records], mask))
        path.chmod(0o600)
    except OSError as error:
        raise UsageError(f"Cannot save the copy in {path.parent}: {error.strerror}.") from None
    return path


def _without_job(record: Record) -> Record:
    """A job's key and permissions belong to the original."""
    return replace(record, job=None, digests=None) if isinstance(record, Setup) else record
