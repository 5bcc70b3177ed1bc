"""The REPL's slash commands. Importing the modules of this package registers theirs."""

from functools import partial

from reactcli.agent.mcp_prompts import ServerPrompt, list_prompts
from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import truncate_middle
from reactcli.spec.skills import Skill
from reactcli.ui import panels, views
from reactcli.ui.chat import Chat
from reactcli.ui.line_kinds import classify_line
from reactcli.ui.slash import conversation, model, rewind, session  # noqa: F401
from reactcli.ui.slash.registry import ALIASES, COMMANDS, Command, command

_SHORTCUTS = [
    ("@path", "Attach a file, an image or a directory/"),
    ("@server:uri", "Attach a resource of an MCP server"),
    ("!command", "Run a command; the model sees its output"),
    ("Tab", "Complete a command, tool, model or path"),
    ("Shift-Tab", "Switch the mode"),
    ("Esc Esc", "Go back to before an earlier question"),
    ("Alt-Enter", "New line (or end a line with \\)"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Enter, during a run", "Send a line to the model's next step"),
    ("Esc or Ctrl-C", "Stop the run"),
]


def list_commands(chat: Chat) -> dict[str, Command]:
    """Return the built-in commands, plus one for each skill and each prompt of an MCP server."""
    commands = dict(COMMANDS)
    tools = chat.agent.get_tools()
    for skill in tools.project_context.skills.values():
        name = f"/{skill.name.lower()}"
        if not is_built_in(name) and classify_line(name) == "slash":
            summary = views.format_one_line(skill.description or "Run this skill", 70)
            commands[name] = Command("[TEXT]", summary, partial(_run_skill, skill))
    for prompt in list_prompts(tools.mcp_servers.values()):
        commands[prompt.command] = Command(prompt.usage, prompt.summary, partial(_run_server_prompt, prompt))
    return commands


def is_built_in(name: str) -> bool:
    return name in COMMANDS or name in ALIASES


def run_command(chat: Chat, line: str) -> int | None:
    """Run a slash command. Return the exit code if the command asked the model a question, or else None."""
    name, *argument = line.split(maxsplit=1)
    name = ALIASES.get(name, name)
    commands = list_commands(chat)
    if name not in commands:
        raise UsageError(f"Unknown command {name}. {suggest(name, commands)}")
    return commands[name].run(chat, "".join(argument))


def _run_skill(skill: Skill, chat: Chat, argument: str) -> int:
    """The skill goes along as a file, so the history and `/rewind` show just the line that was typed."""
    instructions = skill.render().replace("$ARGUMENTS", argument)
    text = f"The user's command runs this skill, which is in {skill.directory}. Follow it.\n\n{instructions}"
    file = Attachment.from_text(text.encode(errors="replace"), f"skill {skill.name}")
    line = f"/{skill.name.lower()} {argument}".strip()
    return chat.ask(chat.agent.build_message(line, [file, *chat.read_mentioned_files(argument)]))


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
