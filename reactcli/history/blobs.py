"""Stores a conversation's attachments in a directory next to its journal, each named by its SHA-256."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reactcli.core.attachment import SHA256_PATTERN, Attachment
from reactcli.core.errors import UsageError
from reactcli.core.files import make_private_directory, open_for_atomic_write


def blob_directory(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.files")


def save(attachments: Iterable[Attachment], journal: Path, release_memory: bool = False) -> None:
    """Write the attachments to disk. Call this before writing the journal lines that refer to them.

    With `release_memory`, each attachment drops its bytes and reads them from the saved file from now on.
    """
    for attachment in attachments:
        path = blob_directory(journal) / attachment.sha256
        if attachment.source == path:
            continue
        # read() raises if the attachment's earlier copy is lost. The model is told about that elsewhere.
        with suppress(UsageError):
            data = attachment.read()
            make_private_directory(path.parent)
            with open_for_atomic_write(path) as stream:
                stream.write(data)
            path.chmod(0o600)
            if release_memory:
                attachment.set_source(path)


def remove(journal: Path, keep: Iterable[Attachment] = ()) -> None:
    """Delete the journal's attachments except for the given ones, and their directory if it is then empty."""
    directory = blob_directory(journal)
    kept_names = {attachment.sha256 for attachment in keep}
    with suppress(OSError):  # The directory does not exist, or is not empty.
        for path in directory.iterdir():
            if SHA256_PATTERN.fullmatch(path.name) and path.name not in kept_names:
                path.unlink()
        directory.rmdir()
