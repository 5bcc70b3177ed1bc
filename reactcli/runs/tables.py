"""Reads questions from a table: finds the header, and parses the rows of CSV and TSV files."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from reactcli.core.errors import UsageError, suggest
from reactcli.runs.records import INVISIBLE_CHARACTERS, InputRecord, QuestionFile, normalize_name

NumberedRow = tuple[int, list[str]]  # The line on which a row starts, and the row's cells.

MAX_HEADER_SEARCH_ROWS = 20


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    rows_above: list[list[str]]  # The non-blank rows before the header.
    question_column: int  # The index of the first column that makes up the question.
    delimiter: str = ""
    has_space_after_delimiter: bool = False  # Such a line may be a sentence rather than a header.

    @property
    def normalized_names(self) -> list[str]:
        return [normalize_name(name) for name in self.names if name]


def find_header_in_rows(rows: Iterable[NumberedRow], columns: list[str]) -> Header | None:
    """Return the first row that names all of `columns`, or None if no row near the top does.

    A row with a single name may be a title, so a wider header directly below it is preferred.
    """
    rows_above: list[list[str]] = []
    single_name_header = None
    nonblank_rows = ((line, cells) for line, cells in rows if "".join(cells).strip())
    for line, cells in islice(nonblank_rows, MAX_HEADER_SEARCH_ROWS):
        names = [cell.strip(INVISIBLE_CHARACTERS + "\n") for cell in cells]
        normalized = list(map(normalize_name, names))
        has_columns = set(normalized) >= set(map(normalize_name, columns))
        is_wide = sum(map(bool, names)) > 1
        has_only_identifiers = all(name.isidentifier() for name in names if name)
        if single_name_header and not (has_columns and is_wide and has_only_identifiers):
            break
        # Below another row, a row that contains a number is data.
        is_data = bool(rows_above) and any(name.isdecimal() for name in names)
        if has_columns and not is_data:
            header = Header(line, names, list(rows_above), normalized.index(normalize_name(columns[0])))
            if is_wide:
                return header
            single_name_header = header
        rows_above.append(names)
    return single_name_header


def find_header(file: QuestionFile, columns: list[str], prefers_tabs: bool = False) -> Header | None:
    """Try each delimiter, and return the earliest header (the widest, in a tie), or None."""
    csv.field_size_limit(sys.maxsize)
    delimiters = "\t,;|" if prefers_tabs else ",;\t|"
    candidates = []
    for delimiter in delimiters:
        if header := find_header_in_rows(_parse_rows(file, delimiter, strict=False), columns):
            text = next(islice(file.lines(), header.line - 1, None))
            has_space = f"{delimiter} " in text
            candidates.append(replace(header, delimiter=delimiter, has_space_after_delimiter=has_space))
    best = min(candidates, key=lambda header: (header.line, -len(header.names)), default=None)
    if best and len(best.names) == 1:  # A single name may be a title above the real header.
        for header in candidates:
            is_directly_below = len(header.rows_above) == len(best.rows_above) + 1
            if is_directly_below and len(header.names) > 1 and not header.has_space_after_delimiter:
                return header
    return best


def require_header(file: QuestionFile, columns: list[str], prefers_tabs: bool) -> Header:
    if header := find_header(file, columns, prefers_tabs):
        return header
    raise missing_header_error(file, columns)


def missing_header_error(file: QuestionFile, columns: list[str]) -> UsageError:
    number, first_line = next(file.nonblank_lines())
    return missing_column_error(f"{file.name}, line {number}", guess_cells(first_line), columns)


def guess_cells(line: str) -> list[str]:
    """Split the start of a line whose delimiter is unknown at every possible delimiter."""
    return [cell.strip('" ') for cell in re.split("[,;\t|]", line[:300])]


class MissingColumnError(UsageError):
    """No header of a table names a column that the questions need."""


def missing_column_error(location: str, names: list[str], columns: list[str]) -> UsageError:
    """Return the error for a header that has `names` but needs `columns`."""
    present = set(map(normalize_name, names))
    missing = next((column for column in columns if normalize_name(column) not in present), columns[0])
    return MissingColumnError(
        f"{location}: no header names the column {missing!r}. {suggest(missing, names)} "
        "Add a header row, or use --column."
    )


def read_table(file: QuestionFile, header: Header) -> Iterator[InputRecord]:
    has_literal_quotes = header.delimiter == "\t" and not _has_valid_quoting(file, header)
    quoting = csv.QUOTE_NONE if has_literal_quotes else csv.QUOTE_MINIMAL
    rows = _parse_rows(file, header.delimiter, header.line, quoting)
    if len(header.names) == 1 and header.delimiter == ",":
        rows = _rejoin_commas(file, rows)
    elif len(header.names) == 1 and header.delimiter == "\t":
        rows = _reject_multiline_cells(file, rows)
    return build_records(header, islice(rows, 1, None), file, "line")


def build_records(
    header: Header, rows: Iterable[NumberedRow], file: QuestionFile, row_label: str
) -> Iterator[InputRecord]:
    """Yield a record for each data row. `row_label`, such as "line", precedes row numbers in messages."""
    normalized_names = header.normalized_names
    for name, count in Counter(normalized_names).items():
        if count > 1:
            raise UsageError(f"{file.name}, {row_label} {header.line}: two columns are named {name!r}.")
    _check_rows_above(header, file, row_label)
    width = len(header.names)
    for number, cells in rows:
        cells = [cell.strip() for cell in cells] + [""] * (width - len(cells))
        if any(cells[width:]):
            raise UsageError(
                f"{file.name}, {row_label} {number}: the row has more cells than the header; "
                f"quote a cell that contains {header.delimiter!r}."
            )
        nonblank = [cell for cell in cells if cell]
        if not nonblank:
            continue
        if len(nonblank) == len(normalized_names) and list(map(normalize_name, nonblank)) == normalized_names:
            continue  # Concatenated files repeat their header.
        by_name = {}
        for position, (name, cell) in enumerate(zip(header.names, cells, strict=False), 1):
            if name or cell:
                by_name[name or f"column {position}"] = cell
        yield InputRecord(f"{row_label} {number}", by_name, has_decimal_commas=header.delimiter == ";")


def _check_rows_above(header: Header, file: QuestionFile, row_label: str) -> None:
    """Raise UsageError if a row above the header may be a question, as when sorting moved the header.

    Any other row above the header is a title, and is skipped.
    """
    location = f"{file.name}, {row_label} {header.line}"
    for cells in header.rows_above:
        if _may_be_question(cells, header):
            raise UsageError(
                f"{location} is the header, but {cells[header.question_column][:60]!r} above it may be "
                "a question. Move the header to the top, or delete the rows above it."
            )
    if header.rows_above and len(header.normalized_names) == 1:
        file.warn(f"{location} is the header. The title above it is skipped.")


def _may_be_question(cells: list[str], header: Header) -> bool:
    text = cells[header.question_column] if header.question_column < len(cells) else ""
    is_comment_or_label = cells[0].startswith("#") or cells[0].endswith(":")
    if not text or is_comment_or_label:
        return False
    if text.endswith(("?", "？", "؟")):
        return True
    nonblank_count = sum(map(bool, cells))
    width = len(header.normalized_names)
    has_blank_row_above_header = header.line > len(header.rows_above) + 1
    if width == 1:
        return len(header.rows_above) > 1 and not has_blank_row_above_header
    return nonblank_count >= width or (nonblank_count > 1 and not has_blank_row_above_header)


def _parse_rows(
    file: QuestionFile, delimiter: str, start: int = 1, quoting: int = csv.QUOTE_MINIMAL, strict: bool = True
) -> Iterator[NumberedRow]:
    lines = islice(file.lines(), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]
    line = start
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num
    except csv.Error:
        raise UsageError(f"{file.name}, line {line}: a quote is not closed, or text follows it.") from None


def _has_valid_quoting(file: QuestionFile, header: Header) -> bool:
    """Return whether a TSV file uses CSV-style quoting, as a spreadsheet writes it.

    In a TSV file that was typed by hand, a quote is an ordinary character.
    """
    with suppress(UsageError):
        cells = (cell for _, row in _parse_rows(file, "\t", header.line) for cell in row)
        has_joined_rows = any("\n" in cell and "\t" in cell for cell in cells)
        return not has_joined_rows
    return False


def _reject_multiline_cells(file: QuestionFile, rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield the rows of a one-column TSV file, and raise UsageError at a cell of several lines.

    Without any tabs, such a cell cannot be distinguished from two stray quotes.
    """
    for number, cells in rows:
        if cells and "\n" in cells[0]:
            raise UsageError(
                f"{file.name}, line {number}: the lines between quotes may be one question or several. "
                "For one, add --format csv. For several, delete the header and add --format lines."
            )
        yield number, cells


def _rejoin_commas(file: QuestionFile, rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield the rows of a one-column CSV file, where a comma followed by a space is part of the question."""
    lines = enumerate(file.lines(), 1)
    for number, cells in rows:
        if len(cells) > 1:
            text = next(line for line_number, line in lines if line_number == number)
            if not (text.startswith('"') or re.search(r",\S", text)):
                cells = [text.strip().rstrip(",")]
        yield number, cells
