"""Questions in a workbook."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice

from reactcli.core.errors import UsageError
from reactcli.media.converter import run_conversion
from reactcli.media.documents import read_cells
from reactcli.media.documents.result import numbered
from reactcli.media.documents.workbooks import Sheet, merged_within_table
from reactcli.runs import tables
from reactcli.runs.records import Input, Record, plain_name

Table = tuple[Sheet, tables.Header]


def read_workbook(given: Input, wanted: list[str]) -> Iterator[Record]:
    """The rows of every visible sheet that has the wanted columns, in the order of the sheets."""
    found = _find_tables(given, wanted)
    for sheet, header in found:
        _check_cells(sheet, header, given, wanted)
        _fill_merged_rows(sheet, header)
    if len(found) == 1:
        yield from _records(*found[0], given, "row")
    elif found:
        yield from _records_of_several(found, given)


def _find_tables(given: Input, wanted: list[str]) -> list[Table]:
    workbook = run_conversion(read_cells, given.data, given.name)
    sheets = [sheet for sheet in workbook.sheets if not sheet.is_hidden]
    headers = [(sheet, tables.header_among(_rows(sheet), wanted)) for sheet in sheets]
    found = [(sheet, header) for sheet, header in headers if header]
    if not found:
        first = next((cells for sheet in sheets for cells in _filled_rows(sheet)), [])
        raise tables.lacking(given.name, first, wanted)
    for sheet, header in headers:
        if not header and _may_hold_questions(sheet, found[0][1]):
            raise UsageError(
                f"{given.name}, sheet {sheet.name!r} seems to hold questions, but no header names the "
                f"column {wanted[0]!r}. Add that header, or hide the sheet."
            )
        if not header and sheet.rows:
            given.warn(f"{given.name}, sheet {sheet.name!r} has no column {wanted[0]!r}, and is skipped.")
    # A sheet that has only a header is an unused template.
    return [
        (sheet, header)
        for sheet, header in found
        if header.above or any(any(cells) for number, cells in _rows(sheet) if number > header.line)
    ]


def _may_hold_questions(sheet: Sheet, other: tables.Header) -> bool:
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


def _check_cells(sheet: Sheet, header: tables.Header, given: Input, wanted: list[str]) -> None:
    where = f"{given.name}, sheet {sheet.name!r}"
    needed = {at for at, name in enumerate(header.names) if plain_name(name) in map(plain_name, wanted)}
    if lacking := [row + 1 for row, column in sheet.uncalculated if column in needed]:
        raise UsageError(
            f"{where}, row {min(lacking)} has a formula that was saved without its result. "
            "Open the file in a spreadsheet, and save it."
        )
    if hidden := [row + 1 for row in sheet.hidden_rows if row >= header.line and row in sheet.rows]:
        given.warn(f"{where}: hidden, and asked all the same: {numbered('row', hidden)}.")


def _fill_merged_rows(sheet: Sheet, header: tables.Header) -> None:
    """A cell that is merged over several rows belongs to each of them."""
    for rows, columns in list(merged_within_table(sheet)):
        if rows.start >= header.line and (text := sheet.rows.get(rows.start, {}).get(columns.start)):
            for row in filter(sheet.rows.__contains__, rows):
                sheet.rows[row][columns.start] = text


def _records_of_several(found: list[Table], given: Input) -> Iterator[Record]:
    first, first_header = found[0]
    sheet_of_id: dict[str, str] = {}
    for sheet, header in found:
        # With other columns it may be something else, such as the results of an earlier run.
        if different := set(header.plain_names) ^ set(first_header.plain_names):
            raise UsageError(
                f"The sheets {first.name!r} and {sheet.name!r} of {given.name} both hold questions, but "
                f"only one has the column {min(different)!r}. Give them the same columns, or hide one."
            )
        id_column = next((name for name in header.names if plain_name(name) == "id"), "")
        for record in _records(sheet, header, given, f"sheet {sheet.name!r}, row"):
            row_id = record.cells.get(id_column)
            if row_id and sheet_of_id.setdefault(row_id, sheet.name) != sheet.name:
                raise UsageError(
                    f"{given.name}, {record.place} has the id {row_id!r}, as has a row of the sheet "
                    f"{sheet_of_id[row_id]!r}. Give them different ids, or hide one of the sheets."
                )
            yield record


def _records(sheet: Sheet, header: tables.Header, given: Input, unit: str) -> Iterator[Record]:
    header = replace(header, names=header.names + [""] * (sheet.width - len(header.names)))  # unnamed columns
    return tables.records_under(header, (row for row in _rows(sheet) if row[0] > header.line), given, unit)


def _filled_rows(sheet: Sheet) -> Iterator[list[str]]:
    """Without empty rows and empty cells."""
    for _, cells in _rows(sheet):
        if filled := [cell.strip() for cell in cells if cell.strip()]:
            yield filled


def _rows(sheet: Sheet) -> Iterator[tables.Cells]:
    for number, row in sorted(sheet.rows.items()):
        yield number + 1, [row.get(column, "") for column in range(max(row) + 1)]
