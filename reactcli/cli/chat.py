"""`reactcli chat`."""

from contextlib import closing

from reactcli.cli import lifetime
from reactcli.cli.flags import AgentFlags, ConversationFlags, RunFlags, with_flag_groups


@with_flag_groups
def chat(*, agent_flags: AgentFlags, run_flags: RunFlags, conversation_flags: ConversationFlags) -> int:
    """Talk to the agent, with a panel for each step."""
    from reactcli.cli import bootstrap
    from reactcli.ui.chat import Chat
    from reactcli.ui.repl import Repl
    from reactcli.ui.tool_prompts import replace_prompt_functions

    overrides = bootstrap.build_conversation_overrides(conversation_flags)
    overrides["defer"] = False  # the user is present to approve calls, even in a resumed job
    if "resume" in overrides:
        from reactcli.history.listing import is_waiting

        if is_waiting(overrides["resume"]):
            bootstrap.enter_run_directory(overrides["resume"], agent_flags)
    replace_prompt_functions()
    context = bootstrap.build_interactive_context()
    agent = bootstrap.open_agent(bootstrap.build_spec(agent_flags, run_flags, overrides, context), context)
    with closing(Chat(agent)) as chat:
        return Repl(chat, lifetime.enable_gc).run()
