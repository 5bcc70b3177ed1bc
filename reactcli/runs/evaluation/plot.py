"""Renders a plot of accuracy against cost as SVG."""

import math
from html import escape

from reactcli.runs.evaluation.scores import Score

# The edges of the plot area, in SVG units.
_LEFT = 56
_RIGHT = 590
_TOP = 16
_BOTTOM = 236


def render_plot(scores: list[Score]) -> str:
    """Draw each variant as a point, with its number in the table and a bar for its confidence interval."""
    has_prices = all(score.cost is not None for score in scores) and any(score.cost for score in scores)
    if has_prices:
        label = "Cost of a question, in usd"
        totals = [score.cost or 0.0 for score in scores]
    else:
        label = "Tokens for a question, in place of a price"
        totals = [score.usage.total for score in scores]
    mean_costs = [total / max(len(score.attempts), 1) for score, total in zip(scores, totals, strict=True)]
    step = _round_tick_step((max(mean_costs) or 1) * 1.05 / 4)
    parts = [f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 42}">{label}</text>']
    for tick in range(5):
        x = _scale_x(tick / 4)
        y = _scale_y(tick / 4)
        amount = f"{tick * step:,.10f}".rstrip("0").rstrip(".")
        parts.append(f'<path class="rule" d="M{_LEFT} {y}H{_RIGHT}M{x} {_TOP}V{_BOTTOM}"/>')
        parts.append(f'<text x="{_LEFT - 30}" y="{y + 4}">{tick / 4:.0%}</text>')
        parts.append(f'<text x="{x}" y="{_BOTTOM + 22}">{amount}</text>')
    for number, (score, cost) in enumerate(zip(scores, mean_costs, strict=True), 1):
        if score.total:
            x = _scale_x(cost / step / 4)
            y = _scale_y(score.accuracy)
            low, high = score.interval
            parts.append(
                f"<g><title>{escape(score.name)}: {score.accuracy:.0%}</title>"
                f'<path d="M{x} {_scale_y(low)}V{_scale_y(high)}"/><circle cx="{x}" cy="{y}" r="9"/>'
                f'<text x="{x}" y="{y + 4}">{number}</text></g>'
            )
    return f'<svg viewBox="0 0 630 290" role="img" aria-label="Accuracy against cost">{"".join(parts)}</svg>'


def _round_tick_step(minimum: float) -> float:
    """Return the smallest round number that is at least `minimum`."""
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(factor * power for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10) if factor * power >= minimum)


def _scale_x(fraction: float) -> float:
    return round(_LEFT + fraction * (_RIGHT - _LEFT), 1)


def _scale_y(fraction: float) -> float:
    return round(_BOTTOM - fraction * (_BOTTOM - _TOP), 1)
