"""`reactcli diff` and `undo`."""

from typing import Annotated

import typer

ConversationArgument = Annotated[
    str | None,
    typer.Argument(metavar="[ID]", help="An id or a job's key. Defaults to this directory's latest."),
]
ForceFlag = Annotated[bool, typer.Option("--force", help="Undo even if git's HEAD has moved.")]


def diff(which: ConversationArgument = None) -> int:
    """Show the file changes that the last question made."""
    from reactcli.ui.changes import show_diff
    from reactcli.ui.plain import warn

    return show_diff(_find_conversation_id(which), warn)


def undo(which: ConversationArgument = None, force: ForceFlag = False) -> int:
    """Revert the file changes that the last question made. Run again to revert the question before it."""
    from reactcli.ui.changes import undo_last
    from reactcli.ui.plain import stdout, warn

    return undo_last(_find_conversation_id(which), stdout().line, warn, force)


def _find_conversation_id(prefix: str | None) -> str:
    from reactcli.history import lookup, store

    path = store.find_latest() if prefix is None else lookup.find(prefix)
    return path.stem
