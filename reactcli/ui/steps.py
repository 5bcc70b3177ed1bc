"""Renders the panels of a step: the Thought, each tool call, and each Observation."""

import re
from difflib import SequenceMatcher

from rich.cells import cell_len
from rich.console import Console, Group
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from reactcli.core.events import Progress, ToolCall, ToolResult
from reactcli.core.messages import CODE_TOOL, Json, PendingCall, to_text
from reactcli.history.html_pages import format_result_marks
from reactcli.ui.diffs import GAP_MARKER, NumberedDiff
from reactcli.ui.highlighting import highlight_code
from reactcli.ui.panels import highlight_diff, make_panel
from reactcli.ui.plain import escape_controls, sanitize
from reactcli.ui.summaries import summarise_observation

# The number of lines that a folded panel shows.
MAX_OBSERVATION_LINES = 3
MAX_CALL_LINES = 10
MAX_OUTPUT_LINES = 5

PROGRESS_BAR_WIDTH = 30

_EDIT_TOOLS = ("edit_file", "write_file")
_COMMAND_TOOLS = ("shell", "shell_output", "shell_stop")
# The argument that holds code, and its language.
_CODE_ARGUMENTS = {"shell": ("command", "bash"), CODE_TOOL: ("code", "python")}
_DIFF_START = re.compile(r"diff --git |--- .*\n\+\+\+ ")


def render_progress(progress: Progress) -> Table:
    """Return a line with a bar that shows how much of its prompt the model has read, and the time left."""
    status = f"{progress.done / progress.total:.0%}"
    if progress.seconds_left is not None:
        minutes, seconds = divmod(round(progress.seconds_left), 60)
        status += f", {minutes}:{seconds:02} left"
    line = Table.grid(padding=(0, 1))
    # Chat can show only the basic colours, and not Rich's default ones for a bar.
    bar = ProgressBar(
        progress.total,
        progress.done,
        PROGRESS_BAR_WIDTH,
        style="dim",
        complete_style="cyan",
        finished_style="cyan",
    )
    line.add_row(Text("Reading", "dim"), bar, Text(status, "dim"))
    return line


def render_thought(text: str | Text) -> Panel:
    return make_panel("Thought", text, "magenta")


def render_call(call: ToolCall, width: int, is_folded: bool = True, label: str = "") -> Panel:
    """Return the panel for a tool call. Short arguments go in the heading.

    A call that needs approval shows its preview, and is never folded. `label` replaces the tool's name.
    """
    title = f"Action: {label or call.tool}"
    detail_width = width - cell_len(f"{call.agent} · {title}" if call.agent else title) - 8
    if call.preview is not None:
        return _render_approval(title, call.tool, escape_controls(call.preview), detail_width)
    diff = _format_edit(call.arguments) if call.tool in _EDIT_TOOLS else None
    if diff is not None:
        path = sanitize(call.arguments["path"])
        shown = _truncate(diff, width) if is_folded else diff
        is_whole_file = "content" in call.arguments
        return make_panel(
            title,
            highlight_code(shown, file_name=path) if is_whole_file else highlight_diff(shown),
            "cyan",
            path,
        )
    parameter, language = _CODE_ARGUMENTS.get(call.tool, ("", ""))
    if isinstance(code := call.arguments.get(parameter), str):
        code = sanitize(code).strip("\n")
        options = _format_options(call.arguments, parameter)
        if _fits_on_line(f"{code} {options}".strip(), detail_width):
            return make_panel(title, "", "cyan", f"{code} {options}".strip())
        if _fits_on_line(options, detail_width):
            body = highlight_code(_truncate(code, width) if is_folded else code, language)
            return make_panel(title, body, "cyan", options)
    values = {name: to_text(value) for name, value in call.arguments.items()}
    if len(values) > 1:
        one_line = sanitize(" ".join(f"{name}={text}" for name, text in values.items()))
    else:
        one_line = sanitize("".join(values.values()))
    if _fits_on_line(one_line, detail_width):
        return make_panel(title, "", "cyan", one_line)
    multiline = sanitize("\n".join(f"{name}: {text}" for name, text in values.items()))
    return make_panel(title, _truncate(multiline, width) if is_folded else multiline, "cyan")


def _format_options(arguments: Json, main_parameter: str) -> str:
    """Return the other arguments that are set, such as "(background, timeout=5)"."""
    options = [
        name if value is True else f"{name}={to_text(value)}"
        for name, value in arguments.items()
        if name != main_parameter and value
    ]
    return sanitize(f"({', '.join(options)})") if options else ""


def render_pending(call: PendingCall) -> Panel:
    title = f"{call.agent} · Waiting: {call.tool}" if call.agent else f"Waiting: {call.tool}"
    preview = escape_controls(call.preview)
    diff = NumberedDiff.parse(preview) if call.tool in _EDIT_TOOLS else None
    if diff:
        return _render_diff(title, sanitize(call.id), diff)
    body = highlight_diff(preview) if _DIFF_START.match(preview) else preview
    return make_panel(title, body, "yellow", sanitize(call.id))


def _fits_on_line(text: str, width: int) -> bool:
    return len(text) <= width and text.isprintable() and cell_len(text) <= width


def _render_approval(title: str, tool: str, preview: str, detail_width: int) -> Panel:
    if _fits_on_line(preview, detail_width):
        return make_panel(title, "", "yellow", preview)
    diff = NumberedDiff.parse(preview) if tool in _EDIT_TOOLS else None
    if diff:
        detail = diff.file_name if _fits_on_line(diff.file_name, detail_width) else ""
        return _render_diff(title, detail, diff)
    _, language = _CODE_ARGUMENTS.get(tool, ("", ""))
    return make_panel(title, highlight_code(preview, language), "yellow")


def _render_diff(title: str, detail: str, diff: NumberedDiff) -> Panel:
    """Return a panel with the diff. The file name is shown above the diff unless it is in the heading."""
    panel = make_panel(title, "", "yellow", detail)
    if detail == diff.file_name:
        panel.renderable = diff
    else:
        panel.renderable = Group(Text(diff.file_name, overflow="fold"), diff)
    return panel


def _format_edit(arguments: Json) -> str | None:
    """Return the content that an edit tool's call writes, or its diff, or None if that cannot be shown.

    That is so if the arguments are not those of a built-in edit tool, or are too long to compare.
    """
    match arguments:
        case {"path": str(), "content": str(content)}:
            lines = content.splitlines()
        case {"path": str(), "old": str(old), "new": str(new)} if len(old + new) < 20_000:
            old_lines = old.splitlines()
            new_lines = new.splitlines()
            opcodes = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
            lines = []
            for tag, old_start, old_end, new_start, new_end in opcodes:
                if tag != "equal":
                    if lines:
                        lines.append(GAP_MARKER)
                    lines += [f"-{line}" for line in old_lines[old_start:old_end]]
                    lines += [f"+{line}" for line in new_lines[new_start:new_end]]
        case _:
            return None
    return sanitize("\n".join(lines))


def _truncate(text: str, width: int) -> str:
    visible = "\n".join(text[: MAX_CALL_LINES * width].split("\n")[:MAX_CALL_LINES])
    hidden_chars = len(text) - len(visible)
    return f"{visible}\n… {hidden_chars:,} more characters" if hidden_chars > 40 else text


def render_observation(
    result: ToolResult,
    console: Console,
    width: int,
    fold_hint: str | None,
    tool_name: str = "",
    call: ToolCall | None = None,
) -> Panel:
    """Return the panel for an Observation. If `fold_hint` is None, the full text is shown.

    A folded panel shows a summary if there is one, the last lines of a command's output, or the first lines
    of anything else.
    """
    title = "Observation"
    if tool_name:
        title += f": {tool_name}"
    title += format_result_marks(result.ok, result.stubbed)
    colour = "green" if result.ok else "red"
    if fold_hint is not None and call and (summary := sanitize(summarise_observation(call, result))):
        summary = " ".join(summary.split("\n"))
        if _fits_on_line(summary, width - cell_len(f"{call.agent} · {title}") - 8):
            return make_panel(title, "", colour, f"· {summary}")
        return make_panel(title, summary, colour)
    text = result.text if fold_hint is None else _apply_carriage_returns(result.text)
    text = sanitize(text.strip("\n"))
    is_diff = bool(_DIFF_START.match(text))
    body = highlight_diff(text) if is_diff else Text(text, overflow="fold")
    if fold_hint is None:
        if call and call.tool == "read_file" and result.ok and not is_diff:
            body = highlight_code(text, file_name=str(call.arguments.get("path")))
        return make_panel(title, body, colour)
    rows = _wrap_nonblank(body, console, width)
    if len(rows) <= MAX_OBSERVATION_LINES:
        return make_panel(title, Text("\n").join(rows), colour)
    shows_end = result.tool in _COMMAND_TOOLS and not is_diff
    visible = rows[-MAX_OBSERVATION_LINES:] if shows_end else rows[:MAX_OBSERVATION_LINES]
    note = f"· {'last' if shows_end else 'first'} {MAX_OBSERVATION_LINES} of {len(rows):,} lines{fold_hint}"
    return make_panel(title, Text("\n").join(visible), colour, note)


def render_output(title: str, output: str, console: Console, width: int) -> Panel:
    """Return a panel with the last lines of a running command's output."""
    text = sanitize(_apply_carriage_returns(output).rstrip())
    rows = _wrap_nonblank(Text(text), console, width)
    return make_panel(title, Text("\n").join(rows[-MAX_OUTPUT_LINES:]), "blue")


def _apply_carriage_returns(output: str) -> str:
    """Keep only the final state of each line that was overwritten, such as a progress bar."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))


def _wrap_nonblank(text: Text, console: Console, width: int) -> list[Text]:
    """Wrap the text to fit inside a panel of this width, and return the rows that are not blank."""
    return [row for row in text.wrap(console, max(width - 4, 1), overflow="fold") if row.plain.strip()]
