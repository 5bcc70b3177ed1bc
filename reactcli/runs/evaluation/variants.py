"""An agent that is being scored, and what makes it the same agent in a later run."""

import re
from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.errors import Warn, suggest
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


def warn_of_unknown_tools(cases: list[Case], variants: list[Variant], warn: Warn) -> None:
    """A misspelt name would only show as a row that fails."""
    toolboxes = [toolbox for variant in variants for toolbox in variant.agent.session().toolbox.family()]
    known = {READER, *(name for toolbox in toolboxes for name in toolbox.tools)}
    for name in sorted({tool for case in cases for tool, _ in case.expectation.calls} - known):
        warn(f"A row expects a call to {name}, which is no tool here. {suggest(name, known - {READER})}")
