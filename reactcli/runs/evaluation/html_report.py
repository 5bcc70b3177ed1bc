"""Renders an eval's report as one HTML page. It uses popovers and checkboxes instead of JavaScript."""

from collections.abc import Iterable
from html import escape

from reactcli.core.messages import to_json
from reactcli.core.prices import format_cost
from reactcli.history.html_pages import render_page, render_section
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.plot import render_plot
from reactcli.runs.evaluation.scores import COLUMNS, FAULT_COLUMNS, Comparison, Report, Score

MAX_LISTED_TURNS = 5

_STYLE = """
body { max-width: 80rem } p, li, td, th, summary { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { text-align: left; padding: .3rem .75rem .3rem 0; border-bottom: 1px solid #8884 }
.summary, .faults { overflow-x: auto } .summary :is(td, th) { padding-right: 1.5rem; white-space: nowrap }
svg { width: 100%; max-width: 40rem; font-size: 12px; text-anchor: middle; fill: currentColor }
svg .rule { stroke: #8884 } svg g path { stroke: #2f7bd6; stroke-width: 2 }
svg circle { fill: #2f7bd6; stroke: Canvas } svg g text { fill: white; font-weight: bold }
.grid { width: 100%; table-layout: fixed; min-width: calc(var(--variants) * 7rem + 12rem) }
.grid thead { position: sticky; top: 0; background: Canvas } label { margin: 0 1rem 0 .3rem }
.grid th:first-child { width: 30% } body > details { margin: 1rem 0 }
:is(.grid, .faults) button { font: inherit; color: inherit; cursor: pointer; border: 0; border-radius: 4px;
  padding: .2rem .5rem }
td > button { width: 100%; text-align: left; background: #8883; white-space: nowrap; overflow: hidden;
  text-overflow: ellipsis }
.faults td > button { width: auto; max-width: 12rem; margin: .15rem .3rem .15rem 0 }
.faults :is(td, th) { padding-right: 1.5rem } .faults :is(td, th):not(:last-child) { white-space: nowrap }
.grid ol { margin: 0; padding-left: 1.5rem }
td > .passed { background: #3fb95044 } td > .failed { background: #f8514944 }
td > .flaky { background: #d2992255 }
#failures:checked ~ .grid .right, #differences:checked ~ .grid .alike { display: none }
[popover] { box-sizing: border-box; width: min(52rem, 94vw); max-height: 90vh; padding: 1rem 1.5rem;
  border: 1px solid #888; border-radius: 8px }
[popover]::backdrop { background: #0007 } [popover] > button { float: right; position: sticky; top: 0 }
[popover] h3 { margin: 0 0 .5rem } [popover] .question { margin-top: 1rem } summary { cursor: pointer }
"""
_FILTERS = (
    '<input type="checkbox" id="failures"><label for="failures">Only those that failed</label>'
    '<input type="checkbox" id="differences"><label for="differences">Only where the variants differ</label>'
)
_SYMBOLS = {"passed": "✓", "failed": "✗", "flaky": "±", "error": "!", "unfinished": "…"}


def render_html_report(report: Report, title: str) -> str:
    names = [f"{number}. {score.name}" for number, score in enumerate(report.scores, 1)]
    rows = [
        _render_row("td", [name, *score.cells[1:]]) for name, score in zip(names, report.scores, strict=True)
    ]
    parts = [
        f'<div class="summary"><table>{_render_row("th", COLUMNS)}{"".join(rows)}</table></div>',
        *(f"<p>{escape(str(note))}</p>" for note in [*report.notes, *report.comparisons]),
        *map(_render_changes, report.baseline),
        *_render_faults(report.scores, names),
        "<h2>Accuracy against cost</h2>",
        render_plot(report.scores),
        f"<h2>Questions</h2><p>A cell opens its trace.</p>{_FILTERS}",
        _render_grid(report.scores, names),
    ]
    return render_page(f"Eval of {title}", "\n".join(parts), _STYLE)


def _render_row(tag: str, cells: Iterable[str]) -> str:
    content = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"


def _render_changes(comparison: Comparison) -> str:
    items = [f"<li>Worse: {escape(str(change))}" for change in comparison.worse]
    items += [f"<li>Better: {escape(str(change))}" for change in comparison.better]
    return f"<details><summary>{escape(str(comparison))}</summary><ul>{''.join(items)}</ul></details>"


def _render_faults(scores: list[Score], names: list[str]) -> list[str]:
    """Return a table with a row for each variant and tool, in which each rerun opens its trace."""
    rows: list[str] = []
    for name, score in zip(names, scores, strict=True):
        for fault in score.faults or ():
            buttons: list[str] = []
            for attempt in sorted(fault.attempts, key=lambda attempt: attempt.verdict == "passed"):
                label = f"<b>{_SYMBOLS[attempt.verdict]}</b> {escape(str(attempt.id))}"
                title = f"{score.name}, with {fault.tool} failing once"
                popover_id = f"f{len(rows)}-{len(buttons)}"
                buttons.append(
                    _render_button(attempt.verdict, label, popover_id, title, _render_trace(attempt, True))
                )
            cells = "".join(f"<td>{escape(cell)}</td>" for cell in (name, fault.tool, fault.summary))
            rows.append(f"<tr>{cells}<td>{''.join(buttons)}</td></tr>")
    if not rows:
        return []
    header = _render_row("th", [*FAULT_COLUMNS, "Reruns"])
    return [
        "<h2>When a tool fails</h2>",
        "<p>Each case that passed ran again, with one tool's first call failing. Click for a trace.</p>",
        f'<div class="faults"><table>{header}{"".join(rows)}</table></div>',
    ]


def _render_grid(scores: list[Score], names: list[str]) -> str:
    """Return a table with a row for each question and a column for each variant."""
    # The variant that has attempted the most questions determines the order of the rows.
    by_coverage = sorted(scores, key=lambda score: -len(score.by_question))
    questions = {key: attempts[0] for score in by_coverage for key, attempts in score.by_question.items()}
    rows = [f"<thead>{_render_row('th', ['Question', *names])}</thead>"]
    for row, (key, attempt) in enumerate(questions.items()):
        classes = []
        if all(_summarise_verdicts(score, key) == "passed" for score in scores):
            classes.append("right")
        if len({score.pass_rates.get(key) for score in scores}) == 1:
            classes.append("alike")
        cells = "".join(
            f"<td>{_render_cell(score, key, f'c{row}-{column}')}</td>" for column, score in enumerate(scores)
        )
        question = f"<b>{escape(str(attempt.id))}</b> {_render_turns(attempt.turns)}"
        rows.append(f'<tr class="{" ".join(classes)}"><td>{question}</td>{cells}</tr>')
    return f'<table class="grid" style="--variants: {len(scores)}">' + "\n".join(rows) + "</table>"


def _render_turns(turns: list[str]) -> str:
    if len(turns) == 1:
        return escape(turns[0][:300])
    items = "".join(f"<li>{escape(turn[:150])}</li>" for turn in turns[:MAX_LISTED_TURNS])
    more = f"and {len(turns) - MAX_LISTED_TURNS} more" if len(turns) > MAX_LISTED_TURNS else ""
    return f"<ol>{items}</ol>{more}"


def _summarise_verdicts(score: Score, key: str) -> str:
    """Return one outcome for all repeats of a question: "flaky", or else the worst verdict."""
    verdicts = {attempt.verdict for attempt in score.by_question.get(key, ())}
    if verdicts >= {"passed", "failed"}:
        return "flaky"
    for verdict in ("failed", "error", "unfinished", "passed"):
        if verdict in verdicts:
            return verdict
    return "unfinished"


def _render_cell(score: Score, key: str, popover_id: str) -> str:
    attempts = score.by_question.get(key)
    if not attempts:
        return "not asked"
    outcome = _summarise_verdicts(score, key)
    featured = next((attempt for attempt in attempts if attempt.verdict != "passed"), attempts[0])
    badge = _SYMBOLS[outcome]
    if len(attempts) > 1:
        badge += f" {sum(attempt.verdict == 'passed' for attempt in attempts)}/{len(attempts)}"
    excerpt = escape((featured.answer or featured.error or "")[:120])
    traces = "".join(_render_trace(attempt, is_open=attempt is featured) for attempt in attempts)
    return _render_button(outcome, f"<b>{badge}</b> {excerpt}", popover_id, score.name, traces)


def _render_button(outcome: str, label: str, popover_id: str, title: str, content: str) -> str:
    """Return a button with the popover that it opens. `label` and `content` are HTML."""
    return (
        f'<button class="{outcome}" title="{outcome}" popovertarget="{popover_id}">{label}</button>'
        f'<div id="{popover_id}" popover><button popovertarget="{popover_id}">Close</button>'
        f"<h3>{escape(title)}</h3>{content}</div>"
    )


def _render_trace(attempt: Attempt, is_open: bool) -> str:
    verdict = attempt.verdict.capitalize()
    if attempt.fault:
        verdict += f": {attempt.fault}"
    notes = [f"{attempt.usage.total:,} tokens, cost {format_cost(attempt.cost)}, {attempt.seconds:.1f} s"]
    notes += [f"{name}: {to_json(value)}" for name, value in attempt.input.items() if value not in (None, "")]
    if attempt.judge:
        notes.append(f"{attempt.judge.model} judged: {attempt.judge.reason}")
    events = list(attempt.trace)
    if attempt.answer is not None:
        events.append({"type": "result", "answer": attempt.answer})
    start_tag = "<details open>" if is_open else "<details>"
    return (
        f"{start_tag}<summary>{escape(verdict)}</summary>"
        f"<p>{'<br>'.join(map(escape, notes))}</p>{''.join(map(render_section, events))}</details>"
    )
