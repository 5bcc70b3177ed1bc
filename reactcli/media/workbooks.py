"""The cells of an Excel workbook, as they are shown."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from reactcli.core.errors import UsageError, Warn

MAX_CELLS = 10_000_000

_DECORATION = re.compile(r'"[^"]*"|\[[^]]*\]|[_*\\].|[$€£ ]|;.*')  # of a number format
_UNIT = re.compile(r'"([^"]*)"|\[\$([^]-]*)[^]]*\]|[_*].|([$€£¥₹])')
_PLAIN_FORMAT = re.compile(r"(?:#[#,]*)?(0+)(?:\.(0+))?(%?)")


def open_workbook(data: bytes, with_formulas: bool = False) -> Any:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
    return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=not with_formulas)


def rows_of(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    yield from sheet.iter_rows()


def workbook_text(data: bytes, name: str, warn: Warn) -> str:
    """Each visible sheet as CSV, under its name."""
    text, count = io.StringIO(), 0
    writer = csv.writer(text, lineterminator="\n")
    sheets = zip(open_workbook(data).worksheets, open_workbook(data, True).worksheets, strict=True)
    for sheet, as_written in sheets:
        if sheet.sheet_state != "visible":
            warn(f"The hidden sheet {sheet.title!r} of {name} is left out.")
            continue
        text.write(f"[sheet {sheet.title}]\n")
        for cells in _shown_rows(sheet, as_written):
            if (count := count + len(cells) + 1) > MAX_CELLS:
                raise UsageError(f"{name} is over the limit of {MAX_CELLS:,} cells. Pass a part of it.")
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                writer.writerow(cells)
    return text.getvalue()


def _shown_rows(sheet: Any, as_written: Any) -> Iterator[list[str]]:
    """A formula that no program has worked out yet stands as it is written."""
    formulas = enumerate(rows_of(as_written))  # read only as far as a cell with no value calls for
    for number, cells in enumerate(rows_of(sheet)):
        shown = [
            _exact_text(cell.value, cell.number_format) if cell is not EMPTY_CELL else "" for cell in cells
        ]
        unknown = [at for at, cell in enumerate(cells) if cell is not EMPTY_CELL and _has_no_value(cell)]
        if unknown:
            written = next(row for at, row in formulas if at == number)
            for at in unknown:
                formula = getattr(written[at].value, "text", written[at].value)  # an array's is an object
                shown[at] = formula if isinstance(formula, str) else ""
        yield shown


def _exact_text(value: object, number_format: str) -> str:
    """What the cell shows, with its unit, and with the digits that its format hides, since sums use those."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or number_format == "General":
        return cell_text(value, number_format)
    is_share = "%" in _DECORATION.sub("", number_format)
    shown = cell_text(value, number_format)
    exact = f"{value * 100:.15g}%" if is_share else f"{value:.15g}"
    if isinstance(value, int) and not is_share:
        exact = str(value)
    if Decimal(shown.rstrip("%")) != Decimal(exact.rstrip("%")):
        shown = exact
    units = ("".join(found).strip() for found in _UNIT.findall(number_format.partition(";")[0]))
    return " ".join(filter(None, [shown, *units]))


def _has_no_value(cell: Any) -> bool:
    """A formula that gave an empty text has the type of a text."""
    return cell.value is None and cell.data_type == "n"


def cell_text(value: object, number_format: str) -> str:
    """What the cell shows."""
    match value:
        case None:
            return ""
        case int() | float() if not isinstance(value, bool):
            return _number(value, number_format)
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)


def _number(value: float, number_format: str) -> str:
    digits = f"{value:.15g}" if isinstance(value, float) else str(value)  # a spreadsheet keeps 15
    plain = _PLAIN_FORMAT.fullmatch(_DECORATION.sub("", number_format))
    if not plain:
        return digits
    whole, decimals, percent = plain.groups("")
    number = Decimal(digits) * 100 if percent else Decimal(digits)
    width = len(whole) + len(decimals) + bool(decimals)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{number:0{width}.{len(decimals)}f}{percent}"
