"""Decides whether a call may run: by the rules, or else by asking a person."""

import inspect
import os
import shlex
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from dataclasses import dataclass

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.files import digest, file_digest
from reactcli.core.messages import Call, Json, to_json
from reactcli.guard.approvals import Approval, Approver, Verdict
from reactcli.guard.rules import Rules
from reactcli.guard.subjects import FilePath
from reactcli.tools.ruling import check_rule
from reactcli.tools.tool import Tool


@dataclass(frozen=True)
class Denial:
    to_model: str
    to_user: str = ""

    @classmethod
    def by_user(cls, reason: str) -> "Denial":
        said = f" They said: {reason}" if reason else ""
        return cls(f"Not run: the user denied this call.{said}")


class Gate:
    def __init__(self, rules: Rules, ask: Approver) -> None:
        self.rules, self._ask = rules, ask

    def judge(self, tool: Tool, call: Call, arguments: Json) -> Denial | Approval | None:
        """None if the call runs unasked. A deny beats everything else."""
        subject = tool.subject(arguments)
        if rule := self.rules.denying(tool.name, subject):
            return Denial(
                f"Not run: the user's rule {rule} denies this call. Do not look for a way round it."
            )
        asks = tool.asks(arguments) if callable(tool.asks) else tool.asks
        is_free = not asks or self.rules.allows(tool.name, subject)
        if is_free and not self.rules.is_in_doubt(tool.name, subject):
            return None
        preview = tool.preview(arguments) if tool.preview else to_json(call.arguments)
        remark = "Its server says that it only reads." if tool.read_only_hint else ""
        return Approval(call, preview, self.rules.offer(tool.name, subject), remark)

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
        self.rules.allow += verdict.always
        if verdict.approved:
            return None
        return Denial.by_user(verdict.reason)


def seal(tool: Tool, call: Call, arguments: Json) -> str:
    """A digest of all that a call's preview rests on: its tool, its arguments, and its file or folder."""
    facts = [tool.spec.parameters, tool.version(), call.arguments]
    if tool.kind in ("built-in", "command"):
        facts.append(os.getcwd())
    if isinstance(subject := tool.subject(arguments), FilePath):
        facts.append(str(subject.real))
        if subject.real.is_file():
            facts.append(file_digest(subject.real).hex())
    return digest(repr(facts))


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
