"""The tools of one agent in one conversation, with their state."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError
from reactcli.core.messages import ATTACHMENT_TOOL, ToolSpec
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.secrets import Secrets
from reactcli.tools.approval import ApprovalGate
from reactcli.tools.code.tool import CodeTool
from reactcli.tools.flow import Flow, NextStep
from reactcli.tools.hooks.runner import HookRunner
from reactcli.tools.portable_schemas import make_portable
from reactcli.tools.sources.attachments import build_attachment_tool
from reactcli.tools.threads import ToolThread
from reactcli.tools.tool import Tool
from reactcli.tools.workspace import LazySandbox, Workspace

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox


def index_tools(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Return the tools by name, with schemas that every provider accepts."""
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            raise UsageError(f"Two tools are named {name!r}. Rename one of them.")
    return {tool.name: make_portable(tool) for tool in tools}


@dataclass(eq=False)
class Toolbox:
    tools: dict[str, Tool]
    flow: Flow
    gate: ApprovalGate
    secrets: Secrets
    thread: ToolThread
    file_versions: FileVersions
    hooks: HookRunner
    workspace: Workspace
    lazy_sandbox: LazySandbox
    build_copy: Callable[["Toolbox"], "Toolbox"]
    sub_agents: dict[str, "Toolbox"] = field(default_factory=dict)  # by the name of the sub-agent's tool
    refresh_mcp_tools: Callable[["Toolbox"], None] | None = None  # applies changes that servers announced
    _get_attachments: Callable[[], Iterable[Attachment]] | None = field(default=None, init=False)

    def get_sandbox(self) -> "Sandbox | None":
        return self.workspace.get_sandbox(self.lazy_sandbox)

    def copy(self) -> "Toolbox":
        """Return the same tools with fresh state. The rules are shared, so "always" applies to all copies."""
        copy = self.build_copy(self)
        for original, copied in zip(self.walk(), copy.walk(), strict=True):
            copied.sqlite_connections = original.sqlite_connections
        return copy

    def walk(self) -> Iterator["Toolbox"]:
        """Yield this toolbox, then those of its sub-agents, recursively."""
        yield self
        for toolbox in self.sub_agents.values():
            yield from toolbox.walk()

    def for_agent(self, agent: str) -> "Toolbox | None":
        """Return the toolbox at a path such as "editor/checker". `run_code` uses its own agent's toolbox."""
        name, _, rest = agent.partition("/")
        if not name:
            return self
        toolbox = self if isinstance(self.tools.get(name), CodeTool) else self.sub_agents.get(name)
        return toolbox.for_agent(rest) if toolbox else None

    def find_tool(self, agent: str, name: str) -> Tool | None:
        toolbox = self.for_agent(agent)
        return toolbox.tools.get(name) if toolbox else None

    @property
    def offered(self) -> list[Tool]:
        """The tools that the model is shown, which excludes any tool whose calls are all denied."""
        is_denied = self.gate.rules.denies_every_call
        return [
            tool
            for tool in self.tools.values()
            if not (is_denied(tool.name) or (tool.requires_tool and is_denied(tool.requires_tool)))
        ]

    @property
    def specs(self) -> list[ToolSpec]:
        return [self.get_spec(tool) for tool in self.offered]

    def get_spec(self, tool: Tool) -> ToolSpec:
        """Return the tool as the model sees it. The description of `run_code` lists the other tools."""
        if isinstance(tool, CodeTool):
            return tool.describe_with(self.offered)
        return tool.spec

    def get_next_step(self, succeeded_tools: Sequence[str]) -> NextStep:
        """Return what the flow allows after these tools have succeeded, in this order."""
        for name in reversed(succeeded_tools):
            if not self.is_attachment_tool(name):
                return self.flow.get_next_step(name)
        return self.flow.start

    def is_attachment_tool(self, name: str) -> bool:
        """Return whether the name is that of the built-in attachment reader, which the flow ignores."""
        return name == ATTACHMENT_TOOL and (name not in self.tools or self.tools[name].kind == name)

    def offer_attachment_tool(self, get_attachments: Callable[[], Iterable[Attachment]] | None) -> None:
        """Add the tool that reads attachments, or with None remove it. A user's tool of that name stays."""
        if not self.is_attachment_tool(ATTACHMENT_TOOL) or get_attachments is self._get_attachments:
            return
        self._get_attachments = get_attachments
        if get_attachments:
            self.tools[ATTACHMENT_TOOL] = build_attachment_tool(get_attachments)
        else:
            del self.tools[ATTACHMENT_TOOL]

    def replace_mcp_tools(self, tools: Iterable[Tool]) -> None:
        """Replace the MCP tools. The tools that remain keep their order, so the provider's cache holds."""
        new = {tool.name: make_portable(tool) for tool in tools}
        kept = {name: tool for name, tool in self.tools.items() if tool.kind != "mcp" or name in new}
        for name, tool in new.items():
            if name not in kept or kept[name].kind == "mcp":
                kept[name] = tool
        self.tools = kept

    @cached_property
    def sqlite_connections(self) -> dict[str, list[Any]]:
        """Each tool's SQLite connections before the first call. Any later ones belong to `thread`."""
        return {name: tool.sqlite_connections() for name, tool in self.tools.items()}

    def close(self) -> None:
        for toolbox in self.walk():
            toolbox.thread.close()
