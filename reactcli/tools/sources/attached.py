"""The tool that searches and pages what was too long to send whole."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from os.path import normpath

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError
from reactcli.media import paging
from reactcli.media.loading import text_of
from reactcli.tools.actions import ActionOptions
from reactcli.tools.jobs import attach, current_job, room_for_output
from reactcli.tools.output import is_garbled, size_before_cut
from reactcli.tools.sources.python import from_function
from reactcli.tools.tool import Tool

READER = "read_attachment"


def reader_tool(attachments: Callable[[], Iterable[Attachment]]) -> Tool:
    """`attachments` gives those of the conversation, the latest first."""

    def read_attachment(id: str, search: str | None = None, line: int = 1, column: int = 1) -> str:
        """Search or page through a file or result of which you were shown only a part.

        `id` may also be an attached file's name. In code, it returns the whole text unless you search.

        Args:
            search: Words or a regular expression, to get only the lines that match.
        """
        if line < 1 or column < 1:
            raise ToolError("Lines and columns count from 1.")
        found = _find(id.strip(), attachments)
        try:
            if found.is_picture:
                return attach(found)
            text, room = text_of(found), room_for_output() - 200
        except UsageError as error:
            raise ToolError(str(error)) from None
        if current_job().for_code and not search:
            return paging.from_line(text, line)
        if size := size_before_cut(text):
            room -= 200
        if search:
            shown = paging.search(text, search, line, column, room)
        else:
            shown = paging.page(text, line, column, room)
        if is_garbled(shown):
            raise ToolError("That part is binary data, not text.")
        if size and (search or shown.endswith(paging.THE_END)):
            kept = f"Only the first {len(text):,} of {size} bytes were kept"
            shown += (
                f"\n[{kept}, so the rest was not searched. Run the tool again for the part that you need.]"
            )
        return shown

    return replace(from_function(read_attachment, ActionOptions(read_only=True)), kind=READER)


def _find(wanted: str, attachments: Callable[[], Iterable[Attachment]]) -> Attachment:
    known: dict[str, str] = {}
    for attachment in attachments():
        if wanted == attachment.id or normpath(wanted) == normpath(attachment.name):
            return attachment
        known.setdefault(attachment.name, f"{attachment.id} ({attachment.name})")
    raise ToolError(
        f"No attachment has the id {wanted!r}. The latest are: {', '.join(list(known.values())[:10])}."
    )
