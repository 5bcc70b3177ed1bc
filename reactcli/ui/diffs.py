"""Renders the diff of an edit that awaits approval: every changed line, with line numbers and marked gaps."""

import re
from dataclasses import dataclass

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from reactcli.core.plurals import format_count

GAP_MARKER = "⋮"

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_STYLE_BY_SIGN = {"+": "green", "-": "red", " ": ""}


@dataclass(frozen=True)
class _DiffLine:
    sign: str
    text: str
    old_number: int  # For an added line, the number of the next line in the old file.
    new_number: int


@dataclass(frozen=True)
class NumberedDiff:
    file_name: str
    lines: list[_DiffLine]

    @classmethod
    def parse(cls, diff: str) -> "NumberedDiff | None":
        """Parse a unified diff of one file. Return None if any line does not fit, so that none is dropped."""
        rows = diff.split("\n")
        if len(rows) < 3 or not (rows[0].startswith("--- ") and rows[1].startswith("+++ ")):
            return None
        if not _HUNK_HEADER.fullmatch(rows[2]):
            return None
        lines = []
        old_number = 0
        new_number = 0
        for row in rows[2:]:
            if hunk := _HUNK_HEADER.fullmatch(row):
                old_number = int(hunk[1])
                new_number = int(hunk[2])
                continue
            sign = row[:1]
            if sign not in _STYLE_BY_SIGN:
                return None
            lines.append(_DiffLine(sign, row[1:], old_number, new_number))
            if sign != "+":
                old_number += 1
            if sign != "-":
                new_number += 1
        return cls(rows[0].removeprefix("--- "), _trim_context(lines))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        highest = max((max(line.old_number, line.new_number) for line in self.lines), default=0)
        digits = len(str(highest))
        gutter_width = 2 * digits + 2
        text_width = max(options.max_width - gutter_width - 1, 2)
        next_old_number = None
        for line in self.lines:
            if next_old_number is not None and line.old_number > next_old_number:
                skipped = format_count(line.old_number - next_old_number, "unchanged line")
                yield Text(f"{GAP_MARKER:>{digits}} {skipped}", "cyan")
            next_old_number = line.old_number if line.sign == "+" else line.old_number + 1
            old = "" if line.sign == "+" else line.old_number
            new = "" if line.sign == "-" else line.new_number
            gutter = f"{old:>{digits}} {new:>{digits}} "
            sign = line.sign
            for piece in chop_cells(line.text.expandtabs(4), text_width) or [""]:
                yield Text.assemble(
                    (gutter, "dim"), (sign + piece, _STYLE_BY_SIGN[line.sign]), overflow="fold"
                )
                # A wrapped line continues without a number or sign, so it cannot pose as another line.
                gutter = " " * gutter_width
                sign = " "


def _trim_context(lines: list[_DiffLine]) -> list[_DiffLine]:
    """Return the changed lines, with one line of context on each side."""
    changed = {index for index, line in enumerate(lines) if line.sign != " "}
    return [line for index, line in enumerate(lines) if not changed.isdisjoint((index - 1, index, index + 1))]
