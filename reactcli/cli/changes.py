"""`reactcli diff` and `undo`."""

from typing import Annotated

import typer

Which = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The conversation; by default, this folder's latest.")
]
Force = Annotated[bool, typer.Option("--force", help="Go ahead although git's HEAD has moved.")]


def diff(which: Which = None) -> int:
    """Show what the last question changed in the folder."""
    from reactcli.ui.changes import show_diff
    from reactcli.ui.plain import warn

    return show_diff(_conversation(which), warn)


def undo(which: Which = None, force: Force = False) -> int:
    """Put back what the last question changed; again, the one before."""
    from reactcli.ui.changes import undo_last
    from reactcli.ui.plain import stdout, warn

    return undo_last(_conversation(which), stdout().line, warn, force)


def _conversation(which: str | None) -> str:
    from reactcli.history import store

    return (store.latest() if which is None else store.find(which)).stem
