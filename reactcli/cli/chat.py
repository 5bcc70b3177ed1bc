"""`reactcli chat`."""

from contextlib import closing

from reactcli.cli import children, lifetime
from reactcli.cli.flags import AgentFlags, ConversationFlags, RunFlags, with_flag_groups


@with_flag_groups
def chat(*, which: AgentFlags, flags: RunFlags, saving: ConversationFlags) -> int:
    """Talk to the agent, with a panel for each step."""
    from reactcli.cli import opening
    from reactcli.ui.chat import Chat
    from reactcli.ui.repl import Repl

    context = opening.at_terminal()
    agent = opening.open_agent(opening.spec_from(which, flags, saving, context), context)
    with closing(Chat(agent)) as chat:
        return Repl(chat, lifetime.imports_are_done, children.sparing_new).run()
