"""Shows a run as it happens: a panel for each step, and below them what is going on now."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Self

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.spinner import Spinner
from rich.text import Text

from reactcli.core.events import (
    Delta,
    Event,
    Notice,
    Output,
    Question,
    Result,
    Steered,
    Thought,
    ToolCall,
    ToolResult,
)
from reactcli.core.numerals import numerals
from reactcli.media.blocks import without_files
from reactcli.ui import asking, panels, steps
from reactcli.ui.frame import Frame, indent_of, nested
from reactcli.ui.live import LiveArea
from reactcli.ui.plain import safe

KEPT = 3000  # characters of a reply that is being written, so that each redraw costs the same


class Trace:
    """With no `fold_hint`, nothing is folded."""

    def __init__(self, console: Console, fold_hint: str | None, is_live: bool = True) -> None:
        self._console, self._fold_hint = console, fold_hint
        self._can_be_live = is_live and console.is_terminal and not console.is_dumb_terminal
        self._area = LiveArea(console, self)
        self._spinner = Spinner("dots", style="dim")
        self._frame = Frame()
        self._agent = ""  # whose turn it is
        self._preview, self._output = Delta(""), ""
        self._open_calls: Counter[str] = Counter()  # by agent
        self._has_several: dict[str, bool] = {}

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            asking.screens.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in asking.screens:
            asking.screens.remove(self)
        self._finish()

    def show(self, event: Event) -> None:
        if isinstance(event, Result):
            self._finish()
            if event.status == "interrupted" and self._can_be_live and self._preview.text.strip():
                self._console.print(Text(f"{safe(self._preview.text.strip())} …", "dim"))
            return
        self._agent = event.agent
        if isinstance(event, Delta):
            earlier = self._preview.text if event.kind == self._preview.kind else ""
            self._preview = Delta((earlier + event.text)[-KEPT:], event.kind)
            if not earlier:  # the first word does not wait for the next redraw
                self._area.redraw()
            return
        if isinstance(event, Output):
            self._output = event.text
        else:
            self._preview, self._output = Delta(""), ""
            self._draw(event)
        self._set_live(self._may_redraw())

    def _may_redraw(self) -> bool:
        """Not while a tool runs that may print. A command does not: its output comes as events."""
        return bool(self._output) or not self._open_calls[self._agent]

    def _draw(self, event: Question | Steered | Thought | ToolCall | ToolResult | Notice) -> None:
        agent = event.agent
        match event:
            case Thought():
                self._add(steps.thought_panel(event.text))
            case ToolCall():
                self._has_several[agent] = self._open_calls[agent] > 0
                self._open_calls[agent] += 1
                self._add(steps.call_panel(event, self._width, self._fold_hint is not None))
            case ToolResult():
                self._open_calls[agent] -= 1
                name = event.tool if self._has_several[agent] else ""
                self._add(steps.observation_panel(event, self._console, self._width, self._fold_hint, name))
            case Notice():
                self._interject(Text(safe(event.text), "dim" if event.level == "info" else "bold"))
            case Question() if not agent:
                self._close_frame()
            case Steered():
                self._interject(Text(f"> {safe(without_files(event.text))}", "bold"))

    @property
    def _width(self) -> int:
        return self._console.width - indent_of(self._agent)

    def _add(self, panel: Panel) -> None:
        drawn, self._frame = self._frame.add(panel, self._agent)
        self._area.print(drawn)

    def _interject(self, text: RenderableType) -> None:
        self._close_frame()
        self._area.print(nested(text, self._agent))

    def _close_frame(self) -> None:
        frame, self._frame = self._frame, Frame()
        if frame.colour:
            self._area.print(frame.bottom())

    def _finish(self) -> None:
        self._set_live(False)
        if self._output:
            self._add(
                steps.output_panel("Observation (interrupted)", self._output, self._console, self._width)
            )
            self._output = ""
        self._close_frame()

    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None:
        """Ask about the call that was drawn last. `until` comes with a question of the tool's own."""
        self._output = ""
        self._finish()
        return asking.on_terminal(prompt, until=until)

    def _set_live(self, is_wanted: bool) -> None:
        if is_wanted and self._can_be_live:
            self._area.start()
        else:
            self._area.stop()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """What is going on now. It must fit the window, or its top would be left in the scrollback."""
        frame, preview, agent = self._frame, self._preview, self._agent
        text, is_thought = safe(preview.text.strip()), preview.kind == "thought"
        last_lines = Group(*self._last_lines(is_waiting=not text))
        room = console.height - 4 - len(console.render_lines(last_lines, options))
        rows = Text(text).wrap(console, max(self._width - 4 * is_thought, 1), overflow="fold")
        tail = Text("\n").join(rows[-max(room, 1) :])
        if self._output:
            drawn, frame = frame.add(steps.output_panel("Output", self._output, console, self._width), agent)
            yield drawn
        elif text and is_thought:
            drawn, frame = frame.add(steps.thought_panel(tail), agent)
            yield drawn
        yield frame.bottom()
        if text and not is_thought:
            yield nested(tail, agent)
        yield last_lines

    def _last_lines(self, is_waiting: bool) -> Iterator[RenderableType]:
        if is_waiting:
            yield nested(self._spinner, self._agent)

    def conclude(self, result: Result) -> None:
        if unsourced := _outside_code(result):
            numbers = ", ".join(unsourced[:10]) + ", …" * (len(unsourced) > 10)
            self._console.print(Text(f"Not from the question or a tool: {numbers}", "italic"))
        self._console.print(panels.footer(result))


def _outside_code(result: Result) -> list[str]:
    """The ungrounded numbers, but for those in code: in backticks, or in a call's text that has words."""
    if not result.ungrounded:
        return []
    given = [value for step in result.steps for call in step.calls for value in call.arguments.values()]
    code = " ".join(value for value in given if isinstance(value, str) and re.search(r"[^\W\d]", value))
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", " ", str(result))
    wanted = set(numerals(prose)) - set(numerals(code))
    return [number for number in result.ungrounded if number in wanted]
