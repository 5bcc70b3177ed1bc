"""Makes an Attachment of a file's bytes. The content says what it is, and a name that lies is pointed out."""

import base64
import codecs
import hashlib
import io
import re
from functools import lru_cache
from os.path import splitext
from typing import TYPE_CHECKING, Any

from reactcli.core.attachment import MOST_BYTES, MOST_PAGES, Attachment
from reactcli.core.decoding import encodable, encoding_of, in_pieces, without_nuls
from reactcli.core.errors import UsageError, Warn, ignore
from reactcli.core.words import counted
from reactcli.media.kinds import DOCUMENT_CONTAINERS, kind_by_name, kind_of

if TYPE_CHECKING:
    from reactcli.media.documents.result import Converted

MAX_FILE_BYTES = 200_000_000
ONLY_TEXT = "This is the text of a PDF, without its layout and any drawn marks."

_TOKENS_OF_A_PAGE = 1600  # providers add a picture of each to its text
_TEXT_EXTENSIONS = (".txt", ".md", ".csv", ".tsv", ".json", ".log", ".html", ".xml")
_NOT_READ = {
    "HEIC": "is a HEIC photo, which reactcli cannot read. Export it as JPEG.",
    "TAR": "is binary, not text: a tar archive. Unpack it first.",
}
_OFTEN_TEXT = ("DOC", "XLS", "RTF")  # programs export HTML and CSV under these names


def load_encoded(content: Any, name: str) -> Attachment:
    """A resource or an image as MCP and ACP carry it: with `text`, or with base64. Raises UsageError."""
    if isinstance(text := getattr(content, "text", None), str):
        return Attachment.of_text(text.encode(errors="replace"), plain_file_name(name))
    try:
        return load(bytes_of(content), name)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None


def bytes_of(content: Any) -> bytes:
    return base64.b64decode(getattr(content, "data", None) or getattr(content, "blob", ""))


def plain_file_name(name: str) -> str:
    """As it can stand between quotes."""
    return re.sub(r'["\x00-\x1f]', "_", encodable(name))


def load(data: bytes, name: str, warn: Warn = ignore) -> Attachment:
    """An image or a PDF as itself, and any other file as its text. Raises UsageError.

    What a text lacks is in the attachment's `notes`, for the model, and is also given to `warn`.
    """
    name = plain_file_name(name)
    kind, named_as = kind_of(data, name), kind_by_name(name)
    if kind in _NOT_READ:
        raise UsageError(f"{name} {_NOT_READ[kind]}")
    if kind is None and named_as and not (data and named_as in _OFTEN_TEXT):
        held = "it is empty" if not data else "it begins with something else"
        raise UsageError(f"{name} is named as {named_as}, but {held}.")
    if kind is None:
        attachment = _load_text(data, name, warn)
    elif kind in DOCUMENT_CONTAINERS:
        kind, attachment = _load_document(data, name, warn)
    else:
        from reactcli.media.images import load_image

        attachment = load_image(data, name, kind, warn)
    is_named_as_text = splitext(name)[1].lower() in _TEXT_EXTENSIONS
    if (named_as and named_as != kind) or (kind and is_named_as_text):
        warn(f"{name} is {kind or 'plain text'} in spite of its name, and is read as that.")
    if attachment.read() != data:
        return attachment.changed(original_sha256=hashlib.sha256(data).hexdigest())
    return attachment


def text_of(attachment: Attachment) -> bytes:
    """Of a text or a PDF, in UTF-8."""
    if attachment.is_text:
        return attachment.read()
    return _converted(attachment.read(), attachment.name).text.encode(errors="replace")


@lru_cache(2)
def _converted(data: bytes, name: str) -> "Converted":
    from reactcli.media.converter import run_conversion
    from reactcli.media.documents import convert

    return run_conversion(convert, data, name)


def _load_document(data: bytes, name: str, warn: Warn) -> tuple[str, Attachment]:
    converted = _converted(data, name)
    if converted.kind == "PDF":
        return "PDF", _pdf_attachment(data, name, converted, warn)
    if converted.notes:
        warn(f"{name}: {' '.join(converted.notes)}")
    return converted.kind, Attachment.of_text(converted.text.encode(errors="replace"), name, converted.notes)


def _pdf_attachment(data: bytes, name: str, pdf: "Converted", warn: Warn) -> Attachment:
    """Its notes apply only if it goes as text, which depends on the model."""
    text_size = len(pdf.text.encode(errors="replace"))
    tokens = text_size // 4 + pdf.pages * _TOKENS_OF_A_PAGE
    if pdf.is_protected or pdf.pages > MOST_PAGES or len(data) > MOST_BYTES:
        cause = "encrypted" if pdf.is_protected else f"over {MOST_PAGES} pages or {MOST_BYTES // 10**6} MB"
        if not pdf.text:
            raise UsageError(f"{name} is a scan with no text, and providers take no PDF that is {cause}.")
        warn(f"{name} is {cause}, so the model gets only its text.")
        tokens = 0
    about = f"a {'PDF' if pdf.text else 'scanned PDF'} of {counted(pdf.pages, 'page')}"
    facts = {"text_size": text_size, "tokens": tokens, "pages": pdf.pages, "notes": (ONLY_TEXT, *pdf.notes)}
    return Attachment.of(data, name, "application/pdf", about, **facts)


def _load_text(data: bytes, name: str, warn: Warn) -> Attachment:
    """A piece at a time, since a whole text as `str` may take four times its size."""
    notes: list[str] = []
    encoding = encoding_of(data, name, notes.append)
    for note in notes:
        warn(note)
    if encoding == "utf-8-sig" and not notes and not data.startswith(codecs.BOM_UTF8):
        return Attachment.of_text(data, name)
    converted = io.BytesIO()
    for text in map(without_nuls, codecs.iterdecode(in_pieces(data), encoding, "replace")):
        converted.write((text if converted.tell() else text.lstrip("\ufeff")).encode(errors="replace"))
    return Attachment.of_text(converted.getvalue(), name, notes)
