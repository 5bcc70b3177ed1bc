"""The calls of a question that needed approval when nobody could be asked."""

from collections.abc import Sequence
from typing import NamedTuple

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UnapprovedError
from reactcli.core.messages import to_json, truncate_middle
from reactcli.history.run_state import UnapprovedCall
from reactcli.loop.config import LoopConfig
from reactcli.tools.approval import CheckedCall, Rejection, format_remedy
from reactcli.tools.call_checks import CallChecker, check_without_hooks
from reactcli.tools.hooks.runner import format_hook_remedy

MAX_LISTED_CALLS = 20
MAX_REMEDIES = 3


class DecidableCall(NamedTuple):
    """An unapproved call that a rule now allows or denies, or that someone can now be asked about."""

    unapproved: UnapprovedCall
    is_denied: bool


def build_unapproved_error(calls: Sequence[UnapprovedCall], config: LoopConfig) -> UnapprovedError:
    remedies = []
    for unapproved in calls[:MAX_LISTED_CALLS]:
        if remedy := _find_remedy(unapproved, config):
            remedies.append(remedy)
    if config.snapshots and config.snapshots.remedy:
        remedies.append(config.snapshots.remedy)
    tools = ", ".join(dict.fromkeys(unapproved.call.tool for unapproved in calls))
    if all(format_hook_remedy(unapproved.call.tool, unapproved.observation) for unapproved in calls):
        lines = [f"The work may not be done: a before_call hook failed for {tools}."]
    else:
        lines = [f"The work may not be done: {tools} needed approval, and nobody could be asked."]
    lines += list(dict.fromkeys(remedies))[:MAX_REMEDIES]
    return UnapprovedError("\n".join(lines))


def find_decidable(
    calls: Sequence[UnapprovedCall], config: LoopConfig, deadline: Deadline
) -> list[DecidableCall]:
    can_ask = config.defer_approvals or config.toolbox.gate.can_ask()
    decidable = []
    for unapproved in calls:
        toolbox = config.toolbox.for_agent(unapproved.agent)
        checked = CallChecker(toolbox, deadline).check(unapproved.call) if toolbox else None
        if checked is None:  # the sub-agent no longer exists
            decidable.append(DecidableCall(unapproved, is_denied=False))
        elif isinstance(checked, Rejection):
            if format_hook_remedy(unapproved.call.tool, checked.text):
                continue  # a before_call hook is still failing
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


def _find_remedy(unapproved: UnapprovedCall, config: LoopConfig) -> str:
    """Return how the user can let the call run, or "" if it would no longer need approval."""
    if remedy := format_hook_remedy(unapproved.call.tool, unapproved.observation):
        return remedy
    toolbox = config.toolbox.for_agent(unapproved.agent)
    checked = check_without_hooks(toolbox, unapproved.call) if toolbox else None
    if isinstance(checked, CheckedCall) and checked.approval:
        return format_remedy(checked.approval)
    return ""
