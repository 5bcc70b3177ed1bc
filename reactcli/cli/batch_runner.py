"""Shared by `batch` and `eval`: reads the questions, and runs them with a progress bar."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import SchemaFlag
from reactcli.core.errors import CostError, UsageError

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.events import Result
    from reactcli.history.conversation import Conversation
    from reactcli.loop.schema import AnswerSchema
    from reactcli.runs.batch import JournalLookup, RowCallback
    from reactcli.runs.questions import Row, SpooledRows
    from reactcli.spec.context import AgentContext
    from reactcli.tools.stubs import KnownTools

MAX_JOBS = 256


@dataclass
class BatchFlags:
    file: Annotated[
        str, typer.Argument(help="The questions: .txt, .jsonl, .json, .csv, .tsv or a workbook; - is stdin.")
    ]
    format: Annotated[
        Literal["lines", "jsonl", "json", "csv", "tsv", "xlsx"] | None,
        typer.Option(
            metavar="NAME", help="lines, jsonl, json, csv, tsv or xlsx. Defaults to the file's extension."
        ),
    ] = None
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that contains the questions.")
    ] = None
    template: Annotated[
        str | None, typer.Option(metavar="TEXT", help='A question template, such as "Is {item} in stock?".')
    ] = None
    attach: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of files to attach. Repeatable.")
    ] = None
    jobs: Annotated[
        int,
        typer.Option(
            "--jobs", "-j", min=1, max=MAX_JOBS, metavar="N", help="How many questions to run in parallel."
        ),
    ] = 1
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Run every Nth question, starting with the Kth.")
    ] = None
    schema: SchemaFlag = None
    stubs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A JSON file of fixed results for tools, which then never run."),
    ] = None
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Hide the progress bar and summary.")] = False


def with_cost_budget(context: "AgentContext", max_cost: float | None) -> "AgentContext":
    """Return a context in which all questions share one cost budget. An existing budget is kept."""
    from reactcli.core.cost_budget import CostBudget

    if max_cost is None or context.cost_budget:
        return context
    return replace(context, cost_budget=CostBudget(max_cost))


class BatchRunner:
    """Reads and validates the questions, the schema and the stubs that the flags name, and runs questions."""

    def __init__(self, flags: BatchFlags) -> None:
        from reactcli.loop.schema import AnswerSchema
        from reactcli.runs.case_columns import read_stubs_file
        from reactcli.ui.plain import warn

        self._flags = flags
        self.rows = _read_rows(flags)
        self.schema = AnswerSchema.from_source(flags.schema) if flags.schema is not None else None
        self.stubs = read_stubs_file(flags.stubs, warn) if flags.stubs else None

    def check_stubs(self, known: "KnownTools") -> None:
        """Raise UsageError if a stub of the file or of any row does not fit the tools."""
        from reactcli.runs.batch import check_stubs

        if self.stubs:
            check_stubs(self.stubs, known, str(self._flags.stubs))
        if self.rows.has_stubs:
            source = "stdin" if self._flags.file == "-" else self._flags.file
            for row in self.rows:
                check_stubs(row.stubs, known, f"{source}, {row.location}")

    def run(
        self,
        agent: "Agent",
        label: str,
        rows: "Iterable[Row]",
        count: int,
        schema: "AnswerSchema | None",
        on_finished: "RowCallback",
        get_journal_path: "JournalLookup",
    ) -> None:
        """Run `count` rows with a progress bar. `get_journal_path` returns where a row's journal is kept."""
        from reactcli.runs.batch import run_batch
        from reactcli.ui.progress import progress

        if count:
            agent.connect().model.load()
        lifetime.enable_gc()
        with progress(label, count, is_shown=not self._flags.quiet) as (advance, warn):

            def report(row: "Row", result: "Result", conversation: "Conversation") -> None:
                on_finished(row, result, conversation)
                if result.status == "waiting":
                    warn(f"Question {row.id}, conversation {result.conversation}: {result.error}")
                elif result.status == "unapproved":
                    warn(f"Question {row.id}: {result.error}")
                elif result.error and not isinstance(result.failure, CostError):
                    warn(f"Question {row.id} failed: {result.error}")
                advance()

            run_batch(agent, rows, schema, self._flags.jobs, report, warn, get_journal_path)


def _read_rows(flags: BatchFlags) -> "SpooledRows":
    from reactcli.core.text_encoding import read_bytes, read_file
    from reactcli.guard.secrets import SecretFiles
    from reactcli.runs.questions import MAX_BATCH_BYTES, SpooledRows, attach_files, read_rows
    from reactcli.runs.records import QuestionFile
    from reactcli.ui.plain import warn

    shard = re.fullmatch(r"(\d{1,9})/(\d{1,9})", flags.shard or "1/1")
    if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, not {flags.shard!r}.")
    if flags.column and flags.template:
        raise UsageError("Choose one of --column and --template.")
    if flags.file == "-":
        source = QuestionFile(
            read_bytes(sys.stdin.buffer, "stdin", MAX_BATCH_BYTES), "stdin", flags.format, warn
        )
    else:
        source = QuestionFile(read_file(Path(flags.file), MAX_BATCH_BYTES), flags.file, flags.format, warn)
    rows = read_rows(source, flags.column, flags.template, flags.attach or ())
    rows = islice(rows, int(shard[1]) - 1, None, int(shard[2]))
    if flags.attach:
        secret_files = SecretFiles(Path(flags.file).parent)
        rows = (attach_files(row, flags.attach, source.name, secret_files) for row in rows)
    return SpooledRows(rows)
