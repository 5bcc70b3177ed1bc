"""Reads questions from the sheets of a workbook."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice

from reactcli.core.errors import UsageError
from reactcli.media.converter import run_conversion
from reactcli.media.documents import read_cells
from reactcli.media.documents.result import format_ranges
from reactcli.media.documents.workbooks import Sheet, iter_merged_ranges
from reactcli.runs import tables
from reactcli.runs.records import InputRecord, QuestionFile, normalize_name

SheetTable = tuple[Sheet, tables.Header]


def read_workbook(file: QuestionFile, columns: list[str]) -> Iterator[InputRecord]:
    """Yield the records of every visible sheet that has these columns, in the order of the sheets."""
    sheet_tables = _find_tables(file, columns)
    for sheet, header in sheet_tables:
        _check_cells(sheet, header, file, columns)
        _fill_merged_rows(sheet, header)
    if len(sheet_tables) == 1:
        sheet, header = sheet_tables[0]
        yield from _read_sheet(sheet, header, file, "row")
    elif sheet_tables:
        yield from _read_several_sheets(sheet_tables, file)


def _find_tables(file: QuestionFile, columns: list[str]) -> list[SheetTable]:
    workbook = run_conversion(read_cells, file.data, file.name)
    sheets = [sheet for sheet in workbook.sheets if not sheet.is_hidden]
    headers = [(sheet, tables.find_header_in_rows(_read_rows(sheet), columns)) for sheet in sheets]
    found = [(sheet, header) for sheet, header in headers if header]
    if not found:
        first_row = next((cells for sheet in sheets for cells in _read_nonblank_rows(sheet)), [])
        raise tables.missing_column_error(file.name, first_row, columns)
    _, first_header = found[0]
    for sheet, header in headers:
        if header:
            continue
        if _may_hold_questions(sheet, first_header):
            raise UsageError(
                f"{file.name}, sheet {sheet.name!r} seems to hold questions, but no header names the "
                f"column {columns[0]!r}. Add that header, or hide the sheet."
            )
        if sheet.rows:
            file.warn(f"{file.name}, sheet {sheet.name!r} has no column {columns[0]!r}, and is skipped.")
    # A sheet that has only a header is an unused template.
    return [(sheet, header) for sheet, header in found if header.rows_above or _has_data_rows(sheet, header)]


def _has_data_rows(sheet: Sheet, header: tables.Header) -> bool:
    return any(any(cells) for number, cells in _read_rows(sheet) if number > header.line)


def _may_hold_questions(sheet: Sheet, other_header: tables.Header) -> bool:
    """Return whether a sheet without a header looks like more questions rather than notes.

    `other_header` is the header of a sheet that does hold questions.
    """
    rows = list(islice(_read_nonblank_rows(sheet), tables.MAX_HEADER_SEARCH_ROWS))
    question_rows = sum(any(cell.endswith("?") for cell in cells) for cells in rows)
    if question_rows > len(rows) / 2:
        return True
    other_names = other_header.normalized_names
    if len(rows) < 2 or len(rows[0]) != len(other_names):
        return False
    question_column = normalize_name(other_header.names[other_header.question_column])
    names = set(map(normalize_name, rows[0]))
    if len(names) > 1 and len(names - set(other_names)) == 1:  # The same header, with one name changed.
        return True
    if other_names[0] == "id" and all(cells[0].isdecimal() for cells in rows):  # Data rows without a header.
        return True
    return bool(get_close_matches(question_column, names, cutoff=0.8))


def _check_cells(sheet: Sheet, header: tables.Header, file: QuestionFile, columns: list[str]) -> None:
    """Reject questions whose formulas have no saved result, and warn about hidden rows."""
    location = f"{file.name}, sheet {sheet.name!r}"
    needed_names = set(map(normalize_name, columns))
    needed = {index for index, name in enumerate(header.names) if normalize_name(name) in needed_names}
    uncalculated_rows = [row + 1 for row, column in sheet.uncalculated if column in needed]
    if uncalculated_rows:
        raise UsageError(
            f"{location}, row {min(uncalculated_rows)} has a formula that was saved without its result. "
            "Open the file in a spreadsheet, and save it."
        )
    hidden_rows = [row + 1 for row in sheet.hidden_rows if row >= header.line and row in sheet.rows]
    if hidden_rows:
        file.warn(f"{location}: hidden, but asked anyway: {format_ranges('row', hidden_rows)}.")


def _fill_merged_rows(sheet: Sheet, header: tables.Header) -> None:
    """Copy the text of a cell that is merged over several rows into each of those rows."""
    for rows, columns in list(iter_merged_ranges(sheet)):
        text = sheet.rows.get(rows.start, {}).get(columns.start)
        if text and rows.start >= header.line:
            for row in rows:
                if row in sheet.rows:
                    sheet.rows[row][columns.start] = text


def _read_several_sheets(sheet_tables: list[SheetTable], file: QuestionFile) -> Iterator[InputRecord]:
    first_sheet, first_header = sheet_tables[0]
    sheet_by_id: dict[str, str] = {}
    for sheet, header in sheet_tables:
        # A sheet with different columns may be something else, such as the results of an earlier run.
        different = set(header.normalized_names) ^ set(first_header.normalized_names)
        if different:
            raise UsageError(
                f"The sheets {first_sheet.name!r} and {sheet.name!r} of {file.name} both hold questions, but "
                f"only one has the column {min(different)!r}. Give them the same columns, or hide one."
            )
        id_column = next((name for name in header.names if normalize_name(name) == "id"), "")
        for record in _read_sheet(sheet, header, file, f"sheet {sheet.name!r}, row"):
            row_id = record.cells.get(id_column)
            if row_id and sheet_by_id.setdefault(row_id, sheet.name) != sheet.name:
                raise UsageError(
                    f"{file.name}, {record.location} has the id {row_id!r}, which is also used in the sheet "
                    f"{sheet_by_id[row_id]!r}. Give the rows different ids, or hide one of the sheets."
                )
            yield record


def _read_sheet(
    sheet: Sheet, header: tables.Header, file: QuestionFile, row_label: str
) -> Iterator[InputRecord]:
    unnamed_columns = [""] * (sheet.width - len(header.names))
    header = replace(header, names=header.names + unnamed_columns)
    data_rows = ((number, cells) for number, cells in _read_rows(sheet) if number > header.line)
    return tables.build_records(header, data_rows, file, row_label)


def _read_nonblank_rows(sheet: Sheet) -> Iterator[list[str]]:
    """Yield the non-blank cells of each row that has any."""
    for _, cells in _read_rows(sheet):
        nonblank = [cell.strip() for cell in cells if cell.strip()]
        if nonblank:
            yield nonblank


def _read_rows(sheet: Sheet) -> Iterator[tables.NumberedRow]:
    for index, row in sorted(sheet.rows.items()):
        yield index + 1, [row.get(column, "") for column in range(max(row) + 1)]
