"""A batch's output file, which also tells a rerun which rows are finished.

Results are appended as they come and put in order at the end. Each carries a `batch` mark: a digest of
the input, the row's number, and digests of the model, the prompt, the schema and the row's files. That tells
our files from others, and an answer to this run's question from an answer to another.
"""

import codecs
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.agent.stored_results import Digests, ResultInputs, differing
from reactcli.core.errors import UsageError
from reactcli.core.events import Result
from reactcli.core.files import digest, file_digest, replacing
from reactcli.core.messages import Json, to_json
from reactcli.runs.batch import row_to_dict
from reactcli.runs.output import Output
from reactcli.runs.questions import MAX_BATCH_BYTES, Row, Rows, as_cell

_MARK = re.compile(r"b([0-9a-f]{12})-(\d+)(?:-([0-9a-f_.]+))?")  # version 0.2 wrote no digests
_PARTS = ("model", "prompt", "schema", "attached file")
_RESULT_COLUMNS = [
    "status",
    "answer",
    "error",
    "denied",
    "steps",
    "input_tokens",
    "output_tokens",
    "model",
    "batch",
]
_ADDED_COLUMNS = ["cost", "conversation"]  # a file that was begun without them stays so


class ResultsFile(Output):
    def __init__(self, path: Path, rows: Rows, inputs: ResultInputs) -> None:
        if path.suffix.lower() not in (".jsonl", ".csv"):
            raise UsageError(f"--output takes a .jsonl or .csv file, not {path}.")
        self._is_csv = path.suffix.lower() == ".csv"
        fingerprint = hashlib.sha256()
        self._inputs: Json = {}  # the other columns' names, in order
        self._result_inputs, self._digests = inputs, inputs.digests()
        self._files: dict[int, str] = {}  # a digest of each row's attached files
        for row in rows:
            if row.files:
                self._files[row.number] = _files_digest(row)
            fingerprint.update(to_json([row.number, row.id, row.question, row.columns]).encode())
            fingerprint.update(b"".join(os.fsencode(os.path.basename(file)) for file in row.files))
            self._inputs |= dict.fromkeys(row.columns)
        self._fingerprint = fingerprint.hexdigest()[:12]
        self._columns = ["id", "question", *(f"input.{name}" for name in self._inputs)]
        self._columns += _RESULT_COLUMNS + _ADDED_COLUMNS
        self._places: dict[int, tuple[int, int]] = {}  # each row's latest result: offset and length
        # The tools that were denied in each row that version 0.2 answered. It did not store why.
        self.denied_earlier: dict[int, list[str]] = {}
        super().__init__(path, self._fingerprint)
        if not self._stream.seek(0, os.SEEK_END):
            self._append(self._header)

    @property
    def _header(self) -> bytes:
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        return codecs.BOM_UTF8 + _csv_line(self._columns) if self._is_csv else b""

    def _digests_of(self, number: int) -> Digests:
        today = self._digests | {"attached file": self._files.get(number, "0")}
        return {part: today[part] for part in _PARTS}

    def add(self, row: Row, result: Result) -> None:
        digests = self._digests_of(row.number)
        if row.files and any(step.calls for step in result.steps):  # a call may have edited them
            digests["attached file"] += f"_{_files_digest(row)}"
        mark = f"b{self._fingerprint}-{row.number}-{'.'.join(digests.values())}"
        if self._is_csv:
            counts = [len(result.steps), result.usage.input_tokens, result.usage.output_tokens]
            given = [row.id, row.question, *map(row.columns.get, self._inputs)]
            outcome = [result.status, result.answer, result.error, " ".join(result.denied)]
            cost = None if result.cost is None else f"{result.cost:.10f}".rstrip("0").rstrip(".")
            cells = [*given, *outcome, *counts, result.model, mark, cost, result.conversation]
            data = _csv_line(cells[: len(self._columns)])
        else:
            data = f"{to_json({'batch': mark, **row_to_dict(row, result)})}\n".encode()
        self._places[row.number] = (self._append(data), len(data))

    def close(self) -> None:
        """Leave one result for each row, in the input's order."""
        with self._stream, replacing(self.path) as ordered:
            ordered.write(self._header)
            for number in sorted(self._places):
                offset, length = self._places[number]
                ordered.write(os.pread(self._stream.fileno(), length, offset))

    def _read_earlier(self) -> int:
        end = 0
        differences: dict[int, list[str]] = {}  # of each finished row, from what would be asked now
        for line, data, mark, fields in self._csv_records() if self._is_csv else self._json_records():
            found = _MARK.fullmatch(mark)
            if found and found[1] != self._fingerprint:
                raise self.refusal("holds the results of other questions: the input has changed")
            if found and data.endswith(b"\n"):
                number, digests = int(found[2]), found[3]
                self._places[number] = (end, len(data))
                self._note(number, fields, has_saved_steps=bool(digests))
                if number in self.settled and (parts := self._differences(number, digests, fields)):
                    differences[number] = parts
            elif mark == "torn" or found:
                break
            elif mark != "header" and data.strip():
                raise self.refusal(f"was not written by this batch, or is damaged at line {line}")
            end += len(data)
        if differences:
            number, parts = next(iter(differences.items()))
            raise self.refusal(
                f"has an answer to question {number} that was made with another {' and '.join(parts)}"
            )
        return end

    def _differences(self, number: int, digests: str | None, fields: Json) -> list[str]:
        if digests:
            return differing(dict(zip(_PARTS, digests.split("."), strict=False)), self._digests_of(number))
        model = fields.get("model")
        if isinstance(model, str) and model and self._result_inputs.is_other_model(model):
            return ["model"]
        return []

    def _note(self, number: int, fields: Json, has_saved_steps: bool) -> None:
        self.settled.discard(number)
        self.begun.discard(number)
        if fields["status"] == "answered":
            self.settled.add(number)
            if not has_saved_steps and (denied := fields.get("denied")):
                self.denied_earlier[number] = denied.split() if isinstance(denied, str) else denied
        elif fields["status"] == "waiting" or (
            has_saved_steps and fields.get("steps") not in ([], "0", None)
        ):
            self.begun.add(number)
        with suppress(ValueError, TypeError, KeyError):  # unknown
            self.costs[number] = float(fields["cost"])

    def _json_records(self) -> Iterator[tuple[int, bytes, str, Json]]:
        for line, data in enumerate(self._stream, 1):
            try:
                record = json.loads(data)
                yield line, data, str(record["batch"]), {**record, "status": record["status"]}
            except (ValueError, KeyError, TypeError):
                is_torn = not data.endswith(b"\n") and b'{"batch": "b'.startswith(data[:12])
                yield line, data, "torn" if is_torn else "", {}

    def _csv_records(self) -> Iterator[tuple[int, bytes, str, Json]]:
        csv.field_size_limit(MAX_BATCH_BYTES)
        read: list[bytes] = []

        def lines() -> Iterator[str]:
            for data in self._stream:
                read.append(data)
                yield data.decode(errors="replace").replace("\r", "")

        reader, has_header = csv.reader(lines()), False
        for cells in reader:
            data = b"".join(read)
            read.clear()
            if (
                not has_header
                and data != self._header
                and self._header.startswith(data)
                and not self._stream.peek(1)
            ):
                yield reader.line_num, data, "torn", {}
            elif not has_header:
                if cells[-len(_RESULT_COLUMNS) :] == _RESULT_COLUMNS:
                    del self._columns[-len(_ADDED_COLUMNS) :]
                own = self._columns[self._columns.index("status") :]
                has_header = data.startswith(codecs.BOM_UTF8) and cells[-len(own) :] == own
                if has_header and data != self._header:
                    raise self.refusal("has other columns: the input has changed")
                yield reader.line_num, data, "header" if has_header else "", {}
            elif len(cells) == len(self._columns) and data.endswith(b"\n"):
                fields = dict(zip(self._columns, cells, strict=True))
                yield reader.line_num, data, fields["batch"], fields
            else:
                is_torn = not self._stream.peek(1) and (data.count(b'"') % 2 or not data.endswith(b"\n"))
                yield reader.line_num, data, "torn" if is_torn else "", {}


def _files_digest(row: Row) -> str:
    return digest(" ".join(map(_content_digest, row.files)))[:8]


def _content_digest(file: str) -> str:
    try:
        return file_digest(Path(file)).hex()
    except OSError:  # its row reports that
        return ""


def _csv_line(values: Sequence[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().encode()


def _cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from reading the cell as a formula."""
    text = as_cell(value)
    is_formula = re.match(r"\s*[=+@＝＋＠－-]|[\t\r]", text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text
