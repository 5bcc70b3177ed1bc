"""Sets up the stubs of a conversation."""

from reactcli.core.messages import Json
from reactcli.core.stubs import Stubs
from reactcli.history.conversation import Conversation
from reactcli.history.records import iter_finished_calls
from reactcli.tools.toolbox import Toolbox


def build_stubs(data: Json | None, conversation: Conversation, toolbox: Toolbox) -> Stubs | None:
    """Return these stubs, or with None those that the conversation had. Its calls count towards `times`."""
    if data is None and conversation.setup:
        data = conversation.setup.stubs
    if not data:
        return None
    stubs = Stubs(data)
    tools = {name: tool for agent_toolbox in toolbox.walk() for name, tool in agent_toolbox.tools.items()}
    for finished in iter_finished_calls(conversation.records):
        tool = tools.get(finished.call.tool)
        if tool and not finished.was_rejected:
            stubs.select(finished.call, tool.spec.defaults)
    return stubs
