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

    given = opening.saving(saving)
    given["defer"] = False  # here a person is at hand
    if "resume" in given:
        from reactcli.history.listing import is_waiting

        if is_waiting(given["resume"]):
            opening.enter_folder_of(given["resume"], which)
    context = opening.at_terminal()
    agent = opening.open_agent(opening.spec_from(which, flags, given, context), context)
    with closing(Chat(agent)) as chat:
        return Repl(chat, lifetime.imports_are_done, children.sparing_new).run()
