"""How events look. Colours are the terminal's own, so they suit light and dark themes alike."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from reactcli.core.events import Result, ToolCall, ToolResult
from reactcli.core.messages import to_json
from reactcli.ui.plain import safe

FOLD_LINES, FOLD_CHARACTERS = 12, 1200
INDENT = 3
_THEME = Theme({"markdown.code": "bold cyan", "markdown.code_block": "none", "markdown.item.bullet": "bold"})


def make_console(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False, theme=_THEME)


def panel(title: str, body: RenderableType, colour: str) -> Panel:
    body = Text(safe(body), overflow="fold") if isinstance(body, str) else body
    return Panel(
        body, title=Text(safe(title), "bold"), title_align="left", border_style=colour, padding=(0, 1)
    )


def nested(drawn: RenderableType, agent: str) -> RenderableType:
    """A sub-agent's step stands further in than its caller's, and under its name."""
    if not agent:
        return drawn
    if isinstance(drawn, Panel) and isinstance(drawn.title, Text):
        drawn.title = Text.assemble((f"{safe(agent.rpartition('/')[2])} · ", "italic"), drawn.title)
    return Padding(drawn, (0, 0, 0, INDENT * (agent.count("/") + 1)))


def thought_panel(text: str) -> Panel:
    return panel("Thought", text, "magenta")


def call_panel(call: ToolCall) -> Panel:
    lines = [
        f"{name}: {value if isinstance(value, str) else to_json(value)}"
        for name, value in call.arguments.items()
    ]
    return panel(f"Action: {call.tool}", _folded("\n".join(lines), "") or "(no arguments)", "cyan")


def observation_panel(result: ToolResult, fold_hint: str | None, name_tool: bool = False) -> Panel:
    """With no `fold_hint`, the whole text is shown."""
    title = f"Observation{f': {result.tool}' if name_tool else ''}{'' if result.ok else ' (failed)'}"
    text = result.text.strip("\n")
    return panel(
        title, text if fold_hint is None else _folded(text, fold_hint), "green" if result.ok else "red"
    )


def _folded(text: str, hint: str) -> str:
    shown = "\n".join(text[:FOLD_CHARACTERS].split("\n")[:FOLD_LINES])
    hidden = len(text) - len(shown)
    return (
        text
        if hidden < 80 and text.count("\n") < 2 * FOLD_LINES
        else f"{shown}\n… {hidden:,} more characters{hint}"
    )


def diff_text(text: str) -> Text:
    """Coloured if it is a diff."""
    shown = Text(text, overflow="fold")
    if text.startswith("--- "):
        shown.highlight_regex(r"(?m)^\+.*", "green")
        shown.highlight_regex(r"(?m)^-.*", "red")
    return shown


def markdown(text: str) -> RenderableType:
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    # Rich's own parser drops anything that looks like HTML, such as Vec<String>.
    parser = (
        MarkdownIt("commonmark", {"html": False})
        .enable(["table", "strikethrough"])
        .disable(["image", "reference"])
    )
    rendered = Markdown("", code_theme="ansi_light", hyperlinks=False)
    rendered.parsed = parser.parse(safe(text))
    multiplies = re.search(r"[\d)]\*[\d(]", text)  # then 2*3*4 is a product, not emphasis
    for token in (child for block in rendered.parsed for child in block.children or ()):
        token.content = safe(token.content)  # an entity may have become a control character
        token.type = "hardbreak" if token.type == "softbreak" else token.type
        if token.type.startswith("em_") and token.markup == "*" and multiplies:
            token.type, token.tag, token.content, token.nesting = "text", "", "*", 0
    return rendered


def footer(result: Result, cost: str | None = None) -> Text:
    steps = f"{len(result.steps)} step{'s' * (len(result.steps) != 1)}"
    parts = [steps, f"{result.usage.total:,} tokens", f"{result.seconds:.1f} s", *([cost] if cost else [])]
    return Text(" · ".join(parts), "dim")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], whole: int = 1) -> Table:
    """The first `whole` columns are never wrapped."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(columns))
    for position, name in enumerate(columns):
        grid.add_column(name, overflow="fold", no_wrap=position < whole)
    for row in rows:
        grid.add_row(*(Text(safe(str(cell))) for cell in row))
    return grid
