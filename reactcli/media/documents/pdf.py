"""Extracts the text of a PDF, page by page, with PDFium."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from math import degrees

import pypdfium2
from pypdfium2 import raw

from reactcli.core.errors import UsageError
from reactcli.media.documents.detection import build_encrypted_error
from reactcli.media.documents.pdf_annotations import add_annotations
from reactcli.media.documents.pdf_text import Box, PageText
from reactcli.media.documents.result import HIDDEN_TEXT_NOTE, ConvertedDocument, format_ranges

MAX_PAGES = 10_000

_NO_TEXT = "(no text on this page)"
# A page counts as a scan if pictures cover much of it and it has little text, such as a stamp or a number.
_SCAN_MIN_COVERAGE = 0.5
_SCAN_MAX_CHARS = 200
_MAX_LINE_THICKNESS = 3  # in points


@dataclass
class _PageObjects:
    """The content of a page other than its visible text."""

    picture_area: float = 0.0
    has_shapes: bool = False
    lines: list[Box] = field(default_factory=list)  # thin shapes, which may be strikethrough lines
    hidden_texts: list[pypdfium2.PdfObject] = field(default_factory=list)  # invisible, or off the page


def convert(data: bytes, name: str) -> ConvertedDocument:
    # PDFium would repair some truncated files, and silently drop pages.
    if b"%%EOF" not in data.rstrip(b"\0")[-65536:]:
        raise UsageError(f"{name} is a truncated PDF: its end is missing. Get the file again.")
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise UsageError(f"{name} is over the limit of {MAX_PAGES:,} pages. Pass a part of it.")
            return _convert_pages(document)
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error), re.IGNORECASE):
            raise build_encrypted_error(name) from None
        raise UsageError(f"{name} is a damaged PDF, and cannot be opened.") from None


def _convert_pages(document: pypdfium2.PdfDocument) -> ConvertedDocument:
    is_protected = raw.FPDF_GetSecurityHandlerRevision(document) >= 0
    converted = ConvertedDocument("", pages=len(document), is_protected=is_protected)
    document.init_forms()
    texts = []
    pages_with_pictures = []
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page:
            objects = _inspect_objects(page)
            for hidden_text in objects.hidden_texts:
                raw.FPDFPageObj_SetIsActive(hidden_text, False)
                converted.notes.append(HIDDEN_TEXT_NOTE)
            text = _extract_page_text(page, objects)
            texts.append(text)
            is_covered = objects.picture_area > page.get_width() * page.get_height() * _SCAN_MIN_COVERAGE
        has_only_graphics = not text and (bool(objects.picture_area) or objects.has_shapes)
        if has_only_graphics or (is_covered and len(text) < _SCAN_MAX_CHARS):
            converted.scanned_pages.append(number)
        elif objects.picture_area:
            pages_with_pictures.append(number)
    if converted.scanned_pages:
        converted.notes.append(
            f"Scanned or drawn, and so not read: {format_ranges('page', converted.scanned_pages)}."
        )
    if pages_with_pictures:
        converted.notes.append(f"The pictures on {format_ranges('page', pages_with_pictures)} are left out.")
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        converted.notes.append("It is an XFA form, whose fields and values cannot be read.")
    if document.count_attachments():
        converted.notes.append("The files that are embedded in it are left out.")
    if any(texts):
        converted.text = "\n\n".join(
            f"[page {number}]\n{text or _NO_TEXT}" for number, text in enumerate(texts, 1)
        )
    return converted


def _inspect_objects(page: pypdfium2.PdfPage) -> _PageObjects:
    objects = _PageObjects()
    page_box = Box(*page.get_bbox())
    pictures = []
    invisible = []
    for page_object in page.get_objects():
        if page_object.type == raw.FPDF_PAGEOBJ_TEXT:
            if raw.FPDFTextObj_GetTextRenderMode(page_object) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                invisible.append(page_object)
            elif not page_box.overlaps(_find_object_box(page_object)):
                objects.hidden_texts.append(page_object)
        elif page_object.type == raw.FPDF_PAGEOBJ_IMAGE:
            box = _find_object_box(page_object)
            pictures.append(box)
            objects.picture_area += max(box.width * box.height, 1)
        elif page_object.type == raw.FPDF_PAGEOBJ_PATH:
            objects.has_shapes = True
            box = _find_object_box(page_object)
            if min(box.width, box.height) <= _MAX_LINE_THICKNESS < max(box.width, box.height):
                objects.lines.append(box)
    for page_object in invisible:  # invisible text over a picture is the OCR layer of a scan, so it is kept
        if not any(map(_find_object_box(page_object).overlaps, pictures)):
            objects.hidden_texts.append(page_object)
    return objects


def _find_object_box(page_object: pypdfium2.PdfObject) -> Box:
    """Return an object's bounding box in page coordinates, even if the object is nested in others."""
    bounds = page_object.get_bounds()
    container = page_object.container
    while container:
        bounds = container.get_matrix().on_rect(*bounds)
        container = container.container
    return Box(*bounds)


def _extract_page_text(page: pypdfium2.PdfPage, objects: _PageObjects) -> str:
    # PDFium orders text by its displayed position, which is the reading order only if the text is upright.
    page.set_rotation(0)
    text_page = page.get_textpage()
    if angle := _find_dominant_angle(text_page):
        text_page.close()
        page.set_rotation(-angle % 360)
        text_page = page.get_textpage()
    with closing(text_page):
        text = PageText(text_page, page.get_rotation())
        text.mark_superscripts()
        text.translate_symbol_font()
        lines = (line.rotate(text.rotation) for line in objects.lines)
        text.mark_strikethrough_lines([line for line in lines if line.width > line.height])
        add_annotations(page, text)
        return text.render()


def _find_dominant_angle(text_page: pypdfium2.PdfTextPage) -> int:
    """Return the most common text angle in a sample of the characters, in degrees clockwise."""
    count = text_page.count_chars()
    sample = (
        index for index in range(0, count, count // 40 + 1) if not raw.FPDFText_IsGenerated(text_page, index)
    )
    angles = Counter(
        round(degrees(raw.FPDFText_GetCharAngle(text_page, index)) / 90) % 4 * 90 for index in sample
    )
    return max(angles, key=lambda angle: angles[angle], default=0)
