"""Renders a program's output as a terminal would finally show it.

Colours are removed, and only the last frame of each progress bar remains. wcwidth separates escape sequences
from text. A full terminal emulator is not used because it would wrap long lines and expand tabs, and the
model could then no longer copy a line of a file into `edit_file`.
"""

import codecs
import re
from collections.abc import Callable

from reactcli.guard.secrets import Mask, no_mask

_SCREEN_HEIGHT = 200  # how many lines the cursor can move back up
_MAX_LINE_CHARS = 2**20  # the start of a longer line is flushed and can no longer be overwritten
_CONTROL_CHARACTER = re.compile("([\n\r\b\a])")
_COLOUR = re.compile(r"\x1b\[[\d;:]*m")
_CSI = re.compile(r"\x1b\[(\d{0,4})[\d;]*([A-HJKf])")
_INCOMPLETE_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,50}|\][^\a\x1b\n]{0,2000}\x1b?|[ -/])?\Z")


class TerminalRenderer:
    """Renders output that arrives in chunks. Lines that can no longer change are passed to `on_lines`."""

    def __init__(self, on_lines: Callable[[str], object], mask: Mask = no_mask) -> None:
        self._on_lines = on_lines
        self._mask = mask
        self.may_have_lost_data = False  # True once text that is not a progress bar has been overwritten
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._incomplete_escape = ""  # the start of an escape sequence that continues in the next chunk
        self._above: list[str] = []  # the lines above the cursor
        self._line: list[str] = []  # the characters of the line that has the cursor
        self._below: list[str] = []  # the lines below the cursor, in reverse order
        self._column = 0
        self._saved_cursor = (0, 0)  # the cursor's line and column

    def screen(self) -> str:
        """Return the lines that have not yet been passed to `on_lines`."""
        return "\n".join([*self._above, "".join(self._line), *reversed(self._below)])

    def feed(self, data: bytes) -> None:
        text = self._incomplete_escape + self._decoder.decode(data)
        self._incomplete_escape = ""
        # Colours are by far the most common escape sequences, and a regex removes them faster than wcwidth.
        text = _COLOUR.sub("", text)
        if "\x1b" not in text:
            self._write(text)
        else:
            from wcwidth import iter_sequences

            if incomplete := _INCOMPLETE_ESCAPE.search(text, max(len(text) - 2100, 0)):
                text = text[: incomplete.start()]
                self._incomplete_escape = incomplete[0]
            for part, is_sequence in iter_sequences(text):
                if is_sequence:
                    self._apply_escape(part)
                else:
                    self._write(part)
        if len(self._above) > _SCREEN_HEIGHT or len(self._line) > _MAX_LINE_CHARS:
            self._flush_finished_lines()

    def finish(self) -> None:
        """Pass all the remaining output to `on_lines`."""
        self._write(self._decoder.decode(b"", final=True))
        self._on_lines(self.screen())

    def _flush_finished_lines(self) -> None:
        is_too_large = len(self._line) > _MAX_LINE_CHARS or sum(map(len, self._above)) > _MAX_LINE_CHARS
        lines_to_keep = 0 if is_too_large else _SCREEN_HEIGHT
        if finished := self._above[: len(self._above) - lines_to_keep]:
            self._on_lines("\n".join(finished) + "\n")
            del self._above[: len(finished)]
        if len(self._line) > _MAX_LINE_CHARS:
            self._on_lines("".join(self._line))
            self._line = []
            self._column = 0

    def _write(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        # Ordinary output has no cursor movement, so all its lines can be added at once.
        if not self._below and not any(character in text for character in "\r\b\a"):
            first, *others = text.split("\n")
            self._draw(first)
            if others:
                self._above += ["".join(self._line), *others[:-1]]
                self._line = list(others[-1])
                self._column = len(others[-1])
            return
        for part in _CONTROL_CHARACTER.split(text):
            if part == "\n":
                self._move_down(1)
                self._column = 0
            elif part == "\r":
                self._move_to_column(0)
            elif part == "\b":
                self._column = max(self._column - 1, 0)
            elif part != "\a":
                self._draw(part)

    def _draw(self, text: str) -> None:
        if text:
            if self._column == 0 and len(self._line) > 1 and "%" not in self._line:
                self.may_have_lost_data = True
            self._line += " " * (self._column - len(self._line))
            self._line[self._column : self._column + len(text)] = text
            self._column += len(text)

    def _move_to_column(self, column: int) -> None:
        """Move the cursor, masking the line first: a partly overwritten secret could not be recognised."""
        if self._column and len(self._line) < _MAX_LINE_CHARS // 100:
            self._line = list(self._mask("".join(self._line)))
        self._column = column

    def _move_down(self, count: int) -> None:
        for _ in range(count):
            self._above.append("".join(self._line))
            self._line = list(self._below.pop()) if self._below else []

    def _move_up(self, count: int) -> None:
        for _ in range(min(count, len(self._above))):
            self._below.append("".join(self._line))
            self._line = list(self._above.pop())

    def _apply_escape(self, sequence: str) -> None:
        """Apply an escape sequence that moves the cursor or erases text, and ignore any other.

        Clearing the whole screen is ignored too, because the text would still be in the scrollback.
        """
        if sequence in ("\x1b7", "\x1b[s"):
            self._saved_cursor = (len(self._above), self._column)
        elif sequence in ("\x1b8", "\x1b[u"):
            saved_line, saved_column = self._saved_cursor
            self._move_up(len(self._above) - saved_line)
            self._move_down(min(saved_line - len(self._above), len(self._below)))
            self._column = saved_column
        elif match := _CSI.fullmatch(sequence):
            self._apply_csi(match[2], int(match[1] or 0))

    def _apply_csi(self, letter: str, number: int) -> None:
        count = min(number or 1, _SCREEN_HEIGHT)
        if letter in "AF":
            self._move_up(count)
        elif letter in "BE":
            self._move_down(min(count, len(self._below)))
        elif letter == "C":
            self._column += count
        elif letter == "D":
            self._move_to_column(max(self._column - (number or 1), 0))
        elif letter == "G":
            self._move_to_column(count - 1)
        elif letter in "Hf" and self._line:  # the screen size is unknown, so start a new line instead
            self._move_down(len(self._below) + 1)
        elif letter in "JK" and number == 0:
            del self._line[self._column :]
        elif letter == "K" and number == 2:
            self._line = []
        elif letter == "K":
            self._line = [" "] * (self._column + 1) + self._line[self._column + 1 :]
        if letter in "EFHf":
            self._column = 0
        if letter == "J" and number == 0:
            self._below.clear()


def render_terminal_output(data: bytes) -> str:
    """Return a program's complete output as a terminal would finally show it."""
    lines: list[str] = []
    terminal = TerminalRenderer(lines.append)
    for start in range(0, len(data), 2**16):
        terminal.feed(data[start : start + 2**16])
    terminal.finish()
    return "".join(lines)
