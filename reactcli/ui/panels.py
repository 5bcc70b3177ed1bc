"""What every screen is made of. Colours are the terminal's own, so they suit light and dark themes alike."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from reactcli.core.events import Result
from reactcli.core.prices import show_cost
from reactcli.core.words import counted
from reactcli.ui.plain import safe

_THEME = Theme({"markdown.code": "bold cyan", "markdown.code_block": "none", "markdown.item.bullet": "bold"})


def make_console(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False, theme=_THEME)


def panel(title: str, body: str | Text, colour: str, subject: str = "") -> Panel:
    """`subject` follows the title in plain type."""
    text = Text(safe(body)) if isinstance(body, str) else body
    text.overflow = "fold"
    heading = Text.assemble((safe(title), "bold"), (f" {subject}" if subject else "", "default"))
    return Panel(text, title=heading, title_align="left", border_style=colour, padding=(0, 1))


def coloured_diff(text: str) -> Text:
    shown = Text(text, overflow="fold")
    for start, style in ((r"\+", "green"), ("-", "red"), ("@@", "cyan"), ("diff --git ", "bold")):
        shown.highlight_regex(rf"(?m)^{start}.*", style)
    return shown


def markdown(text: str) -> RenderableType:
    from reactcli.ui.markdown import Answer

    return Answer(text)


def footer(result: Result) -> Text:
    parts = [counted(len(result.steps), "step"), f"{result.usage.total:,} tokens", f"{result.seconds:.1f} s"]
    if result.cost:
        parts.append(show_cost(result.cost))
    return Text(" · ".join(parts), "dim")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], whole: int = 1) -> Table:
    """The first `whole` columns are never wrapped."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(columns))
    for position, name in enumerate(columns):
        grid.add_column(name, overflow="fold", no_wrap=position < whole)
    for row in rows:
        grid.add_row(*(Text(safe(str(cell))) for cell in row))
    return grid
