"""The REPL's slash commands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError, suggest
from reactcli.core.events import ToolResult
from reactcli.core.messages import Observation, Usage
from reactcli.history import store
from reactcli.history.conversation import Summary, Undo
from reactcli.history.export import export_to
from reactcli.loop import compaction
from reactcli.models.prices import show_cost
from reactcli.session import Options, Session
from reactcli.ui import panels, views

if TYPE_CHECKING:
    from reactcli.ui.repl import Repl

Handler = Callable[["Repl", str], object]

_KEYS = [
    ("@path", "Attach a file"),
    ("Tab", "Complete a command, tool or path"),
    ("Alt-Enter", "New line (or end a line with \\)"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Ctrl-C", "Cancel the question"),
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


def run_command(repl: "Repl", line: str) -> None:
    name, *argument = line.split(maxsplit=1)
    if name not in COMMANDS:
        raise UsageError(f"Unknown command {name}. {suggest(name, COMMANDS)}")
    COMMANDS[name].run(repl, "".join(argument))


@_command("/help", "Show this list")
def _help(repl: "Repl", _: str) -> None:
    rows = [(f"{name} {command.argument}", command.summary) for name, command in COMMANDS.items()]
    repl.console.print(panels.table(["", ""], rows + _KEYS))


@_command("/tools", "List the tools")
def _tools(repl: "Repl", _: str) -> None:
    views.show_tools(repl.console, repl.session.toolbox, repl.session.workspace.registry.unavailable)


@_command("/model [SPEC]", "Show or change the model")
def _model(repl: "Repl", spec: str) -> None:
    if spec:
        vendor = repl.session.connection.spec.vendor
        repl.session.switch_model(spec)
        if repl.session.connection.spec.vendor != vendor:
            repl.say("Any --base-url, --protocol and -o were for the last provider, and no longer apply.")
        if repl.session.connection.access is None:
            repl.load_model()
    repl.say(f"Model: {repl.session.connection.model.name}")


@_command("/system [FILE]", "Show or change the system prompt")
def _system(repl: "Repl", name: str) -> None:
    if name:
        repl.session.switch_system(name)
    repl.console.print(panels.panel("System prompt", repl.session.system, "blue"))


@_command("/new", "Start a new conversation")
def _new(repl: "Repl", _: str) -> None:
    repl.session.start_afresh()
    repl.usage, repl.cost, repl.last_asked = Usage(), 0.0, None
    repl.say("New conversation." + " Only the first is recorded." * bool(repl.session.options.record))


@_command("/undo", "Take back the last question")
def _undo(repl: "Repl", _: str) -> None:
    if repl.session.conversation.last_question is None:
        raise UsageError("There is no question to take back.")
    repl.session.prepare()
    repl.session.conversation.add(Undo())
    repl.say("Took back the last question. What its tools did is not undone.")


@_command("/retry", "Ask the last question again")
def _retry(repl: "Repl", _: str) -> None:
    conversation = repl.session.conversation
    standing = conversation.last_question.text if conversation.last_question else None
    if (question := repl.last_asked or standing) is None:
        raise UsageError("There is no question to ask again.")
    if question == standing:  # otherwise it has been taken back already
        repl.session.prepare()
        conversation.add(Undo())
    repl.ask(question)


@_command("/history [TEXT]", "List or search saved conversations")
def _history(repl: "Repl", search: str) -> None:
    if not (found := list(islice(store.listings(search), 10))):
        repl.say("No saved conversations" + " match" * bool(search) + ".")
    views.show_listings(repl.console, found)


@_command("/resume ID", "Continue a saved conversation")
def _resume(repl: "Repl", prefix: str) -> None:
    old = repl.session
    if not prefix:
        raise UsageError("Write /resume ID. /history lists the ids.")
    if (path := store.find(prefix)).stem != old.conversation.id:
        kept = Options(
            limits=old.options.limits, yes=old.options.yes, allow=old.options.allow, save=old.options.save
        )
        repl.session = Session(replace(kept, resume=path), old.person, old.settings)
        old.close()
        repl.usage, repl.cost, repl.last_asked = Usage(), 0.0, None
    last = repl.session.conversation.last_question
    repl.say(f"Continuing {path.stem}." + (f" Last question: {last.text[:200]}" if last else ""))


@_command("/compact", "Summarise the conversation to save tokens")
def _compact(repl: "Repl", _: str) -> None:
    session, model = repl.session, repl.session.connection.model
    session.prepare()
    before = len(session.conversation.records)
    for notice in compaction.compact(
        session.conversation, model.plain, model.window or 100_000, keep_recent=False
    ):
        repl.say(notice.text)
    match session.conversation.records[before:]:
        case [Summary() as summary]:
            repl.count(summary.usage)
            repl.console.print(panels.panel("Summary", summary.text, "blue"))
        case _:
            repl.say("There is nothing to summarise yet.")


@_command("/usage", "Show tokens and cost")
def _usage(repl: "Repl", _: str) -> None:
    window, in_use = (
        repl.session.connection.model.window,
        compaction.context_in_use(repl.session.conversation),
    )
    rows = [
        ("Input", f"{repl.usage.input_tokens:,} tokens ({repl.usage.cache_read_tokens:,} cached)"),
        ("Output", f"{repl.usage.output_tokens:,} tokens"),
        ("Cost", show_cost(repl.cost)),
        ("Context", f"{in_use:,}{f' of {window:,}' if window else ''} tokens"),
    ]
    repl.console.print(panels.table(["", ""], rows))


@_command("/export [FILE]", "Save as .md, .json or .html")
def _export(repl: "Repl", name: str) -> None:
    conversation = repl.session.conversation
    path = Path(name or f"conversation-{conversation.id or 'unsaved'}.md").expanduser()
    if path.exists() and not repl.session.person.confirm(f"{path} exists. Replace it?"):
        raise UsageError(f"{path} is left as it is.")
    export_to(path, conversation, repl.session.settings.mask)
    repl.say(f"Wrote {path}.")


@_command("/last [N]", "Show the last (or Nth last) Observation whole")
def _last(repl: "Repl", back: str) -> None:
    seen = [record for record in repl.session.conversation.records if isinstance(record, Observation)]
    if not (back or "1").isdecimal() or not 1 <= int(back or 1) <= len(seen):
        raise UsageError(f"This conversation has {len(seen)} Observations.")
    found = seen[-int(back or 1)]
    repl.console.print(panels.observation_panel(ToolResult("", found.tool, found.text, found.ok), None, True))


# Listed for /help and completion. The REPL's own loop does the leaving.
COMMANDS["/exit"] = Command("", "Leave (also quit, q or Ctrl-D)", lambda repl, _: None)
