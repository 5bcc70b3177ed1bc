"""A format-independent workbook, which renders each of its visible sheets as CSV."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from reactcli.core.errors import UsageError
from reactcli.media.documents.result import ConvertedDocument, format_merged_cell, format_ranges

MAX_CELLS = 10_000_000

Row = dict[int, str]  # the cells that are not empty, by column


@dataclass
class Sheet:
    """One sheet of a workbook. Rows and columns are numbered from 0."""

    name: str
    is_hidden: bool = False
    rows: dict[int, Row] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[tuple[range, range]] = field(default_factory=list)  # the rows and columns of each merge
    uncalculated: set[tuple[int, int]] = field(default_factory=set)  # formula cells with no saved result
    annotations: list[str] = field(default_factory=list)  # comments, text boxes and page headers

    @property
    def width(self) -> int:
        return max((max(row) + 1 for row in self.rows.values() if row), default=0)


@dataclass
class Workbook:
    name: str
    sheets: list[Sheet]
    notes: list[str] = field(default_factory=list)

    def check_size(self) -> None:
        count = 0
        for sheet in self.sheets:
            count += sum(max(row) + 1 for row in sheet.rows.values() if row)
            count += sum(len(rows) * len(columns) for rows, columns in iter_merged_ranges(sheet))
        if count > MAX_CELLS:
            raise build_cell_limit_error(self.name)

    def to_text(self) -> ConvertedDocument:
        self.check_size()
        text = io.StringIO()
        notes = []
        for sheet in self.sheets:
            if sheet.is_hidden:
                notes.append(f"The hidden sheet {sheet.name!r} is left out.")
                continue
            notes += _build_sheet_notes(sheet)
            _fill_merged_cells(sheet)
            text.write(f"[sheet {sheet.name}]\n")
            csv.writer(text, lineterminator="\n").writerows(_iter_visible_rows(sheet))
            text.writelines(f"{annotation}\n" for annotation in sheet.annotations)
        return ConvertedDocument(text.getvalue(), notes + self.notes)


def build_cell_limit_error(name: str) -> UsageError:
    return UsageError(f"{name} is over the limit of {MAX_CELLS:,} cells. Pass a part of it.")


def format_column_name(column: int) -> str:
    """Return the letters of a column, such as "A" for 0 and "AA" for 26."""
    quotient, letter = divmod(column, 26)
    prefix = format_column_name(quotient - 1) if quotient else ""
    return prefix + chr(ord("A") + letter)


def iter_merged_ranges(sheet: Sheet) -> Iterator[tuple[range, range]]:
    """Yield the rows and columns of each merge, limited to the used area of the sheet.

    A merge can extend to the edge of the sheet, far beyond the last filled cell.
    """
    height = max(sheet.rows, default=-1) + 1
    width = sheet.width
    for rows, columns in sheet.merged:
        yield range(rows.start, min(rows.stop, height)), range(columns.start, min(columns.stop, width))


def _build_sheet_notes(sheet: Sheet) -> Iterator[str]:
    """Yield notes about a sheet's hidden rows and columns, and about formulas that have no result."""
    rows = [number + 1 for number in sheet.hidden_rows if sheet.rows.get(number)]
    columns: set[int] = set()
    if sheet.hidden_columns:
        columns = sheet.hidden_columns & set().union(*sheet.rows.values())
    hidden = []
    if rows:
        hidden.append(format_ranges("row", rows))
    if columns:
        names = [format_column_name(column) for column in sorted(columns)]
        more = " and more" if len(names) > 20 else ""
        hidden.append(f"{'column' if len(names) == 1 else 'columns'} {', '.join(names[:20])}{more}")
    if hidden:
        listed = " and ".join(hidden)
        yield f"Hidden in the sheet {sheet.name!r} and left out: {listed}. Totals may count them."
    if sheet.uncalculated:
        yield "Formulas that were saved without a result stand as they are written."


def _fill_merged_cells(sheet: Sheet) -> None:
    for all_rows, all_columns in list(iter_merged_ranges(sheet)):
        text = sheet.rows.get(all_rows.start, {}).get(all_columns.start)
        if not text:
            continue
        rows = [row for row in all_rows if row not in sheet.hidden_rows]
        columns = [column for column in all_columns if column not in sheet.hidden_columns]
        for row in rows:
            covered = format_merged_cell(text, "left" if row == rows[0] else "above")
            sheet.rows.setdefault(row, {}).update(dict.fromkeys(columns, covered))
        if rows and columns:
            sheet.rows[rows[0]][columns[0]] = text


def _iter_visible_rows(sheet: Sheet) -> Iterator[list[str]]:
    for number in sorted(sheet.rows.keys() - sheet.hidden_rows):
        row = sheet.rows[number]
        columns = range(max(row, default=-1) + 1)
        cells = [row.get(column, "") for column in columns if column not in sheet.hidden_columns]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield cells
