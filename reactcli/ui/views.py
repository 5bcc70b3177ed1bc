"""Whole things to look at, shared by commands and the REPL."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from reactcli.core.events import Question, Result
from reactcli.core.messages import Pending
from reactcli.core.prices import show_cost, total_cost
from reactcli.history.conversation import Conversation
from reactcli.history.export import as_events
from reactcli.history.listing import Listing
from reactcli.history.records import charges_in
from reactcli.spec.projects import AgentListing
from reactcli.tools.tool import Tool
from reactcli.tools.toolbox import Toolbox
from reactcli.ui import panels, steps
from reactcli.ui.plain import safe
from reactcli.ui.trace import Trace


def approval_of(tool: Tool) -> str:
    return "sometimes" if callable(tool.asks) else "ask" if tool.asks else "never"


def show_tools(console: Console, toolbox: Toolbox, unavailable: dict[str, str]) -> None:
    for tool in toolbox.tools.values():
        spec = tool.spec
        parameters = ", ".join(name + "?" * (name not in spec.required) for name in spec.properties)
        asks = {"ask": ", asks first", "sometimes": ", asks for key files", "never": ""}[approval_of(tool)]
        asks += ", says that it only reads" * tool.read_only_hint
        console.print(
            Text.assemble((tool.name, "bold"), safe(f"({parameters})"), (f"  {tool.kind}{asks}", "dim"))
        )
        console.print(Padding.indent(Text(safe(spec.description.strip().partition("\n")[0])), 2))
    for name, reason in unavailable.items():
        console.print(Text.assemble((name, "bold"), safe(f" is not offered: it {reason}")), soft_wrap=True)
    if not toolbox.tools:
        console.print("No tools.")
    if order := toolbox.flow.describe():
        console.print(Text.assemble(("\nFlow", "bold"), *(f"\n  {line}" for line in order)))


def show_agents(console: Console, agents: Iterable[AgentListing]) -> None:
    for agent in agents:
        facts = [agent.path, agent.model]
        if not (agent.trusted or agent.error):
            facts.append("not trusted yet")
        console.print(
            Text.assemble((safe(agent.name), "bold"), (safe(f"  {', '.join(filter(None, facts))}"), "dim"))
        )
        if text := agent.error or agent.description:
            console.print(Padding.indent(Text(safe(text), "red" if agent.error else ""), 2))


def show_listings(console: Console, listings: Iterable[Listing], with_pending: bool = False) -> None:
    for listing in listings:
        line = Text.assemble((listing.id, "bold"), (f"  {listing.updated[:16].replace('T', ' ')}  ", "dim"))
        if listing.cost:
            line.append(f"{show_cost(listing.cost)}  ", "dim")
        if listing.status not in ("answered", None):
            line.append(f"{listing.status}  ", "yellow")
        separator = "\n  " if console.width < 60 else ""
        console.print(
            line + separator + safe(" ".join(listing.question.split())), no_wrap=True, overflow="ellipsis"
        )
        if with_pending:
            key = f", key {listing.key}" if listing.key else ""
            console.print(Text(safe(f"in {listing.folder}{key}"), "dim"))
            show_pending(console, listing.pending)


def show_pending(console: Console, pending: Iterable[Pending]) -> None:
    """Each call whole, under the id that `--call` takes."""
    for call in pending:
        console.print(steps.waiting_panel(call))


def label_of(listing: Listing, width: int) -> str:
    """Its time, and its first question as a title."""
    label = Text(f"{listing.updated[5:16].replace('T', ' ')}  {safe(' '.join(listing.question.split()))}")
    label.truncate(width, overflow="ellipsis")
    return label.plain


def show_conversation(console: Console, conversation: Conversation) -> None:
    with Trace(console, fold_hint=None, is_live=False) as trace:
        for event in as_events(conversation):
            trace.show(event)
            if isinstance(event, Question):
                console.print(Text(f"\n> {safe(event.text)}", "bold"))
            elif isinstance(event, Result):
                console.print(panels.markdown(str(event)))
    show_pending(console, conversation.pending)
    charges = list(charges_in(conversation.records))
    tokens = sum(charge.usage.total for charge in charges)
    console.print(Text(f"{tokens:,} tokens · cost {show_cost(total_cost(charges))}", "dim"))
