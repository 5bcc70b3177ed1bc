"""A trace that also listens: the user can type to the model, answer a question or stop the run."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from reactcli.agent.attachments import mentioned_files
from reactcli.agent.session import Session
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, ignore
from reactcli.core.events import Event, ToolCall, ToolResult
from reactcli.media.blocks import compose, without_files
from reactcli.ui import typed
from reactcli.ui.keyboard import Keyboard
from reactcli.ui.plain import escaped, safe
from reactcli.ui.trace import Trace

_OWN_CODE = ("python", "class", "langchain")  # kinds of tool that may print, or read the terminal


class SteeredTrace(Trace):
    """Afterwards, `unsent` has the lines that the model did not get, and `draft` an unfinished one."""

    def __init__(self, console: Console, fold_hint: str, session: Session, stop: Deadline) -> None:
        super().__init__(console, fold_hint)
        self.unsent: list[str] = []
        self.draft = ""
        self._session, self._stop, self._steering = session, stop, session.steering
        self._has_own_code = False  # among the calls that are running
        self._keyboard = Keyboard(self._take, stop.cancel, self._area.hidden)
        self._spinner.update(text=Text("type to steer · Esc stops", "dim"))

    def __exit__(self, *_: object) -> None:
        try:
            super().__exit__()
        finally:
            self._keyboard.close()
        self.unsent[:0] = (without_files(line.text) for line in self._steering.drain())
        self.draft = self._keyboard.draft

    def _take(self, line: str) -> None:
        if typed.kind_of(line) != "question":
            self.unsent.append(line)
        else:
            files = []
            with suppress(UsageError):  # the model is still told of a file that cannot be attached
                files = mentioned_files(line, ignore, self._session.assembly.servers)
            self._steering.lines.append(compose(line, files, self._session.context.settings.secrets))

    def show(self, event: Event) -> None:
        if isinstance(event, ToolCall):
            tool = self._session.toolbox.find(event.agent, event.tool)
            self._has_own_code |= tool is not None and tool.kind in _OWN_CODE
        elif isinstance(event, ToolResult) and self._open_calls[event.agent] == 1:
            self._has_own_code = False
        self._keyboard.lend(self._has_own_code)
        super().show(event)

    def _may_redraw(self) -> bool:
        return not self._has_own_code

    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None:
        if self._stop.is_cancelled:
            return None
        self._keyboard.lend(False)
        self._set_live(True)
        question = prompt.partition("\n")[0]
        if until:  # a tool's own question may be long, or hold an address to copy
            *text, prompt = prompt.split("\n")
            question = prompt.rstrip()
            if text:
                self._interject(Segments([Segment("\n".join([*text, ""]))]))
        while answer := self._keyboard.ask(prompt, self._area.redraw, until or bool):
            if until or typed.kind_of(answer) != "slash":
                break
            self.unsent.append(answer)
        if answer is not None:
            self._area.print(self._frame.row(Text.assemble((question, "dim"), " ", safe(answer))))
        self._set_live(self._may_redraw())
        self._keyboard.lend(self._has_own_code)
        return None if answer is None else answer.strip()

    def _last_lines(self, is_waiting: bool) -> Iterator[RenderableType]:
        for line in [*(each.text for each in self._steering.lines.copy()), *self.unsent][-3:]:
            yield Text(
                f"waiting: {safe(' '.join(without_files(line).split()))}",
                "dim",
                no_wrap=True,
                overflow="ellipsis",
            )
        question, draft = self._keyboard.question, self._keyboard.draft
        if question and self._keyboard.is_finishing:
            question = question.partition("\n")[0] + " First send your line, or clear it with Ctrl-U.\n> "
        end = escaped(draft[-2 * self._console.width :]).replace("\n", "↵")
        if question or draft:
            yield Text.assemble((question or "> ", "bold"), end, (" ", "reverse"), overflow="fold")
        else:
            yield self._spinner
