"""The `read_attachment` tool, which searches and pages through files and results too long to send whole."""

from collections.abc import Callable, Iterable
from functools import cache
from os.path import normpath

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import ATTACHMENT_TOOL, ToolSpec
from reactcli.media import pagination
from reactcli.media.loader import extract_attachment_text
from reactcli.tools.actions import ActionOptions
from reactcli.tools.execution import attach, current_execution, max_output_chars
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.output import find_original_size, is_garbled
from reactcli.tools.sources.python import build_function_tool
from reactcli.tools.tool import Tool

# Nearly every run offers this tool and few call it, so its spec is not derived from the function at startup.
_SPEC = ToolSpec(
    ATTACHMENT_TOOL,
    "Search or page through a file or result of which you were shown only a part.\n\n"
    "`id` may also be an attached file's name. In code, it returns the whole text unless you search.",
    {
        "additionalProperties": False,
        "properties": {
            "id": {"type": "string"},
            "search": {
                "anyOf": [{"type": "string"}, {"type": "null"}],
                "default": None,
                "description": "Words or a regular expression, to get only the lines that match.",
            },
            "line": {"default": 1, "type": "integer"},
            "column": {"default": 1, "type": "integer"},
        },
        "required": ["id"],
        "type": "object",
    },
)


def build_attachment_tool(attachments: Callable[[], Iterable[Attachment]]) -> Tool:
    """Build the tool. `attachments` returns the conversation's attachments, newest first."""

    def read_attachment(id: str, search: str | None = None, line: int = 1, column: int = 1) -> str:
        if line < 1 or column < 1:
            raise ToolError("Lines and columns count from 1.")
        attachment = _find_attachment(id.strip(), attachments)
        try:
            if attachment.is_image_or_scan:
                return attach(attachment)
            text = extract_attachment_text(attachment)
            max_chars = max_output_chars() - 200
        except UsageError as error:
            raise ToolError(str(error)) from None
        if current_execution().for_code and not search:
            return pagination.read_from_line(text, line)
        original_size = find_original_size(text)
        if original_size:
            max_chars -= 200  # Leave space for the truncation note below.
        if search:
            shown = pagination.search(text, search, line, column, max_chars)
        else:
            shown = pagination.read_page(text, line, column, max_chars)
        if is_garbled(shown):
            raise ToolError("That part is binary data, not text.")
        if original_size and (search or shown.endswith(pagination.END_MARKER)):
            kept = f"Only the first {len(text):,} of {original_size} bytes were kept"
            shown += (
                f"\n[{kept}, so the rest was not searched. Run the tool again for the part that you need.]"
            )
        return shown

    get_validating_tool = cache(lambda: build_function_tool(read_attachment, ActionOptions()))
    return FunctionTool(
        _SPEC,
        lambda arguments: get_validating_tool().validate(arguments),
        lambda arguments: read_attachment(**arguments),
        kind=ATTACHMENT_TOOL,
        read_only=True,
        side_effects=False,
    )


def _find_attachment(id_or_name: str, attachments: Callable[[], Iterable[Attachment]]) -> Attachment:
    labels: dict[str, str] = {}
    for attachment in attachments():
        if id_or_name == attachment.id or normpath(id_or_name) == normpath(attachment.name):
            return attachment
        labels.setdefault(attachment.name, f"{attachment.id} ({attachment.name})")
    latest = ", ".join(list(labels.values())[:10])
    raise ToolError(f"No attachment has the id {id_or_name!r}. The latest are: {latest or 'none'}.")
