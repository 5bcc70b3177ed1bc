"""Questions in an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import openpyxl

from reactcli.core.errors import UsageError
from reactcli.runs import tables
from reactcli.runs.records import Input, Record

MAX_UNPACKED_BYTES = 1_000_000_000

_DECORATION = re.compile(r'"[^"]*"|\[[^]]*\]|[_*\\].|[$€£ ]|;.*')  # of a number format
_PLAIN_FORMAT = re.compile(r"(?:#[#,]*)?(0+)(?:\.(0+))?(%?)")


def read_sheet(given: Input, wanted: list[str]) -> Iterator[Record]:
    """The rows of the first visible sheet that has the wanted columns."""
    try:
        sheets = [sheet for sheet in _open(given).worksheets if sheet.sheet_state == "visible"]
        found = [(sheet, header) for sheet in sheets if (header := tables.header_among(_rows(sheet), wanted))]
        if not found:
            first = next((cells for _, cells in _rows(sheets[0]) if any(cells)), [])
            raise tables.lacking(given.name, list(filter(None, first)), wanted)
        sheet, header = found[0]
        if len(found) > 1:
            given.warn(f"Several sheets of {given.name} hold questions. Only {sheet.title!r} is read.")
        width = max(len(cells) for _, cells in _rows(sheet))  # a column need not have a name
        header = replace(header, names=header.names + [""] * (width - len(header.names)))
        yield from tables.records_under(
            header, (row for row in _rows(sheet) if row[0] > header.line), given, "row"
        )
    except UsageError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise UsageError(f"{given.name} cannot be read as an Excel workbook: {error}.") from None


def _open(given: Input) -> Any:
    with zipfile.ZipFile(io.BytesIO(given.data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UsageError(
                f"{given.name} is over the limit of {MAX_UNPACKED_BYTES // 10**6:,} MB, unpacked."
            )
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
    return openpyxl.load_workbook(io.BytesIO(given.data), read_only=True, data_only=True)


def _rows(sheet: Any) -> Iterator[tables.Cells]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell.value, cell.number_format) for cell in cells]


def _text(value: object, number_format: str) -> str:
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
