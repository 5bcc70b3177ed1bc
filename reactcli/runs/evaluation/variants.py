"""A variant is one agent config under evaluation."""

import re
from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.errors import UsageError, Warn
from reactcli.core.stubs import ANY_TOOL
from reactcli.runs.evaluation.cases import Case
from reactcli.tools.stubs import KnownTools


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


def check_expected_tools(cases: list[Case], known: KnownTools, source: str, warn: Warn) -> None:
    """Reject a row that names a tool that no variant has, since it would always fail or always pass."""
    checked = {ANY_TOOL}
    for case in cases:
        named = {name: "expects a call to" for name, _ in case.expectation.calls}
        named |= dict.fromkeys(case.expectation.forbidden_tools, "forbids")
        for name, verb in named.items():
            if known.has(name) or name in checked:
                continue
            checked.add(name)
            problem = f"{source}, {case.row.location} {verb} {name}, but {known.describe_missing(name)}"
            if not name.startswith(known.dynamic_prefixes):
                raise UsageError(f"{problem} Correct the row, or give the agent that tool with -t or -a.")
            if verb != "forbids":
                warn(f"{problem} The row fails unless its MCP server adds that tool during the run.")
