"""`reactcli approve` and `reactcli deny`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from reactcli.cli import ask, lifetime
from reactcli.cli.flags import AgentFlags, OutputFlags, RunFlags, with_flag_groups
from reactcli.core.errors import UsageError

ConversationArgument = Annotated[
    str | None,
    typer.Argument(metavar="[ID]", help="An id or a job's key. Defaults to the one waiting here."),
]
CallsFlag = Annotated[
    list[str] | None, typer.Option("--call", metavar="ID", help="Only this pending call. Repeatable.")
]


@with_flag_groups
def approve(
    *,
    conversation: ConversationArgument = None,
    calls: CallsFlag = None,
    output_flags: OutputFlags,
    run_flags: RunFlags,
) -> int:
    """Run the pending calls once, and resume as `ask --defer` would."""
    return _resume_with_decision(conversation, calls, run_flags, output_flags, is_approved=True)


@with_flag_groups
def deny(
    *,
    conversation: ConversationArgument = None,
    calls: CallsFlag = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="A reason to send to the model.")] = "",
    output_flags: OutputFlags,
    run_flags: RunFlags,
) -> int:
    """Deny the pending calls, and resume as `ask --defer` would."""
    return _resume_with_decision(
        conversation, calls, run_flags, output_flags, is_approved=False, reason=reason
    )


def _resume_with_decision(
    conversation: str | None,
    calls: list[str] | None,
    run_flags: RunFlags,
    output_flags: OutputFlags,
    is_approved: bool,
    reason: str = "",
) -> int:
    from reactcli.agent import Decision
    from reactcli.core.text_encoding import decode_argument
    from reactcli.guard.approval_requests import ApprovalResponse

    response = ApprovalResponse(is_approved, reason=decode_argument(reason, "The reason"))
    overrides = {"resume": _find_conversation(conversation), "save": True, "defer": True}
    decision = Decision(response, calls or None, lifetime.START_TIME)
    return ask.run_task(decision, AgentFlags(), run_flags, overrides, output_flags)


def _find_conversation(conversation: str | None) -> Path:
    """Return the file of the named conversation, or else of the one waiting in the working directory."""
    from reactcli.history import listing, lookup, store
    from reactcli.history.jobs import find_symlinked_paths

    if conversation is not None:
        return lookup.find(conversation)
    started_here = store.list_newest_first(started_in=Path.cwd(), with_batches=True)
    candidates = dict.fromkeys([*started_here, *store.find_jobs_by_symlinked_path(find_symlinked_paths())])
    waiting = list(islice(filter(listing.is_waiting, candidates), 2))
    if len(waiting) > 1:
        raise UsageError(
            "Several conversations are waiting here. Name one: see `reactcli history list --waiting`."
        )
    if waiting:
        return waiting[0]
    # An earlier `approve` or `deny` may have been killed after it saved its decision.
    if latest := next(store.list_newest_first(started_in=Path.cwd()), None):
        return latest
    raise UsageError("Nothing is waiting in this directory. See `reactcli history list --waiting`.")
