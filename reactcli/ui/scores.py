"""Shows an eval's report in the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from reactcli.runs.evaluation.scores import COLUMNS, Comparison, Report, Score
from reactcli.ui import panels
from reactcli.ui.plain import sanitize


def show_report(console: Console, report: Report) -> None:
    table = panels.make_table(COLUMNS, [score.cells for score in report.scores], no_wrap_columns=0)
    table.collapse_padding = True  # Leaves more width for the variants' names.
    console.print(table)
    lines = [line for score in report.scores for line in _render_failures(score)]
    # The notes follow the failures, because the end of the output is what the user sees first.
    notes = [*report.notes, *map(str, report.comparisons)]
    if notes:
        lines += [Text(), *(Text(sanitize(note)) for note in notes)]
    for comparison in report.baseline:
        lines += _render_changes(comparison)
    for line in lines:
        console.print(line, soft_wrap=True)


def _render_failures(score: Score) -> Iterator[Text]:
    """Yield each question that did not pass once, with the reason for its first failure."""
    for attempts in score.by_question.values():
        failed = [attempt for attempt in attempts if attempt.verdict in ("failed", "error")]
        if not failed:
            continue
        first = failed[0]
        detail = str(first.fault)
        if first.answer is not None:
            detail += f", got {first.answer[:300]!r}"
        if first.verdict == "error":
            detail = f"not scored: {detail}"
        if len(attempts) > 1:
            detail = f"{len(failed)} of {len(attempts)} times: {detail}"
            if 0 < score.pass_rates.get(first.key, 0) < 1:
                detail = f"flaky, {detail}"
        yield Text(sanitize(f"\n{score.name}, {first.id}: {first.question[:300]}"), "bold")
        yield Text(sanitize(f"  {detail}"))


def _render_changes(comparison: Comparison) -> Iterator[Text]:
    yield Text(sanitize(f"\n{comparison}"))
    groups = (("better", "green", comparison.better), ("worse", "red", comparison.worse))
    for label, colour, changes in groups:
        for change in changes:
            yield Text.assemble((f"  {label:<7}", colour), sanitize(str(change)))
