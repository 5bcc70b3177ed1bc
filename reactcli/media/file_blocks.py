"""Embeds attached files in the text of a question.

A short text file is inlined as a `<file>` block. Any other file stays an attachment, and only its marker
appears in the text.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.files import hash_text
from reactcli.core.messages import User
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.file_versions import read_file_version
from reactcli.guard.paths import real_path
from reactcli.guard.secrets import Mask, Secrets, is_secret_file
from reactcli.media.loader import extract_attachment_text

MAX_INLINE_BYTES = 1_000_000  # bytes of file text in one message. Any more is stored as an attachment
# The name of the pseudo-file that lists the files of a directory that were not attached.
SKIPPED_FILES_NAME = "files that are left out"

_TAG_START = '<file name="'
_CLOSING_TAG = "\n</file>"
_BLOCK = re.compile(
    rf'^{_TAG_START}([^"\n]+)"(?: note="([^"\n]*)")?>\n(.*?){_CLOSING_TAG}(?=\n\n{_TAG_START}|\n*\Z)',
    re.DOTALL | re.MULTILINE,
)
_BUNDLE_NAME = re.compile(r"([\d,]+) files")


def format_file_block(file: Attachment, text: str) -> str:
    """Return `text` wrapped in a `<file>` block that has the file's name and notes."""
    return f"{_format_opening_tag(file)}{text.rstrip()}{_CLOSING_TAG}"


def _format_opening_tag(file: Attachment) -> str:
    if not file.notes:
        return f'{_TAG_START}{file.name}">\n'
    note = " ".join(" ".join(file.notes).replace('"', "'").split())
    return f'{_TAG_START}{file.name}" note="{note}">\n'


def build_user_message(question: str, files: Iterable[Attachment], secrets: Secrets) -> User:
    """Return the user message that contains the question and the files, with the files' secrets masked."""
    files = [_mask_secrets(file, secrets) for file in files]
    inlined = [file for file in files if _can_inline(file)]
    attachments = [file for file in files if not _can_inline(file)]
    if sum(file.size for file in inlined) > MAX_INLINE_BYTES:
        bundle = _bundle_files([file for file in inlined if file.name != SKIPPED_FILES_NAME])
        attachments.insert(0, _mask_secrets(bundle, secrets))
        inlined = [file for file in inlined if file.name == SKIPPED_FILES_NAME]
    parts = [question] if question else []
    parts += [format_file_block(file, file.read().decode()) for file in inlined]
    parts += [file.marker for file in attachments]
    return User(
        sanitize_surrogates("\n\n".join(parts)),
        attachments=tuple(attachments),
        files=_read_versions(files),
        files_digest=_hash_files(files),
    )


def _can_inline(file: Attachment) -> bool:
    # If a file contained the closing tag, it would be impossible to tell where its block ends.
    return file.is_text and file.size <= MAX_INLINE_BYTES and _CLOSING_TAG.encode() not in file.read()


def _read_versions(files: Iterable[Attachment]) -> dict[str, str]:
    """Return the current version of each attachment whose name is a file path, by real path."""
    versions = {}
    for file in files:
        path = real_path(Path(os.path.expanduser(file.name)))
        if version := read_file_version(path):
            versions[str(path)] = version
    return versions


def _hash_files(files: Iterable[Attachment]) -> str:
    """Return a digest of the files' names and contents, or "" if there are no files.

    A converted file is hashed by its original bytes, since another converter version may produce other text.
    """
    entries = [
        (file.name, file.original_sha256 or file.sha256) for file in files if file.name != SKIPPED_FILES_NAME
    ]
    return hash_text(repr(entries)) if entries else ""


def _bundle_files(files: Sequence[Attachment]) -> Attachment:
    """Return a bundle: one attachment with the text of all the files, so that one search covers them all."""
    buffer = io.BytesIO()
    total = 0
    for file in files:
        if bundled_count := _count_bundled_files(file):
            buffer.write(file.read().rstrip())
            total += bundled_count
        else:
            buffer.write(_format_opening_tag(file).encode())
            buffer.write(extract_attachment_text(file).rstrip())
            buffer.write(_CLOSING_TAG.encode())
            total += 1
        buffer.write(b"\n\n")
    return Attachment.from_text(buffer.getvalue(), f"{total:,} files")


def _count_bundled_files(file: Attachment) -> int:
    """Return the number of files in a bundle, or 0 if the attachment is not a bundle."""
    match = _BUNDLE_NAME.fullmatch(file.name)
    if match and file.is_text and file.is_intact() and file.read().startswith(_TAG_START.encode()):
        return int(match[1].replace(",", ""))
    return 0


def _mask_secrets(file: Attachment, secrets: Secrets) -> Attachment:
    if not file.is_text:
        return file
    masked = secrets.mask_bytes(file.read())
    if masked == file.read():
        return file
    # A secret file only gets here if the user attached it by name, which means that they want it sent.
    if file.size <= MAX_INLINE_BYTES and is_secret_file(os.path.expanduser(file.name), Path.cwd()):
        return file
    return Attachment.from_text(masked, file.name, file.notes).copy_with(original_sha256=file.original_sha256)


def strip_files(text: str) -> str:
    """Return the text of a question without the file blocks and markers that follow it."""
    return text.partition(f"\n\n{_TAG_START}")[0]


def count_files(message: User) -> int:
    return message.text.count(_TAG_START) - message.text.count(f'{_TAG_START}{SKIPPED_FILES_NAME}"')


def has_files(message: User) -> bool:
    """Return whether the message has an inlined file, or an attachment that contains text."""
    return _CLOSING_TAG in message.text or any(file.text_size for file in message.attachments)


def iter_attached_files(message: User) -> Iterator[Attachment]:
    """Yield each file of a question separately, whether it is inlined, in a bundle or attached on its own."""
    yield from _parse_blocks(message.text)
    for file in message.attachments:
        if _count_bundled_files(file):
            yield from _parse_blocks(file.read().decode(errors="replace"))
        else:
            yield file


def _parse_blocks(text: str) -> Iterator[Attachment]:
    for match in _BLOCK.finditer(text, 0, text.rfind(_CLOSING_TAG) + len(_CLOSING_TAG)):
        name, note, content = match.groups("")
        yield Attachment.from_text(content.encode(errors="replace"), name, [note] if note else [])


def move_text_to_attachment(message: User, mask: Mask, keep_question: bool) -> User:
    """Return the message with its text moved into a new attachment, for a model whose context is too small.

    With `keep_question`, if the text has file blocks, only those are moved and the question stays in place.
    """
    markers = [file.marker for file in message.attachments]
    moved_text = mask(message.text.removesuffix("".join(f"\n\n{marker}" for marker in markers)))
    question = ""
    attachment = Attachment.from_text(moved_text.encode(), "the question")
    blocks_start = f"\n\n{moved_text}".find(f"\n\n{_TAG_START}") if keep_question else -1
    if blocks_start >= 0:
        question = moved_text[:blocks_start].rstrip("\n")
        moved_text = moved_text[blocks_start:]
        files = list(_parse_blocks(moved_text))
        if len(files) == 1 and format_file_block(files[0], files[0].read().decode()) == moved_text:
            attachment = files[0]
        else:
            count = sum(file.name != SKIPPED_FILES_NAME for file in files)
            name = f"{count:,} files" if count else "the question"
            attachment = Attachment.from_text(moved_text.encode(), name)
    parts = [question] if question else []
    parts += [attachment.marker, *markers]
    return User("\n\n".join(parts), message.kind, (attachment, *message.attachments))


@lru_cache(2)
def bundle_text_attachments(message: User) -> User:
    """Return the message with all the attachments that contain text replaced by a single bundle."""
    text_files = [file for file in message.attachments if file.text_size]
    text = message.text
    for file in text_files:
        text = text.replace(file.marker, "", 1)
    bundle = _bundle_files([file for file in text_files if file.is_intact()])
    other_files = [file for file in message.attachments if not file.text_size]
    return User(f"{text.strip()}\n\n{bundle.marker}".strip(), message.kind, (bundle, *other_files))
