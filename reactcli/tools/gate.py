"""Decides whether a call may run: by the rules, or else by asking a person."""

import inspect
import shlex
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from dataclasses import dataclass

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.messages import Call, Json, to_json
from reactcli.guard.approvals import Approval, Approver, Verdict
from reactcli.guard.rules import Rules
from reactcli.tools.ruling import check_rule
from reactcli.tools.tool import Tool


@dataclass(frozen=True)
class Denial:
    to_model: str
    to_user: str = ""


class Gate:
    def __init__(self, rules: Rules, ask: Approver) -> None:
        self._rules, self._ask = rules, ask

    def judge(self, tool: Tool, call: Call, arguments: Json) -> Denial | Approval | None:
        """None if the call runs unasked. A deny beats everything else."""
        subject = tool.subject(arguments)
        if rule := self._rules.denying(tool.name, subject):
            return Denial(
                f"Not run: the user's rule {rule} denies this call. Do not look for a way round it."
            )
        asks = tool.asks(arguments) if callable(tool.asks) else tool.asks
        is_free = not asks or self._rules.allows(tool.name, subject)
        if is_free and not self._rules.is_in_doubt(tool.name, subject):
            return None
        preview = tool.preview(arguments) if tool.preview else to_json(call.arguments)
        return Approval(call, preview, self._rules.offer(tool.name, subject))

    def ask(self, tool: Tool, approval: Approval, deadline: Deadline) -> Denial | None:
        verdict = self._ask(approval)
        if inspect.isawaitable(verdict):
            verdict = _wait_for_verdict(verdict, deadline)
        if verdict is None:
            return Denial("Not run: it needs approval, and nobody could be asked.", _remedy(approval))
        for rule in verdict.always:
            try:
                check_rule(rule, [tool], ())
            except UsageError as error:  # one that the user typed
                return Denial("Not run: the user mistyped their approval. Call it again.", f"{rule} {error}")
        self._rules.allow += verdict.always
        if verdict.approved:
            return None
        reason = f" They said: {verdict.reason}" if verdict.reason else ""
        return Denial(f"Not run: the user denied this call.{reason}")


def _remedy(approval: Approval) -> str:
    tool = approval.call.tool
    narrow = [f"--allow {shlex.quote(str(rule))}" for rule in approval.offer if rule.pattern]
    alone = f", or this kind of call with {' '.join(narrow)}" if 0 < len("".join(narrow)) < 200 else ""
    return f"{tool} needs approval and was denied. Permit it with --allow {tool}{alone}."


def _wait_for_verdict(verdict: Awaitable[Verdict], deadline: Deadline) -> Verdict:
    from reactcli.tools.background import submit

    future = submit(verdict)
    try:
        with deadline.on_end(future.cancel):
            return future.result()
    except CancelledError:
        return Verdict(False)
    finally:
        future.cancel()  # after Ctrl-C
