"""The slash commands about the conversation and its history."""

from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from reactcli.agent import Agent
from reactcli.core.errors import UsageError
from reactcli.core.events import ToolResult
from reactcli.core.messages import Observation
from reactcli.guard.snapshots.undo import open_last_undo_step
from reactcli.history import listing, store
from reactcli.history.conversation import Conversation
from reactcli.history.export import export_to_file
from reactcli.history.records import innermost
from reactcli.spec.loader import load_resumed_spec
from reactcli.ui import changes, panels, steps, views
from reactcli.ui.chat import Chat
from reactcli.ui.slash.registry import command


@command("/new", "Start a new conversation")
def _new(chat: Chat, _: str) -> None:
    chat.agent.switch_conversation(None)
    chat.begin_conversation()
    if chat.agent.get_spec().record:
        chat.show_info("New conversation. Only the first is recorded.")
    else:
        chat.show_info("New conversation.")


@command("/diff", "Show what the last question changed in the directory")
def _diff(chat: Chat, _: str) -> None:
    changes.show_diff(_require_saved_id(chat), chat.show_info)


@command("/undo [files]", "Undo the last question, or only its changes to files")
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
    chat.update_totals()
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


@command("/retry", "Ask the last question again")
def _retry(chat: Chat, _: str) -> int:
    question = chat.last_asked
    in_conversation = chat.agent.get_conversation().last_question
    if in_conversation and question in (None, in_conversation):  # a refused question is already undone
        question = chat.agent.undo_question()
    if question is None:
        raise UsageError("There is no question to ask again.")
    return chat.ask(question)


@command("/history [TEXT]", "List or search saved conversations")
def _history(chat: Chat, search: str) -> None:
    found = list(islice(listing.list_conversations(search), 10))
    if not found:
        chat.show_info("No saved conversations match." if search else "No saved conversations.")
    views.show_listings(chat.console, found)


@command("/resume [ID]", "Continue a saved conversation")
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
    from reactcli.ui.pickers import pick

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


@command("/compact [TEXT]", "Summarise the conversation; TEXT says what to keep")
def _compact(chat: Chat, instructions: str) -> None:
    try:
        summary = chat.agent.compact(chat.show_info, instructions)
    finally:
        chat.update_totals()
    if summary:
        chat.console.print(panels.make_panel("Summary", summary.text, "blue"))
    else:
        chat.show_info("There is nothing to summarise yet.")


@command("/export [FILE]", "Save as .md, .json or .html")
def _export(chat: Chat, name: str) -> None:
    conversation = chat.agent.get_conversation()
    path = Path(name or f"conversation-{conversation.id or 'unsaved'}.md").expanduser()
    export_to_file(path, conversation, chat.agent.mask, flag="/export")
    chat.show_info(f"Wrote {path}.")


@command("/last [N]", "Show the last (or Nth last) Observation in full")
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
