"""Shared Rich building blocks. They use the terminal's own colours, which suit light and dark themes."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from reactcli.core.events import Result
from reactcli.core.plurals import format_count
from reactcli.core.prices import format_cost
from reactcli.ui.plain import sanitize

_THEME = Theme({"markdown.code": "bold cyan", "markdown.code_block": "none", "markdown.item.bullet": "bold"})


def make_console(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False, theme=_THEME)


def make_panel(title: str, body: str | Text, colour: str, detail: str = "") -> Panel:
    """Return a panel whose heading is `title` in bold, followed by `detail` in the default style."""
    text = Text(sanitize(body)) if isinstance(body, str) else body
    text.overflow = "fold"
    # Yellow text cannot be read on a light background, so there only the border has the colour.
    title_style = "bold default" if colour == "yellow" else "bold"
    heading = Text.assemble((sanitize(title), title_style), (f" {detail}" if detail else "", "default"))
    return Panel(text, title=heading, title_align="left", border_style=colour, padding=(0, 1))


def highlight_diff(diff: str) -> Text:
    text = Text(diff, overflow="fold")
    for prefix, style in ((r"\+", "green"), ("-", "red"), ("@@", "cyan"), ("diff --git ", "bold")):
        text.highlight_regex(rf"(?m)^{prefix}.*", style)
    return text


def print_markdown(console: Console, text: str) -> None:
    from reactcli.ui.markdown import AnswerMarkdown

    console.print(AnswerMarkdown(text), crop=False)  # the terminal wraps a long line of code itself


def render_footer(result: Result) -> Text:
    parts = [
        format_count(len(result.steps), "step"),
        f"{result.usage.total:,} tokens",
        f"{result.seconds:.1f} s",
    ]
    if result.cost:
        parts.append(format_cost(result.cost))
    return Text(" · ".join(parts), "dim")


def make_table(columns: Sequence[str], rows: Iterable[Sequence[object]], no_wrap_columns: int = 1) -> Table:
    """Return a table whose first `no_wrap_columns` columns are never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(columns))
    for position, name in enumerate(columns):
        table.add_column(name, overflow="fold", no_wrap=position < no_wrap_columns)
    for row in rows:
        table.add_row(*(Text(sanitize(str(cell))) for cell in row))
    return table
