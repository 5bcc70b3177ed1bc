"""Who may let a call run, and what their answer means."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from reactcli.core.messages import Call


@dataclass(frozen=True)
class Verdict:
    approved: bool
    always: bool = False
    reason: str = ""


# Takes a call and a preview of what will run. Gives None when there is nobody to ask.
Approver = Callable[[Call, str], Verdict | Awaitable[Verdict] | None]


def nobody(_call: Call, _preview: str) -> None:
    """The Approver of a run that no person watches."""


@dataclass(frozen=True)
class Approvals:
    everything: bool = False
    tools: Collection[str] = ()  # which run without asking
    ask: Approver = nobody


def approver_from(callback: Callable[[str, str], object]) -> Approver:
    """Adapt the `approve` function of the Python API, which may be async."""

    def ask(call: Call, preview: str) -> Verdict | Awaitable[Verdict]:
        answer = callback(call.tool, preview)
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
