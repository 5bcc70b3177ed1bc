"""A trace above the input line, where the user can steer the model, answer a question or stop the run."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from typing import TextIO, cast

from prompt_toolkit.formatted_text import AnyFormattedText, StyleAndTextTuples
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from reactcli.agent import Agent
from reactcli.agent.attachments import read_mentioned_files
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, defer_signals, ignore_warning
from reactcli.core.events import Event, ToolCall, ToolResult
from reactcli.media.file_blocks import strip_files
from reactcli.ui import panels
from reactcli.ui.alerts import Alerts
from reactcli.ui.app_thread import LinesAbove
from reactcli.ui.dialogs import never
from reactcli.ui.input_line import InputLine, Question
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.live import REDRAW_INTERVAL_SECONDS
from reactcli.ui.plain import sanitize, warn
from reactcli.ui.tool_terminal import give_terminal_to_tool
from reactcli.ui.trace import Trace

# These kinds of tool run the user's code in this process, which may print or read from the terminal.
_USER_CODE_KINDS = ("python", "class", "module", "langchain")
_ANSI_COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan")


class SteeringTrace(Trace):
    """After the run, `unsent` has the lines that the model did not receive."""

    reserved_rows = 7  # for the input line, a question and the status bar too

    def __init__(
        self,
        screen: Console,
        fold_hint: str,
        agent: Agent,
        deadline: Deadline,
        line: InputLine,
        alerts: Alerts,
        is_command: Callable[[str], bool],
    ) -> None:
        super().__init__(panels.make_console(cast(TextIO, LinesAbove(line.thread, screen.file))), fold_hint)
        self.unsent: list[str] = []
        self._running_agent = agent
        self._deadline = deadline
        self._steering = agent.get_steering()
        self._line = line
        self._alerts = alerts
        self._is_command = is_command
        self._user_code_calls: set[str] = set()  # The ids of the open calls that run the user's code.
        self._terminal_handover: ExitStack | None = None
        self._is_asking = False
        self._rendered: AnyFormattedText = ""
        self._rendered_at = 0.0
        line.run = self

    def __exit__(self, *_: object) -> None:
        try:
            super().__exit__()
        finally:
            try:
                self._line.thread.hide()
            finally:  # even after a second Ctrl-C
                self._line.run = None
        undelivered = [strip_files(message.text) for message in self._steering.drain()]
        self.unsent = undelivered + self.unsent

    def on_line(self, line: str) -> None:
        self._rendered_at = 0.0
        if classify_line(line) != "question":  # A command waits until the run is over.
            self.unsent.append(line)
            return
        files = []
        try:
            files = read_mentioned_files(line, ignore_warning, self._running_agent.get_tools().mcp_servers)
        except UsageError as error:  # The model still receives the line.
            warn(str(error))
        self._steering.messages.append(self._running_agent.build_message(line, files))

    def on_escape(self) -> None:
        self._deadline.cancel()

    def render(self) -> AnyFormattedText:
        """Return the live area. It is reused for a while, so that most keys need not wait for Rich."""
        if time.monotonic() - self._rendered_at >= REDRAW_INTERVAL_SECONDS:
            self._rendered_at = time.monotonic()
            self._rendered = _to_fragments(self._console.render_lines(self, pad=False))
        return self._rendered

    def show(self, event: Event) -> None:
        if isinstance(event, ToolCall):
            tool = self._running_agent.get_tools().find(event.agent, event.tool)
            if tool is not None and tool.kind in _USER_CODE_KINDS:
                self._user_code_calls.add(event.id)
        elif isinstance(event, ToolResult):
            self._user_code_calls.discard(event.id)
        super().show(event)

    def _can_redraw(self) -> bool:
        return not self._user_code_calls

    def _set_live(self, is_live: bool) -> None:
        if is_live or self._is_finished:
            self._take_back_terminal()
        elif not self._terminal_handover:
            with defer_signals():  # Ctrl-C must not leave the terminal half handed over.
                self._terminal_handover = ExitStack()
                self._terminal_handover.enter_context(give_terminal_to_tool(self._line))
        if is_live:
            self._line.thread.show()
        elif self._is_finished:
            self._line.thread.hide()

    def _take_back_terminal(self) -> None:
        if self._terminal_handover:
            with defer_signals():
                self._terminal_handover.close()
                self._terminal_handover = None

    def _print(self, renderable: RenderableType) -> None:
        self._rendered_at = 0.0
        self._console.print(renderable)

    def _redraw(self) -> None:
        self._rendered_at = 0.0
        self._line.thread.redraw()

    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None:
        if self._deadline.is_cancelled:
            return None
        self._set_live(True)
        question = prompt.partition("\n")[0]
        if until:
            # A tool's own question may be long or contain a URL to copy, so print it above the live area.
            *leading_lines, prompt = prompt.split("\n")
            question = prompt.rstrip()
            if leading_lines:
                self._print_unframed(Segments([Segment("\n".join(leading_lines) + "\n")]))
        self._is_asking = True
        self._alerts.needs_answer()
        try:
            if until:
                answer = self._line.ask(Question(prompt, is_remembered=False), until)
            else:
                answer = self._line.ask(Question(prompt, self._is_answer, risky_answers=("a", "s")), never)
        finally:
            self._is_asking = False
            self._last_event_at = time.monotonic()
            self._alerts.working()
        if answer is not None:
            self._print(self._frame.render_row(Text.assemble((question, "dim"), " ", sanitize(answer))))
        self._set_live(self._can_redraw())
        return None if answer is None else answer.strip()

    def _is_answer(self, line: str) -> bool:
        """A slash command is queued instead. A reason may start with a slash too, as in "/tmp is better"."""
        return classify_line(line) != "slash" or not self._is_command(line.split()[0])

    def _render_status(self, is_waiting: bool) -> Iterator[RenderableType]:
        queued = [message.text for message in self._steering.messages.copy()] + self.unsent
        for line in queued[-3:]:
            one_line = " ".join(strip_files(line).split())
            yield Text(f"waiting: {sanitize(one_line)}", "dim", no_wrap=True, overflow="ellipsis")
        if not self._is_asking:
            yield self._render_activity()


def _to_fragments(lines: list[list[Segment]]) -> StyleAndTextTuples:
    """Convert what Rich has rendered to prompt-toolkit's formatted text."""
    fragments: StyleAndTextTuples = []
    for line in lines:
        fragments += [(_convert_style(segment.style), segment.text) for segment in line]
        fragments.append(("", "\n"))
    return fragments[:-1]


@lru_cache(64)
def _convert_style(style: Style | None) -> str:
    if style is None:
        return ""
    words = [name for name in ("bold", "dim", "italic") if getattr(style, name)]
    if style.color and style.color.name in _ANSI_COLOURS:
        words.append(f"ansi{style.color.name}")
    return " ".join(words)
