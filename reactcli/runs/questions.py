"""The rows of a batch. Every row is validated before the first one runs, and then spooled to disk."""

import os
import pickle
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Json, to_text
from reactcli.guard.secrets import SecretFiles
from reactcli.runs import case_columns
from reactcli.runs.formats import read_records
from reactcli.runs.records import InputRecord, QuestionFile, normalize_name

MAX_BATCH_BYTES = 200_000_000
_IN_MEMORY_BYTES = 8_000_000
_TEMPLATE_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # The position among the questions, counted from 1.
    location: str  # Where the row is in its file, such as "line 3".
    id: object
    question: str
    columns: Json  # The row's other columns.
    has_decimal_commas: bool = False
    files: tuple[str, ...] = ()  # The paths to attach.
    turns: tuple[str, ...] = ()  # If the row has these, `question` is their text, with a line for each.
    stubs: Json = field(default_factory=dict)

    def get(self, name: str) -> object:
        """Return the value of the column with this normalized name, or None if there is no such column."""
        return next((value for key, value in self.columns.items() if normalize_name(key) == name), None)


class SpooledRows:
    """Rows in a temporary file, which can be iterated repeatedly and concurrently in little memory."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        self._count = 0
        self.has_stubs = False
        for row in rows:
            try:
                pickle.dump(row, self._file)
            except OSError as error:
                raise UsageError(
                    f"Cannot store the questions in {tempfile.gettempdir()}: {error.strerror}."
                ) from None
            self._count += 1
            self.has_stubs = self.has_stubs or bool(row.stubs)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        offset = 0
        for _ in range(self._count):
            with self._lock:
                self._file.seek(offset)
                row = pickle.load(self._file)
                offset = self._file.tell()
            yield row


def read_rows(
    file: QuestionFile, column: str | None = None, template: str | None = None, attach: Sequence[str] = ()
) -> Iterator[Row]:
    columns = [column or "question"]
    if template:
        columns = [name for name in _TEMPLATE_FIELD.findall(template) if name] or list(attach[:1])
    if not columns:
        raise UsageError('--template names no column. Write one in braces, as in "Is {item} in stock?".')
    number = 0
    # A JSON object may omit a key that the template uses, but at least one row must have that key.
    names_seen: dict[str, str] = {}
    first_missing_at: dict[str, str] = {}  # For each omitted key, the location of the first row without it.
    has_explicit_columns = bool(column or template)
    for number, record in enumerate(read_records(file, columns, has_explicit_columns), 1):
        if len(columns) > 1:
            names = {normalize_name(name): name for name in record.cells}
            names_seen |= names
            for name in columns:
                if normalize_name(name) not in names:
                    first_missing_at.setdefault(name, record.location)
        yield _build_row(number, record, columns, template, file.name, has_explicit_columns)
    if not number:
        raise UsageError(f"{file.name} contains no questions.")
    for name, location in first_missing_at.items():
        if normalize_name(name) not in names_seen:
            raise UsageError(f"No row of {file.name} has {name!r}. {suggest(name, names_seen.values())}")
        file.warn(f"{file.name}, {location} has no {name!r}. It is left blank in every row that lacks it.")


def _build_row(
    number: int,
    record: InputRecord,
    columns: list[str],
    template: str | None,
    source: str,
    has_explicit_columns: bool,
) -> Row:
    cells = record.cells
    location = f"{source}, {record.location}"
    names = {normalize_name(name): name for name in cells}
    try:
        turns = () if template else _pop_turns(cells, names, columns[0], has_explicit_columns)
        stubs = case_columns.pop_stubs(cells)
    except UsageError as error:
        raise UsageError(f"{location}: {error}") from None
    question = "\n".join(turns) or _pop_question(cells, names, columns, template, location)
    row_id = cells.pop(names["id"], None) if "id" in names else None
    if row_id in (None, ""):
        row_id = number
    return Row(
        number, record.location, row_id, question, cells, record.has_decimal_commas, turns=turns, stubs=stubs
    )


def _pop_turns(
    cells: Json, names: dict[str, str], column: str, has_explicit_columns: bool
) -> tuple[str, ...]:
    """Remove the row's turns from its cells, and return them. A row with one question has none."""
    if normalize_name(column) == "turns" and "turns" in names:
        return case_columns.parse_turns(cells.pop(names["turns"]))
    question_name = names.get(normalize_name(column), column)
    if isinstance(cells.get(question_name), list):
        raise UsageError(
            f"{question_name!r} is a list. For a conversation, name it 'turns'. "
            f"To send the list as text, use --template '{{{question_name}}}'."
        )
    if has_explicit_columns or "turns" not in names:
        return ()
    if format_cell(cells.get(question_name)).strip():
        if case_columns.is_list(cells[names["turns"]]):
            raise UsageError("The row has both a question and turns. Keep one, or choose with --column.")
        return ()  # It is the user's own data, such as a count.
    cells.pop(question_name, None)
    return case_columns.parse_turns(cells.pop(names["turns"]))


def _pop_question(
    cells: Json, names: dict[str, str], columns: list[str], template: str | None, location: str
) -> str:
    """Return the row's question. Unless it is built from a template, its cell is removed."""
    values = {name: format_cell(cells.get(names.get(normalize_name(name), name))).strip() for name in columns}
    if not any(values.values()):  # Some of a template's cells may be blank, but not all of them.
        raise _missing_question_error(columns[0], names, location)
    if template:
        return _fill_template(template, values)
    del cells[names[normalize_name(columns[0])]]
    return values[columns[0]]


def _missing_question_error(column: str, original_names: dict[str, str], location: str) -> UsageError:
    if normalize_name(column) not in original_names:
        suggestion = suggest(column, original_names.values())
        return UsageError(f"{location} has no {column!r}. {suggestion} Use --column to name another column.")
    return UsageError(f"{location} has an empty {column!r}. Fill it in, or remove the row.")


def attach_files(row: Row, columns: list[str], source: str, secret_files: SecretFiles) -> Row:
    """Return the row with the files named in these columns as its attachments."""
    location = f"{source}, {row.location}"
    files = []
    for column in columns:
        if normalize_name(column) not in map(normalize_name, row.columns):
            hint = f" {suggest(column, row.columns)}" if row.columns else ""
            raise UsageError(f"{location} has no {column!r} for --attach.{hint}")
        cell = row.get(normalize_name(column))
        items = cell if isinstance(cell, list) else [cell]
        for item in items:
            name = format_cell(item).strip()
            if not name:
                continue
            path = _find_attachment(name, source)
            if path is None:
                raise UsageError(f"{location} names {name!r}, and there is no such file.")
            if secret_files.includes(path):
                raise UsageError(
                    f"{location} names {name!r}, which may hold keys. A batch never attaches such a file."
                )
            files.append(path)
    return replace(row, files=tuple(files))


def _find_attachment(name: str, source: str) -> str | None:
    """Return the file's path next to the question file, or else in the working directory, or None."""
    for directory in (os.path.dirname(source), ""):
        path = os.path.join(directory, os.path.expanduser(name))
        if os.path.isfile(path):
            return path
    return None


def format_cell(value: object) -> str:
    if value is None:
        return ""
    return to_text(value)


def _fill_template(template: str, values: dict[str, str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        if match[1]:
            return values[match[1]]
        return match[0][0]  # A doubled brace is a literal brace.

    return _TEMPLATE_FIELD.sub(substitute, template)
