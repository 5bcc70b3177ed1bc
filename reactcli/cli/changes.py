"""`reactcli diff` and `undo`."""

from typing import Annotated

import typer

from reactcli.cli.flags import ConversationIdArgument

ForceFlag = Annotated[bool, typer.Option("--force", help="Undo even if git's HEAD has moved.")]


def diff(which: ConversationIdArgument = None) -> int:
    """Show the file changes that the last question made."""
    from reactcli.ui.changes import show_diff
    from reactcli.ui.plain import warn

    return show_diff(_find_conversation_id(which), warn)


def undo(which: ConversationIdArgument = None, force: ForceFlag = False) -> int:
    """Revert the file changes that the last question made. Run again to revert the question before it."""
    from reactcli.ui.changes import undo_last
    from reactcli.ui.plain import stdout, warn

    return undo_last(_find_conversation_id(which), stdout().line, warn, force)


def _find_conversation_id(prefix: str | None) -> str:
    from reactcli.history import lookup, store

    path = store.find_latest() if prefix is None else lookup.find(prefix)
    return path.stem
