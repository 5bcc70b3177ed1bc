"""Detects a file's type from its first bytes or from its extension."""

import re
from os.path import splitext

from reactcli.core.text_encoding import WIDE_BOMS

FILE_HEADER_BYTES = 1100  # how much of a file is needed to detect its type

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
    "TAR": rb".{257}ustar(  )?\0",
    "RTF": rb"(\xef\xbb\xbf)?\s{0,100}\{\\rtf",
}
_ANY_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), signature) for name, signature in _SIGNATURES.items()),
    re.DOTALL,
)
DOCUMENT_CONTAINERS = ("PDF", "ZIP", "OLE", "RTF")

# File types by extension.
_IMAGE_TYPES = {
    f".{file_type.lower()}": file_type for file_type in ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
}
_IMAGE_TYPES |= {".jpg": "JPEG", ".tif": "TIFF"}
_DOCUMENT_TYPES = {
    f".{file_type.lower()}": file_type
    for file_type in ("PDF", "DOCX", "DOC", "RTF", "ODT", "EPUB", "PPTX", "PPT", "ODP", "XLSX", "XLS", "ODS")
}
_DOCUMENT_TYPES |= {".docm": "DOCX", ".dotx": "DOCX", ".pptm": "PPTX", ".ppsx": "PPTX"}
_DOCUMENT_TYPES |= {".xlsm": "XLSX", ".xlsb": "XLSX"}


def detect_file_type(header: bytes, name: str = "") -> str | None:
    """Return the file type that a file's first bytes indicate, or None for text and unknown binary data."""
    # PDF readers allow arbitrary bytes before the signature.
    if name.lower().endswith(".pdf") and b"%PDF-" in header[:1024]:
        return "PDF"
    match = _ANY_SIGNATURE.match(header[:FILE_HEADER_BYTES])
    return match.lastgroup if match else None


def guess_type_from_name(name: str) -> str | None:
    """Return the image or document type that a file's extension indicates, or None for other extensions."""
    extension = splitext(name)[1].lower()
    return _IMAGE_TYPES.get(extension) or _DOCUMENT_TYPES.get(extension)


def is_document(header: bytes, name: str) -> bool:
    """Return whether a file is a document, judging only by its first bytes and its name.

    An archive or other binary file counts only if it has a document's extension.
    """
    if detect_file_type(header, name) in ("PDF", "RTF"):
        return True
    is_binary = b"\0" in header and not header.startswith(WIDE_BOMS)
    return is_binary and splitext(name)[1].lower() in _DOCUMENT_TYPES
