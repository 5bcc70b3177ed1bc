"""What a terminal would show of a program's output in the end: no colours, and the last frame of each bar.

wcwidth tells escape sequences from text. A terminal emulator would also wrap long lines and turn tabs into
spaces, and the model could then not quote a line of a file back to `edit_file`.
"""

import codecs
import re
from collections.abc import Callable

_HEIGHT = 200  # lines that the cursor can still go back to
_LONGEST_LINE = 2**20  # characters. The start of a longer one is passed on as it is
_MOVES = re.compile("([\n\r\b\a])")
_COLOUR = re.compile(r"\x1b\[[\d;:]*m")
_CSI = re.compile(r"\x1b\[(\d{0,4})[\d;]*([A-HJKf])")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,50}|\][^\a\x1b\n]{0,2000}\x1b?|[ -/])?\Z")


class Terminal:
    """Takes output in pieces. The lines that can no longer change go to `on_lines`."""

    def __init__(self, on_lines: Callable[[str], object], mask: Callable[[str], str] = str) -> None:
        self._on_lines, self._mask = on_lines, mask
        self.may_have_lost_data = False  # text was overwritten that did not look like a progress bar
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""  # the start of an escape sequence
        self._above: list[str] = []
        self._line: list[str] = []  # the characters of the line that has the cursor
        self._below: list[str] = []  # the nearest last
        self._column = 0
        self._saved = (0, 0)  # the cursor's line and column

    def screen(self) -> str:
        """The lines that have not been passed on."""
        return "\n".join([*self._above, "".join(self._line), *reversed(self._below)])

    def feed(self, data: bytes) -> None:
        text, self._unfinished = self._unfinished + self._decoder.decode(data), ""
        text = _COLOUR.sub("", text)  # by far the most common, and this is much quicker
        if "\x1b" not in text:
            self._write(text)
        else:
            from wcwidth import iter_sequences

            if unfinished := _UNFINISHED.search(text, max(len(text) - 2100, 0)):
                text, self._unfinished = text[: unfinished.start()], unfinished[0]
            for piece, is_sequence in iter_sequences(text):
                if is_sequence:
                    self._obey(piece)
                else:
                    self._write(piece)
        if len(self._above) > _HEIGHT or len(self._line) > _LONGEST_LINE:
            self._pass_on()

    def finish(self) -> None:
        """Pass everything on."""
        self._write(self._decoder.decode(b"", final=True))
        self._on_lines(self.screen())

    def _pass_on(self) -> None:
        kept = 0 if len(self._line) > _LONGEST_LINE or sum(map(len, self._above)) > _LONGEST_LINE else _HEIGHT
        if finished := self._above[: len(self._above) - kept]:
            self._on_lines("\n".join(finished) + "\n")
            del self._above[: len(finished)]
        if len(self._line) > _LONGEST_LINE:
            self._on_lines("".join(self._line))
            self._line, self._column = [], 0

    def _write(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        if not self._below and not any(move in text for move in "\r\b\a"):  # ordinary output, a piece at once
            first, *others = text.split("\n")
            self._draw(first)
            if others:
                self._above += ["".join(self._line), *others[:-1]]
                self._line, self._column = list(others[-1]), len(others[-1])
            return
        for piece in _MOVES.split(text):
            if piece == "\n":
                self._move_down(1)
                self._column = 0
            elif piece == "\r":
                self._return_to(0)
            elif piece == "\b":
                self._column = max(self._column - 1, 0)
            elif piece != "\a":
                self._draw(piece)

    def _draw(self, text: str) -> None:
        if text:
            if self._column == 0 and len(self._line) > 1 and "%" not in self._line:
                self.may_have_lost_data = True
            self._line += " " * (self._column - len(self._line))
            self._line[self._column : self._column + len(text)] = text
            self._column += len(text)

    def _return_to(self, column: int) -> None:
        """A secret that is partly overwritten could no longer be recognised."""
        if self._column and len(self._line) < _LONGEST_LINE // 100:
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

    def _obey(self, sequence: str) -> None:
        """Only what moves the cursor or erases matters. A cleared screen can still be scrolled to."""
        if sequence in ("\x1b7", "\x1b[s"):
            self._saved = (len(self._above), self._column)
        elif sequence in ("\x1b8", "\x1b[u"):
            self._move_up(len(self._above) - self._saved[0])
            self._move_down(min(self._saved[0] - len(self._above), len(self._below)))
            self._column = self._saved[1]
        elif found := _CSI.fullmatch(sequence):
            self._obey_command(found[2], int(found[1] or 0))

    def _obey_command(self, letter: str, number: int) -> None:
        count = min(number or 1, _HEIGHT)
        if letter in "AF":
            self._move_up(count)
        elif letter in "BE":
            self._move_down(min(count, len(self._below)))
        elif letter == "C":
            self._column += count
        elif letter == "D":
            self._return_to(max(self._column - (number or 1), 0))
        elif letter == "G":
            self._return_to(count - 1)
        elif letter in "Hf" and self._line:  # a place on a screen of unknown size
            self._move_down(len(self._below) + 1)
        elif letter in "JK" and number == 0:
            del self._line[self._column :]
        elif letter == "K":
            self._line = [] if number == 2 else [" "] * (self._column + 1) + self._line[self._column + 1 :]
        if letter in "EFHf":
            self._column = 0
        if letter == "J" and number == 0:
            self._below.clear()


def as_shown(data: bytes) -> str:
    lines: list[str] = []
    terminal = Terminal(lines.append)
    for start in range(0, len(data), 2**16):
        terminal.feed(data[start : start + 2**16])
    terminal.finish()
    return "".join(lines)
