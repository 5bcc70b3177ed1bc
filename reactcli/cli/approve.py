"""`reactcli approve` and `reactcli deny`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from reactcli.cli import ask, lifetime
from reactcli.cli.flags import AgentFlags, OutputFlags, RunFlags, with_flag_groups
from reactcli.core.errors import UsageError

Which = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The conversation. By default, the one that waits here.")
]
Calls = Annotated[
    list[str] | None, typer.Option("--call", metavar="ID", help="Only this one of its calls. Repeatable.")
]


@with_flag_groups
def approve(*, conversation: Which = None, calls: Calls = None, output: OutputFlags, flags: RunFlags) -> int:
    """Run the calls that wait, once, and go on as `ask --defer` would."""
    return _decide(conversation, calls, flags, output, is_approved=True)


@with_flag_groups
def deny(
    *,
    conversation: Which = None,
    calls: Calls = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What the model is told.")] = "",
    output: OutputFlags,
    flags: RunFlags,
) -> int:
    """Refuse the calls that wait, and go on as `ask --defer` would."""
    return _decide(conversation, calls, flags, output, is_approved=False, reason=reason)


def _decide(
    conversation: str | None,
    calls: list[str] | None,
    flags: RunFlags,
    output: OutputFlags,
    is_approved: bool,
    reason: str = "",
) -> int:
    from reactcli.agent.resuming import Decision
    from reactcli.core.decoding import decode_argument
    from reactcli.guard.approvals import Verdict

    verdict = Verdict(is_approved, reason=decode_argument(reason))
    given = {"resume": _file_of(conversation), "save": True, "defer": True}
    return ask.answer(Decision(verdict, calls or None, lifetime.STARTED), AgentFlags(), flags, given, output)


def _file_of(conversation: str | None) -> Path:
    from reactcli.history import listing, store
    from reactcli.history.jobs import symlinked_paths

    if conversation is not None:
        return store.find(conversation)
    begun_here = store.newest_first(begun_in=Path.cwd(), with_batches=True)
    here = dict.fromkeys([*begun_here, *store.jobs_entered_as(symlinked_paths())])
    waiting = list(islice(filter(listing.is_waiting, here), 2))
    if len(waiting) > 1:
        raise UsageError("Several conversations wait here. Name one: see `reactcli history list --waiting`.")
    if waiting:
        return waiting[0]
    if latest := next(store.newest_first(begun_in=Path.cwd()), None):  # it may have been decided, and killed
        return latest
    raise UsageError("Nothing is waiting in this folder. See `reactcli history list --waiting`.")
