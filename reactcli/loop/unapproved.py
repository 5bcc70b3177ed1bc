"""The calls of a question that needed approval when nobody could be asked."""

from collections.abc import Sequence
from typing import NamedTuple

from reactcli.core.errors import UnapprovedError
from reactcli.core.messages import to_json, truncate_middle
from reactcli.history.conversation import UnapprovedCall
from reactcli.loop.config import LoopConfig
from reactcli.tools.approval import CheckedCall, Rejection, format_remedy
from reactcli.tools.call_checks import check_call

MAX_LISTED_CALLS = 20
MAX_REMEDIES = 3


class DecidableCall(NamedTuple):
    """An unapproved call that a rule now allows or denies, or that someone can now be asked about."""

    unapproved: UnapprovedCall
    is_denied: bool


def build_unapproved_error(calls: Sequence[UnapprovedCall], config: LoopConfig) -> UnapprovedError:
    remedies = []
    for unapproved in calls[:MAX_LISTED_CALLS]:
        checked = _check_again(unapproved, config)
        if isinstance(checked, CheckedCall) and checked.approval:
            remedies.append(format_remedy(checked.approval))
    if config.snapshots and config.snapshots.remedy:
        remedies.append(config.snapshots.remedy)
    tools = ", ".join(dict.fromkeys(unapproved.call.tool for unapproved in calls))
    lines = [f"The work may not be done: {tools} needed approval, and nobody could be asked."]
    lines += list(dict.fromkeys(remedies))[:MAX_REMEDIES]
    return UnapprovedError("\n".join(lines))


def find_decidable(calls: Sequence[UnapprovedCall], config: LoopConfig) -> list[DecidableCall]:
    can_ask = config.defer_approvals or config.toolbox.gate.can_ask()
    decidable = []
    for unapproved in calls:
        checked = _check_again(unapproved, config)
        if isinstance(checked, Rejection):
            decidable.append(DecidableCall(unapproved, is_denied=checked.outcome == "denied"))
        elif can_ask or not checked.approval:
            decidable.append(DecidableCall(unapproved, is_denied=False))
    return decidable


def build_permission_note(decidable: Sequence[DecidableCall]) -> str:
    """Return what the model is told when the question resumes."""
    lines = ["Some calls were not run, because nobody could approve them. That has changed:"]
    for unapproved, is_denied in decidable[:MAX_LISTED_CALLS]:
        call = unapproved.call
        by_agent = f" (by {unapproved.agent})" if unapproved.agent else ""
        if is_denied:
            state = "is now denied, so go on without it"
        else:
            state = "now has permission to run, or to ask the user"
        lines.append(f"- {call.tool} {truncate_middle(to_json(call.arguments), 500)}{by_agent} {state}.")
    if len(decidable) > MAX_LISTED_CALLS:
        lines.append(f"- The same goes for {len(decidable) - MAX_LISTED_CALLS:,} more.")
    lines.append("Make those calls again if they are still needed. Do not repeat any call that has run.")
    return "\n".join(lines)


def _check_again(unapproved: UnapprovedCall, config: LoopConfig) -> CheckedCall | Rejection:
    toolbox = config.toolbox.for_agent(unapproved.agent)
    if toolbox is None:
        return Rejection("The sub-agent no longer exists.", "failed")
    return check_call(toolbox, unapproved.call)
