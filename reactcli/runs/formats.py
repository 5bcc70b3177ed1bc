"""Reads a question file in the format given by --format, by its extension or by its content."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.json_numbers import parse_json_keeping_zeros
from reactcli.media.file_types import detect_file_type
from reactcli.runs import tables
from reactcli.runs.records import InputRecord, QuestionFile, normalize_name

_FORMAT_BY_EXTENSION = {
    ".txt": "txt",
    ".md": "txt",
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".ods": "xlsx",
}


def read_records(file: QuestionFile, columns: list[str], has_explicit_columns: bool) -> Iterator[InputRecord]:
    """Return the records of a question file.

    `columns` are the columns that make up a question. `has_explicit_columns` says that the user chose
    them, with --column or --template. Otherwise a table may have `turns` in place of `question`.
    """
    suffix = Path(file.name).suffix.lower()
    file_format = file.format or _FORMAT_BY_EXTENSION.get(suffix)
    if file_format == "xlsx" or (file_format is None and detect_file_type(file.data) in ("ZIP", "OLE")):
        return _read_workbook(file, columns, has_explicit_columns)
    if not any(file.nonblank_lines()):
        return iter(())
    if file_format in ("txt", "csv") and not file.format and _is_clearly_json(file):
        other_flag = "--format csv" if file_format == "csv" else "--format lines"
        raise UsageError(f"{file.name} looks like JSON. Add --format json if it is, or {other_flag} if not.")
    if file_format in ("json", "jsonl") or (file_format is None and _is_clearly_json(file)):
        return _read_json(file, columns[0])
    if file_format != "lines" and not has_explicit_columns and _has_only_turns(file, columns):
        columns = ["turns"]
    if file_format == "txt":
        _check_not_table(file, columns, has_explicit_columns)
    if file_format in ("csv", "tsv"):
        prefers_tabs = file.format == "tsv" or (not file.format and suffix in (".tsv", ".tab"))
        return tables.read_table(file, tables.require_header(file, columns, prefers_tabs))
    if file_format is None:
        header = _detect_header(file, columns, has_explicit_columns)
        if header:
            return tables.read_table(file, header)
    if len(set(columns)) > 1:
        raise tables.missing_header_error(file, columns)
    return (InputRecord(f"line {number}", {columns[0]: line}) for number, line in file.nonblank_lines())


def _read_workbook(
    file: QuestionFile, columns: list[str], has_explicit_columns: bool
) -> Iterator[InputRecord]:
    from reactcli.runs.sheets import read_workbook

    try:
        yield from read_workbook(file, columns)
    except tables.MissingColumnError as error:  # This is raised before the first record.
        if has_explicit_columns:
            raise
        try:
            yield from read_workbook(file, ["turns"])
        except tables.MissingColumnError:
            raise error from None


def _has_only_turns(file: QuestionFile, columns: list[str]) -> bool:
    return bool(tables.find_header(file, ["turns"])) and not tables.find_header(file, columns)


def _is_clearly_json(file: QuestionFile) -> bool:
    """Return whether the content is unmistakably JSON, whatever the file is named."""
    start = "".join(line[:100] for _, line in islice(file.nonblank_lines(), 3))
    if re.match(r'(\[\s*)?\{\s*"', start):
        return True
    return bool(re.match(r'\[\s*"', start)) and file.data.rstrip(b" \t\r\n\0").endswith(b"]")


def _check_not_table(file: QuestionFile, columns: list[str], has_explicit_columns: bool) -> None:
    """Raise UsageError if a text file looks like a table.

    A text file has one question per line, and sending a table's lines as questions would waste a batch.
    """
    header = tables.find_header(file, columns)
    if not header:
        return
    if _is_clearly_header(header, strict=not has_explicit_columns) or _may_be_header(header, file):
        raise UsageError(
            f"{file.name}, line {header.line} looks like the header of a table. "
            "Add --format csv if it is, or --format lines if not."
        )


def _detect_header(
    file: QuestionFile, columns: list[str], has_explicit_columns: bool
) -> tables.Header | None:
    """Return the table header in input of unknown format, such as a pipe, or None for plain lines.

    Raises UsageError if the input could be either.
    """
    header = tables.find_header(file, columns)
    if header and _is_clearly_header(header, strict=False):
        return header
    if header and _may_be_header(header, file):
        raise UsageError(
            f"{file.name}, line {header.line} may be a question or a header. "
            "Add --format lines or --format csv."
        )
    if _is_header_without_column(file, columns[0], has_explicit_columns):
        raise tables.missing_header_error(file, columns)
    return None


def _may_be_header(header: tables.Header, file: QuestionFile) -> bool:
    if not any(number > header.line for number, _ in file.nonblank_lines()):
        return False
    return all(len(name.split()) <= 3 and not re.search(r"\?|: ", name) for name in header.names)


def _is_clearly_header(header: tables.Header, strict: bool) -> bool:
    if len(header.names) == 1:
        return not header.rows_above
    if strict and header.rows_above:
        return False
    has_single_words = not any(" " in name for name in header.names)
    if not header.has_space_after_delimiter:  # A program wrote the line.
        return has_single_words or header.delimiter == "\t" or not strict
    is_under_titles = all(len(cells) == len(header.names) and not cells[-1] for cells in header.rows_above)
    return has_single_words and is_under_titles and not strict


def _is_header_without_column(file: QuestionFile, column: str, has_explicit_columns: bool) -> bool:
    """Return whether the first line is more likely a header that lacks `column` than a question."""
    names, *rest = [tables.guess_cells(line) for _, line in islice(file.nonblank_lines(), 2)]
    if has_explicit_columns and len(names) > 1:
        return True
    if not rest:
        return False
    if len(names) == 1:
        close_matches = get_close_matches(normalize_name(column), [normalize_name(names[0])], cutoff=0.75)
        return " " not in names[0] and bool(close_matches)
    return all(map(str.isidentifier, names)) and len(rest[0]) >= len(names)


def _read_json(file: QuestionFile, column: str) -> Iterator[InputRecord]:
    """Read a JSON array or JSON Lines. A bare string is taken as the value of `column`."""
    _, first_line = next(file.nonblank_lines())
    values = _read_json_array(file) if first_line.startswith("[") else _read_json_lines(file)
    for location, value in values:
        if not isinstance(value, dict | str):
            raise UsageError(f"{file.name}, {location} is neither an object nor a question in quotes.")
        yield InputRecord(location, {column: value} if isinstance(value, str) else value)


def _read_json_array(file: QuestionFile) -> Iterator[tuple[str, object]]:
    try:
        items = parse_json_keeping_zeros("".join(file.lines()))
    except ValueError as error:
        raise UsageError(f"{file.name} is not one JSON array: {error}.") from None
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _read_json_lines(file: QuestionFile) -> Iterator[tuple[str, object]]:
    for number, line in file.nonblank_lines():
        try:
            value = parse_json_keeping_zeros(line)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise UsageError(
                f"{file.name}, line {number} is not one JSON object: {cause}. "
                "Write one object per line, or an array."
            ) from None
        yield f"line {number}", value
