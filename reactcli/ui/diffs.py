"""The diff of an edit that awaits approval: every changed line, with line numbers and marked gaps."""

import re
from dataclasses import dataclass

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from reactcli.core.words import counted

GAP = "⋮"

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_STYLES = {"+": "green", "-": "red", " ": ""}


@dataclass(frozen=True)
class _Line:
    sign: str
    text: str
    old_number: int  # for an added line, that of the next old line
    new_number: int


@dataclass(frozen=True)
class NumberedDiff:
    name: str
    lines: list[_Line]

    @classmethod
    def of(cls, diff: str) -> "NumberedDiff | None":
        """None unless every line belongs to a unified diff of one file, so that nothing is dropped."""
        rows = diff.split("\n")
        if len(rows) < 3 or not (rows[0].startswith("--- ") and rows[1].startswith("+++ ")):
            return None
        if not _HUNK.fullmatch(rows[2]):
            return None
        lines, old, new = [], 0, 0
        for row in rows[2:]:
            if hunk := _HUNK.fullmatch(row):
                old, new = int(hunk[1]), int(hunk[2])
                continue
            sign = row[:1]
            if sign not in _STYLES:
                return None
            lines.append(_Line(sign, row[1:], old, new))
            if sign != "+":
                old += 1
            if sign != "-":
                new += 1
        return cls(rows[0].removeprefix("--- "), _near_changes(lines))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        highest = max((max(line.old_number, line.new_number) for line in self.lines), default=0)
        digits = len(str(highest))
        margin = 2 * digits + 2
        room = max(options.max_width - margin - 1, 2)
        next_old = None
        for line in self.lines:
            if next_old is not None and line.old_number > next_old:
                skipped = counted(line.old_number - next_old, "unchanged line")
                yield Text(f"{GAP:>{digits}} {skipped}", "cyan")
            next_old = line.old_number if line.sign == "+" else line.old_number + 1
            old = "" if line.sign == "+" else line.old_number
            new = "" if line.sign == "-" else line.new_number
            numbers, sign = f"{old:>{digits}} {new:>{digits}} ", line.sign
            # A long line continues without a number or a sign, so it cannot pass for another line.
            for piece in chop_cells(line.text.expandtabs(4), room) or [""]:
                yield Text.assemble((numbers, "dim"), (sign + piece, _STYLES[line.sign]), overflow="fold")
                numbers, sign = " " * margin, " "


def _near_changes(lines: list[_Line]) -> list[_Line]:
    """The changed lines, with one line of context on each side."""
    changed = {index for index, line in enumerate(lines) if line.sign != " "}
    return [line for index, line in enumerate(lines) if not changed.isdisjoint((index - 1, index, index + 1))]
