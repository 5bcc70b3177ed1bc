"""A batch's output file, which also tells a rerun which rows are finished.

Results are appended as they arrive, and sorted at the end. Each result has a marker in its `batch` field:
a digest of the input, the row's number, and digests of the model, the prompt, the schema and the row's
attachments. The marker distinguishes a batch's output from other files, and an answer to this run's
question from an answer to a different one.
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

from reactcli.agent.stored_results import Digests, ResultInputs, find_changed_parts
from reactcli.core.errors import UsageError
from reactcli.core.events import Result
from reactcli.core.files import hash_file, hash_text, open_for_atomic_write
from reactcli.core.messages import Json, to_json
from reactcli.runs.batch import row_to_dict
from reactcli.runs.output import OutputFile
from reactcli.runs.questions import MAX_BATCH_BYTES, Row, SpooledRows, format_cell

_MARKER = re.compile(r"b([0-9a-f]{12})-(\d+)(?:-([0-9a-f_.]+))?")  # Version 0.2 wrote no digests.
_DIGEST_NAMES = ("model", "prompt", "schema", "attached file", "check", "mode")
_PLAN_DIGEST = "1"  # Only a row that was answered in plan mode has a "mode".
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
_NEWER_COLUMNS = ["cost", "conversation"]  # These are not added to a file that was started without them.

# A record of an existing file: its line number, raw bytes, marker and fields. In place of a marker, the
# CSV header has "header", a partly written last record has "torn", and anything unrecognised has "".
_StoredRecord = tuple[int, bytes, str, Json]


class ResultsFile(OutputFile):
    def __init__(self, path: Path, rows: SpooledRows, inputs: ResultInputs) -> None:
        if path.suffix.lower() not in (".jsonl", ".csv"):
            raise UsageError(f"--output takes a .jsonl or .csv file, not {path}.")
        self._is_csv = path.suffix.lower() == ".csv"
        fingerprint = hashlib.sha256()
        self._input_columns: Json = {}  # Used as an ordered set of the names of the rows' other columns.
        self._result_inputs = inputs
        self._digests = inputs.digests()
        self._attachment_digests: dict[int, str] = {}  # By row number.
        if inputs.spec.stubs:  # A stubbed answer must never count as the real work.
            fingerprint.update(to_json(inputs.spec.stubs).encode())
        for row in rows:
            if row.turns or row.stubs:
                fingerprint.update(to_json([row.turns, row.stubs]).encode())
            if row.files:
                self._attachment_digests[row.number] = _digest_attachments(row)
            fingerprint.update(to_json([row.number, row.id, row.question, row.columns]).encode())
            fingerprint.update(b"".join(os.fsencode(os.path.basename(file)) for file in row.files))
            self._input_columns |= dict.fromkeys(row.columns)
        self._fingerprint = fingerprint.hexdigest()[:12]
        self._columns = ["id", "question", *(f"input.{name}" for name in self._input_columns)]
        self._columns += _RESULT_COLUMNS + _NEWER_COLUMNS
        self._spans: dict[int, tuple[int, int]] = {}  # The offset and length of each row's latest result.
        # The tools that were denied in each row answered by version 0.2, which did not store the reason.
        self.denied_earlier: dict[int, list[str]] = {}
        super().__init__(path, self._fingerprint)
        if self._stream.seek(0, os.SEEK_END) == 0:
            self._append(self._header)

    @property
    def _header(self) -> bytes:
        if not self._is_csv:
            return b""
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        return codecs.BOM_UTF8 + _encode_csv_row(self._columns)

    def _current_digests(self, number: int) -> Digests:
        digests = self._digests | {"attached file": self._attachment_digests.get(number, "0")}
        if checks := self._result_inputs.digest_checks():
            digests["check"] = checks
        return {name: digests[name] for name in _DIGEST_NAMES if name in digests}

    def add(self, row: Row, result: Result) -> None:
        digests = self._current_digests(row.number)
        if row.files and any(step.calls for step in result.steps):  # A call may have edited the attachments.
            digests["attached file"] += f"_{_digest_attachments(row)}"
        if self._result_inputs.spec.mode == "plan":
            digests = digests | {"check": digests.get("check", "0"), "mode": _PLAN_DIGEST}
        marker = f"b{self._fingerprint}-{row.number}-{'.'.join(digests.values())}"
        if self._is_csv:
            counts = [len(result.steps), result.usage.input_tokens, result.usage.output_tokens]
            inputs = [row.id, row.question, *map(row.columns.get, self._input_columns)]
            outcome = [result.status, result.answer, result.error, " ".join(result.denied)]
            cost = None if result.cost is None else f"{result.cost:.10f}".rstrip("0").rstrip(".")
            cells = [*inputs, *outcome, *counts, result.model, marker, cost, result.conversation]
            data = _encode_csv_row(cells[: len(self._columns)])
        else:
            data = f"{to_json({'batch': marker, **row_to_dict(row, result)})}\n".encode()
        self._spans[row.number] = (self._append(data), len(data))

    def close(self) -> None:
        """Rewrite the file with one result per row, in the order of the input."""
        with self._stream, open_for_atomic_write(self.path) as ordered:
            ordered.write(self._header)
            for number in sorted(self._spans):
                offset, length = self._spans[number]
                ordered.write(os.pread(self._stream.fileno(), length, offset))

    def _read_existing(self) -> int:
        end = 0
        changes_by_row: dict[int, list[str]] = {}  # What has changed since each settled row was answered.
        records = self._read_csv_records() if self._is_csv else self._read_json_records()
        for line, data, marker, fields in records:
            match = _MARKER.fullmatch(marker)
            if match and match[1] != self._fingerprint:
                raise self._unusable_error(
                    "holds the results of other questions: the input has changed, or the stubs have"
                )
            if match and data.endswith(b"\n"):
                number = int(match[2])
                digests = match[3]
                self._spans[number] = (end, len(data))
                self._load_result(number, fields, has_saved_steps=bool(digests))
                if number in self.settled:
                    changes = self._find_changes(number, digests, fields)
                    if changes:
                        changes_by_row[number] = changes
            elif marker == "torn" or match:
                break
            elif marker != "header" and data.strip():
                raise self._unusable_error(f"was not written by this batch, or is damaged at line {line}")
            end += len(data)
        if changes_by_row:
            number, changes = next(iter(changes_by_row.items()))
            raise self._unusable_error(
                f"has an answer to question {number} that was made with another {' and '.join(changes)}"
            )
        return end

    def _find_changes(self, number: int, digests: str | None, fields: Json) -> list[str]:
        """Return the names of the inputs, such as "model", that differ from those of a stored result."""
        stored = {"check": "0"}  # A row without this digest has passed no check.
        if digests:
            stored.update(zip(_DIGEST_NAMES, digests.split("."), strict=False))
        model = fields.get("model")
        if not digests and isinstance(model, str) and model and self._result_inputs.is_other_model(model):
            return ["model"]
        changes = find_changed_parts(stored, self._current_digests(number))
        if stored.get("mode") == _PLAN_DIGEST and self._result_inputs.spec.mode != "plan":
            changes.append("mode")  # A plan is not the work.
        return changes

    def _load_result(self, number: int, fields: Json, has_saved_steps: bool) -> None:
        """Take a row's state and cost from a stored result. A later result overrides an earlier one."""
        self.settled.discard(number)
        self.in_progress.discard(number)
        has_steps = fields.get("steps") not in ([], "0", None)
        if fields["status"] == "answered":
            self.settled.add(number)
            denied = fields.get("denied")
            if denied and not has_saved_steps:
                self.denied_earlier[number] = denied.split() if isinstance(denied, str) else denied
        elif fields["status"] == "waiting" or (has_saved_steps and has_steps):
            self.in_progress.add(number)
        with suppress(ValueError, TypeError, KeyError):  # The cost is unknown.
            self.costs[number] = float(fields["cost"])

    def _read_json_records(self) -> Iterator[_StoredRecord]:
        for line, data in enumerate(self._stream, 1):
            try:
                record = json.loads(data)
            except ValueError:
                record = None
            if isinstance(record, dict) and "batch" in record and "status" in record:
                yield line, data, str(record["batch"]), record
            else:
                is_torn = not data.endswith(b"\n") and b'{"batch": "b'.startswith(data[:12])
                yield line, data, "torn" if is_torn else "", {}

    def _read_csv_records(self) -> Iterator[_StoredRecord]:
        csv.field_size_limit(MAX_BATCH_BYTES)
        raw_lines: list[bytes] = []  # The lines of the current record.

        def decode_lines() -> Iterator[str]:
            for data in self._stream:
                raw_lines.append(data)
                yield data.decode(errors="replace").replace("\r", "")

        reader = csv.reader(decode_lines())
        has_header = False
        for cells in reader:
            data = b"".join(raw_lines)
            raw_lines.clear()
            if not has_header and self._is_torn_header(data):
                yield reader.line_num, data, "torn", {}
            elif not has_header:
                if cells[-len(_RESULT_COLUMNS) :] == _RESULT_COLUMNS:
                    del self._columns[-len(_NEWER_COLUMNS) :]
                result_columns = self._columns[self._columns.index("status") :]
                ends_with_result_columns = cells[-len(result_columns) :] == result_columns
                has_header = data.startswith(codecs.BOM_UTF8) and ends_with_result_columns
                if has_header and data != self._header:
                    raise self._unusable_error("has other columns: the input has changed")
                yield reader.line_num, data, "header" if has_header else "", {}
            elif len(cells) == len(self._columns) and data.endswith(b"\n"):
                fields = dict(zip(self._columns, cells, strict=True))
                yield reader.line_num, data, fields["batch"], fields
            else:
                has_unclosed_quote = data.count(b'"') % 2 == 1
                is_torn = self._is_at_end() and (has_unclosed_quote or not data.endswith(b"\n"))
                yield reader.line_num, data, "torn" if is_torn else "", {}

    def _is_torn_header(self, data: bytes) -> bool:
        return data != self._header and self._header.startswith(data) and self._is_at_end()

    def _is_at_end(self) -> bool:
        return not self._stream.peek(1)


def _digest_attachments(row: Row) -> str:
    return hash_text(" ".join(map(_digest_content, row.files)))[:8]


def _digest_content(file: str) -> str:
    try:
        return hash_file(Path(file)).hex()
    except OSError:  # An unreadable file is reported when its row runs.
        return ""


def _encode_csv_row(values: Sequence[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_format_csv_cell, values))
    return line.getvalue().encode()


def _format_csv_cell(value: object) -> str:
    """Return the cell's text, with a leading apostrophe if a spreadsheet would read it as a formula."""
    text = format_cell(value)
    if re.match(r"\s*[=+@＝＋＠－-]|[\t\r]", text) and not re.fullmatch(r"-\d+(\.\d+)?", text):
        return f"'{text}"
    return text
