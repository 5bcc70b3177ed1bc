"""A variant is one agent config under evaluation."""

import re
from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.runs.evaluation.cases import Case
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL


@dataclass(frozen=True)
class Variant:
    label: str  # Has the form "MODEL -a AGENT -s PROMPT", and identifies the variant's saved answers.
    agent: Agent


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
    catalogs = [variant.agent.get_tools() for variant in variants]
    known = {name for catalog in catalogs for name in catalog.all_names}
    servers = [server for catalog in catalogs for server in catalog.mcp_servers.values()]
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
