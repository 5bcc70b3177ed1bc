"""A PDF's text, page by page, as PDFium reads it."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from math import degrees

import pypdfium2
from pypdfium2 import raw

from reactcli.core.errors import UsageError
from reactcli.media.documents.detection import encrypted
from reactcli.media.documents.pdf_annotations import add_annotations
from reactcli.media.documents.pdf_text import Box, PageText
from reactcli.media.documents.result import HIDDEN_TEXT, Converted, numbered

MAX_PAGES = 10_000

_NO_TEXT = "(no text on this page)"
_SCAN_COVERS, _SCAN_HAS_UNDER = 0.5, 200  # of its page; characters, as of a stamp or a page number
_THICKEST_LINE = 3  # points


@dataclass
class _Drawn:
    """What a page has beside its visible text."""

    picture_area: float = 0.0
    has_shapes: bool = False
    lines: list[Box] = field(default_factory=list)  # thin, so that they may strike out text
    unseen_texts: list[pypdfium2.PdfObject] = field(default_factory=list)  # invisible, or off the page


def convert(data: bytes, name: str) -> Converted:
    # PDFium would repair some such files, and pages would be missing with no word of it.
    if b"%%EOF" not in data.rstrip(b"\0")[-65536:]:
        raise UsageError(f"{name} is a truncated PDF: its end is missing. Get the file again.")
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise UsageError(f"{name} is over the limit of {MAX_PAGES:,} pages. Pass a part of it.")
            return _convert(document)
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error), re.IGNORECASE):
            raise encrypted(name) from None
        raise UsageError(f"{name} is a damaged PDF, and cannot be opened.") from None


def _convert(document: pypdfium2.PdfDocument) -> Converted:
    is_protected = raw.FPDF_GetSecurityHandlerRevision(document) >= 0
    converted = Converted("", pages=len(document), is_protected=is_protected)
    document.init_forms()
    texts, with_pictures = [], []
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page:
            drawn = _drawn_on(page)
            for unseen in drawn.unseen_texts:
                raw.FPDFPageObj_SetIsActive(unseen, False)
                converted.notes.append(HIDDEN_TEXT)
            texts.append(text := _text_of(page, drawn))
            is_covered = drawn.picture_area > page.get_width() * page.get_height() * _SCAN_COVERS
        is_only_drawn = not text and (drawn.picture_area or drawn.has_shapes)
        if is_only_drawn or (is_covered and len(text) < _SCAN_HAS_UNDER):
            converted.scanned_pages.append(number)
        elif drawn.picture_area:
            with_pictures.append(number)
    if converted.scanned_pages:
        converted.notes.append(
            f"Scanned or drawn, and so not read: {numbered('page', converted.scanned_pages)}."
        )
    if with_pictures:
        converted.notes.append(f"The pictures on {numbered('page', with_pictures)} are left out.")
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        converted.notes.append("It is an XFA form, whose fields and values cannot be read.")
    if document.count_attachments():
        converted.notes.append("The files that are embedded in it are left out.")
    if any(texts):
        converted.text = "\n\n".join(
            f"[page {number}]\n{text or _NO_TEXT}" for number, text in enumerate(texts, 1)
        )
    return converted


def _drawn_on(page: pypdfium2.PdfPage) -> _Drawn:
    drawn, whole_page = _Drawn(), Box(*page.get_bbox())
    pictures, invisible = [], []
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_TEXT:
            if raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                invisible.append(each)
            elif not whole_page.overlaps(_box_on_page(each)):
                drawn.unseen_texts.append(each)
        elif each.type == raw.FPDF_PAGEOBJ_IMAGE:
            pictures.append(box := _box_on_page(each))
            drawn.picture_area += max(box.width * box.height, 1)
        elif each.type == raw.FPDF_PAGEOBJ_PATH:
            drawn.has_shapes = True
            box = _box_on_page(each)
            if min(box.width, box.height) <= _THICKEST_LINE < max(box.width, box.height):
                drawn.lines.append(box)
    for each in invisible:  # over a scan, it is the text that was recognised there
        if not any(map(_box_on_page(each).overlaps, pictures)):
            drawn.unseen_texts.append(each)
    return drawn


def _box_on_page(drawn: pypdfium2.PdfObject) -> Box:
    bounds = drawn.get_bounds()
    while drawn := drawn.container:
        bounds = drawn.get_matrix().on_rect(*bounds)
    return Box(*bounds)


def _text_of(page: pypdfium2.PdfPage, drawn: _Drawn) -> str:
    # PDFium orders text by where it is shown, which is the order of reading only where it stands upright.
    page.set_rotation(0)
    characters = page.get_textpage()
    if turn := _usual_angle(characters):
        characters.close()
        page.set_rotation(-turn % 360)
        characters = page.get_textpage()
    with closing(characters):
        text = PageText(characters, page.get_rotation())
        text.mark_raised_digits()
        text.read_symbols()
        lines = (line.turned(text.rotation) for line in drawn.lines)
        text.mark_struck_by([line for line in lines if line.width > line.height])
        add_annotations(page, text)
        return text.finished()


def _usual_angle(characters: pypdfium2.PdfTextPage) -> int:
    """Clockwise, in degrees."""
    count = characters.count_chars()
    sample = (
        index for index in range(0, count, count // 40 + 1) if not raw.FPDFText_IsGenerated(characters, index)
    )
    angles = Counter(
        round(degrees(raw.FPDFText_GetCharAngle(characters, index)) / 90) % 4 * 90 for index in sample
    )
    return max(angles, key=angles.__getitem__, default=0)
