"""Watches a text-protocol reply as it streams: what may be shown, and where to stop reading."""

from collections.abc import Iterator
from typing import Literal

from reactcli.core.events import Delta
from reactcli.models.text.labels import LONGEST_LABEL, THINK_CLOSE, THINK_OPEN, split_label

_State = Literal["start", "thinking", "thought", "action", "answer"]


class Watcher:
    """Feed it pieces until `finished`, then parse `text`. How the reply was split makes no difference."""

    def __init__(self) -> None:
        self.finished = False  # the model has begun to invent an Observation
        self._lines: list[str] = []
        self._line: list[str] = []
        self._is_judged = False  # whether the current line's label is known
        self._state: _State = "start"
        self._has_acted = False
        self._is_blank = True  # all the lines so far

    @property
    def text(self) -> str:
        return "".join([*self._lines, *self._line])

    def feed(self, piece: str) -> Iterator[Delta]:
        *whole, rest = piece.split("\n")
        for part in [*(f"{line}\n" for line in whole), rest]:
            if self.finished or not part:
                return
            self._line.append(part)
            shown = part if self._is_judged else self._judge("".join(self._line))
            if shown and self._state != "action" and not self.finished:
                yield Delta(shown, "text" if self._state in ("start", "answer") else "thought")
            if part.endswith("\n") and not self.finished:
                self._end_line()

    def _judge(self, line: str) -> str:
        """Hold a line back until its label is plain, then give what follows the label."""
        label, rest = split_label(line)
        if not (line.endswith("\n") or len(line) > LONGEST_LABEL or (label and len(rest) > 3)):
            return ""
        self._is_judged = True
        if self._is_blank and THINK_OPEN.match(line.lstrip()):
            self._state = "thinking"
        if self._state in ("thinking", "answer"):
            return THINK_CLOSE.sub("", THINK_OPEN.sub("", line)) if self._state == "thinking" else line
        if label == "observation" and self._has_acted:
            self.finished, self._line = True, ["Observation:"]
        elif (
            label == "action"
            and rest.lstrip("* ").lower().startswith(("none", "n/a"))
            and not self._has_acted
        ):
            return ""
        elif label in ("action", "input", "pause", "observation") or self._has_acted:
            self._state, self._has_acted = "action", True
        elif label:
            self._state = "answer" if label == "answer" else "thought"
        return rest

    def _end_line(self) -> None:
        line = "".join(self._line)
        self._lines.append(line)
        self._line, self._is_judged = [], False
        self._is_blank = self._is_blank and line.isspace()
        if THINK_CLOSE.search(line) and self._state != "answer":
            self._state, self._has_acted = "thought", False
        elif self._state == "thought" and " Action:" in line:
            self._state, self._has_acted = "action", True
