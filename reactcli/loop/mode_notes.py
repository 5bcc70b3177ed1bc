"""Tells the model about the mode. A note is appended, so that the provider's prompt cache stays valid."""

from collections.abc import Sequence

from reactcli.core.messages import User
from reactcli.history.conversation import Conversation
from reactcli.history.records import Record
from reactcli.tools.toolbox import Toolbox

_PREFIX = "The mode is now "
_INSTRUCTIONS = {
    "plan": "Tools with side effects are refused. Read what you need, and answer with a plan.",
    "ask": "You may use all tools. The user is asked about the calls that need approval.",
    "auto": "Commands and edits within the sandbox run without asking.",
}


class ModeNotes:
    def __init__(self, conversation: Conversation, toolbox: Toolbox) -> None:
        self._conversation = conversation
        self._toolbox = toolbox
        self._has_any = bool(_find_last_note(conversation.records))

    def add_if_needed(self) -> None:
        """Add the note for the current mode, unless the model knows it. A summary may have removed it."""
        mode = self._toolbox.workspace.mode
        if mode == "ask" and not self._has_any:  # the default needs no mention
            return
        heading = f"{_PREFIX}`{mode}`."
        if _find_last_note(self._conversation.messages).startswith(heading):
            return
        parts = [heading, _INSTRUCTIONS[mode]]
        if not self._toolbox.lazy_sandbox.is_always_on:  # otherwise the system prompt describes it
            if sandbox := self._toolbox.get_sandbox():
                parts.append(sandbox.description)
            elif mode == "ask":
                parts.append("There is no sandbox.")
        self._conversation.add(User(" ".join(parts), "note"))
        self._has_any = True


def _find_last_note(records: Sequence[Record]) -> str:
    for record in reversed(records):
        if type(record) is User and record.kind == "note" and record.text.startswith(_PREFIX):
            return record.text
    return ""
