"""OpenDocument spreadsheets. anydoc reads what the cells show, so the exact values are first put there."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import anydoc
from lxml import etree

from reactcli.media.documents.cell_values import (
    LONGEST_DURATION_DAYS,
    address_in_formula,
    date_text,
    duration_text,
    number_text,
)
from reactcli.media.documents.markdown import MarkdownWriter, parse
from reactcli.media.documents.opendocument import DRAW, TEXT, Content, plain_text
from reactcli.media.documents.package import Element, attribute, local_name
from reactcli.media.documents.result import CONDITIONAL_FORMATS, HIDDEN_TEXT, labelled, link
from reactcli.media.documents.workbooks import Sheet, Workbook

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_EPOCH = datetime(1899, 12, 30)
_MOST_ROWS = 2**20
_STRUCK = "struck cell"
_STRUCK_STYLE = f"""
<office:automatic-styles xmlns:office="{_OFFICE[1:-1]}"
    xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0">
  <style:style style:name="{_STRUCK}" style:family="paragraph">
    <style:text-properties style:text-line-through-style="solid"/>
  </style:style>
</office:automatic-styles>
"""


def read_workbook(data: bytes, name: str, digits_only: bool) -> Workbook:
    content, sheets = Content(data, name), {}
    for number, table in enumerate(content.body.findall(f"{_OFFICE}spreadsheet/{_TABLE}table")):
        sheet = sheets[str(number)] = Sheet(attribute(table, "name"))
        table.set(f"{_TABLE}name", str(number))  # which anydoc gives as the heading of its table
        if content.style_value(table, "display") == "false":
            sheet.is_hidden = True
            table[:] = []
        else:
            _take_out_drawings(table, sheet, content, digits_only)
            _prepare_cells(table, sheet, content, digits_only)
    if content.body.find(".//{*}conditional-format") is not None:
        content.notes.append(CONDITIONAL_FORMATS)
    if not digits_only:
        content.make_text_explicit()
        content.body.addprevious(etree.fromstring(_STRUCK_STYLE))
    writer, heading = _CellWriter(digits_only), "0"
    for block in parse(content.package.to_bytes(), name, "ods").blocks:
        if block.table:
            _fill(sheets[heading], block.table, writer)
        elif block.content:
            heading = block.content[0].text or ""
    _format_of.cache_clear()
    return Workbook(name, list(sheets.values()), content.notes)


class _CellWriter(MarkdownWriter):
    def __init__(self, is_plain: bool) -> None:
        super().__init__()
        self._is_plain = is_plain

    def styled(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        return super().styled(text, False, False, is_struck and not self._is_plain)


def _take_out_drawings(table: Element, sheet: Sheet, content: Content, digits_only: bool) -> None:
    for comment in table.iter(f"{_OFFICE}annotation"):
        row = next(comment.iterancestors(f"{_TABLE}table-row"), table)
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            continue
        beside = " ".join(plain_text(each) for each in comment.itersiblings(f"{TEXT}p"))[:40]
        sheet.extras.append(labelled(f"comment on {beside!r}", plain_text(comment)))
    etree.strip_elements(table, f"{_OFFICE}annotation", with_tail=False)
    for shape in list(table.iter(f"{DRAW}*")):
        if shape.getparent().tag.startswith(_TABLE) and shape.tag != f"{DRAW}control":
            if text := plain_text(shape):
                sheet.extras.append(labelled("text box", text))
            etree.strip_elements(shape, f"{TEXT}p")
    for control in table.findall(f"{_TABLE}shapes/{DRAW}control"):  # fixed to the page, and in no cell
        sheet.extras.append(labelled("control", content.control_value(control)))
    if digits_only:
        etree.strip_tags(table, f"{TEXT}a")
        etree.strip_elements(table, f"{DRAW}*", with_tail=False)


def _spans(elements: Iterator[Element], repeats: str) -> Iterator[tuple[range, Element]]:
    """Each row, column or cell with the positions that it stands for."""
    start = 0
    for element in elements:
        end = min(start + int(element.get(f"{_TABLE}number-{repeats}-repeated", 1)), _MOST_ROWS)
        yield range(start, end), element
        start = end


def _prepare_cells(table: Element, sheet: Sheet, content: Content, digits_only: bool) -> None:
    column_styles: dict[int, str] = {}
    for columns, column in _spans(table.iter(f"{_TABLE}table-column"), "columns"):
        column_styles |= dict.fromkeys(columns, attribute(column, "default-cell-style-name"))
        if column.get(f"{_TABLE}visibility", "visible") != "visible":
            sheet.hidden_columns.update(columns)
    for rows, row in _spans(table.iter(f"{_TABLE}table-row"), "rows"):
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            sheet.hidden_rows.update(rows)
        for columns, cell in _spans(iter(row), "columns"):
            if not (len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula")):
                continue
            if not cell.get(f"{_TABLE}style-name"):
                inherited = row.get(f"{_TABLE}default-cell-style-name") or column_styles.get(
                    columns.start, ""
                )
                cell.set(f"{_TABLE}style-name", inherited)
            _prepare_cell(cell, content, digits_only)
            if cell.get(f"{_TABLE}formula") and not (len(cell) or cell.get(f"{_OFFICE}value-type")):
                sheet.uncalculated.add((rows.start, columns.start))
                _set_text(cell, "" if digits_only else cell.get(f"{_TABLE}formula").removeprefix("of:"))


def _prepare_cell(cell: Element, content: Content, digits_only: bool) -> None:
    form = _format_of(content, cell.get(f"{_TABLE}style-name"))
    if form.shows_nothing and not (digits_only or plain_text(cell)):
        content.notes.append(HIDDEN_TEXT)
        cell.attrib.pop(f"{_OFFICE}value-type", None)
        _set_text(cell, "")
        return
    text = _value_text(cell, form.is_scaled, digits_only)
    if not digits_only and (address := address_in_formula(cell.get(f"{_TABLE}formula", ""))):
        text = link(text or plain_text(cell), address)
    if text:
        _set_text(cell, text)
    elif not digits_only:
        for paragraph in cell.iterfind(f"{TEXT}p"):
            content.read_symbols(paragraph, cell)
    if content.is_struck(cell):
        for paragraph in cell.iterfind(f"{TEXT}p"):  # anydoc heeds the style of a paragraph, not of a cell
            paragraph.set(f"{TEXT}style-name", _STRUCK)


def _set_text(cell: Element, text: str) -> None:
    cell[:] = [child for child in cell if child.tag != f"{TEXT}p"]
    etree.SubElement(cell, f"{TEXT}p").text = text


def _value_text(cell: Element, is_scaled: bool, digits_only: bool) -> str:
    """Empty for a cell whose text is all that there is to it."""
    kind = cell.get(f"{_OFFICE}value-type")
    if kind in (None, "string") or "error" in cell.attrib.values():
        return ""
    if kind == "date":
        try:
            return date_text(datetime.fromisoformat(cell.get(f"{_OFFICE}date-value")))
        except ValueError:  # a year before 1 or after 9999
            return str(cell.get(f"{_OFFICE}date-value"))
    if kind == "time" and (found := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", ""))):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
        duration = timedelta(days, seconds, minutes=minutes, hours=hours)
        if duration.days >= LONGEST_DURATION_DAYS and not found[1]:  # a date, of which the time is shown
            return date_text(_EPOCH + duration)
        return duration_text(-duration if found[1] else duration, hour_digits=2)
    if kind == "boolean":
        return str(cell.get(f"{_OFFICE}boolean-value") == "true")
    if not (value := cell.get(f"{_OFFICE}value")):
        return ""
    shown = "".join(text for paragraph in cell.iterfind(f"{TEXT}p") for text in paragraph.itertext())
    if not shown and kind == "percentage":
        shown = f"{float(value) * 100:.15g}%"
    return number_text(float(value), shown, is_scaled, digits_only)


class _Format(NamedTuple):
    is_scaled: bool = False
    shows_nothing: bool = False  # as ;;; does


@lru_cache(1024)
def _format_of(content: Content, style_name: str) -> _Format:
    names = [attribute(style, "data-style-name") for style in content.lineage(style_name)]
    if (number_style := content.styles.get(next(filter(None, names), ""))) is None:
        return _Format()
    # A format of several sections keeps all but its last in styles of their own.
    others = [content.styles.get(attribute(each, "apply-style-name"), []) for each in number_style]
    parts = [part for section in (number_style, *others) for part in section if local_name(part) != "map"]
    is_empty = bool(parts) and all(local_name(part) == "text" and not part.text for part in parts)
    return _Format(is_scaled=any(map(_scales, parts)), shows_nothing=is_empty)


def _scales(part: Element) -> bool:
    """Whether this part of a number format shows thousands or millions, or puts ",000" after the digits."""
    return float(attribute(part, "display-factor", "1")) != 1 or bool(re.match(r"[.,]\d", part.text or ""))


def _fill(sheet: Sheet, table: anydoc.Table, writer: MarkdownWriter) -> None:
    for number, slots in enumerate(table.grid):
        for column, slot in enumerate(slots):
            if (cell := slot.cell) and (text := writer.blocks(cell.blocks, "\n")):
                sheet.rows.setdefault(number, {})[column] = text
                if cell.row_span > 1 or cell.col_span > 1:
                    sheet.merged.append(
                        (range(number, number + cell.row_span), range(column, column + cell.col_span))
                    )
