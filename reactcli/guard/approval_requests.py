"""Requests to approve a tool call, and the responses to them."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from reactcli.core.messages import Call
from reactcli.guard.rules import Rule

# Longer suggested rules are not shown, because a user cannot review them at a glance.
MAX_SUGGESTED_RULES_CHARS = 300


@dataclass(frozen=True)
class ApprovalRequest:
    """A request for the user to approve a tool call."""

    call: Call
    preview: str  # shows what will run
    suggested_rules: tuple[Rule, ...] = ()  # the allow rules that answering "always" would add
    note: str = ""  # extra information for the person who decides
    remedy: str = ""  # how to let the call run unattended, if an allow rule would not be enough
    can_save_rules: bool = False  # whether the suggested rules can be saved for the project


@dataclass(frozen=True)
class ApprovalResponse:
    """The user's response to an approval request."""

    approved: bool
    always_allow: tuple[Rule, ...] = ()  # allow rules to add for later calls
    reason: str = ""
    saves_rules: bool = False  # keep `always_allow` for the project, and not just for the conversation


# An approver returns None when there is nobody to ask.
Approver = Callable[[ApprovalRequest], ApprovalResponse | Awaitable[ApprovalResponse] | None]


def no_approver(_request: ApprovalRequest) -> None:
    """The approver for unattended runs. It never responds."""


@dataclass(frozen=True)
class ApprovalPolicy:
    """The rules and the approver set by flags or keyword arguments, for an agent and its sub-agents."""

    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: Approver = no_approver
    can_ask: Callable[[], bool] = lambda: False  # whether `ask` would reach a person right now
    uses_saved_rules: bool = False  # whether the agent reads the rules that are saved for the project


def build_approver(callback: Callable[[str, str], object]) -> Approver:
    """Return an approver that calls the Python API's `approve` callback, which may be async."""

    def ask(request: ApprovalRequest) -> ApprovalResponse | Awaitable[ApprovalResponse]:
        answer = callback(request.call.tool, request.preview)
        if inspect.isawaitable(answer):
            return _await_response(answer)
        return _build_response(answer)

    return ask


async def _await_response(answer: object) -> ApprovalResponse:
    while inspect.isawaitable(answer):
        answer = await answer
    return _build_response(answer)


def _build_response(answer: object) -> ApprovalResponse:
    if isinstance(answer, str):
        return ApprovalResponse(False, reason=answer)
    # A tuple or an arbitrary object is truthy whatever it contains, so it never counts as approval.
    is_truth_value = hasattr(answer, "__bool__") or isinstance(answer, re.Match)
    return ApprovalResponse(is_truth_value and bool(answer))
