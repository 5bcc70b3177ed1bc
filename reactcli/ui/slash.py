"""The REPL's slash commands."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from reactcli.agent import Agent
from reactcli.agent.mcp_prompts import ServerPrompt, list_prompts
from reactcli.core.errors import UsageError, suggest
from reactcli.core.events import ToolResult
from reactcli.core.messages import Observation, truncate_middle
from reactcli.core.prices import format_cost
from reactcli.guard.snapshots.undo import open_last_undo_step
from reactcli.history import listing, store
from reactcli.history.conversation import Conversation
from reactcli.history.export import export_to_file
from reactcli.history.records import innermost
from reactcli.spec.loader import load_resumed_spec
from reactcli.ui import changes, panels, steps, views
from reactcli.ui.chat import Chat

Handler = Callable[[Chat, str], int | None]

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


@dataclass(frozen=True)
class Command:
    argument: str  # How /help shows the argument, such as "[FILE]".
    summary: str
    run: Handler


COMMANDS: dict[str, Command] = {}


def _command(usage: str, summary: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        name, _, argument = usage.partition(" ")
        COMMANDS[name] = Command(argument, summary, handler)
        return handler

    return register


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


@_command("/help", "Show this list")
def _help(chat: Chat, _: str) -> None:
    rows = [(f"{name} {command.argument}", command.summary) for name, command in list_commands(chat).items()]
    chat.console.print(panels.make_table(["", ""], rows + _SHORTCUTS))


@_command("/tools", "List the tools")
def _tools(chat: Chat, _: str) -> None:
    views.show_tools(chat.console, chat.agent.get_tools())


@_command("/model [SPEC]", "Show or change the model; takes --base-url URL")
def _model(chat: Chat, argument: str) -> None:
    if argument:
        old_vendor = chat.agent.connect().name.vendor
        old_spec = chat.agent.get_spec()
        chat.agent.switch_model(*_parse_model_argument(argument))
        had_provider_options = bool(old_spec.base_url or old_spec.options or old_spec.protocol != "auto")
        if chat.agent.connect().name.vendor != old_vendor and had_provider_options:
            chat.show_info(
                "Any earlier --base-url, --protocol and -o were for the last provider, and no longer apply."
            )
        chat.load_embedded_model()
    chat.show_info(f"Model: {chat.agent.connect().model.name}")


def _parse_model_argument(argument: str) -> tuple[str, str | None]:
    """Return the model and the base URL, if any, from the argument of /model."""
    model, *urls = re.split(r"\s+--base-url(?:=|\s+)", argument)
    is_path = model.startswith("local:") and " -" not in model  # Only a path may contain spaces.
    has_extra_words = any(" " in part for part in urls) or (" " in model and not is_path)
    if has_extra_words or len(urls) > 1 or model.startswith("-"):
        raise UsageError("Write /model SPEC, or /model SPEC --base-url URL. It takes nothing else.")
    return model, "".join(urls).strip("\"'") or None


@_command("/system [FILE]", "Show or change the system prompt")
def _system(chat: Chat, name: str) -> None:
    if name:
        chat.agent.switch_system_prompt(name)
    chat.console.print(panels.make_panel("System prompt", chat.agent.get_spec().system, "blue"))


@_command("/new", "Start a new conversation")
def _new(chat: Chat, _: str) -> None:
    chat.agent.switch_conversation(None)
    chat.begin_conversation()
    if chat.agent.get_spec().record:
        chat.show_info("New conversation. Only the first is recorded.")
    else:
        chat.show_info("New conversation.")


@_command("/diff", "Show what the last question changed in the directory")
def _diff(chat: Chat, _: str) -> None:
    changes.show_diff(_require_saved_id(chat), chat.show_info)


@_command("/undo [files]", "Undo the last question, or only its changes to files")
def _undo(chat: Chat, argument: str) -> None:
    confirm = chat.agent.get_context().confirm if chat.is_interactive else None
    if argument == "files":
        changes.undo_last(_require_saved_id(chat), chat.show_info, chat.show_error, confirm=confirm)
        return
    if argument:
        raise UsageError("Write /undo, or /undo files.")
    conversation = chat.agent.get_conversation()
    question = conversation.last_question
    chat.agent.undo_question()
    chat.show_info("Undid the last question.")
    with open_last_undo_step(conversation.id or "") as step:
        if not (step and _is_record_at(conversation, step.changes.position, question) and step.paths):
            chat.show_info("What its tools did is not undone.")
        elif confirm and confirm("Also restore the files that it changed?"):
            changes.undo(step, chat.show_info, chat.show_error, confirm=confirm)
        else:
            chat.show_info("What its tools did is not undone. /undo files restores its files.")


def _is_record_at(conversation: Conversation, position: int, record: object) -> bool:
    records = conversation.records[position:]
    return bool(records) and records[0] is record


def _require_saved_id(chat: Chat) -> str:
    conversation_id = chat.agent.get_conversation().id
    if not (chat.agent.get_spec().save and conversation_id):
        raise UsageError("With --no-save there are no snapshots.")
    return conversation_id


@_command("/retry", "Ask the last question again")
def _retry(chat: Chat, _: str) -> int:
    question = chat.last_asked
    in_conversation = chat.agent.get_conversation().last_question
    if in_conversation and question in (None, in_conversation):  # a refused question is already undone
        question = chat.agent.undo_question()
    if question is None:
        raise UsageError("There is no question to ask again.")
    return chat.ask(question)


@_command("/history [TEXT]", "List or search saved conversations")
def _history(chat: Chat, search: str) -> None:
    found = list(islice(listing.list_conversations(search), 10))
    if not found:
        chat.show_info("No saved conversations match." if search else "No saved conversations.")
    views.show_listings(chat.console, found)


@_command("/resume [ID]", "Continue a saved conversation")
def _resume(chat: Chat, argument: str) -> None:
    id_prefix = argument or _pick_conversation(chat)
    if not id_prefix:
        return
    path = store.find(id_prefix)
    if path.stem != chat.agent.get_conversation().id:
        old_agent = chat.agent
        chat.agent = _open_resumed_agent(chat.agent, path)
        old_agent.close()
        chat.begin_conversation()
    chat.show_recap()
    chat.resolve_pending()


def _pick_conversation(chat: Chat) -> str | None:
    if not chat.is_interactive:
        raise UsageError("Write /resume ID. /history lists the ids.")
    from reactcli.ui.prompt import pick

    others = (
        item
        for item in listing.list_conversations(started_in=Path.cwd())
        if item.id != chat.agent.get_conversation().id
    )
    labels = {
        item.id: views.format_listing_label(item, chat.console.width - 12) for item in islice(others, 15)
    }
    if not labels:
        raise UsageError("This directory has no other conversation. /history lists all conversations.")
    return pick(chat.console.file, "Continue which? (↑ ↓ Enter, or Esc)", labels)


def _open_resumed_agent(current: Agent, path: Path) -> Agent:
    context = current.get_context()
    spec = load_resumed_spec(current.get_spec(), path, context)
    with ExitStack() as on_failure:
        agent = on_failure.enter_context(Agent.from_spec(spec, context))
        agent.connect()
        on_failure.pop_all()
    return agent


@_command("/compact", "Summarise the conversation to save tokens")
def _compact(chat: Chat, _: str) -> None:
    summary = chat.agent.compact(chat.show_info)
    chat.update_totals()
    if summary:
        chat.console.print(panels.make_panel("Summary", summary.text, "blue"))
    else:
        chat.show_info("There is nothing to summarise yet.")


@_command("/usage", "Show tokens and cost")
def _usage(chat: Chat, _: str) -> None:
    window = chat.agent.connect().model.window
    in_use = chat.agent.estimate_used_tokens()
    context_tokens = f"{in_use:,} of {window:,}" if window else f"{in_use:,}"
    rows = [
        ("Input", f"{chat.usage.input_tokens:,} tokens ({chat.usage.cache_read_tokens:,} cached)"),
        ("Output", f"{chat.usage.output_tokens:,} tokens"),
        ("Cost", format_cost(chat.cost)),
        ("Context", f"{context_tokens} tokens"),
    ]
    chat.console.print(panels.make_table(["", ""], rows))


@_command("/export [FILE]", "Save as .md, .json or .html")
def _export(chat: Chat, name: str) -> None:
    conversation = chat.agent.get_conversation()
    path = Path(name or f"conversation-{conversation.id or 'unsaved'}.md").expanduser()
    export_to_file(path, conversation, chat.agent.mask, flag="/export")
    chat.show_info(f"Wrote {path}.")


@_command("/last [N]", "Show the last (or Nth last) Observation in full")
def _last(chat: Chat, argument: str) -> None:
    observations = [
        record
        for record in map(innermost, chat.agent.get_conversation().records)
        if isinstance(record, Observation)
    ]
    nth_last = argument or "1"
    if not nth_last.isdecimal() or not 1 <= int(nth_last) <= len(observations):
        raise UsageError(f"This conversation has {len(observations)} Observations.")
    observation = observations[-int(nth_last)]
    result = ToolResult("", observation.tool, observation.text, observation.ok)
    chat.console.print(
        steps.render_observation(result, chat.console, chat.console.width, None, observation.tool)
    )


# /exit is registered only for /help and completion. The REPL's loop handles it.
COMMANDS["/exit"] = Command("", "Leave (also quit, q or Ctrl-D)", lambda chat, _: None)
