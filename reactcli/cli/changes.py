"""`reactcli diff` and `undo`."""

from typing import Annotated

import typer

Which = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The conversation; by default, this folder's latest.")
]


def diff(which: Which = None) -> int:
    """Show what the last question changed in the folder."""
    from reactcli.ui.changes import show_diff
    from reactcli.ui.plain import warn

    show_diff(_conversation(which), warn)
    return 0


def undo(which: Which = None) -> int:
    """Put back what the last question changed; again, the one before."""
    from reactcli.ui.changes import undo_last
    from reactcli.ui.plain import stdout, warn

    return undo_last(_conversation(which), stdout().line, warn)


def _conversation(which: str | None) -> str:
    from reactcli.history import store

    return (store.latest() if which is None else store.find(which)).stem
