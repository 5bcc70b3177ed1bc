"""What lies over the cells of an Excel sheet: comments, text boxes, checkboxes, pictures and page headers."""

import re
from collections.abc import Iterator
from typing import Any

from reactcli.media.documents.result import PICTURES, checkbox, is_page_number, labelled
from reactcli.media.documents.workbooks import Sheet, column_name

_ROW_HEIGHT = 190_500  # the usual 15 points, in the units of an anchor
_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')  # a font, a colour, a size, or a field
_CHECKBOX_RECORDS = re.compile(rb"(\x0a\x00\x0c\x00.{12})\x0a(?=\x00\x08\x00)", re.DOTALL)


def with_usual_checkboxes(xls: bytes) -> bytes:
    """LibreOffice numbers the record of a checkbox's state in another way, and duke-sheets sees no tick."""
    return _CHECKBOX_RECORDS.sub(lambda found: found[1] + b"\x12", xls)


def add_drawings(source: Any, sheet: Sheet, notes: list[str]) -> None:
    for label, header in [("header", source.page_setup.odd_header), ("footer", source.page_setup.odd_footer)]:
        if not is_page_number(text := _PRINT_CODE.sub(" ", header or "").strip()):
            sheet.extras.append(labelled(f"page {label}", text))
    boxes = []
    for drawing, anchor in _flattened(source.drawings):
        if comment := drawing.comment:
            if not (source.is_row_hidden(comment.row) or source.is_column_hidden(comment.col)):
                cell = f"{column_name(comment.col)}{comment.row + 1}"
                beside = sheet.rows.get(comment.row, {}).get(comment.col, "")[:40]
                sheet.extras.append(labelled(f"comment on {cell} {beside!r}", comment.text))
        elif drawing.shape:
            if drawing.shape.text and (text := drawing.shape.text.plain_text.strip()):
                sheet.extras.append(labelled("text box", text))
        elif drawing.form_control and drawing.form_control.kind in ("checkbox", "option_button"):
            boxes.append((drawing, anchor))
        else:
            notes.append(PICTURES)
    # A box without a name, among some that have one, is a second copy for older programs.
    for drawing, anchor in [box for box in boxes if box[0].name] or boxes:
        _add_checkbox(drawing, anchor, sheet)


def _flattened(drawings: list[Any], anchor_of_group: Any = None) -> Iterator[tuple[Any, Any]]:
    for drawing in drawings:
        anchor = anchor_of_group or drawing.anchor
        if drawing.hidden and not drawing.comment:  # a comment is hidden until it is pointed at
            continue
        if drawing.group:
            yield from _flattened(drawing.group.children, anchor)
        else:
            yield drawing, anchor


def _add_checkbox(drawing: Any, anchor: Any, sheet: Sheet) -> None:
    control = drawing.form_control
    tick = checkbox(control.state == "checked")
    caption = control.caption.plain_text if control.caption else ""
    if not (anchor.to_row or anchor.to_col or anchor.to_row_offset):  # the file does not say where it is
        sheet.extras.append(labelled("checkbox", f"{tick} {caption or drawing.name or ''}"))
        return
    # Its frame often begins in the row above the one in which it is seen.
    row = (anchor.from_row + anchor.to_row) // 2
    if anchor.to_row == anchor.from_row + 1 and anchor.from_row_offset > _ROW_HEIGHT - anchor.to_row_offset:
        row = anchor.to_row
    cells = sheet.rows.setdefault(row, {})
    cells[anchor.from_col] = f"{cells.get(anchor.from_col, '')} {tick} {caption}".strip()
