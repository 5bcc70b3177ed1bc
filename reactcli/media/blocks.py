"""How files stand in the text of a question: a short one whole, and any other as its marker."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable
from reactcli.core.files import digest
from reactcli.core.messages import User
from reactcli.guard.file_versions import version_of
from reactcli.guard.paths import real_path
from reactcli.guard.secrets import Mask, Secrets, is_secret_file
from reactcli.media.loading import text_of

MOST_INLINE = 1_000_000  # bytes of text in a message. More is kept beside it
LEFT_OUT = "files that are left out"  # the name of the list of those in a directory that are not attached

_OPENING, _CLOSING = '<file name="', "\n</file>"
_BLOCK = re.compile(
    rf'^{_OPENING}([^"\n]+)"(?: note="([^"\n]*)")?>\n(.*?){_CLOSING}(?=\n\n{_OPENING}|\n*\Z)',
    re.DOTALL | re.MULTILINE,
)
_BUNDLE_NAME = re.compile(r"([\d,]+) files")


def block(file: Attachment, text: str) -> str:
    return f"{_opening_tag(file)}{text.rstrip()}{_CLOSING}"


def _opening_tag(file: Attachment) -> str:
    if not file.notes:
        return f'{_OPENING}{file.name}">\n'
    note = " ".join(" ".join(file.notes).replace('"', "'").split())
    return f'{_OPENING}{file.name}" note="{note}">\n'


def compose(question: str, files: Iterable[Attachment], secrets: Secrets) -> User:
    """The message that asks the question about these files."""
    files = [_masked(file, secrets) for file in files]
    short = list(filter(_can_stand_in_text, files))
    apart = list(filterfalse(_can_stand_in_text, files))
    if sum(file.size for file in short) > MOST_INLINE:
        apart.insert(0, _masked(bundle([file for file in short if file.name != LEFT_OUT]), secrets))
        short = [file for file in short if file.name == LEFT_OUT]
    parts = [question, *(block(file, file.read().decode()) for file in short)]
    text = "\n\n".join(filter(None, [*parts, *(file.marker for file in apart)]))
    return User(
        encodable(text), attachments=tuple(apart), files=_versions(files), files_digest=_digest(files)
    )


def _can_stand_in_text(file: Attachment) -> bool:
    """One that holds the closing tag itself could not be told from the files after it."""
    return file.is_text and file.size <= MOST_INLINE and _CLOSING.encode() not in file.read()


def _versions(files: Iterable[Attachment]) -> dict[str, str]:
    """Of those that are named by their path."""
    paths = (real_path(Path(os.path.expanduser(file.name))) for file in files)
    return {str(path): version for path in paths if (version := version_of(path))}


def _digest(files: Iterable[Attachment]) -> str:
    """A converted file counts by its original, since another version of a converter may give another text."""
    listed = [(file.name, file.original_sha256 or file.sha256) for file in files if file.name != LEFT_OUT]
    return digest(repr(listed)) if listed else ""


def bundle(files: Sequence[Attachment]) -> Attachment:
    """The text of many files as one, so that one search covers them."""
    joined, count = io.BytesIO(), 0
    for file in files:
        if bundled := _number_bundled(file):
            joined.write(file.read().rstrip())
        else:
            joined.writelines([_opening_tag(file).encode(), text_of(file).rstrip(), _CLOSING.encode()])
        joined.write(b"\n\n")
        count += bundled or 1
    return Attachment.of_text(joined.getvalue(), f"{count:,} files")


def _number_bundled(file: Attachment) -> int:
    """0 for a file that is no bundle."""
    found = _BUNDLE_NAME.fullmatch(file.name)
    if found and file.is_text and file.is_sound() and file.read().startswith(_OPENING.encode()):
        return int(found[1].replace(",", ""))
    return 0


def _masked(file: Attachment, secrets: Secrets) -> Attachment:
    if not file.is_text or (data := secrets.mask_bytes(file.read())) == file.read():
        return file
    # A secret file gets this far only if the user has named it by itself, and so means it to be sent.
    if file.size <= MOST_INLINE and is_secret_file(os.path.expanduser(file.name), Path.cwd()):
        return file
    return Attachment.of_text(data, file.name, file.notes).changed(original_sha256=file.original_sha256)


def without_files(text: str) -> str:
    return text.partition(f"\n\n{_OPENING}")[0]


def count_files(message: User) -> int:
    return message.text.count(_OPENING) - message.text.count(f'{_OPENING}{LEFT_OUT}"')


def has_files(message: User) -> bool:
    """Whether any text is attached to it."""
    return _CLOSING in message.text or any(file.text_size for file in message.attachments)


def files_in(message: User) -> Iterator[Attachment]:
    """Each file of a question by itself, wherever it stands: in the text, in a bundle or apart."""
    yield from _files_in_text(message.text)
    for file in message.attachments:
        if _number_bundled(file):
            yield from _files_in_text(file.read().decode(errors="replace"))
        else:
            yield file


def _files_in_text(text: str) -> Iterator[Attachment]:
    for found in _BLOCK.finditer(text, 0, text.rfind(_CLOSING) + len(_CLOSING)):
        name, note, content = found.groups("")
        yield Attachment.of_text(content.encode(errors="replace"), name, [note] if note else [])


def set_apart(message: User, mask: Mask, keeps_question: bool) -> User:
    """The message with its own text as one more attachment, for a model that it does not fit."""
    markers = [file.marker for file in message.attachments]
    bulk = mask(message.text.removesuffix("".join(f"\n\n{marker}" for marker in markers)))
    question, file = "", Attachment.of_text(bulk.encode(), "the question")
    if keeps_question and (start := f"\n\n{bulk}".find(f"\n\n{_OPENING}")) >= 0:
        question, bulk = bulk[:start].rstrip("\n"), bulk[start:]
        files = list(_files_in_text(bulk))
        if len(files) == 1 and block(files[0], files[0].read().decode()) == bulk:
            file = files[0]
        else:
            count = sum(each.name != LEFT_OUT for each in files)
            file = Attachment.of_text(bulk.encode(), f"{count:,} files" if count else "the question")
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
