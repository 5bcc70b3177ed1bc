"""One-line summaries of the Observations that a person does not need to see whole."""

from reactcli.core.events import ToolCall, ToolResult
from reactcli.core.plurals import format_count
from reactcli.tools.output import is_truncated, split_hint


def summarise_observation(call: ToolCall, result: ToolResult) -> str:
    """Return the summary, or "" if the result has to be shown. Only a long result needs one."""
    text, hint = split_hint(result.text)
    count = len(text.rstrip("\n").split("\n"))
    if not result.ok or (count == 1 and not hint):
        return ""
    match call.tool, call.arguments:
        case "read_file", {"path": str(path)}:
            amount = "the start and end" if is_truncated(text) else format_count(count, "line")
            return f"Read {amount} of {path}"
        case "list_files", arguments if count > 3 and not is_truncated(text):
            return f"Listed {count:,} entries of {arguments.get('path') or '.'}"
        case "fetch_url", {"url": str(url)} if count > 3:
            return f"Read {len(text):,} characters of {url}"
        case "load_skill", {"name": str(name)}:
            return f"Read {call.arguments.get('file') or 'the instructions'} of the skill {name}"
    return ""
