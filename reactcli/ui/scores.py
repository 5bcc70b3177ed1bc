"""`eval`'s report."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from reactcli.core.prices import show_cost
from reactcli.runs.evaluation import Score
from reactcli.ui import panels
from reactcli.ui.plain import safe


def show_scores(console: Console, scores: Sequence[Score]) -> None:
    rows = [
        (
            score.name,
            f"{score.passed}/{len(score.cases)} ({score.accuracy:.0%})",
            f"{score.mean_steps:.1f}",
            f"{score.tally.usage.total:,}",
            show_cost(score.tally.cost),
            f"{score.seconds:.1f} s",
        )
        for score in scores
    ]
    console.print(panels.table(["Model", "Accuracy", "Steps", "Tokens", "Cost", "Time"], rows, whole=0))
    for score in scores:
        if score.unfinished:
            console.print(Text(safe(f"\n{score.name}: {score.unfinished} not finished, and not scored")))
        for case in score.failures:
            console.print(
                Text(safe(f"\n{score.name}, {case.row.id}: {case.row.question[:300]}"), "bold"),
                soft_wrap=True,
            )
            got = "" if case.answer is None else f", got {case.answer[:300]!r}"
            console.print(Text(safe(f"  {case.fault}{got}")), soft_wrap=True)
