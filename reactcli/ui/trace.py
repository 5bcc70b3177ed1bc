"""Shows a run as it happens: a panel for each step, and a preview of the reply that is being written."""

from collections import Counter
from typing import Self

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from reactcli.core.events import (
    Delta,
    Event,
    Notice,
    Question,
    Result,
    StepEvent,
    Thought,
    ToolCall,
    ToolResult,
)
from reactcli.ui import panels
from reactcli.ui.plain import safe


class Preview:
    """Only the end of the text is kept, so it fits the window and each redraw costs the same."""

    KEPT = 3000

    def __init__(self) -> None:
        self._text, self._kind = "", "text"
        self._spinner = Spinner("dots", style="dim")

    def add(self, delta: Delta) -> None:
        self._text = (self._text * (delta.kind == self._kind) + delta.text)[-self.KEPT :]
        self._kind = delta.kind

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not (text := safe(self._text.strip())):
            yield self._spinner
            return
        is_thought = self._kind == "thought"
        lines = Text(text).wrap(console, max(options.max_width - 4 * is_thought, 1), overflow="fold")
        tail = Text("\n").join(lines[-max(console.height - 4, 1) :])
        yield panels.panel("Thought", tail, "magenta") if is_thought else tail


class Trace:
    def __init__(self, console: Console, fold_hint: str | None = "", is_live: bool = True) -> None:
        self._console, self._fold_hint = console, fold_hint
        self._is_live = is_live and console.is_terminal and not console.is_dumb_terminal
        self._live: Live | None = None
        self._preview = Preview()
        self._open_calls: Counter[str] = Counter()  # by agent
        self._has_several: dict[str, bool] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_preview()

    def show(self, event: Event) -> None:
        if isinstance(event, Delta):
            self._preview.add(event)
            return
        self._stop_preview()
        if isinstance(event, Result):
            return
        self._draw(event)
        # Never while a tool runs: it may print, or ask for approval.
        is_model_next = (
            isinstance(event, Question | ToolResult | Notice) and not self._open_calls[event.agent]
        )
        if self._is_live and is_model_next:
            self._start_preview(event.agent)

    def _draw(self, event: StepEvent) -> None:
        agent = event.agent
        match event:
            case Thought():
                drawn: RenderableType = panels.thought_panel(event.text)
            case ToolCall():
                self._has_several[agent] = self._open_calls[agent] > 0
                self._open_calls[agent] += 1
                drawn = panels.call_panel(event)
            case ToolResult():
                self._open_calls[agent] -= 1
                drawn = panels.observation_panel(event, self._fold_hint, self._has_several[agent])
            case Notice():
                drawn = Text(safe(event.text), "dim" if event.level == "info" else "bold")
            case _:
                return
        self._console.print(panels.nested(drawn, agent))

    def _start_preview(self, agent: str) -> None:
        self._preview = Preview()
        self._live = Live(
            panels.nested(self._preview, agent),
            console=self._console,
            transient=True,
            refresh_per_second=10,
            redirect_stdout=False,
        )
        self._live.start(refresh=True)

    def conclude(self, result: Result, cost: str | None = None) -> None:
        if result.ungrounded:
            numbers = ", ".join(result.ungrounded[:10]) + ", …" * (len(result.ungrounded) > 10)
            self._console.print(Text(f"Not from the question or a tool: {numbers}", "italic"))
        self._console.print(panels.footer(result, cost))

    def _stop_preview(self) -> None:
        if self._live:
            live, self._live = self._live, None
            live.stop()
