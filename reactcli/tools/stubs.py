"""Applies stubs to tool calls, and checks that the stubs fit an agent's tools."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.messages import ATTACHMENT_TOOL, Call
from reactcli.core.stubs import ANY_TOOL, Stub, Stubs
from reactcli.tools.execution import attach
from reactcli.tools.results import result_to_json, result_to_text
from reactcli.tools.tool import Tool, ToolOutput


def select_stub(stubs: Stubs, call: Call, tool: Tool) -> Stub | None:
    """Return the stub that answers the call, or None if the real tool is to run."""
    if tool.kind == ATTACHMENT_TOOL and tool.name not in stubs.by_tool:
        return None  # it only reads the conversation itself, so "*" does not cover it
    stub = stubs.select(call)
    if stub is None or not stub.passthrough:
        return stub
    if tool.side_effects:
        raise ToolError(f"Not run: {tool.name} may have side effects, so its stub cannot pass it through.")
    if stub.passthrough == "nested" and not tool.makes_nested_calls:
        raise ToolError(f"Not run: the stub of {tool.name} only passes through a sub-agent or run_code.")
    return None


def build_stub_output(stub: Stub, for_code: bool) -> ToolOutput:
    """Return what the call would give if its function had returned the stub's result."""
    if stub.error is not None:
        return ToolOutput(stub.error, ok=False)
    encoded = result_to_json(stub.result, attach) if for_code else None
    if encoded is not None:
        return ToolOutput(encoded, is_json=True)
    return ToolOutput(result_to_text(stub.result, attach))


@dataclass
class KnownTools:
    """The tools that a stub or an expectation may name: those of one or more agents and their sub-agents."""

    names: set[str] = field(default_factory=set)
    with_side_effects: set[str] = field(default_factory=set)
    unavailable: dict[str, str] = field(default_factory=dict)  # the reason why each is not offered
    dynamic_prefixes: tuple[str, ...] = ()  # of the MCP servers that may add tools during a run

    def add(self, tools: Iterable[Tool], unavailable: Mapping[str, str], prefixes: Iterable[str]) -> None:
        for tool in tools:
            self.names.add(tool.name)
            if tool.side_effects:
                self.with_side_effects.add(tool.name)
        self.unavailable |= unavailable
        self.dynamic_prefixes += tuple(prefixes)

    def has(self, name: str) -> bool:
        return name in self.names or name == ATTACHMENT_TOOL

    def describe_missing(self, name: str) -> str:
        if name in self.unavailable:
            return f"that tool is not offered: it {self.unavailable[name]}"
        return f"there is no such tool. {suggest(name, sorted(self.names - {ATTACHMENT_TOOL}))}"

    def check_stubs(self, stubs: Stubs) -> None:
        """Raise UsageError for a misspelt name, which would let the real tool run."""
        for name, candidates in stubs.by_tool.items():
            if name != ANY_TOOL and not self.has(name):
                problem = f"There is a stub for {name}, but {self.describe_missing(name)}"
                if not name.startswith(self.dynamic_prefixes):
                    raise UsageError(problem)
                if ANY_TOOL not in stubs.by_tool:
                    raise UsageError(f'{problem} If its MCP server adds it during the run, stub "*" too.')
            if name in self.with_side_effects and any(stub.passthrough for stub in candidates):
                raise UsageError(
                    f"The stub of {name} has passthrough, but that tool may have side effects. "
                    "If it has none, set side_effects = false for it."
                )
