"""Panels that follow each other share a border, so that a step takes few lines."""

from dataclasses import dataclass, replace

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.segment import Segment
from rich.text import Text

from reactcli.ui.plain import safe

INDENT = 3
_JOINED = box.Box("├─┬┤\n│ ││\n├─┼┤\n│ ││\n├─┼┤\n├─┼┤\n│ ││\n╰─┴╯\n")


def indent_of(agent: str) -> int:
    """A sub-agent's steps stand further in than its caller's."""
    return INDENT * (agent.count("/") + 1) if agent else 0


def nested(drawn: RenderableType, agent: str) -> RenderableType:
    return Padding(drawn, (0, 0, 0, indent_of(agent))) if agent else drawn


@dataclass(frozen=True)
class _Lines:
    """Some of the lines of a panel."""

    panel: Panel
    part: slice

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self.panel, options)[self.part]:
            yield from (*line, Segment.line())


@dataclass(frozen=True)
class Frame:
    """What has been drawn so far: with a `colour`, a panel that still lacks its bottom border."""

    agent: str = ""
    colour: str | None = None

    def add(self, panel: Panel, agent: str) -> tuple[RenderableType, "Frame"]:
        """What to draw for the next panel, and the frame after that."""
        joins = self.colour is not None and agent == self.agent
        if joins:
            panel.box = _JOINED
        if agent and isinstance(panel.title, Text):
            panel.title = Text.assemble((f"{safe(agent.rpartition('/')[2])} · ", "italic"), panel.title)
        drawn = nested(_Lines(panel, slice(-1 if panel.renderable else 1)), agent)
        following = replace(self, agent=agent, colour=str(panel.border_style))
        return drawn if joins else Group(self.bottom(), drawn), following

    def row(self, text: Text) -> RenderableType:
        """More of the open panel."""
        if self.colour is None:
            return text
        return nested(_Lines(Panel(text, border_style=self.colour), slice(1, -1)), self.agent)

    def bottom(self) -> RenderableType:
        if self.colour is None:
            return Group()
        return nested(_Lines(Panel("", border_style=self.colour), slice(-1, None)), self.agent)
