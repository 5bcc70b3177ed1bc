"""The slash commands about the conversation and its history."""

from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from reactcli.agent import Agent
from reactcli.core.errors import UsageError
from reactcli.core.events import ToolCall, ToolResult
from reactcli.history import listing, lookup
from reactcli.history.case_export import append_case, format_case
from reactcli.history.export import conversation_to_events, export_to_file
from reactcli.spec.loader import load_resumed_spec
from reactcli.ui import changes, panels, steps, views
from reactcli.ui.chat import Chat
from reactcli.ui.slash.registry import command


@command("/new", "Start a new conversation", alias="/clear")
def _new(chat: Chat, _: str) -> None:
    chat.agent.switch_conversation(None)
    chat.begin_conversation()
    if chat.agent.get_spec().record:
        chat.show_info("New conversation. Only the first is recorded.")
    else:
        chat.show_info("New conversation.")


@command("/diff", "Show what the last question changed in the directory")
def _diff(chat: Chat, _: str) -> None:
    changes.show_diff(chat.require_saved_id(), chat.show_info)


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
    path = lookup.find(id_prefix)
    if path.stem != chat.agent.get_conversation().id:
        chat.switch_agent(_open_resumed_agent(chat.agent, path))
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


@command("/case FILE", "Add this conversation to a file of cases for eval")
def _case(chat: Chat, name: str) -> None:
    if not name:
        raise UsageError("Name the file, as in /case cases.jsonl.")
    path = Path(name).expanduser()
    append_case(path, format_case(chat.agent.get_conversation(), chat.agent.mask, chat.show_info))
    chat.show_info(
        f'Added a case to {path}. Give it an "expect" for the answer, and run it with `reactcli eval`.'
    )


@command("/last [N]", "Show the last (or Nth last) Observation in full")
def _last(chat: Chat, argument: str) -> None:
    events = list(conversation_to_events(chat.agent.get_conversation()))
    observations = [event for event in events if isinstance(event, ToolResult)]
    nth_last = argument or "1"
    if not nth_last.isdecimal() or not 1 <= int(nth_last) <= len(observations):
        raise UsageError(f"This conversation has {len(observations)} Observations.")
    result = observations[-int(nth_last)]
    call = {event.id: event for event in events if isinstance(event, ToolCall)}.get(result.id)
    chat.console.print(
        steps.render_observation(result, chat.console, chat.console.width, None, result.tool, call)
    )
