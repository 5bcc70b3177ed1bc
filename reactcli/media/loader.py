"""Builds an Attachment from a file's bytes.

The file type is detected from the content. An extension that disagrees with the content is reported.
"""

import base64
import codecs
import hashlib
import io
import re
from functools import lru_cache
from os.path import splitext
from typing import TYPE_CHECKING, Any

from reactcli.core.attachment import MAX_REQUEST_BYTES, MAX_REQUEST_PAGES, Attachment
from reactcli.core.errors import UsageError, Warn, ignore_warning
from reactcli.core.plurals import format_count
from reactcli.core.text_encoding import detect_encoding, iter_chunks, replace_nuls, sanitize_surrogates
from reactcli.media.file_types import DOCUMENT_CONTAINERS, detect_file_type, guess_type_from_name

if TYPE_CHECKING:
    from reactcli.media.documents.result import ConvertedDocument

MAX_FILE_BYTES = 200_000_000
PDF_TEXT_ONLY_NOTE = "This is the text of a PDF, without its layout and any drawn marks."

_TOKENS_PER_PAGE = 1600  # providers send the model an image of each page in addition to its text
_TEXT_EXTENSIONS = (".txt", ".md", ".csv", ".tsv", ".json", ".log", ".html", ".xml")
_UNSUPPORTED_TYPES = {
    "HEIC": "is a HEIC photo, which reactcli cannot read. Export it as JPEG.",
    "TAR": "is binary, not text: a tar archive. Unpack it first.",
}
_OFTEN_PLAIN_TEXT = ("DOC", "XLS", "RTF")  # some programs export HTML or CSV with these extensions


def load_content_block(content: Any, name: str) -> Attachment:
    """Load an MCP or ACP resource or image, which has either `text` or base64 data. Raises UsageError."""
    text = getattr(content, "text", None)
    if isinstance(text, str):
        return Attachment.from_text(text.encode(errors="replace"), _sanitize_file_name(name))
    try:
        return load_attachment(decode_content_block(content), name)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None


def decode_content_block(content: Any) -> bytes:
    """Return the decoded base64 data of an MCP or ACP resource or image."""
    return base64.b64decode(getattr(content, "data", None) or getattr(content, "blob", ""))


def _sanitize_file_name(name: str) -> str:
    """Replace quotes and control characters, so that the name can be used in a quoted attribute."""
    return re.sub(r'["\x00-\x1f]', "_", sanitize_surrogates(name))


def load_attachment(data: bytes, name: str, warn: Warn = ignore_warning) -> Attachment:
    """Return a file as an attachment. Images and PDFs stay binary, and any other file is converted to text.

    Anything missing from the text is described in the attachment's `notes` for the model, and is also passed
    to `warn`. Raises UsageError if the file cannot be read.
    """
    name = _sanitize_file_name(name)
    file_type = detect_file_type(data, name)
    type_from_name = guess_type_from_name(name)
    if file_type in _UNSUPPORTED_TYPES:
        raise UsageError(f"{name} {_UNSUPPORTED_TYPES[file_type]}")
    if file_type is None and type_from_name and not (data and type_from_name in _OFTEN_PLAIN_TEXT):
        reason = "it is empty" if not data else "it begins with something else"
        raise UsageError(f"{name} is named as {type_from_name}, but {reason}.")
    if file_type is None:
        attachment = _load_text(data, name, warn)
    elif file_type in DOCUMENT_CONTAINERS:
        file_type, attachment = _load_document(data, name, warn)
    else:
        from reactcli.media.images import load_image

        attachment = load_image(data, name, file_type, warn)
    has_text_extension = splitext(name)[1].lower() in _TEXT_EXTENSIONS
    if (type_from_name and type_from_name != file_type) or (file_type and has_text_extension):
        warn(f"{name} is {file_type or 'plain text'} in spite of its name, and is read as that.")
    if attachment.read() != data:
        return attachment.copy_with(original_sha256=hashlib.sha256(data).hexdigest())
    return attachment


def extract_attachment_text(attachment: Attachment) -> bytes:
    """Return the text of a text attachment or a PDF, encoded as UTF-8."""
    if attachment.is_text:
        return attachment.read()
    return _convert_document(attachment.read(), attachment.name).text.encode(errors="replace")


@lru_cache(2)
def _convert_document(data: bytes, name: str) -> "ConvertedDocument":
    from reactcli.media.converter import run_conversion
    from reactcli.media.documents import convert

    return run_conversion(convert, data, name)


def _load_document(data: bytes, name: str, warn: Warn) -> tuple[str, Attachment]:
    """Return the document's file type, such as "DOCX", and its attachment."""
    converted = _convert_document(data, name)
    if converted.file_type == "PDF":
        return "PDF", _build_pdf_attachment(data, name, converted, warn)
    if converted.notes:
        warn(f"{name}: {' '.join(converted.notes)}")
    utf8 = converted.text.encode(errors="replace")
    return converted.file_type, Attachment.from_text(utf8, name, converted.notes)


def _build_pdf_attachment(data: bytes, name: str, pdf: "ConvertedDocument", warn: Warn) -> Attachment:
    """Return the attachment for a PDF.

    Its notes are not passed to `warn`. They only apply if it is sent as text, which depends on the model.
    """
    text_size = len(pdf.text.encode(errors="replace"))
    tokens = text_size // 4 + pdf.pages * _TOKENS_PER_PAGE
    if pdf.is_protected or pdf.pages > MAX_REQUEST_PAGES or len(data) > MAX_REQUEST_BYTES:
        cause = (
            "encrypted"
            if pdf.is_protected
            else f"over {MAX_REQUEST_PAGES} pages or {MAX_REQUEST_BYTES // 10**6} MB"
        )
        if not pdf.text:
            raise UsageError(f"{name} is a scan with no text, and providers take no PDF that is {cause}.")
        warn(f"{name} is {cause}, so the model gets only its text.")
        tokens = 0
    about = f"a {'PDF' if pdf.text else 'scanned PDF'} of {format_count(pdf.pages, 'page')}"
    fields = {
        "text_size": text_size,
        "tokens": tokens,
        "pages": pdf.pages,
        "notes": (PDF_TEXT_ONLY_NOTE, *pdf.notes),
    }
    return Attachment.from_bytes(data, name, "application/pdf", about, **fields)


def _load_text(data: bytes, name: str, warn: Warn) -> Attachment:
    """Convert a text file to UTF-8 in chunks, since one `str` can take four times the size of the file."""
    notes: list[str] = []
    encoding = detect_encoding(data, name, notes.append)
    for note in notes:
        warn(note)
    if encoding == "utf-8-sig" and not notes and not data.startswith(codecs.BOM_UTF8):
        return Attachment.from_text(data, name)
    buffer = io.BytesIO()
    for chunk in codecs.iterdecode(iter_chunks(data), encoding, "replace"):
        text = replace_nuls(chunk)
        if buffer.tell() == 0:
            text = text.lstrip("\ufeff")
        buffer.write(text.encode(errors="replace"))
    return Attachment.from_text(buffer.getvalue(), name, notes)
