"""A PDF, checked, and its text."""

import re
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache

import pypdfium2

from reactcli.core.attachment import MOST_BYTES, MOST_PAGES, NO_TEXT, Attachment
from reactcli.core.errors import UsageError, Warn
from reactcli.core.words import counted

MAX_PAGES, MAX_TEXT_BYTES = 10_000, 100_000_000
_TOKENS_OF_A_PAGE = 1600  # providers add a picture of each to its text

_pdfium = threading.Lock()  # it is not safe for threads


@dataclass(frozen=True)
class Pdf:
    text: bytes  # empty for a scan
    pages: int
    is_protected: bool  # against copying or printing. It opens without a password, but providers refuse it


def load_pdf(data: bytes, name: str, warn: Warn) -> Attachment:
    pdf = read_pdf(data, name)
    tokens = len(pdf.text) // 4 + pdf.pages * _TOKENS_OF_A_PAGE
    if pdf.is_protected or pdf.pages > MOST_PAGES or len(data) > MOST_BYTES:
        cause = f"over {MOST_PAGES} pages or {MOST_BYTES // 10**6} MB"
        cause, tokens = "encrypted" if pdf.is_protected else cause, 0
        if not pdf.text:
            raise UsageError(f"{name} is a scan with no text, and providers take no PDF that is {cause}.")
        warn(f"{name} is {cause}, so the model gets only its text.")
    about = f"a {'PDF' if pdf.text else 'scanned PDF'} of {counted(pdf.pages, 'page')}"
    facts = {"text_size": len(pdf.text), "tokens": tokens, "pages": pdf.pages}
    return Attachment.of(data, name, "application/pdf", about, **facts)


@lru_cache(2)
def read_pdf(data: bytes, name: str) -> Pdf:
    # PDFium would mend some such files, and pages would be missing with no word of it.
    if b"%%EOF" not in data.rstrip(b"\0")[-65536:]:
        raise UsageError(f"{name} is a truncated PDF: its end is missing. Get the file again.")
    try:
        with _pdfium, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise UsageError(f"{name} is over the limit of {MAX_PAGES:,} pages. Pass a part of it.")
            is_protected = pypdfium2.raw.FPDF_GetSecurityHandlerRevision(document) >= 0
            return Pdf(_text(document, name), len(document), is_protected)
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error), re.IGNORECASE):
            raise UsageError(f"{name} is an encrypted PDF. Save a copy without its password.") from None
        raise UsageError(f"{name} is a damaged PDF, and cannot be opened.") from None


def _text(document: pypdfium2.PdfDocument, name: str) -> bytes:
    texts, size = [], 0
    document.init_forms()
    for number in range(len(document)):
        if document.formenv:  # what was typed into a form becomes part of its page
            with closing(document[number]) as page, suppress(pypdfium2.PdfiumError):
                page.flatten()
        with closing(document[number]) as page, closing(page.get_textpage()) as words:
            # PDFium marks a hyphen at the end of a line with a control character.
            text = re.sub("[\x02\ufffe]", "-", words.get_text_range()).replace("\r\n", "\n")
        texts.append(re.sub("[\x00-\x08\x0b-\x1f]", "", text).strip())
        if (size := size + len(text)) > MAX_TEXT_BYTES:
            raise UsageError(f"{name} holds more than {MAX_TEXT_BYTES // 10**6} MB of text, the limit.")
    if not any(texts):
        return b""
    pages = (f"[page {number}]\n{text or NO_TEXT}" for number, text in enumerate(texts, 1))
    return "\n\n".join(pages).encode(errors="replace")
