"""Shows a run as it happens: panels for the finished steps, and a live area below for the current one."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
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
    Progress,
    Question,
    Result,
    SteeringMessage,
    Thought,
    ToolCall,
    ToolResult,
)
from reactcli.media.file_blocks import strip_files
from reactcli.spec.spec import AgentSpec
from reactcli.ui import panels, steps
from reactcli.ui.call_labels import CallLabels
from reactcli.ui.dialogs import active_screens, ask_on_terminal
from reactcli.ui.frame import Frame, indent, indent_width
from reactcli.ui.live import LiveArea
from reactcli.ui.plain import sanitize
from reactcli.ui.ungrounded import find_numbers_to_flag

# Only this much of a streaming reply is kept, so that the cost of a redraw does not grow.
MAX_PREVIEW_CHARS = 3000
STALLED_SECONDS = 10  # After this long without an event, the spinner shows the wait.


class Trace:
    """Draws a run's events. `fold_hint` tells the user how to see folded text; None disables folding."""

    reserved_rows = 4  # The rows of the window that a streaming reply leaves free.

    def __init__(self, console: Console, fold_hint: str | None, is_live: bool = True) -> None:
        self._console = console
        self._fold_hint = fold_hint
        self._can_be_live = is_live and console.is_terminal and not console.is_dumb_terminal
        self._live_area = LiveArea(console, self)
        self._is_finished = False
        self._spinner = Spinner("dots", style="dim")
        self._last_event_at = time.monotonic()
        self._frame = Frame()
        self._labels = CallLabels()
        self._agent = ""  # The path of the active sub-agent, or "" for the top-level agent.
        self._preview = Delta("")  # The end of the reply that is streaming.
        self._command_output = ""  # The output so far of the command that is running.
        self._progress: Progress | None = None  # Set while the embedded model reads a long prompt.
        self._open_calls: Counter[str] = Counter()  # By agent.
        self._has_parallel_calls: dict[str, bool] = {}  # By agent.

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            active_screens.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in active_screens:
            active_screens.remove(self)
        self._is_finished = True
        self._finish()

    def show(self, event: Event) -> None:
        self._last_event_at = time.monotonic()
        self._progress = event if isinstance(event, Progress) else None
        if isinstance(event, Result):
            self._is_finished = True
            self._finish()
            if event.status == "interrupted" and self._can_be_live and self._preview.text.strip():
                self._console.print(Text(f"{sanitize(self._preview.text.strip())} …", "dim"))
            return
        event = replace(event, agent=self._labels.label_agent(event))
        self._agent = event.agent
        if isinstance(event, Delta):
            earlier = self._preview.text if event.kind == self._preview.kind else ""
            self._preview = Delta((earlier + event.text)[-MAX_PREVIEW_CHARS:], event.kind)
            if not earlier:  # Show the first word at once, without waiting for the next redraw.
                self._redraw()
            return
        if isinstance(event, Output):
            self._command_output = event.text
        elif not isinstance(event, Progress):
            self._preview = Delta("")
            self._command_output = ""
            self._print_event(event)
        self._set_live(self._can_redraw())

    def _can_redraw(self) -> bool:
        """Return False while a running tool may print. A command never does: its output arrives as events."""
        return bool(self._command_output) or not self._open_calls[self._agent]

    def _print_event(
        self, event: Question | SteeringMessage | Thought | ToolCall | ToolResult | Notice
    ) -> None:
        agent = event.agent
        match event:
            case Thought():
                self._print_panel(steps.render_thought(event.text))
            case ToolCall():
                self._has_parallel_calls[agent] = self._open_calls[agent] > 0
                self._open_calls[agent] += 1
                self._labels.open(event)
                label = self._labels.label_call(event)
                self._print_panel(steps.render_call(event, self._width, self._fold_hint is not None, label))
            case ToolResult():
                self._open_calls[agent] -= 1
                tool_name = self._labels.label_call(event) if self._has_parallel_calls[agent] else ""
                call = self._labels.close(event)
                self._print_panel(
                    steps.render_observation(
                        event, self._console, self._width, self._fold_hint, tool_name, call
                    )
                )
            case Notice():
                self._print_unframed(Text(sanitize(event.text), "dim" if event.level == "info" else "bold"))
            case Question() if not agent:
                self._close_frame()
            case SteeringMessage():
                self._print_unframed(Text(f"> {sanitize(strip_files(event.text))}", "bold"))

    @property
    def _width(self) -> int:
        return self._console.width - indent_width(self._agent)

    def _print(self, renderable: RenderableType) -> None:
        self._live_area.print(renderable)

    def _redraw(self) -> None:
        self._live_area.redraw()

    def _print_panel(self, panel: Panel) -> None:
        rendered, self._frame = self._frame.add(panel, self._agent)
        self._print(rendered)

    def _print_unframed(self, text: RenderableType) -> None:
        self._close_frame()
        self._print(indent(text, self._agent))

    def _close_frame(self) -> None:
        frame = self._frame
        self._frame = Frame()
        if frame.colour:
            self._print(frame.render_bottom())

    def _finish(self) -> None:
        self._set_live(False)
        if self._command_output:
            title = "Observation (interrupted)"
            self._print_panel(steps.render_output(title, self._command_output, self._console, self._width))
            self._command_output = ""
        self._close_frame()

    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None:
        """Ask the user about the call that was drawn last. Only a tool's own question passes `until`."""
        self._command_output = ""
        self._finish()
        return ask_on_terminal(prompt, until=until)

    def _set_live(self, is_live: bool) -> None:
        if is_live and self._can_be_live:
            self._live_area.start()
        else:
            self._live_area.stop()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render the live area. It must fit in the window, or its top would stay in the scrollback."""
        frame = self._frame
        preview = self._preview
        agent = self._agent
        text = sanitize(preview.text.strip())
        is_thought = preview.kind == "thought"
        status = Group(*self._render_status(is_waiting=not text))
        height = console.height - self.reserved_rows - len(console.render_lines(status, options))
        width = self._width - 4 if is_thought else self._width  # A Thought has a panel's border and padding.
        last_lines = "\n".join(text.split("\n")[-max(height, 1) :])
        rows = Text(last_lines).wrap(console, max(width, 1), overflow="fold")
        tail = Text("\n").join(rows[-max(height, 1) :])
        if self._command_output:
            panel = steps.render_output("Output", self._command_output, console, self._width)
            rendered, frame = frame.add(panel, agent)
            yield rendered
        elif text and is_thought:
            rendered, frame = frame.add(steps.render_thought(tail), agent)
            yield rendered
        yield frame.render_bottom()
        if text and not is_thought:
            yield indent(tail, agent)
        yield status

    def _render_status(self, is_waiting: bool) -> Iterator[RenderableType]:
        """Yield the bottom lines of the live area."""
        if is_waiting or self._is_stalled:
            yield indent(self._render_activity(), self._agent)

    @property
    def _is_stalled(self) -> bool:
        return time.monotonic() - self._last_event_at >= STALLED_SECONDS

    def _render_activity(self) -> RenderableType:
        """Return the progress bar if there is one, or else the spinner."""
        if progress := self._progress:
            return steps.render_progress(progress)
        seconds = time.monotonic() - self._last_event_at
        self._spinner.text = Text(f"waiting for {seconds:.0f} s" if self._is_stalled else "", "dim")
        return self._spinner

    def show_footer(self, result: Result, spec: AgentSpec) -> None:
        """Show the answer's ungrounded numbers, if it has any, and the run's totals."""
        ungrounded = find_numbers_to_flag(result, spec)
        if ungrounded:
            numbers = ", ".join(ungrounded[:10])
            if len(ungrounded) > 10:
                numbers += ", …"
            self._console.print(Text(f"Not from the question or a tool: {numbers}", "italic"))
        self._console.print(panels.render_footer(result))
