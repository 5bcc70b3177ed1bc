"""The REPL's slash commands."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from reactcli.agent import Agent
from reactcli.agent.prompts import ServerPrompt, prompts_of
from reactcli.agent.session import Session
from reactcli.core.errors import UsageError, suggest
from reactcli.core.events import ToolResult
from reactcli.core.messages import Observation, clip
from reactcli.core.prices import show_cost
from reactcli.guard.snapshots.undoing import last_step
from reactcli.history import listing, store
from reactcli.history.export import export_to
from reactcli.history.records import innermost
from reactcli.loop import compaction
from reactcli.loop.view import View
from reactcli.media.blocks import compose
from reactcli.spec.loading import resumed_spec
from reactcli.ui import changes, panels, steps, views
from reactcli.ui.chat import Chat

Handler = Callable[[Chat, str], int | None]

_KEYS = [
    ("@path", "Attach a file, an image or a folder/"),
    ("@server:uri", "Attach a resource of an MCP server"),
    ("!command", "Run it yourself, and show the model"),
    ("Tab", "Complete a command, tool, model or path"),
    ("Alt-Enter", "New line (or end a line with \\)"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Enter, during a run", "Send a line to the model's next step"),
    ("Esc or Ctrl-C", "Stop the run"),
]


@dataclass(frozen=True)
class Command:
    argument: str
    summary: str
    run: Handler


COMMANDS: dict[str, Command] = {}


def _command(usage: str, summary: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        name, _, argument = usage.partition(" ")
        COMMANDS[name] = Command(argument, summary, handler)
        return handler

    return register


def commands_of(chat: Chat) -> dict[str, Command]:
    """Ours, and one for each prompt of an MCP server."""
    return COMMANDS | {
        prompt.command: Command(prompt.usage, prompt.summary, partial(_ask_prompt, prompt))
        for prompt in prompts_of(chat.session.assembly.servers.values())
    }


def run_command(chat: Chat, line: str) -> int | None:
    """Gives the exit code, if the command asked a question."""
    name, *argument = line.split(maxsplit=1)
    commands = commands_of(chat)
    if name not in commands:
        raise UsageError(f"Unknown command {name}. {suggest(name, commands)}")
    return commands[name].run(chat, "".join(argument))


def _ask_prompt(prompt: ServerPrompt, chat: Chat, words: str) -> int:
    text, files = prompt.filled_with(words)
    chat.say(clip(text, 600))
    return chat.ask(compose(text, files, chat.session.context.settings.secrets))


@_command("/help", "Show this list")
def _help(chat: Chat, _: str) -> None:
    rows = [(f"{name} {command.argument}", command.summary) for name, command in commands_of(chat).items()]
    chat.console.print(panels.table(["", ""], rows + _KEYS))


@_command("/tools", "List the tools")
def _tools(chat: Chat, _: str) -> None:
    views.show_tools(chat.console, chat.session.toolbox, chat.session.assembly.unavailable)


@_command("/model [SPEC]", "Show or change the model; takes --base-url URL")
def _model(chat: Chat, argument: str) -> None:
    if argument:
        vendor, spec = chat.session.connect().name.vendor, chat.session.spec
        chat.session.switch_model(*_model_and_address(argument))
        if chat.session.connect().name.vendor != vendor and (
            spec.base_url or spec.options or spec.protocol != "auto"
        ):
            chat.say(
                "Any earlier --base-url, --protocol and -o were for the last provider, and no longer apply."
            )
        chat.load_embedded_model()
    chat.say(f"Model: {chat.session.connect().model.name}")


def _model_and_address(argument: str) -> tuple[str, str | None]:
    model, *address = re.split(r"\s+--base-url(?:=|\s+)", argument)
    is_path = model.startswith("local:") and " -" not in model  # the one kind of name with spaces in it
    has_more = any(" " in part for part in address) or (" " in model and not is_path)
    if has_more or len(address) > 1 or model.startswith("-"):
        raise UsageError("Write /model SPEC, or /model SPEC --base-url URL. It takes nothing else.")
    return model, "".join(address).strip("\"'") or None


@_command("/system [FILE]", "Show or change the system prompt")
def _system(chat: Chat, name: str) -> None:
    if name:
        chat.session.switch_system(name)
    chat.console.print(panels.panel("System prompt", chat.session.spec.system, "blue"))


@_command("/new", "Start a new conversation")
def _new(chat: Chat, _: str) -> None:
    chat.session.start_afresh()
    chat.begin_conversation()
    chat.say("New conversation." + " Only the first is recorded." * bool(chat.session.spec.record))


@_command("/diff", "Show what the last question changed in the folder")
def _diff(chat: Chat, _: str) -> None:
    changes.show_diff(_saved_id(chat), chat.say)


@_command("/undo [files]", "Take back the last question, or only its changes to files")
def _undo(chat: Chat, what: str) -> None:
    confirm = chat.session.context.confirm if chat.is_interactive else None
    if what == "files":
        changes.undo_last(_saved_id(chat), chat.say, chat.complain, confirm=confirm)
        return
    if what:
        raise UsageError("Write /undo, or /undo files.")
    conversation = chat.session.conversation
    question = conversation.last_question
    chat.session.undo()
    chat.say("Took back the last question.")
    with last_step(conversation.id or "") as step:
        is_its = step and any(each is question for each in conversation.records[step.changes.position :][:1])
        if not (step and is_its and step.paths):
            chat.say("What its tools did is not undone.")
        elif confirm and confirm("Put back the files that it changed too?"):
            changes.undo(step, chat.say, chat.complain, confirm=confirm)
        else:
            chat.say("What its tools did is not undone. /undo files puts its files back.")


def _saved_id(chat: Chat) -> str:
    if not (chat.session.spec.save and chat.session.conversation.id):
        raise UsageError("With --no-save there are no snapshots.")
    return chat.session.conversation.id


@_command("/retry", "Ask the last question again")
def _retry(chat: Chat, _: str) -> int:
    return chat.ask(chat.session.question_to_retry(chat.last_asked))


@_command("/history [TEXT]", "List or search saved conversations")
def _history(chat: Chat, search: str) -> None:
    if not (found := list(islice(listing.listings(search), 10))):
        chat.say("No saved conversations" + " match" * bool(search) + ".")
    views.show_listings(chat.console, found)


@_command("/resume [ID]", "Continue a saved conversation")
def _resume(chat: Chat, given: str) -> None:
    if not (prefix := given or _pick_conversation(chat)):
        return
    path = store.find(prefix)
    if path.stem != chat.session.conversation.id:
        left, chat.agent = chat.agent, _resumed(chat.session, path)
        left.close()
        chat.begin_conversation()
    chat.recap()
    chat.settle()


def _pick_conversation(chat: Chat) -> str | None:
    if not chat.is_interactive:
        raise UsageError("Write /resume ID. /history lists the ids.")
    from reactcli.ui.prompt import pick

    others = (
        each for each in listing.listings(begun_in=Path.cwd()) if each.id != chat.session.conversation.id
    )
    labels = {each.id: views.label_of(each, chat.console.width - 12) for each in islice(others, 15)}
    if not labels:
        raise UsageError("This folder has no other conversation. /history lists those of every folder.")
    return pick(chat.console.file, "Continue which? (↑ ↓ Enter, or Esc)", labels)


def _resumed(session: Session, path: Path) -> Agent:
    with ExitStack() as on_failure:
        agent = on_failure.enter_context(
            Agent.from_spec(resumed_spec(session.spec, path, session.context), session.context)
        )
        agent.session().connect()
        on_failure.pop_all()
    return agent


@_command("/compact", "Summarise the conversation to save tokens")
def _compact(chat: Chat, _: str) -> None:
    summary = chat.session.compact(chat.say)
    chat.count()
    if summary:
        chat.console.print(panels.panel("Summary", summary.text, "blue"))
    else:
        chat.say("There is nothing to summarise yet.")


@_command("/usage", "Show tokens and cost")
def _usage(chat: Chat, _: str) -> None:
    model = chat.session.connect().model
    window, in_use = model.window, compaction.context_in_use(chat.session.conversation, View(model))
    rows = [
        ("Input", f"{chat.usage.input_tokens:,} tokens ({chat.usage.cache_read_tokens:,} cached)"),
        ("Output", f"{chat.usage.output_tokens:,} tokens"),
        ("Cost", show_cost(chat.cost)),
        ("Context", f"{in_use:,}{f' of {window:,}' if window else ''} tokens"),
    ]
    chat.console.print(panels.table(["", ""], rows))


@_command("/export [FILE]", "Save as .md, .json or .html")
def _export(chat: Chat, name: str) -> None:
    conversation = chat.session.conversation
    path = Path(name or f"conversation-{conversation.id or 'unsaved'}.md").expanduser()
    export_to(path, conversation, chat.session.context.settings.mask, flag="/export")
    chat.say(f"Wrote {path}.")


@_command("/last [N]", "Show the last (or Nth last) Observation whole")
def _last(chat: Chat, back: str) -> None:
    seen = [
        record
        for record in map(innermost, chat.session.conversation.records)
        if isinstance(record, Observation)
    ]
    if not (back or "1").isdecimal() or not 1 <= int(back or 1) <= len(seen):
        raise UsageError(f"This conversation has {len(seen)} Observations.")
    found = seen[-int(back or 1)]
    result = ToolResult("", found.tool, found.text, found.ok)
    chat.console.print(steps.observation_panel(result, chat.console, chat.console.width, None, found.tool))


# Listed for /help and completion. The REPL's own loop does the leaving.
COMMANDS["/exit"] = Command("", "Leave (also quit, q or Ctrl-D)", lambda chat, _: None)
