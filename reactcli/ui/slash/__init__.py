"""The REPL's slash commands. Importing the modules of this package registers theirs."""

from functools import partial

from reactcli.agent.mcp_prompts import ServerPrompt, list_prompts
from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import truncate_middle
from reactcli.ui import panels
from reactcli.ui.chat import Chat
from reactcli.ui.slash import conversation, model  # noqa: F401
from reactcli.ui.slash.registry import COMMANDS, Command, command

_SHORTCUTS = [
    ("@path", "Attach a file, an image or a directory/"),
    ("@server:uri", "Attach a resource of an MCP server"),
    ("!command", "Run a command; the model sees its output"),
    ("Tab", "Complete a command, tool, model or path"),
    ("Alt-Enter", "New line (or end a line with \\)"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Enter, during a run", "Send a line to the model's next step"),
    ("Esc or Ctrl-C", "Stop the run"),
]


def list_commands(chat: Chat) -> dict[str, Command]:
    """Return the built-in commands, plus a command for each prompt of an MCP server."""
    return COMMANDS | {
        prompt.command: Command(prompt.usage, prompt.summary, partial(_run_server_prompt, prompt))
        for prompt in list_prompts(chat.agent.get_tools().mcp_servers.values())
    }


def run_command(chat: Chat, line: str) -> int | None:
    """Run a slash command. Return the exit code if the command asked the model a question, or else None."""
    name, *argument = line.split(maxsplit=1)
    commands = list_commands(chat)
    if name not in commands:
        raise UsageError(f"Unknown command {name}. {suggest(name, commands)}")
    return commands[name].run(chat, "".join(argument))


def _run_server_prompt(prompt: ServerPrompt, chat: Chat, argument: str) -> int:
    text, files = prompt.render(argument)
    chat.show_info(truncate_middle(text, 600))
    return chat.ask(chat.agent.build_message(text, files))


@command("/help", "Show this list")
def _help(chat: Chat, _: str) -> None:
    rows = [(f"{name} {entry.argument}", entry.summary) for name, entry in list_commands(chat).items()]
    chat.console.print(panels.make_table(["", ""], rows + _SHORTCUTS))


# /exit is registered only for /help and completion. The REPL's loop handles it.
COMMANDS["/exit"] = Command("", "Leave (also quit, q or Ctrl-D)", lambda chat, _: None)
