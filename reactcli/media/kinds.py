"""What a file's first bytes and its name say that it is."""

import re
from os.path import splitext

from reactcli.core.decoding import WIDE_MARKS

START_BYTES = 1100  # how much of a file `kind_of` looks at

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
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (kind.encode(), sign) for kind, sign in _SIGNATURES.items()), re.DOTALL
)
DOCUMENT_CONTAINERS = ("PDF", "ZIP", "OLE", "RTF")

_IMAGES = {f".{kind.lower()}": kind for kind in ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")}
_IMAGES |= {".jpg": "JPEG", ".tif": "TIFF"}
_DOCUMENTS = {
    f".{kind.lower()}": kind
    for kind in ("PDF", "DOCX", "DOC", "RTF", "ODT", "EPUB", "PPTX", "PPT", "ODP", "XLSX", "XLS", "ODS")
}
_DOCUMENTS |= {".docm": "DOCX", ".dotx": "DOCX", ".pptm": "PPTX", ".ppsx": "PPTX"}
_DOCUMENTS |= {".xlsm": "XLSX", ".xlsb": "XLSX"}


def kind_of(start: bytes, name: str = "") -> str | None:
    """The format that a file's first bytes announce. None for text, and for other binary data."""
    if name.lower().endswith(".pdf") and b"%PDF-" in start[:1024]:  # readers allow anything before that
        return "PDF"
    found = _SIGNATURE.match(start[:START_BYTES])
    return found.lastgroup if found else None


def kind_by_name(name: str) -> str | None:
    """None unless it is named as an image or a document."""
    extension = splitext(name)[1].lower()
    return _IMAGES.get(extension) or _DOCUMENTS.get(extension)


def is_document(start: bytes, name: str) -> bool:
    """Without opening it. An archive, or other binary data, counts only if it is named as a document."""
    if kind_of(start, name) in ("PDF", "RTF"):
        return True
    return b"\0" in start and splitext(name)[1].lower() in _DOCUMENTS and not start.startswith(WIDE_MARKS)
