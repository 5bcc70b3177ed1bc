"""Adds a PDF page's annotations to its text: form values, comments, links, highlights and strikeouts."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2
from pypdfium2 import raw

from reactcli.media.documents.pdf_text import Box, PageText
from reactcli.media.documents.result import format_annotation, format_checkbox

_HIDDEN_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_LABELS = {
    raw.FPDF_ANNOT_FREETEXT: "added text",
    raw.FPDF_ANNOT_CARET: "inserted",
    raw.FPDF_ANNOT_STAMP: "stamp",
    raw.FPDF_ANNOT_INK: "drawing, not shown",
    raw.FPDF_ANNOT_FILEATTACHMENT: "attached file, not shown",
}
_TEXT_MARKUP_LABELS = {
    raw.FPDF_ANNOT_HIGHLIGHT: "highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "underlined",
    raw.FPDF_ANNOT_SQUIGGLY: "underlined",
    raw.FPDF_ANNOT_REDACT: "to be redacted",
}


def add_annotations(page: pypdfium2.PdfPage, text: PageText) -> None:
    annotations = [raw.FPDFPage_GetAnnot(page, index) for index in range(raw.FPDFPage_GetAnnotCount(page))]
    try:
        placed = [
            (_read_area(annotation, text), annotation)
            for annotation in annotations
            if annotation and not raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN_FLAGS
        ]
        # Annotations are added in reading order: top to bottom, then left to right.
        for area, annotation in sorted(placed, key=lambda pair: (-round(pair[0].center_y / 4), pair[0].left)):
            _add_annotation(annotation, area, page, text)
    finally:
        for annotation in annotations:
            raw.FPDFPage_CloseAnnot(annotation)


def _add_annotation(annotation: Any, area: Box, page: pypdfium2.PdfPage, text: PageText) -> None:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    contents = _read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind == raw.FPDF_ANNOT_WIDGET:
        _add_field(annotation, area, page.pdf.formenv, text)
    elif kind == raw.FPDF_ANNOT_LINK:
        _add_link(annotation, area, page.pdf, text)
    elif kind in _LABELS:
        contents = contents or _read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Name")
        label = _LABELS[kind]
        text.add_beside(area, format_annotation(label, contents) if contents else f"[{label}]")
    elif kind != raw.FPDF_ANNOT_POPUP:  # a popup only repeats the comment that it belongs to
        covered = _find_covered_characters(annotation, area, text)
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            text.mark_struck(covered)
        elif kind in _TEXT_MARKUP_LABELS and covered:
            text.add_line(area, format_annotation(_TEXT_MARKUP_LABELS[kind], text.get_text_at(covered)[:200]))
        if contents:
            text.add_line(area, format_annotation("comment", contents))


def _add_field(field: Any, area: Box, form: Any, text: PageText) -> None:
    if not form:  # a program that merges PDFs may keep the fields but drop the form
        state = _read_string(raw.FPDFAnnot_GetStringValue, field, b"AS")
        if state:
            value = format_checkbox(state != "Off")
        else:
            value = _read_string(raw.FPDFAnnot_GetStringValue, field, b"V")
        name = _read_string(raw.FPDFAnnot_GetStringValue, field, b"T") or "field"
        text.add_beside(area, format_annotation(name, value or "(blank)"), prefer_right=bool(state))
        return
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    name = _read_string(raw.FPDFAnnot_GetFormFieldAlternateName, form, field)
    name = name or _read_string(raw.FPDFAnnot_GetFormFieldName, form, field).rpartition(".")[2] or "field"
    value = _read_string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    is_checkable = kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
    if is_checkable:
        state = _read_string(raw.FPDFAnnot_GetStringValue, field, b"AS") or value
        value = format_checkbox(state not in ("", "Off"))
        if kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
            value += f" {_read_string(raw.FPDFAnnot_GetFormFieldExportValue, form, field)}"
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        selected = (index for index in options if raw.FPDFAnnot_IsOptionSelected(form, field, index))
        labels = [_read_string(raw.FPDFAnnot_GetOptionLabel, form, field, index) for index in selected]
        value = ", ".join(labels) or value
    elif kind == raw.FPDF_FORMFIELD_SIGNATURE:
        value = "signed" if raw.FPDFAnnot_HasKey(field, b"V") else ""
    elif kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return
    elif value and raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        value = "(a password)"
    text.add_beside(area, format_annotation(name, value or "(blank)"), prefer_right=is_checkable)


def _add_link(annotation: Any, area: Box, document: pypdfium2.PdfDocument, text: PageText) -> None:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action:
        return
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    url = buffer.value.decode(errors="replace")
    if not url:
        return
    covered = _find_covered_characters(annotation, area, text)
    if not covered:
        text.add_beside(area, format_annotation("link", url))
    elif url.removeprefix("mailto:").rstrip("/") not in text.get_text_at(covered):
        text.add_after(max(covered), format_annotation("link", url))


def _read_area(annotation: Any, text: PageText) -> Box:
    rectangle = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rectangle)
    return _build_bounding_box([rectangle.left, rectangle.right], [rectangle.bottom, rectangle.top], text)


def _build_bounding_box(xs: list[float], ys: list[float], text: PageText) -> Box:
    return Box(min(xs), min(ys), max(xs), max(ys)).rotate(text.rotation)


def _find_covered_characters(annotation: Any, area: Box, text: PageText) -> list[int]:
    """Return the indexes of the characters under an annotation.

    An annotation that spans several lines has a quadrilateral for each line.
    """
    areas = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        quad = raw.FS_QUADPOINTSF()
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        areas.append(
            _build_bounding_box(
                [quad.x1, quad.x2, quad.x3, quad.x4], [quad.y1, quad.y2, quad.y3, quad.y4], text
            )
        )
    return [index for box in areas or [area] for index, _ in text.find_characters_in(box)]


def _read_string(function: Callable[..., int], *arguments: object) -> str:
    """Call a PDFium function that writes a UTF-16 string. A first call without a buffer returns the size."""
    buffer = ctypes.create_string_buffer(function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()
