"""Makes an Attachment of a file's bytes. The content says what it is, and a name that lies is pointed out."""

import base64
import codecs
import io
import re
from os.path import splitext
from typing import Any

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable, encoding_of, in_pieces, refuse_nul
from reactcli.core.errors import UsageError, Warn, ignore

MAX_FILE_BYTES = 200_000_000

_SIGNATURES = {
    "PDF": rb"(\xef\xbb\xbf)?\s{0,100}%PDF-\d",
    "PNG": rb"\x89PNG\r\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a.{0,800}\0",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II\*\0|MM\0\*",
    "AVIF": rb"\0...ftypavi[fs]",
    "HEIC": rb"\0...ftyp(hei.|hev.|m[is]f1)",
    "ZIP": rb"PK\x03\x04",
    "OLE": rb"\xd0\xcf\x11\xe0",
}
_BY_EXTENSION = {
    **{f".{kind.lower()}": kind for kind in ("PDF", "PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")},
    ".jpg": "JPEG",
    ".tif": "TIFF",
    ".docx": "DOCX",
    ".xlsx": "XLSX",
    ".xlsm": "XLSX",
}
_NOT_READ = {
    "HEIC": "is a HEIC photo, which reactcli cannot read. Export it as JPEG.",
    "OLE": "is an Office file with a password, or in the old format. Save it as a plain .docx or .xlsx.",
}
_TEXT_EXTENSIONS = (".txt", ".md", ".csv", ".tsv", ".json", ".log", ".html", ".xml", ".doc", ".xls")


def kind_of(start: bytes, name: str = "") -> str | None:
    """The format that a file's first 1,100 bytes announce. None for text, and for other binary data."""
    if name.lower().endswith(".pdf") and b"%PDF-" in start[:1024]:  # readers allow anything before that
        return "PDF"
    found = (kind for kind, sign in _SIGNATURES.items() if re.match(sign, start[:1100], re.DOTALL))
    return next(found, None)


def is_named_as_media(name: str) -> bool:
    return splitext(name)[1].lower() in _BY_EXTENSION


def load_encoded(content: Any, name: str) -> Attachment:
    """A resource or an image as MCP and ACP carry it: with `text`, or with base64. Raises UsageError."""
    if isinstance(text := getattr(content, "text", None), str):
        return Attachment.of_text(text.encode(errors="replace"), _plain_name(name))
    try:
        return load(bytes_of(content), name)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None


def bytes_of(content: Any) -> bytes:
    return base64.b64decode(getattr(content, "data", None) or getattr(content, "blob", ""))


def _plain_name(name: str) -> str:
    return re.sub(r'["\x00-\x1f]', "_", encodable(name))


def load(data: bytes, name: str, warn: Warn = ignore) -> Attachment:
    """An image or a PDF as itself, and any other file as its text. Raises UsageError."""
    name, kind = _plain_name(name), kind_of(data, name)
    extension = splitext(name)[1].lower()
    if kind in _NOT_READ:
        raise UsageError(f"{name} {_NOT_READ[kind]}")
    if kind is None and extension in _BY_EXTENSION:
        held = "it is empty" if not data else "it begins with something else"
        raise UsageError(f"{name} is named as {_BY_EXTENSION[extension]}, but {held}.")
    if kind is None:
        return Attachment.of_text(_as_utf8(data, name, warn), name)
    if kind == "PDF":
        from reactcli.media.pdfs import load_pdf

        attachment = load_pdf(data, name, warn)
    elif kind == "ZIP":
        from reactcli.media.office import read_document

        kind, text = read_document(data, name, warn)
        attachment = Attachment.of_text(text.encode(errors="replace"), name)
    else:
        from reactcli.media.images import load_image

        attachment = load_image(data, name, kind, warn)
    if _BY_EXTENSION.get(extension, kind) != kind or extension in _TEXT_EXTENSIONS:
        warn(f"{name} is {kind} in spite of its name, and is read as that.")
    return attachment


def text_of(attachment: Attachment) -> bytes:
    """Of a text or a PDF, in UTF-8."""
    if attachment.is_text:
        return attachment.read()
    from reactcli.media.pdfs import read_pdf

    return read_pdf(attachment.read(), attachment.name).text


def _as_utf8(data: bytes, name: str, warn: Warn) -> bytes:
    """A piece at a time, since a whole text as `str` may take four times its size."""
    encoding = encoding_of(data, name, warn)
    if encoding == "utf-8-sig" and not data.startswith(codecs.BOM_UTF8) and b"\0" not in data:
        return data
    converted = io.BytesIO()
    for text in codecs.iterdecode(in_pieces(data), encoding, "replace"):
        refuse_nul(text, name)
        converted.write((text if converted.tell() else text.lstrip("\ufeff")).encode(errors="replace"))
    return converted.getvalue()
