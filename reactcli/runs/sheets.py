"""Questions in an Excel workbook."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.media.office import checked_members
from reactcli.media.workbooks import cell_text, open_workbook, rows_of
from reactcli.runs import tables
from reactcli.runs.records import Input, Record, plain_name

Table = tuple[Any, tables.Header]  # a sheet and its header


def read_workbook(given: Input, wanted: list[str]) -> Iterator[Record]:
    """The rows of every visible sheet that has the wanted columns, in the order of the sheets."""
    try:
        checked_members(given.data, given.name)
        found = _find_tables(given, wanted)
        if len(found) == 1:
            yield from _records(*found[0], given, "row")
        elif found:
            yield from _records_of_several(found, given)
    except UsageError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise UsageError(f"{given.name} cannot be read as an Excel workbook: {error}.") from None


def _find_tables(given: Input, wanted: list[str]) -> list[Table]:
    sheets = [sheet for sheet in open_workbook(given.data).worksheets if sheet.sheet_state == "visible"]
    headers = [(sheet, tables.header_among(_rows(sheet), wanted)) for sheet in sheets]
    found = [(sheet, header) for sheet, header in headers if header]
    if not found:
        first = next(_filled_rows(sheets[0]), [])
        raise tables.lacking(given.name, first, wanted)
    for sheet, header in headers:
        if not header and _may_hold_questions(sheet, found[0][1]):
            raise UsageError(
                f"{given.name}, sheet {sheet.title!r} seems to hold questions, but no header names the "
                f"column {wanted[0]!r}. Add that header, or hide the sheet."
            )
    # A sheet that has only a header is an unused template.
    return [
        (sheet, header)
        for sheet, header in found
        if header.above or any(any(cells) for number, cells in _rows(sheet) if number > header.line)
    ]


def _may_hold_questions(sheet: Any, other: tables.Header) -> bool:
    """Whether a sheet without the header looks like more questions, and not like notes."""
    rows = list(islice(_filled_rows(sheet), tables.ROWS_BEFORE_HEADER))
    questions = sum(any(cell.endswith("?") for cell in cells) for cells in rows)
    if questions > len(rows) / 2:
        return True
    if len(rows) < 2 or len(rows[0]) != len(other.plain_names):
        return False
    wanted = plain_name(other.names[other.question_column])
    names = set(map(plain_name, rows[0]))
    if len(names) > 1 and len(names - set(other.plain_names)) == 1:  # the same header, with one name changed
        return True
    if other.plain_names[0] == "id" and all(cells[0].isdecimal() for cells in rows):  # rows with no header
        return True
    return bool(get_close_matches(wanted, names, cutoff=0.8))


def _records_of_several(found: list[Table], given: Input) -> Iterator[Record]:
    first, first_header = found[0]
    sheet_of_id: dict[str, str] = {}
    for sheet, header in found:
        # With other columns it may be something else, such as the results of an earlier run.
        if different := set(header.plain_names) ^ set(first_header.plain_names):
            raise UsageError(
                f"The sheets {first.title!r} and {sheet.title!r} of {given.name} both hold questions, but "
                f"only one has the column {min(different)!r}. Give them the same columns, or hide one."
            )
        id_column = next((name for name in header.names if plain_name(name) == "id"), "")
        for record in _records(sheet, header, given, f"sheet {sheet.title!r}, row"):
            row_id = record.cells.get(id_column)
            if row_id and sheet_of_id.setdefault(row_id, sheet.title) != sheet.title:
                raise UsageError(
                    f"{given.name}, {record.place} has the id {row_id!r}, as has a row of the sheet "
                    f"{sheet_of_id[row_id]!r}. Give them different ids, or hide one of the sheets."
                )
            yield record


def _records(sheet: Any, header: tables.Header, given: Input, unit: str) -> Iterator[Record]:
    width = max(len(cells) for _, cells in _rows(sheet))  # a column need not have a name
    header = replace(header, names=header.names + [""] * (width - len(header.names)))
    return tables.records_under(header, (row for row in _rows(sheet) if row[0] > header.line), given, unit)


def _filled_rows(sheet: Any) -> Iterator[list[str]]:
    """Without empty rows and empty cells."""
    for _, cells in _rows(sheet):
        if filled := [cell.strip() for cell in cells if cell.strip()]:
            yield filled


def _rows(sheet: Any) -> Iterator[tables.Cells]:
    for number, cells in enumerate(rows_of(sheet), 1):
        yield number, [cell_text(cell.value, cell.number_format) for cell in cells]
