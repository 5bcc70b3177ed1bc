"""Views of tools, agents and conversations, shared by the CLI commands and the REPL."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from reactcli.agent.tool_catalog import ToolCatalog
from reactcli.core.events import Question, Result
from reactcli.core.messages import PendingCall
from reactcli.core.prices import format_cost, sum_costs
from reactcli.history.conversation import Conversation
from reactcli.history.export import conversation_to_events
from reactcli.history.listing import Listing
from reactcli.history.records import charges_in
from reactcli.spec.projects import AgentListing
from reactcli.ui import panels, steps
from reactcli.ui.plain import sanitize
from reactcli.ui.trace import Trace

_APPROVAL_NOTES = {"ask": ", asks first", "sometimes": ", asks for secret files", "never": ""}


def show_tools(console: Console, catalog: ToolCatalog) -> None:
    for tool in catalog.by_name.values():
        spec = tool.spec
        parameters = ", ".join(name if name in spec.required else f"{name}?" for name in spec.properties)
        notes = _APPROVAL_NOTES[catalog.get_approval_mode(tool)]
        if tool.read_only_hint:
            notes += ", says that it only reads"
        console.print(
            Text.assemble((tool.name, "bold"), sanitize(f"({parameters})"), (f"  {tool.kind}{notes}", "dim"))
        )
        console.print(Padding.indent(Text(sanitize(spec.description.strip().partition("\n")[0])), 2))
    for name, reason in catalog.unavailable.items():
        console.print(
            Text.assemble((name, "bold"), sanitize(f" is not offered: it {reason}")), soft_wrap=True
        )
    if not catalog.by_name:
        console.print("No tools.")
    if flow_lines := catalog.describe_flow():
        console.print(Text.assemble(("\nFlow", "bold"), *(f"\n  {line}" for line in flow_lines)))


def show_agents(console: Console, agents: Iterable[AgentListing]) -> None:
    for agent in agents:
        details = [detail for detail in (agent.path, agent.model) if detail]
        if not (agent.trusted or agent.error):
            details.append("not trusted yet")
        heading = Text.assemble((sanitize(agent.name), "bold"), (sanitize(f"  {', '.join(details)}"), "dim"))
        console.print(heading, soft_wrap=True)  # a path that is broken into lines cannot be copied
        if text := agent.error or agent.description:
            console.print(Padding.indent(Text(sanitize(text), "red" if agent.error else ""), 2))


def show_listings(console: Console, listings: Iterable[Listing], with_pending: bool = False) -> None:
    for listing in listings:
        line = Text.assemble((listing.id, "bold"), (f"  {listing.updated[:16].replace('T', ' ')}  ", "dim"))
        if listing.cost:
            line.append(f"{format_cost(listing.cost)}  ", "dim")
        if listing.status not in ("answered", None):
            line.append(f"{listing.status}  ", "magenta")
        if listing.crashed:
            line.append(sanitize(f"{', '.join(listing.crashed)} crashed  "), "red")
        separator = "\n  " if console.width < 60 else ""
        console.print(
            line + separator + sanitize(" ".join(listing.question.split())), no_wrap=True, overflow="ellipsis"
        )
        if with_pending:
            key = f", key {listing.key}" if listing.key else ""
            console.print(Text(sanitize(f"in {listing.folder}{key}"), "dim"))
            show_pending(console, listing.pending)


def show_pending(console: Console, pending: Iterable[PendingCall]) -> None:
    """Show each waiting call in full, with the id that `--call` takes."""
    for call in pending:
        console.print(steps.render_pending(call))


def format_listing_label(listing: Listing, width: int) -> str:
    """Return a conversation's menu label: when it was updated, and its first question."""
    return f"{listing.updated[5:16].replace('T', ' ')}  {format_one_line(listing.question, width - 13)}"


def format_one_line(text: str, width: int) -> str:
    label = Text(sanitize(" ".join(text[: width * 10].split())))
    label.truncate(width, overflow="ellipsis")
    return label.plain


def show_conversation(console: Console, conversation: Conversation) -> None:
    with Trace(console, fold_hint=None, is_live=False) as trace:
        for event in conversation_to_events(conversation, with_tracebacks=True):
            trace.show(event)
            if isinstance(event, Question):
                console.print(Text(f"\n> {sanitize(event.text)}", "bold"))
            elif isinstance(event, Result):
                panels.print_markdown(console, str(event))
    show_pending(console, conversation.pending)
    charges = list(charges_in(conversation.records))
    tokens = sum(charge.usage.total for charge in charges)
    console.print(Text(f"{tokens:,} tokens · cost {format_cost(sum_costs(charges))}", "dim"))
