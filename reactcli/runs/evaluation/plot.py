"""Accuracy against cost, as an SVG picture."""

import math
from html import escape

from reactcli.runs.evaluation.scores import Score

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 590, 16, 236


def plot(scores: list[Score]) -> str:
    """Each variant is a point with its number in the table, and a bar for its interval."""
    is_priced = all(score.cost is not None for score in scores) and any(score.cost for score in scores)
    if is_priced:
        label, spent = "Cost of a question, in usd", [score.cost or 0.0 for score in scores]
    else:
        label, spent = (
            "Tokens for a question, in place of a price",
            [score.usage.total for score in scores],
        )
    each = [amount / max(len(score.attempts), 1) for score, amount in zip(scores, spent, strict=True)]
    step = _round_step((max(each) or 1) * 1.05 / 4)
    parts = [f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 42}">{label}</text>']
    for tick in range(5):
        x, y = _x(tick / 4), _y(tick / 4)
        amount = f"{tick * step:,.10f}".rstrip("0").rstrip(".")
        parts.append(f'<path class="rule" d="M{_LEFT} {y}H{_RIGHT}M{x} {_TOP}V{_BOTTOM}"/>')
        parts.append(f'<text x="{_LEFT - 30}" y="{y + 4}">{tick / 4:.0%}</text>')
        parts.append(f'<text x="{x}" y="{_BOTTOM + 22}">{amount}</text>')
    for number, (score, cost) in enumerate(zip(scores, each, strict=True), 1):
        if score.total:
            x, y, (low, high) = _x(cost / step / 4), _y(score.accuracy), score.interval
            parts.append(
                f"<g><title>{escape(score.name)}: {score.accuracy:.0%}</title>"
                f'<path d="M{x} {_y(low)}V{_y(high)}"/><circle cx="{x}" cy="{y}" r="9"/>'
                f'<text x="{x}" y="{y + 4}">{number}</text></g>'
            )
    return f'<svg viewBox="0 0 630 290" role="img" aria-label="Accuracy against cost">{"".join(parts)}</svg>'


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10) if factor * power >= least)


def _x(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)
