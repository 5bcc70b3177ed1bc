"""`reactcli history`."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.flags import Command, JsonFlag

if TYPE_CHECKING:
    from reactcli.history.conversation import Conversation

app = typer.Typer(help="Saved conversations.", no_args_is_help=True, rich_markup_mode=None)
Which = Annotated[
    str | None, typer.Argument(metavar="[FILE_OR_ID]", help="By default, this folder's latest.")
]


@app.command("list", cls=Command)
def list_conversations(
    search: Annotated[str, typer.Argument(metavar="[TEXT]", help="Only those that mention this.")] = "",
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many; 0 is all.")] = 50,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only those that wait for approval.")] = False,
    as_json: JsonFlag = False,
) -> int:
    """List conversations, the latest first."""
    from reactcli.history import listing
    from reactcli.ui.plain import stdout, warn

    listings = listing.waiting(search) if waiting else listing.listings(search)
    found = list(islice(listings, limit + 1 if limit else None))
    shown = found[: limit or None]
    if as_json:
        stdout().json([each.to_dict() for each in shown])
    else:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_listings

        show_listings(make_console(sys.stdout), shown, with_pending=waiting)
    if len(found) > len(shown):
        warn(f"These are the latest {limit}; --limit 0 lists all.")
    elif waiting and not found:
        warn("Nothing is waiting.")
    elif not found:
        warn(f"No saved conversations{' match' * bool(search)}.")
    return 0


@app.command(cls=Command)
def show(which: Which = None) -> int:
    """Show a conversation in panels."""
    from reactcli.ui.panels import make_console
    from reactcli.ui.views import show_conversation

    show_conversation(make_console(sys.stdout), _read(which))
    return 0


@app.command(cls=Command)
def export(
    which: Which = None,
    form: Annotated[
        str | None, typer.Option("--format", "-f", metavar="markdown|json|html", help="The format.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Its suffix sets the format.")
    ] = None,
) -> int:
    """Write a conversation as Markdown, JSON or one HTML page."""
    from reactcli.history.export import export, export_to
    from reactcli.ui.plain import stdout

    if output:
        export_to(output, _read(which), form=form)
    else:
        stdout().line(export(_read(which), form or "markdown").removesuffix("\n"))
    return 0


@app.command(cls=Command)
def delete(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Ids, or unique starts of them.")],
) -> int:
    """Delete conversations for good."""
    from reactcli.history import store

    for path in dict.fromkeys([store.find(prefix) for prefix in ids]):
        store.delete(path)
        print(f"Deleted {path.stem}.")
    return 0


def _read(which: str | None) -> "Conversation":
    from reactcli.history import store
    from reactcli.history.journal import read_journal

    return read_journal(store.latest() if which is None else store.find_file_or_id(which)).conversation
