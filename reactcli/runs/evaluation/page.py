"""An eval's report as one HTML page. Popovers and checkboxes do what would otherwise take a script."""

from collections.abc import Iterable
from html import escape

from reactcli.core.messages import to_json
from reactcli.core.prices import show_cost
from reactcli.history.pages import page, section
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.plot import plot
from reactcli.runs.evaluation.scores import COLUMNS, Comparison, Report, Score

_STYLE = """
body { max-width: 80rem } p, li, td, th, summary { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { text-align: left; padding: .3rem .75rem .3rem 0; border-bottom: 1px solid #8884 }
.summary { overflow-x: auto } .summary :is(td, th) { padding-right: 1.5rem; white-space: nowrap }
svg { width: 100%; max-width: 40rem; font-size: 12px; text-anchor: middle; fill: currentColor }
svg .rule { stroke: #8884 } svg g path { stroke: #2f7bd6; stroke-width: 2 }
svg circle { fill: #2f7bd6; stroke: Canvas } svg g text { fill: white; font-weight: bold }
.grid { width: 100%; table-layout: fixed; min-width: calc(var(--variants) * 7rem + 12rem) }
.grid thead { position: sticky; top: 0; background: Canvas } label { margin: 0 1rem 0 .3rem }
.grid th:first-child { width: 30% } body > details { margin: 1rem 0 }
.grid button { font: inherit; color: inherit; cursor: pointer; border: 0; border-radius: 4px;
  padding: .2rem .5rem }
td > button { width: 100%; text-align: left; background: #8883; white-space: nowrap; overflow: hidden;
  text-overflow: ellipsis }
td > .passed { background: #3fb95044 } td > .failed { background: #f8514944 }
td > .flaky { background: #d2992255 }
#faults:checked ~ .grid .right, #differences:checked ~ .grid .alike { display: none }
[popover] { box-sizing: border-box; width: min(52rem, 94vw); max-height: 90vh; padding: 1rem 1.5rem;
  border: 1px solid #888; border-radius: 8px }
[popover]::backdrop { background: #0007 } [popover] > button { float: right; position: sticky; top: 0 }
[popover] h3 { margin: 0 0 .5rem } [popover] .question { margin-top: 1rem } summary { cursor: pointer }
"""
_FILTERS = (
    '<input type="checkbox" id="faults"><label for="faults">Only those with a fault</label>'
    '<input type="checkbox" id="differences"><label for="differences">Only where the variants differ</label>'
)
_MARKS = {"passed": "✓", "failed": "✗", "flaky": "±", "error": "!", "unfinished": "…"}


def html_page(report: Report, title: str) -> str:
    names = [f"{number}. {score.name}" for number, score in enumerate(report.scores, 1)]
    rows = [_row("td", [name, *score.cells[1:]]) for name, score in zip(names, report.scores, strict=True)]
    parts = [
        f'<div class="summary"><table>{_row("th", COLUMNS)}{"".join(rows)}</table></div>',
        *(f"<p>{escape(str(remark))}</p>" for remark in [*report.remarks, *report.comparisons]),
        *map(_changes, report.baseline),
        "<h2>Accuracy against cost</h2>",
        plot(report.scores),
        f"<h2>Questions</h2><p>A cell opens its trace.</p>{_FILTERS}",
        _grid(report.scores, names),
    ]
    return page(f"Eval of {title}", "\n".join(parts), _STYLE)


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _changes(comparison: Comparison) -> str:
    items = [f"<li>Worse: {escape(str(change))}" for change in comparison.worse]
    items += [f"<li>Better: {escape(str(change))}" for change in comparison.better]
    return f"<details><summary>{escape(str(comparison))}</summary><ul>{''.join(items)}</ul></details>"


def _grid(scores: list[Score], names: list[str]) -> str:
    fullest_first = sorted(scores, key=lambda score: -len(score.by_question))
    questions = {key: attempts[0] for score in fullest_first for key, attempts in score.by_question.items()}
    rows = [f"<thead>{_row('th', ['Question', *names])}</thead>"]
    for line, (key, first) in enumerate(questions.items()):
        classes = []
        if all(_kind(score, key) == "passed" for score in scores):
            classes.append("right")
        if len({score.rates.get(key) for score in scores}) == 1:
            classes.append("alike")
        cells = "".join(f"<td>{_cell(score, key, f'c{line}-{n}')}</td>" for n, score in enumerate(scores))
        question = f"<b>{escape(str(first.id))}</b> {escape(first.question[:300])}"
        rows.append(f'<tr class="{" ".join(classes)}"><td>{question}</td>{cells}</tr>')
    return f'<table class="grid" style="--variants: {len(scores)}">' + "\n".join(rows) + "</table>"


def _kind(score: Score, key: str) -> str:
    verdicts = {attempt.verdict for attempt in score.by_question.get(key, ())}
    if verdicts >= {"passed", "failed"}:
        return "flaky"
    return next(
        (kind for kind in ("failed", "error", "unfinished", "passed") if kind in verdicts), "unfinished"
    )


def _cell(score: Score, key: str, name: str) -> str:
    if not (attempts := score.by_question.get(key)):
        return "not asked"
    kind = _kind(score, key)
    shown = next((attempt for attempt in attempts if attempt.verdict != "passed"), attempts[0])
    mark = _MARKS[kind]
    if len(attempts) > 1:
        mark += f" {sum(attempt.verdict == 'passed' for attempt in attempts)}/{len(attempts)}"
    start = escape((shown.answer or shown.error or "")[:120])
    return (
        f'<button class="{kind}" title="{kind}" popovertarget="{name}"><b>{mark}</b> {start}</button>'
        f'<div id="{name}" popover><button popovertarget="{name}">Close</button><h3>{escape(score.name)}</h3>'
        f"{''.join(_trace(attempt, attempt is shown) for attempt in attempts)}</div>"
    )


def _trace(attempt: Attempt, is_open: bool) -> str:
    verdict = attempt.verdict.capitalize()
    if attempt.fault:
        verdict += f": {attempt.fault}"
    notes = [f"{attempt.usage.total:,} tokens, cost {show_cost(attempt.cost)}, {attempt.seconds:.1f} s"]
    notes += [f"{name}: {to_json(value)}" for name, value in attempt.input.items() if value not in (None, "")]
    if attempt.judge:
        notes.append(f"{attempt.judge.model} judged: {attempt.judge.reason}")
    events = list(attempt.trace)
    if attempt.answer is not None:
        events.append({"type": "result", "answer": attempt.answer})
    return (
        f"<details{' open' * is_open}><summary>{escape(verdict)}</summary>"
        f"<p>{'<br>'.join(map(escape, notes))}</p>{''.join(map(section, events))}</details>"
    )
