"""The panel of a Thought, of a call and of an Observation."""

import re
from difflib import SequenceMatcher

from rich.cells import cell_len
from rich.console import Console, Group
from rich.panel import Panel
from rich.text import Text

from reactcli.core.events import ToolCall, ToolResult
from reactcli.core.messages import Json, Pending, as_written
from reactcli.ui.diffs import GAP, NumberedDiff
from reactcli.ui.panels import coloured_diff, panel
from reactcli.ui.plain import escaped, safe

OBSERVATION_LINES, CALL_LINES, OUTPUT_LINES = 3, 10, 5

_EDITORS = ("edit_file", "write_file")
_DIFF = re.compile(r"diff --git |--- .*\n\+\+\+ ")


def thought_panel(text: str | Text) -> Panel:
    return panel("Thought", text, "magenta")


def call_panel(call: ToolCall, width: int, is_folded: bool = True) -> Panel:
    """A short call stands in the title. One that needs approval shows its preview, and is never folded."""
    title = f"Action: {call.tool}"
    room = width - cell_len(f"{call.agent} · {title}" if call.agent else title) - 8
    if call.preview is not None:
        return _approval_panel(title, call.tool, escaped(call.preview), room)
    if call.tool in _EDITORS and (change := _change(call.arguments)) is not None:
        body = coloured_diff(_cut(change, width) if is_folded else change)
        return panel(title, body, "cyan", safe(f"{call.arguments['path']}"))
    values = {name: as_written(each) for name, each in call.arguments.items()}
    brief = safe(" ".join(f"{name}={text}" if len(values) > 1 else text for name, text in values.items()))
    if _fits(brief, room):
        return panel(title, "", "cyan", brief)
    whole = safe("\n".join(f"{name}: {text}" for name, text in values.items()))
    return panel(title, _cut(whole, width) if is_folded else whole, "cyan")


def waiting_panel(call: Pending) -> Panel:
    title = f"{call.agent} · Waiting: {call.tool}" if call.agent else f"Waiting: {call.tool}"
    preview = escaped(call.preview)
    if call.tool in _EDITORS and (diff := NumberedDiff.of(preview)):
        return _diff_panel(title, safe(call.id), diff)
    return panel(title, coloured_diff(preview) if _DIFF.match(preview) else preview, "yellow", safe(call.id))


def _fits(text: str, room: int) -> bool:
    return len(text) <= room and text.isprintable() and cell_len(text) <= room


def _approval_panel(title: str, tool: str, preview: str, room: int) -> Panel:
    if _fits(preview, room):
        return panel(title, "", "yellow", preview)
    if tool in _EDITORS and (diff := NumberedDiff.of(preview)):
        return _diff_panel(title, diff.name if _fits(diff.name, room) else "", diff)
    return panel(title, preview, "yellow")


def _diff_panel(title: str, subject: str, diff: NumberedDiff) -> Panel:
    """The file's name stands above the diff unless it is the subject in the title."""
    framed = panel(title, "", "yellow", subject)
    framed.renderable = diff if subject == diff.name else Group(Text(diff.name, overflow="fold"), diff)
    return framed


def _change(arguments: Json) -> str | None:
    """The lines that a call of a file tool takes out and puts in. None if those are not its arguments."""
    match arguments:
        case {"path": str(), "content": str(content)}:
            lines = [f"+{line}" for line in content.splitlines()]
        case {"path": str(), "old": str(old), "new": str(new)} if len(old + new) < 20_000:
            codes = SequenceMatcher(None, olds := old.splitlines(), news := new.splitlines()).get_opcodes()
            lines = []
            for kind, start, end, new_start, new_end in codes:
                if kind != "equal":
                    if lines:
                        lines.append(GAP)
                    lines += [f"-{line}" for line in olds[start:end]]
                    lines += [f"+{line}" for line in news[new_start:new_end]]
        case _:
            return None
    return safe("\n".join(lines))


def _cut(text: str, width: int) -> str:
    shown = "\n".join(text[: CALL_LINES * width].split("\n")[:CALL_LINES])
    hidden = len(text) - len(shown)
    return f"{shown}\n… {hidden:,} more characters" if hidden > 40 else text


def observation_panel(
    result: ToolResult, console: Console, width: int, hint: str | None, name: str = ""
) -> Panel:
    """With no `hint`, the whole text is shown. Of a command the end tells most, and otherwise the start."""
    title = f"Observation{f': {name}' if name else ''}{'' if result.ok else ' (failed)'}"
    colour, text = (
        "green" if result.ok else "red",
        safe((result.text if hint is None else _as_drawn(result.text)).strip("\n")),
    )
    body = coloured_diff(text) if _DIFF.match(text) else Text(text, overflow="fold")
    if hint is None or len(rows := _rows(body, console, width)) <= OBSERVATION_LINES:
        return panel(title, body if hint is None else Text("\n").join(rows), colour)
    is_end = result.tool == "shell" and not _DIFF.match(text)
    shown = rows[-OBSERVATION_LINES:] if is_end else rows[:OBSERVATION_LINES]
    note = f"· {'last' if is_end else 'first'} {OBSERVATION_LINES} of {len(rows):,} lines{hint}"
    return panel(title, Text("\n").join(shown), colour, note)


def output_panel(title: str, output: str, console: Console, width: int) -> Panel:
    """The last lines of a running command."""
    text = safe(_as_drawn(output).rstrip())
    return panel(title, Text("\n").join(_rows(Text(text), console, width)[-OUTPUT_LINES:]), "blue")


def _as_drawn(output: str) -> str:
    """Of a line that is written over, such as a progress bar, only its last state."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))


def _rows(text: Text, console: Console, width: int) -> list[Text]:
    """As they would stand in a panel, without the empty ones."""
    return [row for row in text.wrap(console, max(width - 4, 1), overflow="fold") if row.plain.strip()]
