"""Decides whether a call may run: by the rules, or else by asking a person."""

import inspect
import os
import shlex
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from dataclasses import dataclass

from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.files import hash_file, hash_text
from reactcli.core.messages import DENIED_BY_USER_MESSAGE, NO_APPROVER_MESSAGE, Call, Json, to_json
from reactcli.guard.approvals import ApprovalPolicy, ApprovalRequest, ApprovalResponse
from reactcli.guard.rules import Rules
from reactcli.guard.subjects import CommandLine, FilePath
from reactcli.spec.git_trust import describe_untrusted_git_config
from reactcli.tools.rule_validation import check_rule
from reactcli.tools.tool import Tool


@dataclass(frozen=True)
class Denial:
    to_model: str
    to_user: str = ""

    @classmethod
    def by_user(cls, reason: str) -> "Denial":
        said = f" They said: {reason}" if reason else ""
        return cls(DENIED_BY_USER_MESSAGE + said)


class ApprovalGate:
    def __init__(self, rules: Rules, approvals: ApprovalPolicy) -> None:
        self.rules = rules
        self._ask, self.can_ask = approvals.ask, approvals.can_ask

    def judge(self, tool: Tool, call: Call, arguments: Json) -> Denial | ApprovalRequest | None:
        """None if the call runs unasked. A deny beats everything else."""
        subject = tool.subject(arguments)
        if rule := self.rules.find_deny_rule(tool.name, subject):
            return Denial(
                f"Not run: the user's rule {rule} denies this call. Do not look for a way round it."
            )
        if rule := self.rules.find_possible_deny_rule(tool.name, subject):
            remark = f"It may run what the rule {rule} denies."
            advice = f"{remark} Only a person can approve it: use a terminal or --defer."
            return ApprovalRequest(call, preview_of(tool, call, arguments), (), remark, advice)
        asks = tool.needs_approval(arguments) if callable(tool.needs_approval) else tool.needs_approval
        if asks and not self.rules.allows(tool.name, subject):
            remark = "Its server says that it only reads." if tool.read_only_hint else ""
            return ApprovalRequest(
                call, preview_of(tool, call, arguments), self.rules.suggest_rules(tool.name, subject), remark
            )
        # Where any command is allowed, it makes no difference what one of them runs in turn.
        is_any_allowed = self.rules.allows_every_call(tool.name) or (tool.kind != "command" and not asks)
        if is_any_allowed or tool.is_sandboxed or not isinstance(subject, CommandLine):
            return None
        if remark := describe_untrusted_git_config(subject):
            advice = f"{remark} If you agree to that, run `reactcli trust` in the repository."
            return ApprovalRequest(call, preview_of(tool, call, arguments), (), remark, advice)
        return None

    def ask(self, tool: Tool, approval: ApprovalRequest, deadline: Deadline) -> Denial | None:
        verdict = self._ask(approval)
        if inspect.isawaitable(verdict):
            verdict = _wait_for_verdict(verdict, deadline)
        if verdict is None:
            cause = f" {approval.note}" if approval.remedy else ""
            return Denial(NO_APPROVER_MESSAGE + cause, remedy(approval))
        for rule in verdict.always_allow:
            try:
                check_rule(rule, [tool], ())
            except UsageError as error:  # one that the user typed
                return Denial("Not run: the user mistyped their approval. Call it again.", f"{rule} {error}")
        self.rules.allow += verdict.always_allow
        if verdict.approved:
            return None
        return Denial.by_user(verdict.reason)


def approval_digest(tool: Tool, call: Call, arguments: Json) -> str:
    """A digest of all that a call's preview rests on: its tool, its arguments, and its file or folder."""
    facts = [tool.spec.parameters, tool.version(), call.arguments]
    if tool.kind in ("built-in", "command"):
        facts.append(os.getcwd())
    if isinstance(subject := tool.subject(arguments), FilePath):
        facts.append(str(subject.real))
        if subject.real.is_file():
            facts.append(hash_file(subject.real).hex())
    return hash_text(repr(facts))


def preview_of(tool: Tool, call: Call, arguments: Json) -> str:
    return tool.preview(arguments) if tool.preview else to_json(call.arguments)


def remedy(approval: ApprovalRequest) -> str:
    """For the user of a run in which nobody could be asked."""
    tool = approval.call.tool
    if approval.remedy:
        return f"{tool} was not run. {approval.remedy}"
    narrow = [f"--allow {shlex.quote(str(rule))}" for rule in approval.suggested_rules if rule.pattern]
    alone = f", or this kind of call with {' '.join(narrow)}" if 0 < len("".join(narrow)) < 200 else ""
    return f"Permit {tool} with --allow {tool}{alone}. To go on without it, use --deny {tool}."


def _wait_for_verdict(verdict: Awaitable[ApprovalResponse], deadline: Deadline) -> ApprovalResponse:
    from reactcli.tools.background import submit

    future = submit(verdict)
    try:
        with deadline.on_cancel_or_timeout(future.cancel):
            return future.result()
    except CancelledError:
        return ApprovalResponse(False)
    finally:
        future.cancel()  # after Ctrl-C
