"""Reads a batch's questions from text, JSON Lines, CSV or TSV, and checks them all before any is asked."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Json, parse_json, to_json

MAX_BATCH_BYTES = 200_000_000
_LINES_BEFORE_HEADER = 20
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_TABLES = (".csv", ".tsv", ".tab")


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # among the questions, from 1
    line: int
    id: object
    question: str
    columns: Json  # the others

    def get(self, name: str) -> object:
        return next((value for key, value in self.columns.items() if plain_name(key) == name), None)


def read_rows(text: str, source: str, column: str | None = None, template: str | None = None) -> list[Row]:
    text = re.sub("\r+\n?", "\n", text)
    wanted = [name for name in _FIELD.findall(template) if name] if template else [column or "question"]
    if not wanted:
        raise UsageError('--template names no column. Write one in braces, as in "Is {item} in stock?".')
    rows: list[Row] = []
    for line, record in _records(text, source, wanted, names_columns=bool(column or template)):
        keys = {plain_name(key): key for key in record}
        values = {name: _cell(record, keys, name, f"{source}, line {line}") for name in wanted}
        question = _fill(template, values) if template else values[wanted[0]]
        if not template:
            del record[keys[plain_name(wanted[0])]]
        given_id = record.pop(keys["id"], None) if "id" in keys else None
        number = len(rows) + 1
        rows.append(Row(number, line, number if given_id in (None, "") else given_id, question, record))
    if not rows:
        raise UsageError(f"{source} holds no questions.")
    return rows


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip(" \t\xa0\u200b\ufeff").casefold())


def _cell(record: Json, keys: dict[str, str], name: str, where: str) -> str:
    if plain_name(name) not in keys:
        raise UsageError(f"{where} has no {name!r}. {suggest(name, record)} --column names another.")
    value = record[keys[plain_name(name)]]
    if not (text := value.strip() if isinstance(value, str) else "" if value is None else to_json(value)):
        raise UsageError(f"{where} has an empty {name!r}. Fill it in, or remove the row.")
    return text


def _fill(template: str, values: dict[str, str]) -> str:
    return _FIELD.sub(lambda found: values[found[1]] if found[1] else found[0][0], template)


def _records(text: str, source: str, wanted: list[str], names_columns: bool) -> Iterator[tuple[int, Json]]:
    suffix = Path(source).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _json_lines(text, source, wanted[0])
    is_table = suffix in _TABLES
    if layout := _find_header(text, wanted, is_table):
        return _table(text, source, *layout)
    if not text.strip():
        return iter(())
    first, *rest = [line for _, line in islice(_lines(text), 2)] or [""]
    names = [name.strip('" ') for name in re.split("[,;\t|]", first[:300])]
    needs_header = is_table or len(set(wanted)) > 1 or (names_columns and len(names) > 1 and suffix != ".txt")
    if needs_header or (suffix != ".txt" and rest and _is_another_header(names, rest[0], wanted[0])):
        missing = next((name for name in wanted if plain_name(name) not in map(plain_name, names)), wanted[0])
        raise UsageError(
            f"{source}, line 1: no header names the column {missing!r}. {suggest(missing, names)} "
            "Add a header row, or use --column."
        )
    return ((number, {wanted[0]: line}) for number, line in _lines(text))


def _is_another_header(names: list[str], second_line: str, wanted: str) -> bool:
    """Whether what would be the first question is more likely a header that lacks the wanted column."""
    if len(names) == 1:
        return " " not in names[0] and bool(
            get_close_matches(plain_name(wanted), [plain_name(names[0])], cutoff=0.75)
        )
    return all(map(str.isidentifier, names)) and len(re.split("[,;\t|]", second_line)) >= len(names)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Not splitlines, which also breaks at characters that JSON leaves as they are."""
    for number, line in enumerate(io.StringIO(text), 1):
        if line := line.strip().strip("\ufeff\u200b\x1a").strip():
            yield number, line


def _json_lines(text: str, source: str, column: str) -> Iterator[tuple[int, Json]]:
    for number, line in _lines(text):
        try:
            record = parse_json(line)
            if not isinstance(record, dict | str):
                raise ValueError("it is not an object")
        except ValueError as error:
            hint = " For an array, convert with: jq -c '.[]'" if line.startswith("[") else ""
            cause = getattr(error, "msg", error)
            raise UsageError(f"{source}, line {number} is not one JSON object: {cause}.{hint}") from None
        yield number, {column: record} if isinstance(record, str) else record


def _find_header(text: str, wanted: list[str], is_table: bool) -> tuple[int, str] | None:
    """The header's line and the delimiter: the first reading that gives the wanted columns among the most."""
    best, widest = None, 0
    for position, (number, line) in enumerate(islice(_lines(text), _LINES_BEFORE_HEADER)):
        if not is_table and re.search(r"\?|: ", line):  # what may be plain text has begun to ask
            break
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            names = set(map(plain_name, cells)) - {""}
            is_short = all(name.count("_") < 3 for name in names)
            is_plausible = is_table or (is_short and (len(names) > 1 or position == 0))
            if is_plausible and names >= set(map(plain_name, wanted)) and len(names) > widest:
                best, widest = (number, delimiter), len(names)
        if widest > 1:
            break
    return best


def _table(text: str, source: str, header_line: int, delimiter: str) -> Iterator[tuple[int, Json]]:
    csv.field_size_limit(MAX_BATCH_BYTES)
    lines = islice(io.StringIO(text.rstrip("\x1a")), header_line - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line
    try:
        header = [name.strip(" \t\xa0\u200b\ufeff") for name in next(reader)]
        named = [plain_name(name) for name in header if name]
        if twice := next((name for name in named if named.count(name) > 1), None):
            raise csv.Error(f"two columns are named {twice!r}")
        width = max(position for position, name in enumerate(header, 1) if name)
        line = header_line + reader.line_num
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise csv.Error(f"it has more cells than the header; quote a cell that holds {delimiter!r}")
            is_header = [plain_name(cell) for cell in cells if cell] == named  # joined files repeat it
            if any(cells) and not is_header:
                if len(cells) < width:
                    raise csv.Error(
                        f"it has {len(cells)} cells and the header {width}; complete or remove the row"
                    )
                pairs = enumerate(zip(header, cells, strict=False), 1)
                yield line, {name or f"column {at}": cell for at, (name, cell) in pairs if name or cell}
            line = header_line + reader.line_num
    except csv.Error as error:
        cause = "a quote is not closed, or text follows it" if "expected" in str(error) else error
        raise UsageError(f"{source}, line {line}: {cause}.") from None
