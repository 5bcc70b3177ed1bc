"""Collects an agent's allow and deny rules: from flags, the project, the conversation and a resumed job."""

import os
from contextlib import suppress

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json
from reactcli.guard.approval_requests import ApprovalPolicy, no_approver
from reactcli.guard.rules import Rule
from reactcli.history.conversation import Conversation
from reactcli.history.records import Allowed, agent_path, innermost
from reactcli.spec.context import AgentContext
from reactcli.spec.saved_rules import read_saved_rules
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox


def build_approval_policy(spec: AgentSpec, context: AgentContext) -> ApprovalPolicy:
    """An agent that a program builds without an agent file is not the project's, and has no saved rules."""
    allow = list(spec.allow_rules)
    if spec.yes:
        allow.append(Rule("*"))
    uses_saved_rules = spec.file.path is not None
    if uses_saved_rules:
        allow += read_saved_rules()
    if spec.defer or context.approve is no_approver:
        return ApprovalPolicy(tuple(allow), spec.deny_rules)
    return ApprovalPolicy(
        tuple(allow), spec.deny_rules, context.approve, context.is_reachable, uses_saved_rules
    )


def restore_allowed_rules(conversation: Conversation, toolbox: Toolbox) -> None:
    """Add the rules for which the user has answered "always" in this conversation and directory."""
    for record in conversation.records:
        allowed = innermost(record)
        if not isinstance(allowed, Allowed) or allowed.directory != os.getcwd():
            continue
        if owner := toolbox.for_agent(agent_path(record)):
            with suppress(UsageError):  # the file was edited, so the user is simply asked again
                owner.gate.rules.allow += [Rule.parse(rule) for rule in allowed.rules]


def apply_job_rules(job_options: Json, toolbox: Toolbox) -> None:
    """Apply the rules that are stored with a job, in place of those of the job that was resumed before."""
    allow = [Rule.parse(rule) for rule in job_options.get("allow", ())]
    if job_options.get("yes"):
        allow.append(Rule("*"))
    deny = [Rule.parse(rule) for rule in job_options.get("deny", ())]
    for agent_toolbox in toolbox.walk():
        agent_toolbox.gate.rules.set_temporary(allow, deny)
