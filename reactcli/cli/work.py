"""What `batch` and `eval` share: reading the questions, and asking them under a progress bar."""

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
    from reactcli.core.events import Event, Result
    from reactcli.loop.schema import AnswerSchema
    from reactcli.runs.batch import FileOf, Finished
    from reactcli.runs.questions import Row, Rows
    from reactcli.spec.context import Context

MAX_JOBS = 256


@dataclass
class BatchFlags:
    file: Annotated[str, typer.Argument(help="A .txt, .jsonl, .json, .csv, .tsv or workbook; - is stdin.")]
    format: Annotated[
        Literal["lines", "jsonl", "json", "csv", "tsv", "xlsx"] | None,
        typer.Option(
            metavar="NAME", help="lines, jsonl, json, csv, tsv or xlsx, if the extension does not say."
        ),
    ] = None
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of questions.")] = None
    template: Annotated[
        str | None, typer.Option(metavar="TEXT", help='A question such as "Is {item} in stock?".')
    ] = None
    attach: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of files to attach. Repeatable.")
    ] = None
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=1, max=MAX_JOBS, metavar="N", help="How many at a time.")
    ] = 1
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Take every Nth question, from the Kth.")
    ] = None
    schema: SchemaFlag = None
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="No progress bar and no summary.")] = False


def with_purse(context: "Context", max_cost: float | None) -> "Context":
    """The context of a run whose questions share one limit on money."""
    from reactcli.core.purse import Purse

    if max_cost is None or context.purse:
        return context
    return replace(context, purse=Purse(max_cost))


class Work:
    """The questions that the flags name, read and checked."""

    def __init__(self, flags: BatchFlags) -> None:
        from reactcli.loop.schema import AnswerSchema

        self._flags = flags
        self.rows = _read_rows(flags)
        self.schema = AnswerSchema.of(flags.schema) if flags.schema else None

    def ask(
        self,
        agent: "Agent",
        name: str,
        rows: "Iterable[Row]",
        count: int,
        schema: "AnswerSchema | None",
        finished: "Finished",
        file_of: "FileOf",
    ) -> None:
        """Ask these rows, under a progress bar with this name."""
        from reactcli.runs.batch import run_batch
        from reactcli.ui.progress import progress

        if count:
            agent.session().connect().model.load()
        lifetime.imports_are_done()
        with progress(name, count, is_shown=not self._flags.quiet) as (advance, warn):

            def report(row: "Row", result: "Result", trace: "Iterable[Event]") -> None:
                finished(row, result, trace)
                if result.status == "waiting":
                    warn(f"Question {row.id}, conversation {result.conversation}: {result.error}")
                elif result.status == "unapproved":
                    warn(f"Question {row.id}: {result.error}")
                elif result.error and not isinstance(result.failure, CostError):
                    warn(f"Question {row.id} failed: {result.error}")
                advance()

            run_batch(agent, rows, schema, self._flags.jobs, report, warn, file_of)


def _read_rows(flags: BatchFlags) -> "Rows":
    from reactcli.core.decoding import read_bytes, read_file
    from reactcli.guard.secrets import SecretFiles
    from reactcli.runs.questions import MAX_BATCH_BYTES, Rows, read_rows, with_files
    from reactcli.runs.records import Input
    from reactcli.ui.plain import warn

    shard = re.fullmatch(r"(\d{1,9})/(\d{1,9})", flags.shard or "1/1")
    if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, not {flags.shard!r}.")
    if flags.column and flags.template:
        raise UsageError("Choose one of --column and --template.")
    if flags.file == "-":
        given = Input(read_bytes(sys.stdin.buffer, "stdin", MAX_BATCH_BYTES), "stdin", flags.format, warn)
    else:
        given = Input(read_file(Path(flags.file), MAX_BATCH_BYTES), flags.file, flags.format, warn)
    rows = read_rows(given, flags.column, flags.template, flags.attach or ())
    rows = islice(rows, int(shard[1]) - 1, None, int(shard[2]))
    if flags.attach:
        secret_files = SecretFiles(Path(flags.file).parent)
        rows = (with_files(row, flags.attach, given.name, secret_files) for row in rows)
    return Rows(rows)
