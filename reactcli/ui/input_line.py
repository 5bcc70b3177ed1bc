"""The chat's input line. It is the same at the prompt, during a run, and when the agent asks something."""

import select
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Protocol, TextIO, cast

from prompt_toolkit import Application
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory, ConditionalAutoSuggest
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import AnyFormattedText
from prompt_toolkit.history import History
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.ui.app_thread import AppThread
from reactcli.ui.input_keys import InputActions, build_key_bindings
from reactcli.ui.input_layout import STYLE, build_layout
from reactcli.ui.live import REDRAW_INTERVAL_SECONDS

# A question waits until the user has stopped typing for this long, so that their next keys cannot answer it.
TYPING_PAUSE_SECONDS = 2.0
# An Esc followed by nothing for this long is the Esc key, and not the start of an escape sequence.
ESCAPE_TIMEOUT_SECONDS = 0.05


class RunView(Protocol):
    """The run that is in progress. These methods are called on the input line's thread."""

    def render(self) -> AnyFormattedText:
        """Return what is shown above the line."""

    def on_line(self, line: str) -> None: ...

    def on_escape(self) -> None: ...


@dataclass
class Question:
    prompt: str
    is_answer: Callable[[str], bool] = lambda line: True  # any other line goes to the run as usual
    # After a draft was put aside, these are not accepted, since they may be the end of its last word.
    risky_answers: tuple[str, ...] = ()
    is_password: bool = False
    is_remembered: bool = True  # whether an answer of several words is added to the history
    draft: Document | None = None  # what the user was typing. It is set once the question is on the screen
    answer: str | None = None
    over: threading.Event = field(default_factory=threading.Event)


class InputLine:
    def __init__(
        self,
        stream: IO[str],
        completer: Completer,
        history: History,
        get_status: Callable[[], AnyFormattedText],
        switch_mode: Callable[[], object],
    ) -> None:
        self.run: RunView | None = None
        self._question: Question | None = None
        self._shown_question: Question | None = None
        self._last_key_at = time.monotonic()
        is_not_answering = Condition(lambda: self._shown_question is None)
        is_password = Condition(lambda: bool(self._shown_question and self._shown_question.is_password))
        self._buffer = Buffer(
            name=DEFAULT_BUFFER,
            multiline=True,
            history=history,
            completer=ThreadedCompleter(completer),
            complete_while_typing=is_not_answering,
            auto_suggest=ConditionalAutoSuggest(AutoSuggestFromHistory(), is_not_answering),
            tempfile_suffix=".md",
        )
        output = create_output(cast(TextIO, stream))
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # the layout does not need it, and a late reply would end up as input
        actions = InputActions(self._submit, self._escape, switch_mode, lambda: self.run is not None)
        self.app: Application[str] = Application(
            build_layout(
                self._buffer, self._get_text_above, self._get_prompt, self._get_hint, get_status, is_password
            ),
            style=STYLE,
            key_bindings=build_key_bindings(actions),
            erase_when_done=True,
            refresh_interval=REDRAW_INTERVAL_SECONDS,
            terminal_size_polling_interval=0.2,  # only the main thread gets SIGWINCH
            output=output,
            before_render=self._update_question,
            # Hiding the line cancels the loading of the history, and a reset starts that again.
            on_reset=lambda _: self._buffer.reset(self._buffer.document),
        )
        self.app.ttimeoutlen = ESCAPE_TIMEOUT_SECONDS
        self.app.key_processor.before_key_press += self._note_key
        self.thread = AppThread(self.app, stream)

    @property
    def is_empty(self) -> bool:
        return not self._buffer.text and self._question is None

    @property
    def seconds_since_key(self) -> float:
        return time.monotonic() - self._last_key_at

    def read(self) -> str:
        """Show the prompt, and return the line that the user enters. Raises EOFError on Ctrl-D."""
        self.app.refresh_interval = None
        try:
            self.thread.show()
            self.thread.wait_until_hidden()
        finally:
            self.thread.hide()
            self.app.refresh_interval = REDRAW_INTERVAL_SECONDS
        if isinstance(self.thread.result, BaseException):
            raise self.thread.result
        return sanitize_surrogates(self.thread.result)

    def prefill(self, text: str) -> None:
        """Insert text as lines above the draft. The line must be hidden."""
        self._buffer.reset(Document("\n".join(part for part in (text, self._buffer.text) if part)))

    def ask(self, question: Question, until: Callable[[], bool]) -> str | None:
        """Return the user's answer, or None after Esc or once `until()` is true.

        Nothing that was typed before the question appeared is part of the answer.
        """
        self._question = question
        try:
            while not (question.over.is_set() or until() or self.app.input.closed):
                self.thread.show()  # this raises if the line has crashed, which would leave nobody to answer
                self.thread.redraw()
                question.over.wait(REDRAW_INTERVAL_SECONDS)
            return question.answer
        finally:
            question.over.set()
            if self._question is question:
                self.dismiss_question()

    def dismiss_question(self) -> None:
        question = self._question
        self._question = None
        if question:
            question.over.set()
            self.thread.redraw()

    # Everything below runs on the input line's thread.

    def _note_key(self, _sender: object) -> None:
        self._last_key_at = time.monotonic()

    def _update_question(self, _app: object = None) -> None:
        """Put the draft aside when a question appears, and bring it back afterwards."""
        shown = self._shown_question
        if shown and shown.over.is_set():
            self._shown_question = None
            self._buffer.reset(shown.draft)
        question = self._question
        if self._shown_question or not question or question.over.is_set() or self._is_typing():
            return
        question.draft = self._buffer.document
        self._shown_question = question
        self.app.layout.focus(self._buffer)  # a history search may be open
        self._buffer.reset()

    def _is_typing(self) -> bool:
        has_unread_keys = bool(select.select([self.app.input.fileno()], [], [], 0)[0])
        has_draft = bool(self._buffer.text) or self.app.layout.is_searching
        return has_unread_keys or (has_draft and self.seconds_since_key < TYPING_PAUSE_SECONDS)

    def _submit(self) -> None:
        line = self._buffer.text
        question = self._shown_question
        if question and question.draft and question.draft.text and not line:
            line = question.draft.text  # this Enter was meant for the draft
            question.draft = Document()
            self._buffer.document = Document(line)
        elif question and question.is_answer(line):
            self._answer(question, line)
            return
        self._buffer.reset(append_to_history=bool(line.strip()))
        if not self.run:
            self.app.exit(result=line)
        elif line.strip():
            self.run.on_line(sanitize_surrogates(line))

    def _answer(self, question: Question, line: str) -> None:
        if self._is_risky(question, line):
            return
        if question.is_remembered and " " in line.strip():
            self._buffer.append_to_history()
        question.answer = sanitize_surrogates(line)
        question.over.set()
        self._update_question()

    def _is_risky(self, question: Question, line: str) -> bool:
        return bool(question.draft and question.draft.text) and line.strip().lower() in question.risky_answers

    def _escape(self) -> None:
        if self.run:
            self.run.on_escape()
        self.dismiss_question()

    def _get_text_above(self) -> AnyFormattedText:
        return self.run.render() if self.run else ""

    def _get_prompt(self) -> str:
        return self._shown_question.prompt if self._shown_question else "> "

    def _get_hint(self) -> str:
        if self._question and not self._shown_question and self._buffer.text:
            return "  (a question is waiting for you to pause)"
        if self._shown_question and self._is_risky(self._shown_question, self._buffer.text):
            return "  (write the whole word, as you were typing)"
        if self.run and not (self._buffer.text or self._shown_question or self.app.layout.is_searching):
            return "type to steer · Esc stops"
        return ""
