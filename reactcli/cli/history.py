"""`reactcli history`."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.flags import Command, ConversationIdArgument, JsonFlag

if TYPE_CHECKING:
    from reactcli.history.conversation import Conversation

app = typer.Typer(
    help="List, show, export, fork or delete saved conversations.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
FileOrIdArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[FILE_OR_ID]", help="A file, an id or a job's key. Defaults to this directory's latest."
    ),
]


@app.command("list", cls=Command)
def list_conversations(
    search: Annotated[
        str, typer.Argument(metavar="[TEXT]", help="Only conversations that contain this text.")
    ] = "",
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many to list; 0 lists all.")
    ] = 50,
    waiting: Annotated[
        bool, typer.Option("--waiting", help="Only conversations that are waiting for approval.")
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """List conversations, newest first."""
    from reactcli.history import listing
    from reactcli.ui.plain import stdout, warn

    listings = listing.list_waiting(search) if waiting else listing.list_conversations(search)
    # One extra item tells whether the list is truncated.
    found = list(islice(listings, limit + 1 if limit else None))
    shown = found[: limit or None]
    if as_json:
        stdout().json([item.to_dict() for item in shown])
    else:
        from reactcli.ui.panels import make_console
        from reactcli.ui.views import show_listings

        show_listings(make_console(sys.stdout), shown, with_pending=waiting)
    if len(found) > len(shown):
        warn(f"These are the latest {limit}; --limit 0 lists all.")
    elif waiting and not found:
        warn("Nothing is waiting.")
    elif not found:
        warn("No saved conversations match." if search else "No saved conversations.")
    return 0


@app.command(cls=Command)
def show(which: FileOrIdArgument = None) -> int:
    """Show a conversation in panels."""
    from reactcli.ui.panels import make_console
    from reactcli.ui.views import show_conversation

    show_conversation(make_console(sys.stdout), _read_conversation(which))
    return 0


@app.command(cls=Command)
def export(
    which: FileOrIdArgument = None,
    form: Annotated[
        str | None,
        typer.Option("--format", "-f", metavar="markdown|json|html|case", help="The output format."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to FILE. Its extension sets the format."),
    ] = None,
) -> int:
    """Write a conversation as Markdown, JSON, one HTML page, or a case for `eval`.

    A case is added to the end of the --output file.
    """
    from reactcli.history.export import export, export_to_file
    from reactcli.ui.plain import stdout

    if form == "case" or (form is None and output and output.suffix.lower() == ".jsonl"):
        _export_case(_read_conversation(which), output)
    elif output:
        export_to_file(output, _read_conversation(which), file_format=form)
    else:
        stdout().line(export(_read_conversation(which), form or "markdown").removesuffix("\n"))
    return 0


def _export_case(conversation: "Conversation", output: Path | None) -> None:
    from reactcli.history.case_export import append_case, format_case
    from reactcli.spec.environment import Environment
    from reactcli.ui.plain import stdout, warn

    # A case is meant to be committed, so secrets that have become known since it was saved are masked too.
    line = format_case(conversation, Environment(warn).mask, warn)
    if output:
        append_case(output, line)
    else:
        stdout().line(line)


@app.command(cls=Command)
def fork(
    which: ConversationIdArgument = None,
    before: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Copy only what comes before the Nth question.")
    ] = None,
) -> int:
    """Copy a conversation, and print the id of the copy."""
    from reactcli.history import lookup, store
    from reactcli.history.fork import fork as fork_conversation
    from reactcli.history.journal import read_journal

    # Only an id is accepted. A file may come from someone else, and a saved conversation is trusted.
    path = store.find_latest() if which is None else lookup.find(which)
    print(fork_conversation(read_journal(path).conversation, before).stem)
    return 0


@app.command(cls=Command)
def delete(
    ids: Annotated[
        list[str],
        typer.Argument(metavar="ID...", help="Ids, unique prefixes of ids, or keys of this directory."),
    ],
) -> int:
    """Delete conversations permanently."""
    from reactcli.history import lookup, store

    for path in dict.fromkeys([lookup.find(name, with_other_jobs=False) for name in ids]):
        store.delete(path)
        print(f"Deleted {path.stem}.")
    return 0


def _read_conversation(file_or_id: str | None) -> "Conversation":
    from reactcli.history import lookup, store
    from reactcli.history.journal import read_journal

    path = store.find_latest() if file_or_id is None else lookup.find_file_or_id(file_or_id)
    return read_journal(path).conversation
