"""Reads the keys during a run, on a thread of its own, while Rich has the screen."""

import codecs
import os
import queue
import select
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

ESCAPE_WAIT = 0.05  # seconds. An Esc that nothing follows within this is the key, and no arrow
OTHERS_TURN = 0.2  # for a tool to read what was typed, if it is waiting for that
TYPING_PAUSE = 1.0  # before a question is put to someone who is in the middle of a line

_LOCAL_MODES, _SPECIAL_KEYS = 3, 6  # in what tcgetattr gives


class Keyboard:
    """Calls `on_line` for each line, and `on_escape` for Esc. Raises OSError if there is no terminal."""

    def __init__(self, on_line: Callable[[str], object], on_escape: Callable[[], object]) -> None:
        self.draft = ""  # the line so far
        self.question = ""  # that the line is to answer
        self.is_lent = False
        self._on_line, self._on_escape = on_line, on_escape
        self._terminal = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        self._usual = termios.tcgetattr(self._terminal)
        self._parser = Vt100Parser(self._press)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._last_key, self._is_silent, self._has_alt = 0.0, False, False
        self._lock = threading.Lock()
        self._closing, self._close = os.pipe()
        self._set_mode(_by_key(self._usual), pastes_whole=True)
        self._thread = threading.Thread(target=self._listen, daemon=True, name="reactcli-keyboard")
        self._thread.start()

    def close(self) -> None:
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

    def ask(self, question: str, shown: Callable[[], object]) -> str | None:
        """The next line, or None after Esc. Nothing that was typed before the question is part of it."""
        self._read()
        while self.draft and time.monotonic() < self._last_key + TYPING_PAUSE:
            time.sleep(0.05)
        self._read()
        with self._lock:
            unfinished, self.draft, self.question = self.draft, "", question
            self._answers = queue.SimpleQueue()
        try:
            shown()
            return self._answers.get()
        finally:
            with self._lock:
                self.draft, self.question = unfinished + self.draft, ""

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
        self._last_key = time.monotonic()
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

    def _enter(self) -> None:
        line, self.draft = self.draft, ""
        if self.question:
            self.question = ""
            self._answers.put(line)
        elif line.strip():
            self._on_line(line)


def _by_key(usual: list[Any]) -> list[Any]:
    """Ctrl-C still sends its signal."""
    mode = deepcopy(usual)
    mode[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
    mode[_SPECIAL_KEYS][termios.VMIN], mode[_SPECIAL_KEYS][termios.VTIME] = 1, 0
    return mode


def _by_line(usual: list[Any]) -> list[Any]:
    """Esc ends a line too, or it would not be seen before Enter."""
    mode = deepcopy(usual)
    mode[_SPECIAL_KEYS][termios.VEOL] = b"\x1b"
    return mode
