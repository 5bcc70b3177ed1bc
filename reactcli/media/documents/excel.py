"""Reads Excel workbooks, both .xlsx and .xls, with duke-sheets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import duke_sheets

from reactcli.media.documents import rich_cells
from reactcli.media.documents.cell_values import (
    MAX_DURATION_DAYS,
    find_formula_url,
    format_date,
    format_duration,
    format_number,
    format_plain_number,
)
from reactcli.media.documents.detection import (
    MAX_UNPACKED_BYTES,
    build_encrypted_error,
    build_old_format_error,
)
from reactcli.media.documents.excel_drawings import add_drawings, normalize_checkbox_records
from reactcli.media.documents.package import Package
from reactcli.media.documents.result import (
    CONDITIONAL_FORMATS_NOTE,
    HIDDEN_TEXT_NOTE,
    PICTURES_NOTE,
    format_link,
)
from reactcli.media.documents.workbooks import MAX_CELLS, Sheet, Workbook, build_cell_limit_error

MAX_XML_BYTES = 200_000_000

# The built-in number formats for East Asia and Thailand, which a file refers to only by id.
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}
_LOCAL_PERCENT_FORMATS = {67, 68}
_LITERAL = re.compile(r'"[^"]*"|\[(?![hms]+\])[^]]*\]|[\\_*].', re.IGNORECASE)  # in a number format
_ISO_DATETIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_BATCH_COUNT = 16  # kept low because duke-sheets scans the whole sheet for each batch of rows


@dataclass(frozen=True)
class _NumberFormat:
    is_general: bool = True
    is_date: bool = False
    is_time: bool = False  # displays a time without a date
    is_elapsed: bool = False  # displays a duration, whose hours can exceed 24
    is_scaled: bool = False  # displays thousands or millions
    hides_numbers: bool = False
    hides_text: bool = False
    is_local_percentage: bool = False


_GENERAL = _NumberFormat()


def read_workbook(data: bytes, name: str, digits_only: bool) -> Workbook:
    package = None
    if data.startswith(b"PK"):
        package = Package(data, name, MAX_UNPACKED_BYTES if digits_only else MAX_XML_BYTES)
    elif not digits_only:
        data = normalize_checkbox_records(data)
        if rich_cells.may_have_special_font(data):
            package = Package(
                rich_cells.convert_to_xlsx(_open_workbook(data, name)), name, MAX_UNPACKED_BYTES
            )
    if package and not digits_only and rich_cells.mark_rich_text(package):
        data = package.to_bytes(with_media=True)
    book = _open_workbook(data, name)
    sources = [book.get_sheet(index) for index in range(book.sheet_count)]
    if sum(source.cell_count for source in sources) > 3 * MAX_CELLS:  # includes empty styled cells
        raise build_cell_limit_error(name)
    workbook = Workbook(name, [], [PICTURES_NOTE] if book.chartsheet_count else [])
    lacks_results = _has_placeholder_results(book, sources)
    for source in sources:
        if source.visibility == "visible":
            workbook.sheets.append(_SheetReader(source, workbook.notes, digits_only, lacks_results).read())
        else:
            workbook.sheets.append(Sheet(source.name, is_hidden=True))
    return workbook


def _open_workbook(data: bytes, name: str) -> Any:
    try:
        return duke_sheets.Workbook.from_bytes(data)
    except ValueError as error:
        if re.search("encrypt|password", str(error), re.IGNORECASE):
            raise build_encrypted_error(name) from None
        if "Unsupported XLS version" in str(error):
            raise build_old_format_error(name, "Excel 95", ".xlsx") from None
        raise ValueError(str(error).removeprefix("Failed to read file: ")) from None


def _has_placeholder_results(book: Any, sources: list[Any]) -> bool:
    """Return whether the saved formula results are only placeholders.

    Some libraries save 0 as the result of every formula, and let the spreadsheet recalculate on opening.
    """
    if not book.settings.calc_on_open:
        return False
    results = (
        source.get_calculated_value_at(cell.row, cell.col).to_python()
        for source in sources
        for cell in source.formula_cells
    )
    return all(result is None or (type(result) is float and result == 0) for result in results)


class _SheetReader:
    def __init__(self, source: Any, notes: list[str], digits_only: bool, lacks_results: bool) -> None:
        self._source = source
        self._notes = notes
        self._digits_only = digits_only
        self._lacks_results = lacks_results
        self._epoch = datetime(1904, 1, 1) if source.date_1904 else datetime(1899, 12, 30)
        self._sheet = Sheet(source.name)

    def read(self) -> Sheet:
        source = self._source
        sheet = self._sheet
        for row in self._iter_rows():
            cells = ((cell.col, self._format_cell(row.index, cell)) for cell in row.cells)
            if filled := {column: text for column, text in cells if text}:
                sheet.rows[row.index] = filled
        for region in source.merged_regions:
            merged_rows = range(region.start_row, region.end_row + 1)
            merged_columns = range(region.start_col, region.end_col + 1)
            sheet.merged.append((merged_rows, merged_columns))
        if not self._digits_only:
            add_drawings(source, sheet, self._notes)
        if source.conditional_format_count:
            self._notes.append(CONDITIONAL_FORMATS_NOTE)
        used_rows = {row for rows, _ in sheet.merged for row in rows[:1000]} | sheet.rows.keys()
        sheet.hidden_rows = set(filter(source.is_row_hidden, used_rows))
        sheet.hidden_columns = set(filter(source.is_column_hidden, range(sheet.width)))
        return sheet

    def _iter_rows(self) -> Iterator[Any]:
        height = self._source.used_range[2] + 1 if self._source.used_range else 0
        batch_size = height // _BATCH_COUNT + 1
        for start in range(0, height, batch_size):
            yield from self._source.get_rows_batch(
                start, batch_size, include_formulas=True, include_hyperlinks=True
            )

    def _format_cell(self, row: int, cell: Any) -> str:
        value = self._source.get_calculated_value_at(row, cell.col).to_python()
        if cell.formula and (value is None or self._lacks_results):
            self._sheet.uncalculated.add((row, cell.col))
            return "" if self._digits_only else str(cell.formula)
        style = self._source.get_cell_style_at(row, cell.col)
        number_format = _GENERAL
        if style:
            declared = style.number_format
            number_format = _parse_number_format(declared.id, declared.format_string)
        if isinstance(value, float):
            text = self._format_number(value, number_format, row, cell.col)
        elif isinstance(value, str) and number_format.is_date and _ISO_DATETIME.fullmatch(value):
            # Strict Open XML stores dates as ISO 8601 text.
            text = value.replace("T", " ").removesuffix(" 00:00:00")
        elif isinstance(value, str):
            text = _unescape(value)
        else:
            text = "" if value is None else str(value)
        if self._digits_only:
            return text
        is_hidden = number_format.hides_text if isinstance(value, str) else number_format.hides_numbers
        if text and is_hidden:
            self._notes.append(HIDDEN_TEXT_NOTE)
            return ""
        text = rich_cells.apply_cell_font(text, style.font if style else None)
        if cell.hyperlink and cell.hyperlink.target and not cell.hyperlink.target.startswith("#"):
            fragment = f"#{cell.hyperlink.location}" if cell.hyperlink.location else ""
            return format_link(text, cell.hyperlink.target.removesuffix(fragment) + fragment)
        url = find_formula_url(cell.formula) if cell.formula else ""
        return format_link(text, url) if url else text

    def _format_number(self, value: float, number_format: _NumberFormat, row: int, column: int) -> str:
        if number_format.is_general:
            return format_plain_number(value)
        if number_format.is_local_percentage:
            return f"{value * 100:.15g}%"
        if not number_format.is_date:
            displayed = self._source.get_formatted_value_at(row, column)
            return format_number(
                value, displayed, number_format.is_scaled, self._digits_only, decimal_marks="."
            )
        try:
            elapsed = timedelta(milliseconds=round(value * 86_400_000))
            if 0 <= value < 1 and not number_format.is_elapsed:
                return format_duration(elapsed, hour_digits=2)
            if number_format.is_elapsed or (number_format.is_time and value < MAX_DURATION_DAYS):
                return format_duration(elapsed)
            if 0 < value < 60 and not self._source.date_1904:  # Excel treats 1900 as a leap year
                elapsed += timedelta(days=1)
            return format_date(self._epoch + elapsed)
        except OverflowError:
            return format_plain_number(value)


@cache
def _parse_number_format(builtin_id: int | None, code: str) -> _NumberFormat:
    if builtin_id in _LOCAL_DATE_FORMATS:
        return _NumberFormat(is_general=False, is_date=True, is_elapsed=builtin_id == 79)
    if builtin_id in _LOCAL_PERCENT_FORMATS:
        return _NumberFormat(is_general=False, is_local_percentage=True)
    symbols = _LITERAL.sub("", code).lower().replace("general", "0")
    is_date = bool(re.search("[dmyhs]", symbols))
    return _NumberFormat(
        is_general=code.lower() in ("general", "@"),
        is_date=is_date,
        is_time=is_date and not re.search("[dye]", symbols) and bool(re.search("[hs]", symbols)),
        is_elapsed="[" in symbols,
        is_scaled=bool(re.search(r"[0#?],+(?![0#?,])", symbols)),
        hides_numbers=bool(re.fullmatch(";+@?", code)),
        hides_text=code == ";;;",
    )


def _unescape(text: str) -> str:
    """Decode escaped control characters, such as _x000D_ for a carriage return, and turn CRLF into LF."""
    if "_x" in text:
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return text.replace("\r\n", "\n") if "\r" in text else text
