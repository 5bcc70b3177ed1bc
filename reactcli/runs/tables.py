"""Questions in a table: its header, and the rows of CSV and TSV."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from reactcli.core.errors import UsageError, suggest
from reactcli.runs.records import INVISIBLE, Input, Record, plain_name

Cells = tuple[int, list[str]]  # a row of a table, and the line on which it starts

ROWS_BEFORE_HEADER = 20


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    above: list[list[str]]  # the rows before it, which are titles
    delimiter: str = ""
    is_spaced: bool = False  # a space follows a delimiter, as in a sentence


def header_among(rows: Iterable[Cells], wanted: list[str]) -> Header | None:
    """The first row that names the wanted columns. A lone name may be a title, and yields to a wider row."""
    above: list[list[str]] = []
    lone = None
    for line, cells in islice((row for row in rows if "".join(row[1]).strip()), ROWS_BEFORE_HEADER):
        names = [cell.strip(INVISIBLE + "\n") for cell in cells]
        has_wanted = set(map(plain_name, names)) >= set(map(plain_name, wanted))
        is_wide = sum(map(bool, names)) > 1
        if lone and not (has_wanted and is_wide and all(map(str.isidentifier, filter(None, names)))):
            break
        if has_wanted and not (above and any(map(str.isdecimal, names))):  # a number under a header is data
            found = Header(line, names, list(above))
            if is_wide:
                return found
            lone = found
        above.append(names)
    return lone


def find_header(given: Input, wanted: list[str], prefers_tabs: bool = False) -> Header | None:
    """Tries each delimiter. The earliest header wins, and of those the widest."""
    csv.field_size_limit(sys.maxsize)
    found = []
    for delimiter in "\t,;|" if prefers_tabs else ",;\t|":
        if header := header_among(_rows(given, delimiter, strict=False), wanted):
            text = next(islice(given.lines(), header.line - 1, None))
            found.append(replace(header, delimiter=delimiter, is_spaced=f"{delimiter} " in text))
    best = min(found, key=lambda header: (header.line, -len(header.names)), default=None)
    for header in found:
        is_under_best = best and len(best.names) == 1 and len(header.above) == len(best.above) + 1
        if is_under_best and len(header.names) > 1 and not header.is_spaced:
            return header
    return best


def require_header(given: Input, wanted: list[str], prefers_tabs: bool) -> Header:
    if header := find_header(given, wanted, prefers_tabs):
        return header
    raise no_header(given, wanted)


def no_header(given: Input, wanted: list[str]) -> UsageError:
    number, first = next(given.filled_lines())
    names = [name.strip('" ') for name in re.split("[,;\t|]", first[:300])]
    return lacking(f"{given.name}, line {number}", names, wanted)


def lacking(where: str, names: list[str], wanted: list[str]) -> UsageError:
    missing = next((name for name in wanted if plain_name(name) not in map(plain_name, names)), wanted[0])
    return UsageError(
        f"{where}: no header names the column {missing!r}. {suggest(missing, names)} "
        "Add a header row, or use --column."
    )


def read_table(given: Input, header: Header) -> Iterator[Record]:
    is_typed = header.delimiter == "\t" and not _has_sound_quotes(given, header)
    rows = _rows(given, header.delimiter, header.line, csv.QUOTE_NONE if is_typed else csv.QUOTE_MINIMAL)
    if len(header.names) == 1 and header.delimiter == ",":
        rows = _with_commas_kept(given, rows)
    elif len(header.names) == 1 and header.delimiter == "\t":
        rows = _with_joins_noted(given, rows)
    return records_under(header, islice(rows, 1, None), given, "line")


def records_under(header: Header, rows: Iterable[Cells], given: Input, unit: str) -> Iterator[Record]:
    named = [plain_name(name) for name in header.names if name]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise UsageError(f"{given.name}, {unit} {header.line}: two columns are named {twice!r}.")
    if any(sum(map(bool, cells)) >= len(named) for cells in header.above):
        given.warn(f"The header of {given.name} is {unit} {header.line}. What stands above it is skipped.")
    width = len(header.names)
    for number, cells in rows:
        cells = [cell.strip() for cell in cells] + [""] * (width - len(cells))
        if any(cells[width:]):
            raise UsageError(
                f"{given.name}, {unit} {number}: it has more cells than the header; "
                f"quote a cell that holds {header.delimiter!r}."
            )
        filled = [cell for cell in cells if cell]
        # Files that were joined repeat their header.
        is_header = len(filled) == len(named) and list(map(plain_name, filled)) == named
        if filled and not is_header:
            pairs = enumerate(zip(header.names, cells, strict=False), 1)
            by_name = {name or f"column {at}": cell for at, (name, cell) in pairs if name or cell}
            yield Record(f"{unit} {number}", by_name, has_decimal_commas=header.delimiter == ";")


def _rows(
    given: Input, delimiter: str, start: int = 1, quoting: int = csv.QUOTE_MINIMAL, strict: bool = True
) -> Iterator[Cells]:
    lines = islice(given.lines(), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]
    line = start
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num
    except csv.Error:
        raise UsageError(f"{given.name}, line {line}: a quote is not closed, or text follows it.") from None


def _has_sound_quotes(given: Input, header: Header) -> bool:
    """A spreadsheet quotes the cells of a TSV as those of a CSV. To a person, a quote is just a character."""
    with suppress(UsageError):
        cells = (cell for _, row in _rows(given, "\t", header.line) for cell in row)
        has_joined_rows = any("\n" in cell and "\t" in cell for cell in cells)
        return not has_joined_rows
    return False


def _with_joins_noted(given: Input, rows: Iterator[Cells]) -> Iterator[Cells]:
    """With no tab to go by, two stray quotes look just like a cell of several lines."""
    for number, cells in rows:
        if cells and "\n" in cells[0]:
            given.warn(f"{given.name}, line {number}: the lines between quotes are read as one question.")
        yield number, cells


def _with_commas_kept(given: Input, rows: Iterator[Cells]) -> Iterator[Cells]:
    """In a table of one column, a comma with a space after it is part of the question."""
    lines = enumerate(given.lines(), 1)
    for number, cells in rows:
        if len(cells) > 1:
            text = next(line for at, line in lines if at == number)
            if not (text.startswith('"') or re.search(r",\S", text)):
                cells = [text.strip().rstrip(",")]
        yield number, cells
