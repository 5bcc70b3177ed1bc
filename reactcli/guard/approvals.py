"""Who may let a call run, and what their answer means."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from reactcli.core.messages import Call
from reactcli.guard.rules import Rule

LONGEST_OFFER = 300  # characters. What cannot be read at a glance cannot be agreed to


@dataclass(frozen=True)
class Approval:
    """A call that waits for a person's word."""

    call: Call
    preview: str  # of what will run
    offer: tuple[Rule, ...] = ()  # what "always" would allow
    remark: str = ""  # for whoever decides
    remedy: str = ""  # how to let it run where nobody can be asked, if no allow rule would


@dataclass(frozen=True)
class Verdict:
    approved: bool
    always: tuple[Rule, ...] = ()  # allowed from now on
    reason: str = ""


# Gives None when there is nobody to ask.
Approver = Callable[[Approval], Verdict | Awaitable[Verdict] | None]


def nobody(_approval: Approval) -> None:
    """The Approver of a run that no person watches."""


@dataclass(frozen=True)
class Approvals:
    """What flags or keywords say, for an agent and its sub-agents alike."""

    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: Approver = nobody
    can_ask: Callable[[], bool] = lambda: False  # whether `ask` would reach anybody now


def approver_from(callback: Callable[[str, str], object]) -> Approver:
    """Adapt the `approve` function of the Python API, which may be async."""

    def ask(approval: Approval) -> Verdict | Awaitable[Verdict]:
        answer = callback(approval.call.tool, approval.preview)
        if inspect.isawaitable(answer):
            return _awaited_verdict(answer)
        return _verdict(answer)

    return ask


async def _awaited_verdict(answer: object) -> Verdict:
    while inspect.isawaitable(answer):
        answer = await answer
    return _verdict(answer)


def _verdict(answer: object) -> Verdict:
    if isinstance(answer, str):
        return Verdict(False, reason=answer)
    # A tuple or an arbitrary object is true whatever it holds, so it is never consent.
    is_truth_value = hasattr(answer, "__bool__") or isinstance(answer, re.Match)
    return Verdict(is_truth_value and bool(answer))
