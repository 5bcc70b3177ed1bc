"""An agent that is being scored, and what makes it the same agent in a later run."""

import re
from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.files import digest
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.evaluation.cases import Case
from reactcli.tools.sources.attached import READER


@dataclass(frozen=True)
class Variant:
    label: str  # as "MODEL -a AGENT -s PROMPT", by which its saved answers are found
    agent: Agent

    def setup(self, schema: AnswerSchema | None) -> dict[str, str]:
        """A digest of each part that its answers depend on."""
        session = self.agent.session()
        specs = list(session.spec.family())
        toolboxes = list(session.toolbox.family())
        tables = [entry.keys for spec in specs for entry in spec.file.entries.values()]
        tools = [tool for toolbox in toolboxes for tool in toolbox.tools.values()]
        parts = {
            "model": [spec.model_name for spec in specs if spec.model],
            "prompt": [[spec.system for spec in specs], session.assembly.briefing.instructions],
            "tools": [(tool.spec, tool.version()) for tool in tools],
            "flow": [toolbox.flow.describe() for toolbox in toolboxes],
            "rules": [(keys.approve, keys.allow, keys.deny) for keys in tables],
            "options": [(sorted(spec.options.items()), spec.protocol) for spec in specs],
            "limits": [(spec.max_steps, spec.token_budget, spec.timeout) for spec in specs],
            "approvals": [(spec.yes, sorted(spec.allow), sorted(spec.deny), spec.sandbox) for spec in specs],
            "schema": schema and schema.json,
        }
        return {name: digest(repr(part)) for name, part in parts.items()}


def short_names(labels: list[str]) -> dict[str, str]:
    """For each label its model, and only the flags that tell it from the others."""
    parts = {label: re.split(r" (?=-[ats] )", label) for label in labels}
    names = {}
    for label, (model, *flags) in parts.items():
        own = [flag for flag in flags if not all(flag in other for other in parts.values())]
        names[label] = " ".join([model, *own])
    return names


def check_expected_tools(cases: list[Case], variants: list[Variant], source: str, warn: Warn) -> None:
    """A row that expects a tool which no variant has could only fail, and would lower every score."""
    sessions = [variant.agent.session() for variant in variants]
    known = {name for session in sessions for toolbox in session.toolbox.family() for name in toolbox.tools}
    servers = [server for session in sessions for server in session.assembly.servers.values()]
    changing = tuple(f"{server.name}_" for server in servers if server.offer.may_add_tools)
    checked = {READER, *known}
    for case in cases:
        for name, _ in case.expectation.calls:
            if name in checked:
                continue
            checked.add(name)
            problem = f"{source}, {case.row.place} expects a call to {name}, which is no tool here."
            problem += f" {suggest(name, known - {READER})}"
            if not name.startswith(changing):
                raise UsageError(f"{problem} Correct the row, or give the agent that tool with -t or -a.")
            warn(f"{problem} The row fails unless its MCP server adds that tool during the run.")
