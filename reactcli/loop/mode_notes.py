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


def build_mode_note(conversation: Conversation, toolbox: Toolbox) -> User | None:
    """Return the note for the current mode, or None if the model already knows it."""
    mode = toolbox.workspace.mode
    heading = f"{_PREFIX}`{mode}`."
    if _find_last_note(conversation.messages).startswith(heading):
        return None
    if mode == "ask" and not _find_last_note(conversation.records):  # the default needs no mention
        return None
    parts = [heading, _INSTRUCTIONS[mode]]
    if not toolbox.lazy_sandbox.is_always_on:  # otherwise the system prompt describes it
        sandbox = toolbox.get_sandbox()
        if sandbox:
            parts.append(sandbox.description)
        elif mode == "ask":
            parts.append("There is no sandbox.")
    return User(" ".join(parts), "note")


def _find_last_note(records: Sequence[Record]) -> str:
    for record in reversed(records):
        if type(record) is User and record.kind == "note" and record.text.startswith(_PREFIX):
            return record.text
    return ""
