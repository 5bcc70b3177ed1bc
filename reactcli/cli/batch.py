"""`reactcli batch` and `reactcli eval`."""

import re
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import (
    AgentFlags,
    ConversationFlags,
    JsonFlag,
    ModelFlag,
    ModelsFlag,
    SchemaFlag,
    with_flag_groups,
)
from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.core.events import Result
    from reactcli.core.messages import Json
    from reactcli.runs.batch import Tally
    from reactcli.runs.evaluation import Expectation, Score
    from reactcli.runs.questions import Row
    from reactcli.session import Session

MAX_JOBS = 256


@dataclass
class BatchFlags:
    file: Annotated[str, typer.Argument(help="One question a line, JSON Lines, CSV or TSV; - is stdin.")]
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of questions.")] = None
    template: Annotated[
        str | None, typer.Option(metavar="TEXT", help='A question such as "Is {item} in stock?".')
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
    model: ModelFlag = None,
    flags: AgentFlags,
) -> int:
    """Ask many questions, several at a time."""
    from reactcli.models.prices import show_cost
    from reactcli.runs.batch import InOrder, Tally
    from reactcli.runs.results import ResultsFile
    from reactcli.ui.plain import stdout, warn

    out, rows, schema, tally = stdout(), _read_rows(work), _read_schema(work), Tally()
    with closing(_open(model, flags)) as session:
        sink = ResultsFile(output, rows) if output else InOrder(rows, out.json)
        left = (
            [row for row in rows if row.number not in sink.answered]
            if isinstance(sink, ResultsFile)
            else rows
        )
        started = time.monotonic()
        try:
            with closing(sink):
                _run(session, left, work, schema, tally, sink.add)
        finally:
            if not work.quiet:
                counts = {
                    "done earlier": len(rows) - len(left),
                    "not finished": len(left) - tally.answered - tally.failed,
                }
                others = "".join(f", {count} {what}" for what, count in counts.items() if count)
                spent = f"{tally.usage.total:,} tokens, cost {show_cost(tally.cost)}"
                seconds = time.monotonic() - started
                warn(f"{tally.answered} answered, {tally.failed} failed{others}; {spent}, {seconds:.1f} s.")
    return int(tally.failed > 0)


@with_flag_groups
def evaluate(
    *,
    work: BatchFlags,
    models: ModelsFlag = None,
    min_score: Annotated[
        str, typer.Option(metavar="SHARE", help="Fail below this, such as 0.8 or 80%.")
    ] = "100%",
    as_json: JsonFlag = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    flags: AgentFlags,
) -> int:
    """Score one model or several against expected answers."""
    from reactcli.core.files import write_atomically
    from reactcli.runs.evaluation import Expectation, junit_xml
    from reactcli.ui.plain import stdout

    out, rows, schema, least = stdout(), _read_rows(work), _read_schema(work), _share(min_score)
    expectations = {row.number: Expectation.of(row, work.file) for row in rows}
    if junit and not junit.absolute().parent.is_dir():
        raise UsageError(f"There is no folder {junit.parent} for --junit.")
    with closing(_open(models[0] if models else None, flags)) as session:
        # Every model's name and key are checked before the first is asked anything.
        connections = [session.connection, *map(session.connect_also, (models or [])[1:])]
        scores = []
        while connections:  # popped, so that an embedded model's memory is freed for the next
            session.connection = connections.pop(0)
            scores.append(_score(session, rows, expectations, work, schema))
    if junit:
        write_atomically(junit, junit_xml(scores))
    is_good = all(score.accuracy >= least for score in scores)
    if as_json:
        out.json({"passed": is_good, "min_score": least, "models": [score.to_dict() for score in scores]})
    else:
        from reactcli.ui.panels import make_console
        from reactcli.ui.scores import show_scores

        show_scores(make_console(out.stream), scores)
    return int(not is_good)


def _score(
    session: "Session",
    rows: "list[Row]",
    expected: "dict[int, Expectation]",
    work: BatchFlags,
    schema: "Json | None",
) -> "Score":
    from reactcli.runs.evaluation import Case, Score

    def judge(row: "Row", result: "Result") -> None:
        fault = expected[row.number].fault(result)
        score.cases.append(Case(row, result.answer, fault, len(result.steps), result.seconds))

    score, started = Score(session.connection.model.name), time.monotonic()
    _run(session, rows, work, schema, score.tally, judge)
    score.seconds = time.monotonic() - started
    score.cases.sort(key=lambda case: case.row.number)
    return score


def _run(
    session: "Session",
    rows: "list[Row]",
    work: BatchFlags,
    schema: "Json | None",
    tally: "Tally",
    finished: "Callable[[Row, Result], None]",
) -> None:
    from reactcli.runs.batch import run_batch
    from reactcli.ui.progress import progress

    if rows:
        session.connection.model.load()
    lifetime.imports_are_done()
    with progress(session.connection.model.name, len(rows), is_shown=not work.quiet) as (advance, warn):

        def count(row: "Row", result: "Result") -> None:
            finished(row, result)
            tally.add(result, session.connection.cost(result.usage))
            if result.error:
                warn(f"Question {row.id} failed: {result.error}")
            advance()

        run_batch(rows, lambda question: session.ask_apart(question, schema), work.jobs, count, warn)


def _open(model: str | None, flags: AgentFlags) -> "Session":
    from reactcli.cli import assembly

    return assembly.open_session(model, flags, ConversationFlags(no_save=True), assembly.UNATTENDED)


def _read_rows(work: BatchFlags) -> "list[Row]":
    from reactcli.core.decoding import decode, read_bytes, read_file
    from reactcli.runs.questions import MAX_BATCH_BYTES, read_rows
    from reactcli.ui.plain import warn

    shard = re.fullmatch(r"(\d{1,9})/(\d{1,9})", work.shard or "1/1")
    if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, not {work.shard!r}.")
    if work.column and work.template:
        raise UsageError("Choose one of --column and --template.")
    if work.file == "-":
        source, text = "stdin", decode(read_bytes(sys.stdin.buffer, "stdin", MAX_BATCH_BYTES), "stdin", warn)
    else:
        source, text = work.file, decode(read_file(Path(work.file), MAX_BATCH_BYTES), work.file, warn)
    return read_rows(text, source, work.column, work.template)[int(shard[1]) - 1 :: int(shard[2])]


def _read_schema(work: BatchFlags) -> "Json | None":
    from reactcli.loop.schema import load_schema

    return load_schema(work.schema) if work.schema else None


def _share(text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+)(%?)", text.strip())
    if not found or float(found[1]) > 100:
        raise UsageError(f"--min-score takes a share such as 0.8 or 80%, not {text!r}.")
    return float(found[1]) / (100 if found[2] or float(found[1]) > 1 else 1)
