"""What lies over a PDF's page: form values, comments, links and lines through words."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2
from pypdfium2 import raw

from reactcli.media.documents.pdf_text import Box, PageText
from reactcli.media.documents.result import checkbox, labelled

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_LABELS = {
    raw.FPDF_ANNOT_FREETEXT: "added text",
    raw.FPDF_ANNOT_CARET: "inserted",
    raw.FPDF_ANNOT_STAMP: "stamp",
    raw.FPDF_ANNOT_INK: "drawing, not shown",
    raw.FPDF_ANNOT_FILEATTACHMENT: "attached file, not shown",
}
_OVER_WORDS = {
    raw.FPDF_ANNOT_HIGHLIGHT: "highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "underlined",
    raw.FPDF_ANNOT_SQUIGGLY: "underlined",
    raw.FPDF_ANNOT_REDACT: "to be redacted",
}


def add_annotations(page: pypdfium2.PdfPage, text: PageText) -> None:
    annotations = [raw.FPDFPage_GetAnnot(page, index) for index in range(raw.FPDFPage_GetAnnotCount(page))]
    try:
        seen = (each for each in annotations if each and not raw.FPDFAnnot_GetFlags(each) & _UNSEEN)
        placed = [(_area(each, text), each) for each in seen]
        for area, annotation in sorted(placed, key=lambda pair: (-round(pair[0].middle / 4), pair[0].left)):
            _add(annotation, area, page, text)
    finally:
        for annotation in annotations:
            raw.FPDFPage_CloseAnnot(annotation)


def _add(annotation: Any, area: Box, page: pypdfium2.PdfPage, text: PageText) -> None:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    contents = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind == raw.FPDF_ANNOT_WIDGET:
        _add_field(annotation, area, page.pdf.formenv, text)
    elif kind == raw.FPDF_ANNOT_LINK:
        _add_link(annotation, area, page.pdf, text)
    elif kind in _LABELS:
        contents = contents or _string(raw.FPDFAnnot_GetStringValue, annotation, b"Name")
        text.add_beside(area, labelled(_LABELS[kind], contents) if contents else f"[{_LABELS[kind]}]")
    elif kind != raw.FPDF_ANNOT_POPUP:  # which only repeats its comment
        covered = _covered(annotation, area, text)
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            text.mark_struck(covered)
        elif kind in _OVER_WORDS and covered:
            text.add_line(area, labelled(_OVER_WORDS[kind], text.words_at(covered)[:200]))
        if contents:
            text.add_line(area, labelled("comment", contents))


def _add_field(field: Any, area: Box, form: Any, text: PageText) -> None:
    if not form:  # a tool that joins PDFs may keep the fields and drop the form
        state = _string(raw.FPDFAnnot_GetStringValue, field, b"AS")
        value = checkbox(state != "Off") if state else _string(raw.FPDFAnnot_GetStringValue, field, b"V")
        name = _string(raw.FPDFAnnot_GetStringValue, field, b"T")
        text.add_beside(area, labelled(name or "field", value or "(blank)"), prefers_right=bool(state))
        return
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, field)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, field).rpartition(".")[2] or "field"
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    is_box = kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
    if is_box:
        state = _string(raw.FPDFAnnot_GetStringValue, field, b"AS") or value
        value = checkbox(state not in ("", "Off"))
        if kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
            value += f" {_string(raw.FPDFAnnot_GetFormFieldExportValue, form, field)}"
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        chosen = (index for index in options if raw.FPDFAnnot_IsOptionSelected(form, field, index))
        value = (
            ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, field, index) for index in chosen) or value
        )
    elif kind == raw.FPDF_FORMFIELD_SIGNATURE:
        value = "signed" if raw.FPDFAnnot_HasKey(field, b"V") else ""
    elif kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return
    elif value and raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        value = "(a password)"
    text.add_beside(area, labelled(name, value or "(blank)"), prefers_right=is_box)


def _add_link(annotation: Any, area: Box, document: pypdfium2.PdfDocument, text: PageText) -> None:
    if not (action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))):
        return
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    if not (address := buffer.value.decode(errors="replace")):
        return
    if not (covered := _covered(annotation, area, text)):
        text.add_beside(area, labelled("link", address))
    elif address.removeprefix("mailto:").rstrip("/") not in text.words_at(covered):
        text.add_after(max(covered), labelled("link", address))


def _area(annotation: Any, text: PageText) -> Box:
    rectangle = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rectangle)
    return _around([rectangle.left, rectangle.right], [rectangle.bottom, rectangle.top], text)


def _around(xs: list[float], ys: list[float], text: PageText) -> Box:
    return Box(min(xs), min(ys), max(xs), max(ys)).turned(text.rotation)


def _covered(annotation: Any, area: Box, text: PageText) -> list[int]:
    """The characters under it. Over several lines it has a quadrilateral for each."""
    areas = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        quad = raw.FS_QUADPOINTSF()
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        areas.append(
            _around([quad.x1, quad.x2, quad.x3, quad.x4], [quad.y1, quad.y2, quad.y3, quad.y4], text)
        )
    return [index for each in areas or [area] for index, _ in text.within(each)]


def _string(function: Callable[..., int], *arguments: object) -> str:
    """PDFium tells the size when it gets no buffer, and writes UTF-16."""
    buffer = ctypes.create_string_buffer(function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()
