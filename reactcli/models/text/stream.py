"""Parses a text-protocol reply as it streams, to decide what to show the user and when to stop reading."""

from collections.abc import Iterator
from typing import Literal

from reactcli.core.events import Delta
from reactcli.models.text.labels import MAX_LABEL_CHARS, THINK_CLOSE, THINK_OPEN, split_label

_State = Literal["start", "thinking", "thought", "action", "answer"]


class StreamParser:
    """Call `feed` with each chunk until `is_finished` is true, and then parse `text`.

    The parsed reply does not depend on how the text was split into chunks.
    """

    def __init__(self) -> None:
        self.is_finished = False  # set when the model starts to invent an Observation
        self._lines: list[str] = []
        self._current_line: list[str] = []  # the chunks of the unfinished line
        self._is_line_classified = False  # whether the current line's label is known
        self._state: _State = "start"
        self._has_action = False
        self._is_blank_so_far = True

    @property
    def text(self) -> str:
        return "".join([*self._lines, *self._current_line])

    def feed(self, chunk: str) -> Iterator[Delta]:
        """Add a chunk of the reply, and yield the text that can be shown now. Actions are never shown."""
        *lines, rest = chunk.split("\n")
        for part in [*(f"{line}\n" for line in lines), rest]:
            if self.is_finished or not part:
                return
            self._current_line.append(part)
            visible = part if self._is_line_classified else self._classify_line("".join(self._current_line))
            if visible and self._state != "action" and not self.is_finished:
                yield Delta(visible, "text" if self._state in ("start", "answer") else "thought")
            if part.endswith("\n") and not self.is_finished:
                self._end_line()

    def _classify_line(self, line: str) -> str:
        """Update the state from the line's label, and return the text after the label.

        Return "" while the line is too short to tell whether it has a label.
        """
        label, rest = split_label(line)
        if not (line.endswith("\n") or len(line) > MAX_LABEL_CHARS or (label and len(rest) > 3)):
            return ""
        self._is_line_classified = True
        if self._is_blank_so_far and THINK_OPEN.match(line.lstrip()):
            self._state = "thinking"
        if self._state == "thinking":
            return THINK_CLOSE.sub("", THINK_OPEN.sub("", line))
        if self._state == "answer":
            return line
        is_empty_action = label == "action" and rest.lstrip("* ").lower().startswith(("none", "n/a"))
        if label == "observation" and self._has_action:
            self.is_finished = True
            self._current_line = ["Observation:"]
        elif is_empty_action and not self._has_action:
            return ""
        elif label in ("action", "input", "pause", "observation") or self._has_action:
            self._state = "action"
            self._has_action = True
        elif label:
            self._state = "answer" if label == "answer" else "thought"
        return rest

    def _end_line(self) -> None:
        line = "".join(self._current_line)
        self._lines.append(line)
        self._current_line = []
        self._is_line_classified = False
        self._is_blank_so_far = self._is_blank_so_far and line.isspace()
        if THINK_CLOSE.search(line) and self._state != "answer":
            self._state = "thought"
            self._has_action = False
        elif self._state == "thought" and " Action:" in line:
            self._state = "action"
            self._has_action = True
