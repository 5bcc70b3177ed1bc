"""Questions in a table: its header, and the rows of CSV and TSV."""

import csv
import re
import sys
from collections import Counter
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
    above: list[list[str]]  # the rows before it, without the empty ones
    question_column: int  # the index of the first wanted column
    delimiter: str = ""
    is_spaced: bool = False  # a space follows a delimiter, as in a sentence

    @property
    def plain_names(self) -> list[str]:
        return [plain_name(name) for name in self.names if name]


def header_among(rows: Iterable[Cells], wanted: list[str]) -> Header | None:
    """The first row that names the wanted columns. A lone name may be a title, and yields to a wider row."""
    above: list[list[str]] = []
    lone = None
    for line, cells in islice((row for row in rows if "".join(row[1]).strip()), ROWS_BEFORE_HEADER):
        names = [cell.strip(INVISIBLE + "\n") for cell in cells]
        plain_names = list(map(plain_name, names))
        has_wanted = set(plain_names) >= set(map(plain_name, wanted))
        is_wide = sum(map(bool, names)) > 1
        if lone and not (has_wanted and is_wide and all(map(str.isidentifier, filter(None, names)))):
            break
        if has_wanted and not (above and any(map(str.isdecimal, names))):  # a number under a header is data
            found = Header(line, names, list(above), plain_names.index(plain_name(wanted[0])))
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
        rows = _without_joined_lines(given, rows)
    return records_under(header, islice(rows, 1, None), given, "line")


def records_under(header: Header, rows: Iterable[Cells], given: Input, unit: str) -> Iterator[Record]:
    """`unit` comes before a row's number in messages, as "line" does."""
    named = header.plain_names
    for name, count in Counter(named).items():
        if count > 1:
            raise UsageError(f"{given.name}, {unit} {header.line}: two columns are named {name!r}.")
    _check_rows_above(header, given, unit)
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


def _check_rows_above(header: Header, given: Input, unit: str) -> None:
    """Titles are skipped. A row that may be a question is refused, as when sorting has moved the header."""
    where = f"{given.name}, {unit} {header.line}"
    for cells in header.above:
        if _may_be_question(cells, header):
            raise UsageError(
                f"{where} is the header, but {cells[header.question_column][:60]!r} above it may be "
                "a question. Move the header to the top, or delete what stands above it."
            )
    if header.above and len(header.plain_names) == 1:
        given.warn(f"{where} is the header. The title above it is skipped.")


def _may_be_question(cells: list[str], header: Header) -> bool:
    text = cells[header.question_column] if header.question_column < len(cells) else ""
    is_comment_or_label = cells[0].startswith("#") or cells[0].endswith(":")
    if not text or is_comment_or_label:
        return False
    if text.endswith(("?", "？", "؟")):
        return True
    filled, width = sum(map(bool, cells)), len(header.plain_names)
    is_set_apart = header.line > len(header.above) + 1  # by an empty row
    if width == 1:
        return len(header.above) > 1 and not is_set_apart
    return filled >= width or (filled > 1 and not is_set_apart)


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


def _without_joined_lines(given: Input, rows: Iterator[Cells]) -> Iterator[Cells]:
    """With no tab to go by, two stray quotes look just like a cell of several lines."""
    for number, cells in rows:
        if cells and "\n" in cells[0]:
            raise UsageError(
                f"{given.name}, line {number}: the lines between quotes may be one question or several. "
                "For one, add --format csv. For several, delete the header and add --format lines."
            )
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
