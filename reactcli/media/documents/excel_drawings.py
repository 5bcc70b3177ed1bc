"""Reads what an Excel sheet has besides cells: comments, text boxes, checkboxes, pictures, page headers."""

import re
from collections.abc import Iterator
from typing import Any

from reactcli.media.documents.result import PICTURES_NOTE, format_annotation, format_checkbox, is_page_number
from reactcli.media.documents.workbooks import Sheet, format_column_name

_ROW_HEIGHT = 190_500  # the default of 15 points, in EMUs, the unit of a drawing's anchor
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')  # a font, a colour, a size, or a field
_CHECKBOX_RECORDS = re.compile(rb"(\x0a\x00\x0c\x00.{12})\x0a(?=\x00\x08\x00)", re.DOTALL)


def normalize_checkbox_records(xls: bytes) -> bytes:
    """Return an .xls file with Excel's record id for the state of each checkbox.

    LibreOffice writes a different id, for which duke-sheets reports the box as unchecked.
    """
    return _CHECKBOX_RECORDS.sub(lambda match: match[1] + b"\x12", xls)


def add_drawings(source: Any, sheet: Sheet, notes: list[str]) -> None:
    for label, header in [("header", source.page_setup.odd_header), ("footer", source.page_setup.odd_footer)]:
        text = _HEADER_CODE.sub(" ", header or "").strip()
        if not is_page_number(text):
            sheet.annotations.append(format_annotation(f"page {label}", text))
    checkboxes = []
    for drawing, anchor in _flatten_groups(source.drawings):
        if comment := drawing.comment:
            if not (source.is_row_hidden(comment.row) or source.is_column_hidden(comment.col)):
                cell = f"{format_column_name(comment.col)}{comment.row + 1}"
                cell_text = sheet.rows.get(comment.row, {}).get(comment.col, "")[:40]
                sheet.annotations.append(format_annotation(f"comment on {cell} {cell_text!r}", comment.text))
        elif drawing.shape:
            text = drawing.shape.text.plain_text.strip() if drawing.shape.text else ""
            if text:
                sheet.annotations.append(format_annotation("text box", text))
        elif drawing.form_control and drawing.form_control.kind in ("checkbox", "option_button"):
            checkboxes.append((drawing, anchor))
        else:
            notes.append(PICTURES_NOTE)
    # If some checkboxes have names, the unnamed ones are duplicates that were saved for older programs.
    named = [(drawing, anchor) for drawing, anchor in checkboxes if drawing.name]
    for drawing, anchor in named or checkboxes:
        _add_checkbox(drawing, anchor, sheet)


def _flatten_groups(drawings: list[Any], group_anchor: Any = None) -> Iterator[tuple[Any, Any]]:
    """Yield each visible drawing with its anchor. The members of a group get the group's anchor."""
    for drawing in drawings:
        anchor = group_anchor or drawing.anchor
        if drawing.hidden and not drawing.comment:  # comments are hidden until the mouse is over them
            continue
        if drawing.group:
            yield from _flatten_groups(drawing.group.children, anchor)
        else:
            yield drawing, anchor


def _add_checkbox(drawing: Any, anchor: Any, sheet: Sheet) -> None:
    control = drawing.form_control
    tick = format_checkbox(control.state == "checked")
    caption = control.caption.plain_text if control.caption else ""
    if not (anchor.to_row or anchor.to_col or anchor.to_row_offset):  # the file gives no position
        sheet.annotations.append(format_annotation("checkbox", f"{tick} {caption or drawing.name or ''}"))
        return
    # A checkbox's frame often starts one row above the row in which the box appears.
    row = (anchor.from_row + anchor.to_row) // 2
    if anchor.to_row == anchor.from_row + 1 and anchor.from_row_offset > _ROW_HEIGHT - anchor.to_row_offset:
        row = anchor.to_row
    cells = sheet.rows.setdefault(row, {})
    cells[anchor.from_col] = f"{cells.get(anchor.from_col, '')} {tick} {caption}".strip()
