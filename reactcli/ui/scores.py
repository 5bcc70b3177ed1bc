"""`eval`'s report in a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from reactcli.runs.evaluation.scores import COLUMNS, Comparison, Report, Score
from reactcli.ui import panels
from reactcli.ui.plain import safe


def show_report(console: Console, report: Report) -> None:
    table = panels.table(COLUMNS, [score.cells for score in report.scores], whole=0)
    table.collapse_padding = True  # room for the names
    console.print(table)
    lines = [line for score in report.scores for line in _failures(score)]
    if remarks := [*report.remarks, *map(str, report.comparisons)]:  # last, where the eye lands
        lines += [Text(), *(Text(safe(remark)) for remark in remarks)]
    for comparison in report.baseline:
        lines += _changes(comparison)
    for line in lines:
        console.print(line, soft_wrap=True)


def _failures(score: Score) -> Iterator[Text]:
    """Each question once, with its first fault."""
    for attempts in score.by_question.values():
        bad = [attempt for attempt in attempts if attempt.verdict in ("failed", "error")]
        if not bad:
            continue
        first, detail = bad[0], str(bad[0].fault)
        if first.answer is not None:
            detail += f", got {first.answer[:300]!r}"
        if first.verdict == "error":
            detail = f"not scored: {detail}"
        if len(attempts) > 1:
            kind = "flaky, " if 0 < score.rates.get(first.key, 0) < 1 else ""
            detail = f"{kind}{len(bad)} of {len(attempts)} times: {detail}"
        yield Text(safe(f"\n{score.name}, {first.id}: {first.question[:300]}"), "bold")
        yield Text(safe(f"  {detail}"))


def _changes(comparison: Comparison) -> Iterator[Text]:
    yield Text(safe(f"\n{comparison}"))
    for word, colour, changes in (("better", "green", comparison.better), ("worse", "red", comparison.worse)):
        for change in changes:
            yield Text.assemble((f"  {word:<7}", colour), safe(str(change)))
