"""Reads the keys during a run, on a thread of its own, while Rich has the screen."""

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

ESCAPE_WAIT = 0.05  # seconds. An Esc that nothing follows within this is the key, and no arrow
OTHERS_TURN = 0.2  # for a tool to read what was typed, if it is waiting for that

_LOCAL_MODES, _SPECIAL_KEYS = 3, 6  # in what tcgetattr gives


class Keyboard:
    """Calls `on_line` for each line, and `on_escape` for Esc. Raises OSError if there is no terminal."""

    def __init__(
        self,
        on_line: Callable[[str], object],
        on_escape: Callable[[], object],
        off_screen: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.draft = ""  # the line so far
        self.question = ""  # that the line is to answer
        self.is_finishing = False  # a line that was begun before the question, and is not its answer
        self.is_lent = False
        self._on_line, self._on_escape, self._off_screen = on_line, on_escape, off_screen
        self._input, self._is_tool_asking = builtins.input, False
        self._terminal = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        self._usual = termios.tcgetattr(self._terminal)
        self._parser = Vt100Parser(self._press)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._is_silent = self._has_alt = False
        self._lock = threading.Lock()
        self._closing, self._close = os.pipe()
        self._set_mode(_by_key(self._usual), pastes_whole=True)
        self._thread = threading.Thread(target=self._listen, daemon=True, name="reactcli-keyboard")
        self._thread.start()

    def close(self) -> None:
        self.lend(False)
        os.close(self._close)
        self._thread.join()
        self._read()
        self._set_mode(self._usual, pastes_whole=False)
        os.close(self._closing)
        os.close(self._terminal)

    def lend(self, is_lent: bool) -> None:
        """While it is lent, the terminal is as a tool that asks for input expects, and has the first turn."""
        with self._lock:
            if is_lent != self.is_lent:
                self.is_lent = is_lent
                mode = _by_line(self._usual) if is_lent else _by_key(self._usual)
                self._set_mode(mode, pastes_whole=not is_lent)
                builtins.input = self._tools_input if is_lent else self._input
                self._answers.put(None)

    def _tools_input(self, prompt: object = "") -> str:
        """The real one cannot be stopped, and would go on taking keys after its tool was abandoned."""
        with self._lock:
            answers = self._answers = queue.SimpleQueue()
            self._is_tool_asking = True
        print(prompt, end="", flush=True)
        line = answers.get()
        self._is_tool_asking = False
        if line is None:
            raise EOFError
        return line

    def ask(self, question: str, shown: Callable[[], object], until: Callable[[], bool]) -> str | None:
        """The next line, or None after Esc. Nothing that was typed before the question is part of it."""
        self._read()
        with self._lock:
            self.question, self.is_finishing = question, bool(self.draft)
            self._answers = queue.SimpleQueue()
        try:
            shown()
            while not until():
                with suppress(queue.Empty):
                    return self._answers.get(timeout=0.05)
            return None
        finally:
            self.question = ""

    def _set_mode(self, mode: list[Any], pastes_whole: bool) -> None:
        with suppress(OSError, termios.error):  # the terminal has gone
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            os.write(self._terminal, b"\x1b[?2004h" if pastes_whole else b"\x1b[?2004l")

    def _listen(self) -> None:
        while self._closing not in (ready := self._wait([self._terminal], ESCAPE_WAIT)):
            if not ready:
                with self._lock:
                    self._is_silent = True
                    self._parser.flush()
                    self._is_silent = False
            elif self.is_lent and (self._wait([], OTHERS_TURN) or not self._wait([self._terminal], 0)):
                continue
            elif not self._read():
                return

    def _wait(self, others: list[int], seconds: float) -> list[int]:
        return select.select([self._closing, *others], [], [], seconds)[0]

    def _read(self) -> bool:
        """Take all that is typed, also an unfinished line. False if the terminal has gone."""
        with self._lock:
            try:
                mode = termios.tcgetattr(self._terminal)
                termios.tcsetattr(self._terminal, termios.TCSANOW, _by_key(mode))
                with suppress(BlockingIOError):
                    while data := os.read(self._terminal, 4096):
                        self._parser.feed(self._decode(data))
                termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            except (OSError, termios.error):
                self._answers.put(None)
                return False
        return True

    def _press(self, press: KeyPress) -> None:
        has_alt, self._has_alt = self._has_alt, False
        match press.key:
            case Keys.Escape if self._is_silent:
                self._on_escape()
                self._answers.put(None)
            case Keys.Escape:
                self._has_alt = True
            case Keys.ControlM | Keys.ControlJ if has_alt or self.draft.endswith("\\"):
                self.draft = self.draft.removesuffix("\\") + "\n"
            case Keys.ControlM | Keys.ControlJ:
                self._enter()
            case Keys.Backspace:
                self.draft = self.draft[:-1]
            case Keys.ControlU:
                self.draft = ""
            case Keys.ControlW:
                self.draft = "".join(self.draft.rstrip().rpartition(" ")[:2])
            case Keys.BracketedPaste:
                self.draft += press.data.replace("\r\n", "\n").replace("\r", "\n")
            case str(character) if len(character) == 1:
                self.draft += character
            case Keys.ControlZ:
                self._suspend()
        self.is_finishing = self.is_finishing and bool(self.draft)

    def _suspend(self) -> None:
        with self._off_screen():
            self._set_mode(self._usual, pastes_whole=False)
            signal.raise_signal(signal.SIGTSTP)
            self._set_mode(_by_key(self._usual), pastes_whole=True)

    def _enter(self) -> None:
        line, self.draft = self.draft, ""
        if self._is_tool_asking or (self.question and not self.is_finishing):
            self.question = ""
            self._answers.put(line)
        elif line.strip():
            self._on_line(line)


def _by_key(usual: list[Any]) -> list[Any]:
    """Ctrl-C still sends its signal. Ctrl-Z comes as a key, so that the terminal is put in order first."""
    mode = deepcopy(usual)
    mode[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
    mode[_SPECIAL_KEYS][termios.VMIN], mode[_SPECIAL_KEYS][termios.VTIME] = 1, 0
    mode[_SPECIAL_KEYS][termios.VSUSP] = b"\xff" if sys.platform == "darwin" else b"\0"  # disabled
    return mode


def _by_line(usual: list[Any]) -> list[Any]:
    """Esc ends a line too, or it would not be seen before Enter."""
    mode = deepcopy(usual)
    mode[_SPECIAL_KEYS][termios.VEOL] = b"\x1b"
    return mode
