"""Sets up the stubs of a conversation."""

from reactcli.core.errors import StoredResultError
from reactcli.core.messages import Json
from reactcli.core.stubs import Stubs
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.conversation import Conversation
from reactcli.history.records import iter_finished_calls


def build_stubs(data: Json | None, conversation: Conversation) -> Stubs | None:
    """Return these stubs, or with None those that the conversation had. Its calls count towards `times`."""
    if data is None and conversation.setup:
        data = conversation.setup.stubs
    if not data:
        return None
    stubs = Stubs(data)
    for finished in iter_finished_calls(conversation.records):
        if not finished.was_rejected:
            stubs.select(finished.call)
    return stubs


def check_has_same_stubs(data: Json | None, conversation: Conversation, mask: Mask) -> None:
    """A job or a batch row must not take stubbed results for real ones, or mix those of different stubs."""
    if conversation.setup and mask_json(conversation.setup.stubs or {}, mask) != mask_json(data or {}, mask):
        raise StoredResultError(
            f"Conversation {conversation.id} was begun with other stubs. "
            "Run it as before, or use a new key or --output."
        )
