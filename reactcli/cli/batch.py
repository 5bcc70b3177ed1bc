"""`reactcli batch`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.flags import AgentFlags, DeferFlag, RunFlags, with_flag_groups
from reactcli.cli.work import BatchFlags, Work, with_purse
from reactcli.core.errors import UnapprovedError, UsageError, WaitingError

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.events import Result
    from reactcli.runs.batch import Tally
    from reactcli.runs.questions import Row
    from reactcli.runs.results import ResultsFile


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
    from reactcli.core.words import counted
    from reactcli.runs.batch import InOrder, Tally
    from reactcli.runs.journals import RowJournals
    from reactcli.runs.results import ResultsFile
    from reactcli.ui.plain import stdout, warn

    if defer and not output:
        raise UsageError(
            "batch --defer needs an --output. Without one, a rerun would ask every row afresh, "
            "and a call could be approved twice."
        )
    out, job, context = stdout(), Work(work), opening.unattended()
    spec = opening.spec_from(which, flags, {"defer": defer}, context)
    context = with_purse(context, spec.max_cost)
    with opening.open_agent(spec, context) as agent:
        name = agent.session().connect().model.name
        results = ResultsFile(output, job.rows, agent.session().result_inputs(job.schema)) if output else None
        sink = results or InOrder(job.rows, out.json)
        done_earlier = set(results.settled) if results else set()
        unexplained = _unapproved_earlier(results, agent) if results and not defer else []
        tally, started = Tally(), time.monotonic()
        try:
            with closing(sink), closing(RowJournals(results)) as journals:
                if context.purse:
                    context.purse.spend(journals.spent_earlier(row.number for row in job.rows))

                def finished(row: "Row", result: "Result", _trace: object) -> None:
                    sink.add(row, result)
                    journals.note(row.number, result.status == "answered")
                    tally.add(result)

                rows = (row for row in job.rows if row.number not in done_earlier)
                count = len(job.rows) - len(done_earlier)
                job.ask(agent, name, rows, count, job.schema, finished, journals.file_of)
        finally:
            if not work.quiet:
                warn(_summary(tally, len(job.rows), len(done_earlier), time.monotonic() - started))
    if tally.waiting and not work.quiet:
        warn("See `reactcli history list --waiting`, and `approve` or `deny` each conversation.")
    if unexplained:
        warn(
            f"In {counted(len(unexplained), 'row')} that an earlier version answered, such as row "
            f"{unexplained[0]}, a call was not run. Delete those rows from {output} to ask them afresh, "
            "or add a --deny for the tool to accept them."
        )
    if context.purse:
        context.purse.check()
    if tally.failed:
        return 1
    if tally.unapproved or unexplained:
        return UnapprovedError.exit_code
    return WaitingError.exit_code if tally.waiting else 0


def _unapproved_earlier(results: "ResultsFile", agent: "Agent") -> list[int]:
    """The rows with a denial that no rule accounts for. Their steps are gone, so they cannot go on."""
    rules = [rule for toolbox in agent.session().toolbox.family() for rule in toolbox.gate.rules.deny]
    return [
        number
        for number, tools in results.denied_earlier.items()
        if not all(any(rule.is_for(tool) for rule in rules) for tool in tools)
    ]


def _summary(tally: "Tally", total: int, done_earlier: int, seconds: float) -> str:
    from reactcli.core.prices import show_cost

    counts = [f"{tally.answered} answered", f"{tally.failed} failed"]
    if tally.waiting:
        counts.append(f"{tally.waiting} waiting")
    if tally.unapproved:
        counts.append(f"{tally.unapproved} unapproved")
    if done_earlier:
        counts.append(f"{done_earlier} done earlier")
    if unfinished := total - done_earlier - tally.answered - tally.failed - tally.waiting - tally.unapproved:
        counts.append(f"{unfinished} not finished")
    return (
        f"{', '.join(counts)}; {tally.usage.total:,} tokens, cost {show_cost(tally.cost)}, {seconds:.1f} s."
    )
