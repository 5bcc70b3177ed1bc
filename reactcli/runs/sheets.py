"""Questions in an Excel workbook."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.media.office import checked_members
from reactcli.media.workbooks import cell_text, open_workbook, rows_of
from reactcli.runs import tables
from reactcli.runs.records import Input, Record


def read_sheet(given: Input, wanted: list[str]) -> Iterator[Record]:
    """The rows of the first visible sheet that has the wanted columns."""
    try:
        checked_members(given.data, given.name)
        sheets = [sheet for sheet in open_workbook(given.data).worksheets if sheet.sheet_state == "visible"]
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


def _rows(sheet: Any) -> Iterator[tables.Cells]:
    for number, cells in enumerate(rows_of(sheet), 1):
        yield number, [cell_text(cell.value, cell.number_format) for cell in cells]
