"""Excel's workbooks, .xlsx and .xls, as duke-sheets reads them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import duke_sheets

from reactcli.media.documents import rich_cells
from reactcli.media.documents.cell_values import (
    LONGEST_DURATION_DAYS,
    address_in_formula,
    date_text,
    duration_text,
    number_text,
    plain_number,
)
from reactcli.media.documents.detection import MAX_UNPACKED_BYTES, encrypted, too_old
from reactcli.media.documents.excel_drawings import add_drawings, with_usual_checkboxes
from reactcli.media.documents.package import Package
from reactcli.media.documents.result import CONDITIONAL_FORMATS, HIDDEN_TEXT, PICTURES, link
from reactcli.media.documents.workbooks import MAX_CELLS, Sheet, Workbook, too_many_cells

MAX_XML_BYTES = 200_000_000

# Built-in formats that a file names only by number. These are those of East Asia and Thailand.
_LOCAL_DATES = {*range(27, 37), *range(50, 59), *range(71, 82)}
_LOCAL_PERCENTAGES = {67, 68}
_LITERAL = re.compile(r'"[^"]*"|\[(?![hms]+\])[^]]*\]|[\\_*].', re.IGNORECASE)  # in a number format
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_BATCHES = 16  # duke-sheets goes through the whole sheet for each batch of rows


@dataclass(frozen=True)
class _Format:
    is_general: bool = True
    is_date: bool = False
    is_time: bool = False  # without a day
    is_elapsed: bool = False  # its hours go past 24
    is_scaled: bool = False
    hides_numbers: bool = False
    hides_text: bool = False
    is_local_percentage: bool = False


_GENERAL = _Format()


def read_workbook(data: bytes, name: str, digits_only: bool) -> Workbook:
    package = None
    if data.startswith(b"PK"):
        package = Package(data, name, MAX_UNPACKED_BYTES if digits_only else MAX_XML_BYTES)
    elif not digits_only:
        data = with_usual_checkboxes(data)
        if rich_cells.may_be_in_xls(data):
            package = Package(rich_cells.as_xlsx(_open(data, name)), name, MAX_UNPACKED_BYTES)
    if package and not digits_only and rich_cells.mark_runs(package):
        data = package.to_bytes(with_media=True)
    book = _open(data, name)
    sources = [book.get_sheet(index) for index in range(book.sheet_count)]
    if sum(source.cell_count for source in sources) > 3 * MAX_CELLS:  # it counts cells with only a style
        raise too_many_cells(name)
    workbook = Workbook(name, [], [PICTURES] if book.chartsheet_count else [])
    lacks_results = _lacks_results(book, sources)
    for source in sources:
        if source.visibility == "visible":
            workbook.sheets.append(_SheetReader(source, workbook.notes, digits_only, lacks_results).read())
        else:
            workbook.sheets.append(Sheet(source.name, is_hidden=True))
    return workbook


def _open(data: bytes, name: str) -> Any:
    try:
        return duke_sheets.Workbook.from_bytes(data)
    except ValueError as error:
        if re.search("encrypt|password", str(error), re.IGNORECASE):
            raise encrypted(name) from None
        if "Unsupported XLS version" in str(error):
            raise too_old(name, "Excel 95", ".xlsx") from None
        raise ValueError(str(error).removeprefix("Failed to read file: ")) from None


def _lacks_results(book: Any, sources: list[Any]) -> bool:
    """Some libraries save 0 as the result of every formula, and have the spreadsheet calculate them."""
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
        self._source, self._notes = source, notes
        self._digits_only, self._lacks_results = digits_only, lacks_results
        self._epoch = datetime(1904, 1, 1) if source.date_1904 else datetime(1899, 12, 30)
        self._sheet = Sheet(source.name)

    def read(self) -> Sheet:
        source, sheet = self._source, self._sheet
        for row in self._rows():
            cells = ((cell.col, self._text(row.index, cell)) for cell in row.cells)
            if filled := {column: text for column, text in cells if text}:
                sheet.rows[row.index] = filled
        for each in source.merged_regions:
            sheet.merged.append(
                (range(each.start_row, each.end_row + 1), range(each.start_col, each.end_col + 1))
            )
        if not self._digits_only:
            add_drawings(source, sheet, self._notes)
        if source.conditional_format_count:
            self._notes.append(CONDITIONAL_FORMATS)
        rows = {row for rows, _ in sheet.merged for row in rows[:1000]} | sheet.rows.keys()
        sheet.hidden_rows = set(filter(source.is_row_hidden, rows))
        sheet.hidden_columns = set(filter(source.is_column_hidden, range(sheet.width)))
        return sheet

    def _rows(self) -> Iterator[Any]:
        height = self._source.used_range[2] + 1 if self._source.used_range else 0
        size = height // _BATCHES + 1
        for start in range(0, height, size):
            yield from self._source.get_rows_batch(
                start, size, include_formulas=True, include_hyperlinks=True
            )

    def _text(self, row: int, cell: Any) -> str:
        value = self._source.get_calculated_value_at(row, cell.col).to_python()
        if cell.formula and (value is None or self._lacks_results):
            self._sheet.uncalculated.add((row, cell.col))
            return "" if self._digits_only else str(cell.formula)
        style = self._source.get_cell_style_at(row, cell.col)
        form = _GENERAL
        if style:
            number_format = style.number_format
            form = _format_of(number_format.id, number_format.format_string)
        if isinstance(value, float):
            text = self._number(value, form, row, cell.col)
        elif isinstance(value, str) and form.is_date and _ISO_MOMENT.fullmatch(value):  # Strict Open XML
            text = value.replace("T", " ").removesuffix(" 00:00:00")
        elif isinstance(value, str):
            text = _unescaped(value)
        else:
            text = "" if value is None else str(value)
        if self._digits_only:
            return text
        if text and (form.hides_text if isinstance(value, str) else form.hides_numbers):
            self._notes.append(HIDDEN_TEXT)
            return ""
        text = rich_cells.with_marks(text, style and style.font)
        if cell.hyperlink and cell.hyperlink.target and not cell.hyperlink.target.startswith("#"):
            place = f"#{cell.hyperlink.location}" if cell.hyperlink.location else ""
            return link(text, cell.hyperlink.target.removesuffix(place) + place)
        if cell.formula and (address := address_in_formula(cell.formula)):
            return link(text, address)
        return text

    def _number(self, value: float, form: _Format, row: int, column: int) -> str:
        if form.is_general:
            return plain_number(value)
        if form.is_local_percentage:
            return f"{value * 100:.15g}%"
        if not form.is_date:
            shown = self._source.get_formatted_value_at(row, column)
            return number_text(value, shown, form.is_scaled, self._digits_only, points=".")
        try:
            elapsed = timedelta(milliseconds=round(value * 86_400_000))
            if 0 <= value < 1 and not form.is_elapsed:
                return duration_text(elapsed, hour_digits=2)
            if form.is_elapsed or (form.is_time and value < LONGEST_DURATION_DAYS):
                return duration_text(elapsed)
            if 0 < value < 60 and not self._source.date_1904:  # Excel takes 1900 for a leap year
                elapsed += timedelta(days=1)
            return date_text(self._epoch + elapsed)
        except OverflowError:
            return plain_number(value)


@cache
def _format_of(builtin: int | None, code: str) -> _Format:
    if builtin in _LOCAL_DATES:
        return _Format(is_general=False, is_date=True, is_elapsed=builtin == 79)
    if builtin in _LOCAL_PERCENTAGES:
        return _Format(is_general=False, is_local_percentage=True)
    symbols = _LITERAL.sub("", code).lower().replace("general", "0")
    is_date = bool(re.search("[dmyhs]", symbols))
    return _Format(
        is_general=code.lower() in ("general", "@"),
        is_date=is_date,
        is_time=is_date and not re.search("[dye]", symbols) and bool(re.search("[hs]", symbols)),
        is_elapsed="[" in symbols,
        is_scaled=bool(re.search(r"[0#?],+(?![0#?,])", symbols)),
        hides_numbers=bool(re.fullmatch(";+@?", code)),
        hides_text=code == ";;;",
    )


def _unescaped(text: str) -> str:
    """The file writes a control character, such as a carriage return, as _x000D_."""
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return text.replace("\r\n", "\n") if "\r" in text else text
