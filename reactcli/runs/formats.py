"""Reads a file of questions in the format that --format or its extension names."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.media.kinds import kind_of
from reactcli.runs import tables
from reactcli.runs.numbers import parse_json_keeping_zeros
from reactcli.runs.records import Input, Record, plain_name

_BY_EXTENSION = {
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


def read_records(given: Input, wanted: list[str], names_columns: bool) -> Iterator[Record]:
    """`wanted` are the columns that make a question. With `names_columns`, the user chose them."""
    suffix = Path(given.name).suffix.lower()
    form = given.format or _BY_EXTENSION.get(suffix)
    if form == "xlsx" or (form is None and kind_of(given.data) in ("ZIP", "OLE")):
        from reactcli.runs.sheets import read_workbook

        return read_workbook(given, wanted)
    if not any(given.filled_lines()):
        return iter(())
    if form in ("txt", "csv") and not given.format and _is_json(given):
        otherwise = "--format csv" if form == "csv" else "--format lines"
        raise UsageError(f"{given.name} looks like JSON. Add --format json if it is, or {otherwise} if not.")
    if form == "txt":
        _refuse_if_table(given, wanted, names_columns)
    if form in ("json", "jsonl") or (form is None and _is_json(given)):
        return _json(given, wanted[0])
    if form in ("csv", "tsv"):
        prefers_tabs = given.format == "tsv" or (not given.format and suffix in (".tsv", ".tab"))
        return tables.read_table(given, tables.require_header(given, wanted, prefers_tabs))
    if form is None and (header := _header_in_text(given, wanted, names_columns)):
        return tables.read_table(given, header)
    if len(set(wanted)) > 1:
        raise tables.no_header(given, wanted)
    return (Record(f"line {number}", {wanted[0]: line}) for number, line in given.filled_lines())


def _is_json(given: Input) -> bool:
    """Whether a file that is not called JSON is that beyond doubt."""
    start = "".join(line[:100] for _, line in islice(given.filled_lines(), 3))
    if re.match(r'(\[\s*)?\{\s*"', start):
        return True
    return bool(re.match(r'\[\s*"', start)) and given.data.rstrip(b" \t\r\n\0").endswith(b"]")


def _refuse_if_table(given: Input, wanted: list[str], names_columns: bool) -> None:
    """A text file has one question on each line. Asking the lines of a table would waste a batch."""
    header = tables.find_header(given, wanted)
    if header and (_is_surely_header(header, not names_columns) or _may_be_header(header, given)):
        raise UsageError(
            f"{given.name}, line {header.line} looks like the header of a table. "
            "Add --format csv if it is, or --format lines if not."
        )


def _header_in_text(given: Input, wanted: list[str], names_columns: bool) -> tables.Header | None:
    """The header of a table whose name does not say that it is one, as in a pipe."""
    header = tables.find_header(given, wanted)
    if header and _is_surely_header(header, must_be_exact=False):
        return header
    if header and _may_be_header(header, given):
        raise UsageError(
            f"{given.name}, line {header.line} may be a question or a header. "
            "Add --format lines or --format csv."
        )
    if _lacks_column(given, wanted[0], names_columns):
        raise tables.no_header(given, wanted)
    return None


def _may_be_header(header: tables.Header, given: Input) -> bool:
    if not any(number > header.line for number, _ in given.filled_lines()):
        return False
    return all(len(name.split()) <= 3 and not re.search(r"\?|: ", name) for name in header.names)


def _is_surely_header(header: tables.Header, must_be_exact: bool) -> bool:
    if len(header.names) == 1:
        return not header.above
    if must_be_exact and header.above:
        return False
    is_single_words = not any(" " in name for name in header.names)
    if not header.is_spaced:  # as a program writes it
        return is_single_words or header.delimiter == "\t" or not must_be_exact
    is_under_titles = all(len(cells) == len(header.names) and not cells[-1] for cells in header.above)
    return is_single_words and is_under_titles and not must_be_exact


def _lacks_column(given: Input, wanted: str, names_columns: bool) -> bool:
    """Whether what would be the first question is more likely a header without the wanted column."""
    first, *rest = [re.split("[,;\t|]", line[:300]) for _, line in islice(given.filled_lines(), 2)]
    names = [name.strip('" ') for name in first]
    if names_columns and len(names) > 1:
        return True
    if not rest:
        return False
    if len(names) == 1:
        is_near = get_close_matches(plain_name(wanted), [plain_name(names[0])], cutoff=0.75)
        return " " not in names[0] and bool(is_near)
    return all(map(str.isidentifier, names)) and len(rest[0]) >= len(names)


def _json(given: Input, column: str) -> Iterator[Record]:
    """An array, or a value on each line."""
    _, first = next(given.filled_lines())
    for place, value in _array(given) if first.startswith("[") else _json_lines(given):
        if not isinstance(value, dict | str):
            raise UsageError(f"{given.name}, {place} is neither an object nor a question in quotes.")
        yield Record(place, {column: value} if isinstance(value, str) else value)


def _array(given: Input) -> Iterator[tuple[str, object]]:
    try:
        items = parse_json_keeping_zeros("".join(given.lines()))
    except ValueError as error:
        raise UsageError(f"{given.name} is not one JSON array: {error}.") from None
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _json_lines(given: Input) -> Iterator[tuple[str, object]]:
    for number, line in given.filled_lines():
        try:
            value = parse_json_keeping_zeros(line)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise UsageError(
                f"{given.name}, line {number} is not one JSON object: {cause}. "
                "Write one on each line, or an array."
            ) from None
        yield f"line {number}", value
