"""Reads key presses on a separate thread during a run, while Rich is drawing on the screen."""

import builtins
import codecs
import os
import queue
import select
import signal
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from typing import Any

from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from reactcli.ui.dialogs import CONTROL_CHARACTERS, LOCAL_MODES

# An Esc followed by nothing for this long is the Esc key, and not the start of an escape sequence.
ESCAPE_TIMEOUT_SECONDS = 0.05
# How long a running tool gets to read typed input, in case it is waiting for some.
TOOL_READ_SECONDS = 0.2


class Keyboard:
    """Calls `on_line` for each line typed, and `on_escape` for Esc. Raises OSError without a terminal.

    `hide_display` returns a context manager that clears the live display while the process is suspended.
    """

    def __init__(
        self,
        on_line: Callable[[str], object],
        on_escape: Callable[[], object],
        hide_display: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.draft = ""  # The unfinished line.
        self.question = ""  # The question that is waiting for an answer, if any.
        self.draft_predates_question = False  # If true, the draft is not the answer to the question.
        self.is_shared_with_tool = False
        self._on_line = on_line
        self._on_escape = on_escape
        self._hide_display = hide_display
        self._builtin_input = builtins.input
        self._is_tool_asking = False
        self._terminal = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        self._original_mode = termios.tcgetattr(self._terminal)
        self._parser = Vt100Parser(self._on_key)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._has_escape_timed_out = False
        self._has_alt_prefix = False
        self._lock = threading.Lock()
        self._stop_reader, self._stop_writer = os.pipe()  # Closing the writer stops the thread.
        self._set_mode(_make_cbreak_mode(self._original_mode), bracketed_paste=True)
        self._thread = threading.Thread(target=self._listen, daemon=True, name="reactcli-keyboard")
        self._thread.start()

    def close(self) -> None:
        self.share_with_tool(False)
        os.close(self._stop_writer)
        self._thread.join()
        self._read_available()
        self._set_mode(self._original_mode, bracketed_paste=False)
        os.close(self._stop_reader)
        os.close(self._terminal)

    def share_with_tool(self, is_shared: bool) -> None:
        """Start or stop sharing the terminal with a tool that may ask for input.

        While it is shared, the terminal is in line mode, and the tool gets the first chance to read.
        """
        with self._lock:
            if is_shared == self.is_shared_with_tool:
                return
            self.is_shared_with_tool = is_shared
            mode = (
                _make_line_mode(self._original_mode) if is_shared else _make_cbreak_mode(self._original_mode)
            )
            self._set_mode(mode, bracketed_paste=not is_shared)
            builtins.input = self._input_for_tools if is_shared else self._builtin_input
            self._answers.put(None)

    def _input_for_tools(self, prompt: object = "") -> str:
        """Replace the built-in `input` while a tool runs.

        The built-in cannot be cancelled, and would keep consuming keys after its tool was abandoned.
        """
        with self._lock:
            answers = self._answers = queue.SimpleQueue()
            self._is_tool_asking = True
        print(prompt, end="", flush=True)
        line = answers.get()
        self._is_tool_asking = False
        if line is None:
            raise EOFError
        return line

    def ask(self, question: str, redraw: Callable[[], object], until: Callable[[], bool]) -> str | None:
        """Return the next line, or None after Esc or once `until()` is true.

        Nothing that was typed before the question is part of the answer.
        """
        self._read_available()
        with self._lock:
            self.question = question
            self.draft_predates_question = bool(self.draft)
            self._answers = queue.SimpleQueue()
        try:
            redraw()
            while not until():
                with suppress(queue.Empty):
                    return self._answers.get(timeout=0.05)
            return None
        finally:
            self.question = ""

    def _set_mode(self, mode: list[Any], bracketed_paste: bool) -> None:
        with suppress(OSError, termios.error):  # The terminal has been closed.
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            os.write(self._terminal, b"\x1b[?2004h" if bracketed_paste else b"\x1b[?2004l")

    def _listen(self) -> None:
        while True:
            ready = self._wait_readable([self._terminal], ESCAPE_TIMEOUT_SECONDS)
            if self._stop_reader in ready:
                return
            if not ready:
                with self._lock:
                    self._has_escape_timed_out = True
                    self._parser.flush()
                    self._has_escape_timed_out = False
                continue
            if self.is_shared_with_tool:
                is_stopping = bool(self._wait_readable([], TOOL_READ_SECONDS))
                if is_stopping or not self._wait_readable([self._terminal], 0):  # The tool took the input.
                    continue
            if not self._read_available():
                return

    def _wait_readable(self, descriptors: list[int], timeout: float) -> list[int]:
        """Wait for input on these descriptors or on the stop pipe, and return the readable ones."""
        return select.select([self._stop_reader, *descriptors], [], [], timeout)[0]

    def _read_available(self) -> bool:
        """Process all pending input, including an unfinished line. Return False if the terminal is closed."""
        with self._lock:
            try:
                mode = termios.tcgetattr(self._terminal)
                termios.tcsetattr(self._terminal, termios.TCSANOW, _make_cbreak_mode(mode))
                with suppress(BlockingIOError):
                    while data := os.read(self._terminal, 4096):
                        self._parser.feed(self._decode(data))
                termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            except (OSError, termios.error):
                self._answers.put(None)
                return False
        return True

    def _on_key(self, press: KeyPress) -> None:
        has_alt = self._has_alt_prefix
        self._has_alt_prefix = False
        match press.key:
            case Keys.Escape if self._has_escape_timed_out:
                self._on_escape()
                self._answers.put(None)
            case Keys.Escape:  # A terminal sends Alt plus a key as Esc followed by that key.
                self._has_alt_prefix = True
            case Keys.ControlM | Keys.ControlJ if has_alt or self.draft.endswith("\\"):
                self.draft = self.draft.removesuffix("\\") + "\n"
            case Keys.ControlM | Keys.ControlJ:
                self._submit_line()
            case Keys.Backspace:
                self.draft = self.draft[:-1]
            case Keys.ControlU:
                self.draft = ""
            case Keys.ControlW:
                before, space, _last_word = self.draft.rstrip().rpartition(" ")
                self.draft = before + space
            case Keys.BracketedPaste:
                self.draft += press.data.replace("\r\n", "\n").replace("\r", "\n")
            case str(character) if len(character) == 1:
                self.draft += character
            case Keys.ControlZ:
                self._suspend()
        if not self.draft:
            self.draft_predates_question = False

    def _suspend(self) -> None:
        with self._hide_display():
            self._set_mode(self._original_mode, bracketed_paste=False)
            signal.raise_signal(signal.SIGTSTP)
            self._set_mode(_make_cbreak_mode(self._original_mode), bracketed_paste=True)

    def _submit_line(self) -> None:
        line = self.draft
        self.draft = ""
        if self._is_tool_asking or (self.question and not self.draft_predates_question):
            self.question = ""
            self._answers.put(line)
        elif line.strip():
            self._on_line(line)


def _make_cbreak_mode(base: list[Any]) -> list[Any]:
    """Return terminal attributes for reading key by key, without echo.

    Ctrl-C still sends its signal. Ctrl-Z arrives as a key, so the terminal can be restored before suspending.
    """
    mode = deepcopy(base)
    mode[LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
    mode[CONTROL_CHARACTERS][termios.VMIN] = 1
    mode[CONTROL_CHARACTERS][termios.VTIME] = 0
    mode[CONTROL_CHARACTERS][termios.VSUSP] = b"\xff" if sys.platform == "darwin" else b"\0"  # Disabled.
    return mode


def _make_line_mode(base: list[Any]) -> list[Any]:
    """Return terminal attributes for reading lines. Esc also ends a line, or it would wait for Enter."""
    mode = deepcopy(base)
    mode[CONTROL_CHARACTERS][termios.VEOL] = b"\x1b"
    return mode
