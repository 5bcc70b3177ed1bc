"""`reactcli batch`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.batch_runner import BatchFlags, BatchRunner, with_cost_budget
from reactcli.cli.flags import AgentFlags, DeferFlag, RunFlags, with_flag_groups
from reactcli.core.errors import UnapprovedError, UsageError, WaitingError

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.events import Result
    from reactcli.runs.batch import BatchTotals
    from reactcli.runs.questions import Row
    from reactcli.runs.results import ResultsFile


@with_flag_groups
def batch(
    *,
    batch_flags: BatchFlags,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write results to a .jsonl or .csv file. Run again to resume."),
    ] = None,
    agent_flags: AgentFlags,
    run_flags: RunFlags,
    defer: DeferFlag = None,
) -> int:
    """Ask many questions, several at a time."""
    from reactcli.cli import bootstrap
    from reactcli.core.plurals import format_count
    from reactcli.runs.batch import BatchTotals, OrderedEmitter, list_known_tools
    from reactcli.runs.journals import RowJournals
    from reactcli.runs.results import ResultsFile
    from reactcli.ui.plain import stdout, warn

    if defer and not output:
        raise UsageError(
            "batch --defer needs an --output. Without one, a rerun would ask every row again, "
            "and a call could be approved twice."
        )
    out = stdout()
    runner = BatchRunner(batch_flags)
    context = bootstrap.build_unattended_context()
    spec = bootstrap.build_spec(agent_flags, run_flags, {"defer": defer, "stubs": runner.stubs}, context)
    context = with_cost_budget(context, spec.max_cost)
    with bootstrap.open_agent(spec, context) as agent:
        model_name = agent.connect().model.name
        runner.check_stubs(list_known_tools([agent]))
        results = None
        if output:
            results = ResultsFile(output, runner.rows, agent.get_result_inputs(runner.schema))
        writer = results or OrderedEmitter(runner.rows, out.json)
        done_earlier = set(results.settled) if results else set()
        old_unapproved = _find_old_unapproved_rows(results, agent) if results and not defer else []
        counts = BatchTotals()
        started = time.monotonic()
        try:
            with closing(writer), closing(RowJournals(results)) as journals:
                if context.cost_budget:
                    context.cost_budget.spend(journals.read_previous_cost(row.number for row in runner.rows))

                def on_finished(row: "Row", result: "Result", _conversation: object) -> None:
                    writer.add(row, result)
                    journals.mark_written(row.number, result.status == "answered")
                    counts.add(result)

                rows = (row for row in runner.rows if row.number not in done_earlier)
                row_count = len(runner.rows) - len(done_earlier)
                runner.run(
                    agent, model_name, rows, row_count, runner.schema, on_finished, journals.journal_path
                )
        finally:
            if not batch_flags.quiet:
                warn(_format_summary(counts, len(runner.rows), len(done_earlier), time.monotonic() - started))
    if counts.waiting and not batch_flags.quiet:
        warn("See `reactcli history list --waiting`, and `approve` or `deny` each conversation.")
    if old_unapproved:
        warn(
            f"In {format_count(len(old_unapproved), 'row')} that an earlier version answered, such as row "
            f"{old_unapproved[0]}, a call was not run. Delete those rows from {output} to ask them again, "
            "or add a --deny for the tool to accept them."
        )
    if context.cost_budget:
        context.cost_budget.check()
    if counts.failed:
        return 1
    if counts.unapproved or old_unapproved:
        return UnapprovedError.exit_code
    return WaitingError.exit_code if counts.waiting else 0


def _find_old_unapproved_rows(results: "ResultsFile", agent: "Agent") -> list[int]:
    """Return the numbers of rows from an earlier version with a denied call that no deny rule explains.

    Their steps were not kept, so they cannot be resumed.
    """
    catalog = agent.get_tools()
    return [
        number
        for number, tools in results.denied_earlier.items()
        if not all(map(catalog.has_deny_rule, tools))
    ]


def _format_summary(counts: "BatchTotals", total: int, done_earlier: int, seconds: float) -> str:
    from reactcli.core.prices import format_cost

    parts = [f"{counts.answered} answered", f"{counts.failed} failed"]
    if counts.waiting:
        parts.append(f"{counts.waiting} waiting")
    if counts.unapproved:
        parts.append(f"{counts.unapproved} unapproved")
    if done_earlier:
        parts.append(f"{done_earlier} done earlier")
    unfinished = total - done_earlier - counts.answered - counts.failed - counts.waiting - counts.unapproved
    if unfinished:
        parts.append(f"{unfinished} not finished")
    totals = f"{counts.usage.total:,} tokens, cost {format_cost(counts.cost)}, {seconds:.1f} s"
    return f"{', '.join(parts)}; {totals}."
