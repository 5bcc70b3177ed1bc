"""Joins consecutive panels with a shared border, so that a step takes few lines."""

from dataclasses import dataclass, replace

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.segment import Segment
from rich.text import Text

from reactcli.ui.plain import sanitize

INDENT = 3
_JOINED_BOX = box.Box("├─┬┤\n│ ││\n├─┼┤\n│ ││\n├─┼┤\n├─┼┤\n│ ││\n╰─┴╯\n")


def indent_width(agent: str) -> int:
    """Return the indentation of an agent's steps. A sub-agent is indented further than its parent."""
    return INDENT * (agent.count("/") + 1) if agent else 0


def indent(renderable: RenderableType, agent: str) -> RenderableType:
    return Padding(renderable, (0, 0, 0, indent_width(agent))) if agent else renderable


@dataclass(frozen=True)
class _PanelSlice:
    """Renders only some of a panel's lines."""

    panel: Panel
    lines: slice

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self.panel, options)[self.lines]:
            yield from line
            yield Segment.line()


@dataclass(frozen=True)
class Frame:
    """The state of the border drawn so far.

    If `colour` is set, the last panel is open: its bottom border has not been drawn yet.
    """

    agent: str = ""
    colour: str | None = None

    def add(self, panel: Panel, agent: str) -> tuple[RenderableType, "Frame"]:
        """Return what to print for the next panel, and the frame's state after printing it."""
        joins_open_panel = self.colour is not None and agent == self.agent
        if joins_open_panel:
            panel.box = _JOINED_BOX
        if agent and isinstance(panel.title, Text):
            agent_name = sanitize(agent.rpartition("/")[2])
            panel.title = Text.assemble((f"{agent_name} · ", "italic"), panel.title)
        # Leave out the bottom border. A panel without a body shows only its top border, with the title.
        lines = slice(-1) if panel.renderable else slice(1)
        rendered = indent(_PanelSlice(panel, lines), agent)
        if not joins_open_panel:
            rendered = Group(self.render_bottom(), rendered)
        return rendered, replace(self, agent=agent, colour=str(panel.border_style))

    def render_row(self, text: Text) -> RenderableType:
        """Return the text as further lines of the open panel, or unchanged if no panel is open."""
        if self.colour is None:
            return text
        return indent(_PanelSlice(Panel(text, border_style=self.colour), slice(1, -1)), self.agent)

    def render_bottom(self) -> RenderableType:
        if self.colour is None:
            return Group()
        return indent(_PanelSlice(Panel("", border_style=self.colour), slice(-1, None)), self.agent)
