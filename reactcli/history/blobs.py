"""The bytes of a conversation's attachments: one file each, named by its SHA-256, in a folder beside it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reactcli.core.attachment import SHA256, Attachment
from reactcli.core.errors import UsageError
from reactcli.core.files import make_private_folder, replacing


def folder_of(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.files")


def save(attachments: Iterable[Attachment], journal: Path, frees_memory: bool = False) -> None:
    """Call it before the lines that name them are written."""
    for attachment in attachments:
        path = folder_of(journal) / attachment.sha256
        if attachment.source == path:
            continue
        with suppress(UsageError):  # its earlier copy is lost, which the model is told
            data = attachment.read()
            make_private_folder(path.parent)
            with replacing(path) as stream:
                stream.write(data)
            path.chmod(0o600)
            if frees_memory:
                attachment.keep_in(path)


def remove(journal: Path, but: Iterable[Attachment] = ()) -> None:
    folder, kept = folder_of(journal), {attachment.sha256 for attachment in but}
    with suppress(OSError):  # there is no such folder, or something is left in it
        for path in folder.iterdir():
            if SHA256.fullmatch(path.name) and path.name not in kept:
                path.unlink()
        folder.rmdir()
