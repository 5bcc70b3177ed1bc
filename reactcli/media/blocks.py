"""How files stand in the text of a question: a short one whole, and any other as its marker."""

from collections.abc import Iterable

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable
from reactcli.core.messages import User
from reactcli.guard.secrets import Mask, Secrets

MOST_INLINE = 1_000_000  # bytes of text in a message. More is kept beside it

_OPENING, _CLOSING = '<file name="', "\n</file>"


def block(name: str, text: str) -> str:
    return f'{_OPENING}{name}">\n{text.rstrip()}{_CLOSING}'


def compose(question: str, files: Iterable[Attachment], secrets: Secrets) -> User:
    """The message that asks the question about these files."""
    files = list(files)
    short = [file for file in files if file.is_text and file.size <= MOST_INLINE]
    apart = [file for file in files if not file.is_text or file.size > MOST_INLINE]
    if sum(file.size for file in short) > MOST_INLINE:
        joined = b"\n\n".join(block(file.name, file.read().decode()).encode() for file in short)
        short, apart = [], [Attachment.of_text(joined, f"{len(short):,} files"), *apart]
    apart = [_masked(file, secrets) for file in apart]
    parts = [question, *(block(file.name, file.read().decode()) for file in short)]
    text = "\n\n".join(filter(None, [*parts, *(file.marker for file in apart)]))
    return User(encodable(text), attachments=tuple(apart))


def _masked(file: Attachment, secrets: Secrets) -> Attachment:
    if not file.is_text or (data := secrets.mask_bytes(file.read())) == file.read():
        return file
    return Attachment.of_text(data, file.name)


def without_files(text: str) -> str:
    return text.partition(f"\n\n{_OPENING}")[0]


def set_apart(message: User, mask: Mask) -> User:
    """The message with the bulk of its own text as one more attachment, for a model that it does not fit."""
    markers = [file.marker for file in message.attachments]
    text = mask(message.text.removesuffix("".join(f"\n\n{marker}" for marker in markers)))
    question, name = without_files(f"\n\n{text}")[2:], "the question"
    bulk = text[len(question) :].lstrip("\n")
    if len(bulk) < len(question):
        question, bulk = "", text
    elif count := bulk.count(f"{_CLOSING}\n\n{_OPENING}"):
        name = f"{count + 1:,} files"
    else:
        name, _, bulk = bulk.removeprefix(_OPENING).removesuffix(_CLOSING).partition('">\n')
    file = Attachment.of_text(bulk.encode(), name[:300])
    text = "\n\n".join(filter(None, [question, file.marker, *markers]))
    return User(text, message.kind, (file, *message.attachments))
