"""Approves or denies a tool call: by the mode and the rules, or else by asking the user."""

import inspect
import json
import os
import shlex
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from reactcli.core.concurrency import call_on_run_thread
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Notice
from reactcli.core.files import hash_file, hash_text
from reactcli.core.messages import DENIED_BY_USER_MESSAGE, NO_APPROVER_MESSAGE, Call, Json, Outcome, to_json
from reactcli.core.stubs import Stub
from reactcli.guard.approval_requests import ApprovalPolicy, ApprovalRequest, ApprovalResponse
from reactcli.guard.rules import UNSANDBOXED, Restriction, Rules
from reactcli.guard.subjects import CommandLine, FilePath, Subject
from reactcli.history.conversation import Conversation
from reactcli.history.records import Allowed
from reactcli.spec import saved_rules
from reactcli.spec.git_trust import describe_untrusted_git_config
from reactcli.tools.futures import wait_for_result
from reactcli.tools.rule_validation import check_rule
from reactcli.tools.tool import Tool
from reactcli.tools.workspace import Workspace

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox


@dataclass(frozen=True)
class CheckedCall:
    """A valid call that no rule denies."""

    call: Call
    tool: Tool
    arguments: Json  # validated and converted
    sandbox: "Sandbox | None"  # set if the sandbox was on when the call was checked
    restriction: Restriction | None
    approval: ApprovalRequest | None = None  # set if the user still has to approve the call
    stub: Stub | None = None  # if set, it gives the result, and the tool does not run

    @property
    def is_sandboxed(self) -> bool:
        return self.tool.uses_sandbox and self.sandbox is not None and self.restriction is None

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
    error: BaseException | None = None  # the exception with which the user's validator crashed

    @classmethod
    def by_user(cls, reason: str) -> "Rejection":
        if reason:
            return cls(f"{DENIED_BY_USER_MESSAGE} They said: {reason}")
        return cls(DENIED_BY_USER_MESSAGE)


class ApprovalGate:
    """The rules of one agent, and the way to reach whoever approves its calls."""

    def __init__(self, rules: Rules, policy: ApprovalPolicy, workspace: Workspace) -> None:
        self.rules = rules
        self.can_ask = policy.can_ask
        self._policy = policy
        self._workspace = workspace

    def check_mode(self, checked: CheckedCall) -> Rejection | None:
        if self._workspace.mode != "plan":
            return None
        leaves_sandbox = checked.restriction and checked.restriction.rule_name == UNSANDBOXED
        if checked.tool.side_effects or leaves_sandbox:
            return Rejection(
                f"Not run: the mode is plan, and {checked.tool.name} may have side effects. Do not look for "
                "a way round it. Say what you would do. Only the user can change the mode."
            )
        return None

    def apply_rules(self, checked: CheckedCall) -> Rejection | ApprovalRequest | None:
        """Return None if the call may run without asking. The mode and deny rules beat everything else."""
        if rejection := self.check_mode(checked):
            return rejection
        tool = checked.tool
        restriction = checked.restriction
        subject = tool.subject(checked.arguments)
        rule_name = restriction.rule_name if restriction else tool.name
        denied_names = dict.fromkeys([tool.name, rule_name])
        for name in denied_names:
            if rule := self.rules.find_deny_rule(name, subject):
                return Rejection(
                    f"Not run: the user's rule {rule} denies this call. Do not look for a way round it."
                )
        if checked.stub:
            return None
        for name in denied_names:
            if rule := self.rules.find_possible_deny_rule(name, subject):
                note = f"It may run what the rule {rule} denies."
                remedy = f"{note} Only a person can approve it: use a terminal or --defer."
                return ApprovalRequest(checked.call, checked.preview, note=note, remedy=remedy)

        rules = self.rules.for_restriction(restriction) if restriction else self.rules
        if not self._needs_approval(checked, subject) or rules.allows(rule_name, subject):
            return self._check_git_config(checked)
        suggested = rules.suggest_rules(rule_name, subject)
        can_save = self._policy.uses_saved_rules and saved_rules.can_save(suggested)
        request = ApprovalRequest(checked.call, checked.preview, suggested, can_save_rules=can_save)
        if restriction:
            return replace(request, note=restriction.reason, remedy=_format_restricted(request, restriction))
        if tool.read_only_hint:
            return replace(request, note="Its server says that it only reads.")
        return request

    def _needs_approval(self, checked: CheckedCall, subject: Subject | None) -> bool:
        if checked.restriction:
            return True
        tool = checked.tool
        is_sensitive = isinstance(subject, FilePath) and subject.is_sensitive
        if checked.is_sandboxed and self._workspace.mode in tool.auto_approve_in_sandbox and not is_sensitive:
            return False
        if callable(tool.needs_approval):
            return tool.needs_approval(checked.arguments)
        return tool.needs_approval

    def apply_hook_approval(self, checked: CheckedCall) -> ApprovalRequest | None:
        """Return what the user must still approve about a call that a before_call hook has approved.

        A hook cannot override a possible deny rule, or grant a restricted call or a secret or protected file.
        """
        if checked.stub:
            return None
        request = checked.approval
        subject = checked.tool.subject(checked.arguments)
        if request and (request.remedy or (isinstance(subject, FilePath) and subject.is_sensitive)):
            return request
        return self._check_git_config(checked)

    def _check_git_config(self, checked: CheckedCall) -> ApprovalRequest | None:
        """Require a person's approval if an allowed git command would run a program from untrusted config."""
        tool = checked.tool
        subject = tool.subject(checked.arguments)
        if checked.is_sandboxed or not isinstance(subject, CommandLine):
            return None
        # If every command is allowed anyway, it does not matter what git runs.
        if checked.restriction:
            rules = self.rules.for_restriction(checked.restriction)
            if rules.allows_every_call(checked.restriction.rule_name):
                return None
        elif self.rules.allows_every_call(tool.name) or (tool.kind != "command" and not tool.needs_approval):
            return None
        note = describe_untrusted_git_config(subject)
        if not note:
            return None
        remedy = f"{note} If you agree to that, run `reactcli trust` in the repository."
        return ApprovalRequest(checked.call, checked.preview, note=note, remedy=remedy)

    def ask_user(
        self,
        checked: CheckedCall,
        request: ApprovalRequest,
        deadline: Deadline,
        conversation: Conversation | None = None,
    ) -> Rejection | None:
        """Return None if the user approves. Requests from parallel calls are asked one at a time.

        An answer of "always" is recorded in `conversation`, so that it still holds when that is resumed.
        """

        def ask() -> Rejection | None:
            deadline.check()
            if request is checked.approval and self.apply_rules(checked) is None:
                return None  # the user has just answered "always" for another call
            response = self._policy.ask(request)
            if inspect.isawaitable(response):
                response = _wait_for_response(response, deadline)
            deadline.check()
            rejection = self._apply_response(checked.tool, request, response)
            if conversation and response and response.always_allow and not rejection:
                conversation.add(Allowed(tuple(map(str, response.always_allow)), os.getcwd()))
            return rejection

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
        if response.saves_rules and request.can_save_rules:
            try:
                saved_rules.save_rules(response.always_allow)
            except UsageError as error:
                text = "Not run: the user's approval could not be saved. Call it again."
                return Rejection(text, notices=(Notice(str(error)),))
        self.rules.allow += response.always_allow
        return None if response.approved else Rejection.by_user(response.reason)


def compute_approval_digests(checked: CheckedCall) -> tuple[str, str]:
    """Return two digests of everything that a preview depends on: the tool, the arguments and the target.

    The first holds only in this directory. The second is for an agent dump, which may be restored anywhere.
    They are stored with a waiting call, so the way they are computed must not change.
    """
    tool = checked.tool
    local = [get_digested_parameters(tool), tool.version(), checked.call.arguments]
    portable = local.copy()
    if tool.kind in ("built-in", "command"):
        local.append(os.getcwd())
    subject = tool.subject(checked.arguments)
    if isinstance(subject, FilePath):
        path = str(subject.real)
        content = [hash_file(subject.real).hex()] if subject.real.is_file() else []
        local += [path, *content]
        portable += [path.removeprefix(os.path.join(os.getcwd(), "")), *content]
    return hash_text(repr(local)), hash_text(_to_canonical_json(portable))


def _to_canonical_json(value: object) -> str:
    """A database may reorder keys, and write 40.0 as 40, so neither changes this text."""
    with_whole_numbers = json.loads(json.dumps(value, default=str), parse_float=_parse_number)
    return json.dumps(with_whole_numbers, sort_keys=True)


def _parse_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def get_digested_parameters(tool: Tool) -> Json:
    """Return the tool's schema for a stored digest. `shell` had only `command` when the first were stored."""
    if tool.is_builtin_shell:
        return tool.spec.parameters | {"properties": {"command": tool.spec.properties["command"]}}
    return tool.spec.parameters


def format_remedy(request: ApprovalRequest) -> str:
    """Tell the user of an unattended run how to let the call run."""
    if request.remedy:
        return f"{request.call.tool} was not run. {request.remedy}"
    return _format_advice(request.call.tool, request)


def _format_restricted(request: ApprovalRequest, restriction: Restriction) -> str:
    if restriction.needs_pattern:
        flags = _format_allow_flags(request) or f"--allow '{restriction.rule_name}(/PATH)'"
        advice = f"Permit it with {flags}, or set the tool's `root` to refuse such calls."
    else:
        advice = _format_advice(restriction.rule_name, request)
    return f"{restriction.reason} --yes does not cover it. {advice}"


def _format_advice(name: str, request: ApprovalRequest) -> str:
    flags = _format_allow_flags(request)
    narrower = f", or this kind of call with {flags}" if flags else ""
    return f"Permit {name} with --allow {name}{narrower}. To go on without it, use --deny {name}."


def _format_allow_flags(request: ApprovalRequest) -> str:
    """Return the flags for the suggested rules that have a pattern, or "" if they would be too long."""
    flags = " ".join(f"--allow {shlex.quote(str(rule))}" for rule in request.suggested_rules if rule.pattern)
    return flags if len(flags) < 200 else ""


def _wait_for_response(response: Awaitable[ApprovalResponse], deadline: Deadline) -> ApprovalResponse:
    from reactcli.tools.event_loop import submit

    future = submit(response)
    try:
        with deadline.on_cancel_or_timeout(future.cancel):
            return wait_for_result(future)
    except CancelledError:
        return ApprovalResponse(False)
    finally:
        future.cancel()  # after Ctrl-C
