"""A trace that also reads the keyboard, so the user can steer the model, answer a prompt or stop the run."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from reactcli.agent import Agent
from reactcli.agent.attachments import read_mentioned_files
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, ignore_warning
from reactcli.core.events import Event, ToolCall, ToolResult
from reactcli.media.file_blocks import strip_files
from reactcli.ui.dialogs import never
from reactcli.ui.keyboard import Keyboard
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.plain import escape_controls, sanitize
from reactcli.ui.trace import Trace

# These kinds of tool run the user's code in this process, which may print or read from the terminal.
_USER_CODE_KINDS = ("python", "class", "langchain")


class SteeringTrace(Trace):
    """After the run, `unsent` has the lines that the model did not receive, and `draft` a half-typed line."""

    def __init__(self, console: Console, fold_hint: str, agent: Agent, deadline: Deadline) -> None:
        super().__init__(console, fold_hint)
        self.unsent: list[str] = []
        self.draft = ""
        self._running_agent = agent
        self._deadline = deadline
        self._steering = agent.get_steering()
        self._user_code_calls: set[str] = set()  # The ids of the open calls that run the user's code.
        self._keyboard = Keyboard(self._on_line, deadline.cancel, self._live_area.hidden)
        self._spinner.update(text=Text("type to steer · Esc stops", "dim"))

    def __exit__(self, *_: object) -> None:
        try:
            super().__exit__()
        finally:
            self._keyboard.close()
        undelivered = [strip_files(message.text) for message in self._steering.drain()]
        self.unsent = undelivered + self.unsent
        self.draft = self._keyboard.draft

    def _on_line(self, line: str) -> None:
        if classify_line(line) != "question":  # A command waits until the run is over.
            self.unsent.append(line)
            return
        files = []
        with suppress(UsageError):  # If a file cannot be attached, the model still receives the line.
            files = read_mentioned_files(line, ignore_warning, self._running_agent.get_tools().mcp_servers)
        self._steering.messages.append(self._running_agent.build_message(line, files))

    def show(self, event: Event) -> None:
        if isinstance(event, ToolCall):
            tool = self._running_agent.get_tools().find(event.agent, event.tool)
            if tool is not None and tool.kind in _USER_CODE_KINDS:
                self._user_code_calls.add(event.id)
        elif isinstance(event, ToolResult):
            self._user_code_calls.discard(event.id)
        self._keyboard.share_with_tool(self._is_user_code_running)
        super().show(event)

    @property
    def _is_user_code_running(self) -> bool:
        return bool(self._user_code_calls)

    def _can_redraw(self) -> bool:
        return not self._is_user_code_running

    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None:
        if self._deadline.is_cancelled:
            return None
        self._keyboard.share_with_tool(False)
        self._set_live(True)
        question = prompt.partition("\n")[0]
        if until:
            # A tool's own question may be long or contain a URL to copy, so print it above the live area.
            *leading_lines, prompt = prompt.split("\n")
            question = prompt.rstrip()
            if leading_lines:
                self._print_unframed(Segments([Segment("\n".join(leading_lines) + "\n")]))
        while answer := self._keyboard.ask(prompt, self._live_area.redraw, until or never):
            if until or classify_line(answer) != "slash":
                break
            self.unsent.append(answer)  # A slash command is not an answer, so queue it and ask again.
        if answer is not None:
            row = Text.assemble((question, "dim"), " ", sanitize(answer))
            self._live_area.print(self._frame.render_row(row))
        self._set_live(self._can_redraw())
        self._keyboard.share_with_tool(self._is_user_code_running)
        return None if answer is None else answer.strip()

    def _render_status(self, is_waiting: bool) -> Iterator[RenderableType]:
        queued = [message.text for message in self._steering.messages.copy()] + self.unsent
        for line in queued[-3:]:
            one_line = " ".join(strip_files(line).split())
            yield Text(f"waiting: {sanitize(one_line)}", "dim", no_wrap=True, overflow="ellipsis")
        question = self._keyboard.question
        draft = self._keyboard.draft
        if question and self._keyboard.draft_predates_question:
            question = question.partition("\n")[0] + " First send your line, or clear it with Ctrl-U.\n> "
        draft_tail = escape_controls(draft[-2 * self._console.width :]).replace("\n", "↵")
        if question or draft:
            cursor = (" ", "reverse")
            yield Text.assemble((question or "> ", "bold"), draft_tail, cursor, overflow="fold")
        else:
            yield self._update_spinner()
