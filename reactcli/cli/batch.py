"""`reactcli batch`, and what `eval` shares with it."""

import re
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import AgentFlags, DeferFlag, RunFlags, SchemaFlag, with_flag_groups
from reactcli.core.errors import CostError, UsageError, WaitingError

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.events import Event, Result
    from reactcli.loop.schema import AnswerSchema
    from reactcli.runs.batch import FileOf, Finished, Tally
    from reactcli.runs.questions import Row, Rows
    from reactcli.spec.context import Context

MAX_JOBS = 256


@dataclass
class BatchFlags:
    file: Annotated[str, typer.Argument(help="A .txt, .jsonl, .json, .csv, .tsv or .xlsx; - is stdin.")]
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


@with_flag_groups
def batch(
    *,
    work: BatchFlags,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .jsonl or .csv; run again to resume.")
    ] = None,
    which: AgentFlags,
    flags: RunFlags,
    defer: DeferFlag = None,
) -> int:
    """Ask many questions, several at a time."""
    from reactcli.cli import opening
    from reactcli.runs.batch import InOrder, Tally
    from reactcli.runs.journals import RowJournals
    from reactcli.runs.results import ResultsFile
    from reactcli.ui.plain import stdout, warn

    out, job, context = stdout(), Work(work), opening.unattended()
    spec = opening.spec_from(which, flags, {"defer": defer}, context)
    context = with_purse(context, spec.max_cost)
    with opening.open_agent(spec, context) as agent:
        name = agent.session().connect().model.name
        results = ResultsFile(output, job.rows) if output else None
        sink = results or InOrder(job.rows, out.json)
        done_earlier = set(results.settled) if results else set()
        tally, started = Tally(), time.monotonic()
        try:
            with closing(sink), closing(RowJournals(results, spec.defer, warn)) as journals:
                if context.purse:
                    context.purse.spend(journals.spent_earlier())

                def finished(row: "Row", result: "Result", _trace: object) -> None:
                    sink.add(row, result)
                    journals.note(row.number, result.status == "answered", bool(result.pending))
                    tally.add(result)

                rows = (row for row in job.rows if row.number not in done_earlier)
                count = len(job.rows) - len(done_earlier)
                job.ask(agent, name, rows, count, job.schema, finished, journals.file_of)
        finally:
            if not work.quiet:
                warn(_summary(tally, len(job.rows), len(done_earlier), time.monotonic() - started))
    if tally.waiting and not work.quiet:
        warn("See `reactcli history list --waiting`, and `approve` or `deny` each conversation.")
    if context.purse:
        context.purse.check()
    if tally.waiting and not tally.failed:
        return WaitingError.exit_code
    return int(tally.failed > 0)


def with_purse(context: "Context", max_cost: float | None) -> "Context":
    """The context of a run whose questions share one limit on money."""
    from reactcli.core.purse import Purse

    if max_cost is None or context.purse:
        return context
    return replace(context, purse=Purse(max_cost))


def _summary(tally: "Tally", total: int, done_earlier: int, seconds: float) -> str:
    from reactcli.core.prices import show_cost

    counts = [f"{tally.answered} answered", f"{tally.failed} failed"]
    if tally.waiting:
        counts.append(f"{tally.waiting} waiting")
    if done_earlier:
        counts.append(f"{done_earlier} done earlier")
    if unfinished := total - done_earlier - tally.answered - tally.failed - tally.waiting:
        counts.append(f"{unfinished} not finished")
    return (
        f"{', '.join(counts)}; {tally.usage.total:,} tokens, cost {show_cost(tally.cost)}, {seconds:.1f} s."
    )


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
                elif result.error and not isinstance(result.failure, CostError):
                    warn(f"Question {row.id} failed: {result.error}")
                advance()

            run_batch(agent, rows, schema, self._flags.jobs, report, warn, file_of)


def _read_rows(flags: BatchFlags) -> "Rows":
    from reactcli.core.decoding import read_bytes, read_file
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
        rows = (with_files(row, flags.attach, given.name) for row in rows)
    return Rows(rows)
