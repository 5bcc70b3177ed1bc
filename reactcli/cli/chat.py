"""`reactcli chat`."""

from reactcli.cli import children, lifetime
from reactcli.cli.flags import AgentFlags, ConversationFlags, ModelFlag, with_flag_groups


@with_flag_groups
def chat(*, model: ModelFlag = None, flags: AgentFlags, saving: ConversationFlags) -> int:
    """Talk to the agent, with a panel for each step."""
    from reactcli.cli import assembly
    from reactcli.ui.plain import stdout
    from reactcli.ui.repl import Repl

    out = stdout()
    repl = Repl(assembly.open_session(model, flags, saving, assembly.AT_TERMINAL), out)
    try:
        if repl.session.options.resume:
            repl.say(f"Continuing conversation {repl.session.conversation.id}.")
        return repl.run(lifetime.imports_are_done, children.sparing_new)
    finally:
        repl.session.close()
