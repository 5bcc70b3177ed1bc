"""Approves or denies a tool call: by the allow and deny rules, or else by asking the user."""

import inspect
import os
import shlex
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace

from reactcli.core.concurrency import call_on_run_thread
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Notice
from reactcli.core.files import hash_file, hash_text
from reactcli.core.messages import DENIED_BY_USER_MESSAGE, NO_APPROVER_MESSAGE, Call, Json, Outcome, to_json
from reactcli.guard.approval_requests import ApprovalPolicy, ApprovalRequest, ApprovalResponse
from reactcli.guard.rules import Rules
from reactcli.guard.subjects import CommandLine, FilePath
from reactcli.spec.git_trust import describe_untrusted_git_config
from reactcli.tools.rule_validation import check_rule
from reactcli.tools.tool import Tool


@dataclass(frozen=True)
class CheckedCall:
    """A valid call that no rule denies."""

    call: Call
    tool: Tool
    arguments: Json  # validated and converted
    approval: ApprovalRequest | None = None  # set if the user still has to approve the call

    @property
    def preview(self) -> str:
        """The text that shows the user what will run."""
        if self.tool.preview:
            return self.tool.preview(self.arguments)
        return to_json(self.call.arguments)


@dataclass(frozen=True)
class Rejection:
    """The reason why a call is not run."""

    text: str  # for the model
    outcome: Outcome = "denied"
    notices: tuple[Notice, ...] = ()  # for the user

    @classmethod
    def by_user(cls, reason: str) -> "Rejection":
        if reason:
            return cls(f"{DENIED_BY_USER_MESSAGE} They said: {reason}")
        return cls(DENIED_BY_USER_MESSAGE)


class ApprovalGate:
    """The rules of one agent, and the way to reach whoever approves its calls."""

    def __init__(self, rules: Rules, policy: ApprovalPolicy) -> None:
        self.rules = rules
        self.can_ask = policy.can_ask
        self._approver = policy.ask

    def apply_rules(self, checked: CheckedCall) -> Rejection | ApprovalRequest | None:
        """Return None if the call may run without asking. A deny rule beats everything else."""
        tool = checked.tool
        subject = tool.subject(checked.arguments)
        if rule := self.rules.find_deny_rule(tool.name, subject):
            return Rejection(
                f"Not run: the user's rule {rule} denies this call. Do not look for a way round it."
            )
        if rule := self.rules.find_possible_deny_rule(tool.name, subject):
            note = f"It may run what the rule {rule} denies."
            remedy = f"{note} Only a person can approve it: use a terminal or --defer."
            return ApprovalRequest(checked.call, checked.preview, note=note, remedy=remedy)

        needs_approval = tool.needs_approval
        if callable(needs_approval):
            needs_approval = needs_approval(checked.arguments)
        rules = self.rules.only_naming(tool.name) if tool.restriction else self.rules
        if not needs_approval or rules.allows(tool.name, subject):
            return self._check_git_config(checked)
        note = "Its server says that it only reads." if tool.read_only_hint else tool.restriction
        request = ApprovalRequest(
            checked.call, checked.preview, rules.suggest_rules(tool.name, subject), note
        )
        if tool.restriction:
            return replace(request, remedy=f"{note} --yes does not cover it. {_format_flags(request)}")
        return request

    def apply_hook_approval(self, checked: CheckedCall) -> ApprovalRequest | None:
        """Return what the user must still approve about a call that a before_call hook has approved.

        A hook cannot override a possible deny rule, or grant a restricted tool or a secret or protected file.
        """
        request = checked.approval
        subject = checked.tool.subject(checked.arguments)
        if request and (request.remedy or (isinstance(subject, FilePath) and subject.is_sensitive)):
            return request
        return self._check_git_config(checked)

    def _check_git_config(self, checked: CheckedCall) -> ApprovalRequest | None:
        """Require a person's approval if an allowed git command would run a program from untrusted config."""
        tool = checked.tool
        subject = tool.subject(checked.arguments)
        if tool.is_sandboxed or not isinstance(subject, CommandLine):
            return None
        # If every command is allowed anyway, it does not matter what git runs.
        if self.rules.allows_every_call(tool.name) or (tool.kind != "command" and not tool.needs_approval):
            return None
        note = describe_untrusted_git_config(subject)
        if not note:
            return None
        remedy = f"{note} If you agree to that, run `reactcli trust` in the repository."
        return ApprovalRequest(checked.call, checked.preview, note=note, remedy=remedy)

    def ask_user(
        self, checked: CheckedCall, request: ApprovalRequest, deadline: Deadline
    ) -> Rejection | None:
        """Return None if the user approves. Requests from parallel calls are asked one at a time."""

        def ask() -> Rejection | None:
            deadline.check()
            if request is checked.approval and self.apply_rules(checked) is None:
                return None  # the user has just answered "always" for another call
            response = self._approver(request)
            if inspect.isawaitable(response):
                response = _wait_for_response(response, deadline)
            deadline.check()
            return self._apply_response(checked.tool, request, response)

        return call_on_run_thread(ask)

    def _apply_response(
        self, tool: Tool, request: ApprovalRequest, response: ApprovalResponse | None
    ) -> Rejection | None:
        if response is None:  # there is nobody to ask
            text = f"{NO_APPROVER_MESSAGE} {request.note}" if request.remedy else NO_APPROVER_MESSAGE
            return Rejection(text, notices=(Notice(format_remedy(request)),))
        for rule in response.always_allow:
            try:
                check_rule(rule, [tool], ())
            except UsageError as error:
                text = "Not run: the user mistyped their approval. Call it again."
                return Rejection(text, notices=(Notice(f"{rule} {error}"),))
        self.rules.allow += response.always_allow
        return None if response.approved else Rejection.by_user(response.reason)


def compute_approval_digest(checked: CheckedCall) -> str:
    """Return a digest of everything that a preview depends on: the tool, the arguments and the target.

    It is stored with a waiting call, so the way it is computed must not change.
    """
    tool = checked.tool
    parts = [tool.spec.parameters, tool.version(), checked.call.arguments]
    if tool.kind in ("built-in", "command"):
        parts.append(os.getcwd())
    subject = tool.subject(checked.arguments)
    if isinstance(subject, FilePath):
        parts.append(str(subject.real))
        if subject.real.is_file():
            parts.append(hash_file(subject.real).hex())
    return hash_text(repr(parts))


def format_remedy(request: ApprovalRequest) -> str:
    """Tell the user of an unattended run how to let the call run."""
    if request.remedy:
        return f"{request.call.tool} was not run. {request.remedy}"
    return _format_flags(request)


def _format_flags(request: ApprovalRequest) -> str:
    tool = request.call.tool
    flags = [f"--allow {shlex.quote(str(rule))}" for rule in request.suggested_rules if rule.pattern]
    narrower = ""
    if 0 < len("".join(flags)) < 200:
        narrower = f", or this kind of call with {' '.join(flags)}"
    return f"Permit {tool} with --allow {tool}{narrower}. To go on without it, use --deny {tool}."


def _wait_for_response(response: Awaitable[ApprovalResponse], deadline: Deadline) -> ApprovalResponse:
    from reactcli.tools.event_loop import submit

    future = submit(response)
    try:
        with deadline.on_cancel_or_timeout(future.cancel):
            return future.result()
    except CancelledError:
        return ApprovalResponse(False)
    finally:
        future.cancel()  # after Ctrl-C
