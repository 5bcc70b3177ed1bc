"""A workbook of any format, and its text: each visible sheet as CSV."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from reactcli.core.errors import UsageError
from reactcli.media.documents.result import Converted, merged_cell, numbered

MAX_CELLS = 10_000_000

Row = dict[int, str]  # the cells that are not empty, by column


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    name: str
    is_hidden: bool = False
    rows: dict[int, Row] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[tuple[range, range]] = field(default_factory=list)  # the rows and columns of each
    uncalculated: set[tuple[int, int]] = field(default_factory=set)  # the places of formulas with no result
    extras: list[str] = field(default_factory=list)  # comments and text boxes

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
            count += sum(len(rows) * len(columns) for rows, columns in merged_within_table(sheet))
        if count > MAX_CELLS:
            raise too_many_cells(self.name)

    def as_text(self) -> Converted:
        self.check_size()
        text, notes = io.StringIO(), []
        for sheet in self.sheets:
            if sheet.is_hidden:
                notes.append(f"The hidden sheet {sheet.name!r} is left out.")
                continue
            notes += _notes_on(sheet)
            _fill_merged_cells(sheet)
            text.write(f"[sheet {sheet.name}]\n")
            csv.writer(text, lineterminator="\n").writerows(_visible_rows(sheet))
            text.writelines(f"{extra}\n" for extra in sheet.extras)
        return Converted(text.getvalue(), notes + self.notes)


def too_many_cells(name: str) -> UsageError:
    return UsageError(f"{name} is over the limit of {MAX_CELLS:,} cells. Pass a part of it.")


def column_name(column: int) -> str:
    before, letter = divmod(column, 26)
    return (column_name(before - 1) if before else "") + chr(ord("A") + letter)


def merged_within_table(sheet: Sheet) -> Iterator[tuple[range, range]]:
    """A merge may run to the edge of the sheet, far beyond its last cell."""
    height, width = max(sheet.rows, default=-1) + 1, sheet.width
    for rows, columns in sheet.merged:
        yield range(rows.start, min(rows.stop, height)), range(columns.start, min(columns.stop, width))


def _notes_on(sheet: Sheet) -> Iterator[str]:
    rows = [number + 1 for number in sheet.hidden_rows if sheet.rows.get(number)]
    columns = sheet.hidden_columns and sheet.hidden_columns & set().union(*sheet.rows.values())
    hidden = []
    if rows:
        hidden.append(numbered("row", rows))
    if columns:
        names = [column_name(column) for column in sorted(columns)]
        more = " and more" if len(names) > 20 else ""
        hidden.append(f"{'column' if len(names) == 1 else 'columns'} {', '.join(names[:20])}{more}")
    if hidden:
        listed = " and ".join(hidden)
        yield f"Hidden in the sheet {sheet.name!r} and left out: {listed}. Totals may count them."
    if sheet.uncalculated:
        yield "Formulas that were saved without a result stand as they are written."


def _fill_merged_cells(sheet: Sheet) -> None:
    for all_rows, all_columns in list(merged_within_table(sheet)):
        if not (text := sheet.rows.get(all_rows.start, {}).get(all_columns.start)):
            continue
        rows = [row for row in all_rows if row not in sheet.hidden_rows]
        columns = [column for column in all_columns if column not in sheet.hidden_columns]
        for row in rows:
            covered = merged_cell(text, "left" if row == rows[0] else "above")
            sheet.rows.setdefault(row, {}).update(dict.fromkeys(columns, covered))
        if rows and columns:
            sheet.rows[rows[0]][columns[0]] = text


def _visible_rows(sheet: Sheet) -> Iterator[list[str]]:
    for number in sorted(sheet.rows.keys() - sheet.hidden_rows):
        row = sheet.rows[number]
        columns = range(max(row, default=-1) + 1)
        cells = [row.get(column, "") for column in columns if column not in sheet.hidden_columns]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield cells
