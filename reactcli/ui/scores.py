"""Shows an eval's report in the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.scores import COLUMNS, FAULT_COLUMNS, Comparison, Report, Score
from reactcli.ui import panels
from reactcli.ui.plain import sanitize


def show_report(console: Console, report: Report) -> None:
    table = panels.make_table(COLUMNS, [score.cells for score in report.scores], no_wrap_columns=0)
    table.collapse_padding = True  # Leaves more width for the variants' names.
    console.print(table)
    for score in report.scores:
        for line in _render_failures(score):
            console.print(line, soft_wrap=True)
    if any(score.faults for score in report.scores):
        _show_faults(console, report)
    # The notes follow the failures, because the end of the output is what the user sees first.
    lines = []
    notes = [*report.notes, *map(str, report.comparisons)]
    if notes:
        lines += [Text(), *(Text(sanitize(note)) for note in notes)]
    for comparison in report.baseline:
        lines += _render_changes(comparison)
    for line in lines:
        console.print(line, soft_wrap=True)


def _show_faults(console: Console, report: Report) -> None:
    faults = [(score.name, fault) for score in report.scores for fault in score.faults or ()]
    rows = [[name, fault.tool, fault.summary] for name, fault in faults]
    console.print()
    console.print(panels.make_table(FAULT_COLUMNS, rows, no_wrap_columns=0))
    for name, fault in faults:
        for attempt in fault.failures:
            heading = f"{name}, {attempt.id}, with {fault.tool} failing"
            for line in _render_failure(heading, attempt, _describe_failure(attempt)):
                console.print(line, soft_wrap=True)


def _describe_failure(attempt: Attempt) -> str:
    detail = str(attempt.fault)
    if attempt.answer is not None:
        detail += f", got {attempt.answer[:300]!r}"
    return f"not scored: {detail}" if attempt.verdict == "error" else detail


def _render_failure(heading: str, attempt: Attempt, detail: str) -> Iterator[Text]:
    question = " / ".join(attempt.turns)
    yield Text(sanitize(f"\n{heading}: {question[:300]}"), "bold")
    yield Text(sanitize(f"  {detail}"))


def _render_failures(score: Score) -> Iterator[Text]:
    """Yield each question that did not pass once, with the reason for its first failure."""
    for attempts in score.by_question.values():
        failed = [attempt for attempt in attempts if attempt.verdict in ("failed", "error")]
        if not failed:
            continue
        first = failed[0]
        detail = _describe_failure(first)
        if len(attempts) > 1:
            detail = f"{len(failed)} of {len(attempts)} times: {detail}"
            if 0 < score.pass_rates.get(first.key, 0) < 1:
                detail = f"flaky, {detail}"
        yield from _render_failure(f"{score.name}, {first.id}", first, detail)


def _render_changes(comparison: Comparison) -> Iterator[Text]:
    yield Text(sanitize(f"\n{comparison}"))
    groups = (("better", "green", comparison.better), ("worse", "red", comparison.worse))
    for label, colour, changes in groups:
        for change in changes:
            yield Text.assemble((f"  {label:<7}", colour), sanitize(str(change)))
