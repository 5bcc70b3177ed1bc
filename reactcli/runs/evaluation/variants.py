"""A variant is one agent config under evaluation. Digests of the config detect changes between runs."""

import re
from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.files import hash_text
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.evaluation.cases import Case
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL


@dataclass(frozen=True)
class Variant:
    label: str  # Has the form "MODEL -a AGENT -s PROMPT", and identifies the variant's saved answers.
    agent: Agent

    def digest_config(self, schema: AnswerSchema | None) -> dict[str, str]:
        """Return a digest of each part of the config that the variant's answers depend on."""
        session = self.agent.session()
        specs = list(session.spec.walk())
        toolboxes = list(session.toolbox.walk())
        tool_configs = [entry.config for spec in specs for entry in spec.file.entries.values()]
        tools = [tool for toolbox in toolboxes for tool in toolbox.tools.values()]
        parts = {
            "model": [spec.model_name for spec in specs if spec.model],
            "prompt": [[spec.system for spec in specs], session.loaded_tools.project_context.instructions],
            "tools": [(tool.spec, tool.version()) for tool in tools],
            "flow": [toolbox.flow.describe() for toolbox in toolboxes],
            "rules": [(config.approve, config.allow, config.deny) for config in tool_configs],
            "options": [(sorted(spec.options.items()), spec.protocol) for spec in specs],
            "limits": [(spec.max_steps, spec.token_budget, spec.timeout) for spec in specs],
            "approvals": [(spec.yes, sorted(spec.allow), sorted(spec.deny), spec.sandbox) for spec in specs],
            "schema": schema.json if schema else None,
        }
        return {name: hash_text(repr(part)) for name, part in parts.items()}


def shorten_labels(labels: list[str]) -> dict[str, str]:
    """Map each label to its model plus only the flags that distinguish it from the other labels."""
    parts = {label: re.split(r" (?=-[ats] )", label) for label in labels}
    names = {}
    for label, (model, *flags) in parts.items():
        distinct_flags = [flag for flag in flags if not all(flag in other for other in parts.values())]
        names[label] = " ".join([model, *distinct_flags])
    return names


def check_expected_tools(cases: list[Case], variants: list[Variant], source: str, warn: Warn) -> None:
    """Reject a row that expects a tool that no variant has, since it would lower every score."""
    sessions = [variant.agent.session() for variant in variants]
    known = {name for session in sessions for toolbox in session.toolbox.walk() for name in toolbox.tools}
    servers = [server for session in sessions for server in session.loaded_tools.servers.values()]
    # These MCP servers may add tools during the run, so a missing tool of theirs is only a warning.
    dynamic_prefixes = tuple(f"{server.name}_" for server in servers if server.capabilities.may_add_tools)
    checked = {ATTACHMENT_TOOL, *known}
    for case in cases:
        for name, _ in case.expectation.calls:
            if name in checked:
                continue
            checked.add(name)
            problem = f"{source}, {case.row.location} expects a call to {name}, but there is no such tool."
            problem += f" {suggest(name, known - {ATTACHMENT_TOOL})}"
            if not name.startswith(dynamic_prefixes):
                raise UsageError(f"{problem} Correct the row, or give the agent that tool with -t or -a.")
            warn(f"{problem} The row fails unless its MCP server adds that tool during the run.")
