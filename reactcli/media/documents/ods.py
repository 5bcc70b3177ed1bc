"""Reads OpenDocument spreadsheets.

anydoc reads only the displayed text of each cell, so that text is first replaced with the exact value.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import anydoc
from lxml import etree

from reactcli.media.documents.cell_values import (
    MAX_DURATION_DAYS,
    find_formula_url,
    format_date,
    format_duration,
    format_number,
)
from reactcli.media.documents.markdown import MarkdownWriter, parse_document
from reactcli.media.documents.opendocument import DRAW, TEXT, OpenDocument, extract_paragraph_text
from reactcli.media.documents.package import Element, get_attribute, get_local_name
from reactcli.media.documents.result import (
    CONDITIONAL_FORMATS_NOTE,
    HIDDEN_TEXT_NOTE,
    format_annotation,
    format_link,
)
from reactcli.media.documents.workbooks import Sheet, Workbook

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_EPOCH = datetime(1899, 12, 30)
_MAX_ROWS = 2**20
_STRIKE_STYLE_NAME = "struck cell"
_STRIKE_STYLE_XML = f"""
<office:automatic-styles xmlns:office="{_OFFICE[1:-1]}"
    xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0">
  <style:style style:name="{_STRIKE_STYLE_NAME}" style:family="paragraph">
    <style:text-properties style:text-line-through-style="solid"/>
  </style:style>
</office:automatic-styles>
"""


def read_workbook(data: bytes, name: str, digits_only: bool) -> Workbook:
    document = OpenDocument(data, name)
    sheets = {}
    for number, table in enumerate(document.body.findall(f"{_OFFICE}spreadsheet/{_TABLE}table")):
        sheet = Sheet(get_attribute(table, "name"))
        sheets[str(number)] = sheet
        table.set(f"{_TABLE}name", str(number))  # anydoc returns this name as a heading before the table
        if document.find_style_property(table, "display") == "false":
            sheet.is_hidden = True
            table[:] = []
        else:
            _extract_drawings(table, sheet, document, digits_only)
            _prepare_cells(table, sheet, document, digits_only)
    if document.body.find(".//{*}conditional-format") is not None:
        document.notes.append(CONDITIONAL_FORMATS_NOTE)
    if not digits_only:
        document.make_text_explicit()
        document.body.addprevious(etree.fromstring(_STRIKE_STYLE_XML))
    writer = _CellWriter(digits_only)
    heading = "0"
    for block in parse_document(document.package.to_bytes(), name, "ods").blocks:
        if block.table:
            _fill_sheet(sheets[heading], block.table, writer)
        elif block.content:
            heading = block.content[0].text or ""
    _find_number_format.cache_clear()
    return Workbook(name, list(sheets.values()), document.notes)


class _CellWriter(MarkdownWriter):
    def __init__(self, is_plain: bool) -> None:
        super().__init__()
        self._is_plain = is_plain

    def apply_style(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        return super().apply_style(text, False, False, is_struck and not self._is_plain)


def _extract_drawings(table: Element, sheet: Sheet, document: OpenDocument, digits_only: bool) -> None:
    """Move the text of comments, text boxes and page-anchored controls into the sheet's annotations."""
    for comment in table.iter(f"{_OFFICE}annotation"):
        row = next(comment.iterancestors(f"{_TABLE}table-row"), table)
        if _is_hidden(row):
            continue
        cell_text = " ".join(map(extract_paragraph_text, comment.itersiblings(f"{TEXT}p")))
        label = f"comment on {cell_text[:40]!r}"
        sheet.annotations.append(format_annotation(label, extract_paragraph_text(comment)))
    etree.strip_elements(table, f"{_OFFICE}annotation", with_tail=False)
    for shape in list(table.iter(f"{DRAW}*")):
        if shape.getparent().tag.startswith(_TABLE) and shape.tag != f"{DRAW}control":
            if text := extract_paragraph_text(shape):
                sheet.annotations.append(format_annotation("text box", text))
            etree.strip_elements(shape, f"{TEXT}p")
    for control in table.findall(f"{_TABLE}shapes/{DRAW}control"):  # anchored to the page, not to a cell
        sheet.annotations.append(format_annotation("control", document.read_control_value(control)))
    if digits_only:
        etree.strip_tags(table, f"{TEXT}a")
        etree.strip_elements(table, f"{DRAW}*", with_tail=False)


def _is_hidden(row_or_column: Element) -> bool:
    return bool(row_or_column.get(f"{_TABLE}visibility", "visible") != "visible")


def _iter_repeated(elements: Iterator[Element], axis: str) -> Iterator[tuple[range, Element]]:
    """Yield each row, column or cell with its range of indexes, since one element can be repeated."""
    start = 0
    for element in elements:
        end = min(start + int(element.get(f"{_TABLE}number-{axis}-repeated", 1)), _MAX_ROWS)
        yield range(start, end), element
        start = end


def _prepare_cells(table: Element, sheet: Sheet, document: OpenDocument, digits_only: bool) -> None:
    column_styles: dict[int, str] = {}
    for columns, column in _iter_repeated(table.iter(f"{_TABLE}table-column"), "columns"):
        column_styles |= dict.fromkeys(columns, get_attribute(column, "default-cell-style-name"))
        if _is_hidden(column):
            sheet.hidden_columns.update(columns)
    for rows, row in _iter_repeated(table.iter(f"{_TABLE}table-row"), "rows"):
        if _is_hidden(row):
            sheet.hidden_rows.update(rows)
        for columns, cell in _iter_repeated(iter(row), "columns"):
            if not (len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula")):
                continue
            if not cell.get(f"{_TABLE}style-name"):
                row_style = row.get(f"{_TABLE}default-cell-style-name")
                cell.set(f"{_TABLE}style-name", row_style or column_styles.get(columns.start, ""))
            _prepare_cell(cell, document, digits_only)
            if cell.get(f"{_TABLE}formula") and not (len(cell) or cell.get(f"{_OFFICE}value-type")):
                sheet.uncalculated.add((rows.start, columns.start))
                _set_text(cell, "" if digits_only else cell.get(f"{_TABLE}formula").removeprefix("of:"))


def _prepare_cell(cell: Element, document: OpenDocument, digits_only: bool) -> None:
    number_format = _find_number_format(document, cell.get(f"{_TABLE}style-name"))
    if number_format.shows_nothing and not (digits_only or extract_paragraph_text(cell)):
        document.notes.append(HIDDEN_TEXT_NOTE)
        cell.attrib.pop(f"{_OFFICE}value-type", None)
        _set_text(cell, "")
        return
    text = _format_value(cell, number_format.is_scaled, digits_only)
    url = "" if digits_only else find_formula_url(cell.get(f"{_TABLE}formula", ""))
    if url:
        text = format_link(text or extract_paragraph_text(cell), url)
    if text:
        _set_text(cell, text)
    elif not digits_only:
        for paragraph in cell.iterfind(f"{TEXT}p"):
            document.translate_symbol_font(paragraph, cell)
    if document.is_struck(cell):
        for paragraph in cell.iterfind(f"{TEXT}p"):  # anydoc reads paragraph styles, but not cell styles
            paragraph.set(f"{TEXT}style-name", _STRIKE_STYLE_NAME)


def _set_text(cell: Element, text: str) -> None:
    cell[:] = [child for child in cell if child.tag != f"{TEXT}p"]
    etree.SubElement(cell, f"{TEXT}p").text = text


def _format_value(cell: Element, is_scaled: bool, digits_only: bool) -> str:
    """Return a cell's typed value as text, or "" if the cell has no value besides its displayed text."""
    value_type = cell.get(f"{_OFFICE}value-type")
    if value_type in (None, "string") or "error" in cell.attrib.values():
        return ""
    if value_type == "date":
        try:
            return format_date(datetime.fromisoformat(cell.get(f"{_OFFICE}date-value")))
        except ValueError:  # a year before 1 or after 9999
            return str(cell.get(f"{_OFFICE}date-value"))
    match = _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")) if value_type == "time" else None
    if match:
        is_negative = bool(match[1])
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
        duration = timedelta(days, seconds, minutes=minutes, hours=hours)
        if duration.days >= MAX_DURATION_DAYS and not is_negative:  # a date that is displayed as a time
            return format_date(_EPOCH + duration)
        return format_duration(-duration if is_negative else duration, hour_digits=2)
    if value_type == "boolean":
        return str(cell.get(f"{_OFFICE}boolean-value") == "true")
    value = cell.get(f"{_OFFICE}value")
    if not value:
        return ""
    displayed = "".join(text for paragraph in cell.iterfind(f"{TEXT}p") for text in paragraph.itertext())
    if not displayed and value_type == "percentage":
        displayed = f"{float(value) * 100:.15g}%"
    return format_number(float(value), displayed, is_scaled, digits_only)


class _NumberFormat(NamedTuple):
    is_scaled: bool = False  # displays thousands or millions
    shows_nothing: bool = False  # like the format ";;;"


@lru_cache(1024)
def _find_number_format(document: OpenDocument, style_name: str) -> _NumberFormat:
    names = [get_attribute(style, "data-style-name") for style in document.iter_style_chain(style_name)]
    nearest_name = next((name for name in names if name), "")
    number_style = document.styles.get(nearest_name)
    if number_style is None:
        return _NumberFormat()
    # In a format with several sections, each section but the last is stored as a separate style.
    other_sections = [
        document.styles.get(get_attribute(child, "apply-style-name"), []) for child in number_style
    ]
    parts = [
        part
        for section in (number_style, *other_sections)
        for part in section
        if get_local_name(part) != "map"
    ]
    is_empty = bool(parts) and all(get_local_name(part) == "text" and not part.text for part in parts)
    return _NumberFormat(is_scaled=any(map(_is_scaled, parts)), shows_nothing=is_empty)


def _is_scaled(part: Element) -> bool:
    """Return whether a part of a number format displays thousands or millions, or appends ",000"."""
    factor = float(get_attribute(part, "display-factor", "1"))
    return factor != 1 or bool(re.match(r"[.,]\d", part.text or ""))


def _fill_sheet(sheet: Sheet, table: anydoc.Table, writer: MarkdownWriter) -> None:
    for row, slots in enumerate(table.grid):
        for column, slot in enumerate(slots):
            cell = slot.cell
            if not cell:
                continue
            text = writer.render_blocks(cell.blocks, "\n")
            if not text:
                continue
            sheet.rows.setdefault(row, {})[column] = text
            if cell.row_span > 1 or cell.col_span > 1:
                sheet.merged.append((range(row, row + cell.row_span), range(column, column + cell.col_span)))
