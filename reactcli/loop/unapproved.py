"""The calls of a question that needed approval when nobody could be asked."""

from collections.abc import Sequence

from reactcli.core.errors import UnapprovedError
from reactcli.core.messages import to_json, truncate_middle
from reactcli.history.conversation import UnapprovedCall
from reactcli.loop.config import LoopConfig

MAX_LISTED = 20


def unapproved_error(calls: Sequence[UnapprovedCall], role: LoopConfig) -> UnapprovedError:
    tools = ", ".join(dict.fromkeys(each.call.tool for each in calls))
    remedies = [role.toolbox.remedy(each.agent, each.call) for each in calls[:MAX_LISTED]]
    if role.toolbox.snapshots:
        remedies.append(role.toolbox.snapshots.remedy)
    lines = [f"The work may not be done: {tools} needed approval, and nobody could be asked."]
    lines += list(dict.fromkeys(filter(None, remedies)))[:3]
    return UnapprovedError("\n".join(lines))


def now_decidable(calls: Sequence[UnapprovedCall], role: LoopConfig) -> list[UnapprovedCall]:
    """Those that a rule now allows or denies, or about which somebody can now be asked."""
    if role.defer_approvals or role.toolbox.gate.can_ask():
        return list(calls)
    return [each for each in calls if not role.toolbox.remedy(each.agent, each.call)]


def permission_note(calls: Sequence[UnapprovedCall], role: LoopConfig) -> str:
    """What the model is told when the question goes on."""
    lines = ["Some calls were not run, because nobody could approve them. That has changed:"]
    for each in calls[:MAX_LISTED]:
        by_whom = f" (by {each.agent})" if each.agent else ""
        if role.toolbox.is_denied(each.agent, each.call):
            state = "is now denied, so go on without it"
        else:
            state = "now has permission to run, or to ask the user"
        lines.append(
            f"- {each.call.tool} {truncate_middle(to_json(each.call.arguments), 500)}{by_whom} {state}."
        )
    if len(calls) > MAX_LISTED:
        lines.append(f"- The same goes for {len(calls) - MAX_LISTED:,} more.")
    lines.append("Make those calls again if they are still needed. Do not repeat any call that has run.")
    return "\n".join(lines)
