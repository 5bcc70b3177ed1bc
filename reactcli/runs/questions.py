"""A batch's questions. All are checked before any is asked, and then they wait on disk."""

import os
import pickle
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Json, as_written
from reactcli.guard.secrets import SecretFiles
from reactcli.runs.formats import read_records
from reactcli.runs.records import Input, Record, plain_name

MAX_BATCH_BYTES = 200_000_000
_IN_MEMORY_BYTES = 8_000_000
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # among the questions, from 1
    place: str  # such as "line 3"
    id: object
    question: str
    columns: Json  # the others
    has_decimal_commas: bool = False
    files: tuple[str, ...] = ()  # to attach

    def get(self, name: str) -> object:
        return next((value for key, value in self.columns.items() if plain_name(key) == name), None)


class Rows:
    """Rows that can be gone through many times, also at once, without being held in memory."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        self._count = 0
        for row in rows:
            try:
                pickle.dump(row, self._file)
            except OSError as error:
                raise UsageError(
                    f"Cannot keep the questions in {tempfile.gettempdir()}: {error.strerror}."
                ) from None
            self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        offset = 0
        for _ in range(self._count):
            with self._lock:
                self._file.seek(offset)
                row, offset = pickle.load(self._file), self._file.tell()
            yield row


def read_rows(
    given: Input, column: str | None = None, template: str | None = None, attach: Sequence[str] = ()
) -> Iterator[Row]:
    wanted = [column or "question"]
    if template:
        wanted = [name for name in _FIELD.findall(template) if name] or list(attach[:1])
    if not wanted:
        raise UsageError('--template names no column. Write one in braces, as in "Is {item} in stock?".')
    number = 0
    names_seen: dict[str, str] = {}  # an object in JSON may lack an optional key, but some row must have it
    first_lacking: dict[str, str] = {}  # for each such key, a place
    for number, record in enumerate(read_records(given, wanted, names_columns=bool(column or template)), 1):
        if len(wanted) > 1:
            names = {plain_name(name): name for name in record.cells}
            names_seen |= names
            for name in wanted:
                if plain_name(name) not in names:
                    first_lacking.setdefault(name, record.place)
        yield _row(number, record, wanted, template, given.name)
    if not number:
        raise UsageError(f"{given.name} holds no questions.")
    for name, place in first_lacking.items():
        if plain_name(name) not in names_seen:
            raise UsageError(f"No row of {given.name} has {name!r}. {suggest(name, names_seen.values())}")
        given.warn(f"{given.name}, {place} has no {name!r}. There and in any such row it is blank.")


def _row(number: int, record: Record, wanted: list[str], template: str | None, source: str) -> Row:
    cells = record.cells
    keys = {plain_name(key): key for key in cells}
    values = {name: as_cell(cells.get(keys.get(plain_name(name), name))).strip() for name in wanted}
    if not any(values.values()):  # a template may have some blank cells, but not only those
        raise _no_question(wanted[0], keys, f"{source}, {record.place}")
    if template:
        question = _fill(template, values)
    else:
        question = values[wanted[0]]
        del cells[keys[plain_name(wanted[0])]]
    row_id = cells.pop(keys["id"], None) if "id" in keys else None
    if row_id in (None, ""):
        row_id = number
    return Row(number, record.place, row_id, question, cells, record.has_decimal_commas)


def _no_question(name: str, keys: dict[str, str], where: str) -> UsageError:
    if plain_name(name) not in keys:
        return UsageError(f"{where} has no {name!r}. {suggest(name, keys.values())} --column names another.")
    return UsageError(f"{where} has an empty {name!r}. Fill it in, or remove the row.")


def with_files(row: Row, columns: list[str], source: str, secret_files: SecretFiles) -> Row:
    """With the files that these columns name: beside the questions' file, or else in the working folder."""
    where, files = f"{source}, {row.place}", []
    for column in columns:
        if plain_name(column) not in map(plain_name, row.columns):
            raise UsageError(f"{where} has no {column!r} for --attach. {suggest(column, row.columns)}")
        cell = row.get(plain_name(column))
        for name in filter(
            None, (as_cell(each).strip() for each in (cell if isinstance(cell, list) else [cell]))
        ):
            places = (
                os.path.join(folder, os.path.expanduser(name)) for folder in (os.path.dirname(source), "")
            )
            if (path := next(filter(os.path.isfile, places), None)) is None:
                raise UsageError(f"{where} names {name!r}, and there is no such file.")
            if secret_files.includes(path):
                raise UsageError(
                    f"{where} names {name!r}, which may hold keys. A batch attaches no such file."
                )
            files.append(path)
    return replace(row, files=tuple(files))


def as_cell(value: object) -> str:
    if value is None:
        return ""
    return as_written(value)


def _fill(template: str, values: dict[str, str]) -> str:
    def replacement(field: re.Match[str]) -> str:
        return values[field[1]] if field[1] else field[0][0]  # a doubled brace stands for one

    return _FIELD.sub(replacement, template)
