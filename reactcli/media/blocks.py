"""How files stand in the text of a question: a short one whole, and any other as its marker."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable
from reactcli.core.messages import User
from reactcli.guard.file_versions import version_of
from reactcli.guard.paths import real_path
from reactcli.guard.secrets import Mask, Secrets, is_secret_file
from reactcli.media.loading import text_of

MOST_INLINE = 1_000_000  # bytes of text in a message. More is kept beside it

_OPENING, _CLOSING = '<file name="', "\n</file>"


def block(name: str, text: str) -> str:
    return f'{_OPENING}{name}">\n{text.rstrip()}{_CLOSING}'


def compose(question: str, files: Iterable[Attachment], secrets: Secrets) -> User:
    """The message that asks the question about these files."""
    files = [_masked(file, secrets) for file in files]
    short = [file for file in files if file.is_text and file.size <= MOST_INLINE]
    apart = [file for file in files if not file.is_text or file.size > MOST_INLINE]
    if sum(file.size for file in short) > MOST_INLINE:
        short, apart = [], [_masked(bundle(short), secrets), *apart]
    parts = [question, *(block(file.name, file.read().decode()) for file in short)]
    text = "\n\n".join(filter(None, [*parts, *(file.marker for file in apart)]))
    return User(encodable(text), attachments=tuple(apart), files=_versions(files))


def _versions(files: Iterable[Attachment]) -> dict[str, str]:
    """Of those that are named by their path."""
    paths = (real_path(Path(os.path.expanduser(file.name))) for file in files)
    return {str(path): version for path in paths if (version := version_of(path))}


def bundle(files: Sequence[Attachment]) -> Attachment:
    """The text of many files as one, so that one search covers them."""
    joined = io.BytesIO()
    for file in files:
        joined.writelines([f'{_OPENING}{file.name}">\n'.encode(), text_of(file).rstrip(), _CLOSING.encode()])
        joined.write(b"\n\n")
    return Attachment.of_text(joined.getvalue(), f"{len(files):,} files")


def _masked(file: Attachment, secrets: Secrets) -> Attachment:
    if not file.is_text or (data := secrets.mask_bytes(file.read())) == file.read():
        return file
    # A secret file gets this far only if the user has named it by itself, and so means it to be sent.
    if file.size <= MOST_INLINE and is_secret_file(os.path.expanduser(file.name), Path.cwd()):
        return file
    return Attachment.of_text(data, file.name)


def without_files(text: str) -> str:
    return text.partition(f"\n\n{_OPENING}")[0]


def set_apart(message: User, mask: Mask, keeps_question: bool) -> User:
    """The message with its own text as one more attachment, for a model that it does not fit."""
    markers = [file.marker for file in message.attachments]
    bulk = mask(message.text.removesuffix("".join(f"\n\n{marker}" for marker in markers)))
    question, name = "", "the question"
    if keeps_question and (start := f"\n\n{bulk}".find(f"\n\n{_OPENING}")) >= 0:
        question, bulk = bulk[:start].rstrip("\n"), bulk[start:]
        if count := bulk.count(f"{_CLOSING}\n\n{_OPENING}"):
            name = f"{count + 1:,} files"
        elif alone := re.fullmatch(f'{_OPENING}(.{{1,300}})">\n((?s:.*)){_CLOSING}', bulk):
            name, bulk = alone.groups()
    file = Attachment.of_text(bulk.encode(), name)
    text = "\n\n".join(filter(None, [question, file.marker, *markers]))
    return User(text, message.kind, (file, *message.attachments))


@lru_cache(2)
def with_texts_bundled(message: User) -> User:
    """The message with one attachment in place of all that have text."""
    files, text = [file for file in message.attachments if file.text_size], message.text
    for file in files:
        text = text.replace(file.marker, "", 1)
    joined = bundle([file for file in files if file.is_sound()])
    others = [file for file in message.attachments if not file.text_size]
    return User(f"{text.strip()}\n\n{joined.marker}".strip(), message.kind, (joined, *others))
