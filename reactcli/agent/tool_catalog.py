"""A read-only view of an agent's tools, for the front ends."""

from typing import TYPE_CHECKING

from reactcli.agent.loaded_tools import LoadedTools, list_all_tools
from reactcli.core.messages import Call, ToolSpec
from reactcli.guard.rules import Rule
from reactcli.spec.project_context import ProjectContext
from reactcli.tools.builtin import is_blocked_web_tool
from reactcli.tools.call_checks import validate_call
from reactcli.tools.stubs import KnownTools
from reactcli.tools.tool import FileChange, Tool
from reactcli.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.tools.sources.mcp.server import Server


class ToolCatalog:
    """An `agent` parameter is a sub-agent's path as events give it, or "" for the main agent."""

    def __init__(self, toolbox: Toolbox, loaded_tools: LoadedTools) -> None:
        self._toolbox = toolbox
        self._loaded_tools = loaded_tools

    @property
    def by_name(self) -> dict[str, Tool]:
        """The main agent's tools."""
        return dict(self._toolbox.tools)

    @property
    def offered(self) -> list[Tool]:
        """The main agent's tools that the model is shown."""
        return self._toolbox.offered

    @property
    def unavailable(self) -> dict[str, str]:
        """The reason for each configured tool that is not offered."""
        return self._loaded_tools.unavailable

    @property
    def mcp_servers(self) -> dict[str, "Server"]:
        return self._loaded_tools.servers

    @property
    def sandbox(self) -> "Sandbox | None":
        """The main agent's sandbox, if that is on."""
        return self._toolbox.get_sandbox()

    @property
    def project_context(self) -> ProjectContext:
        """The AGENTS.md files and skills that were loaded for the file tools."""
        return self._loaded_tools.project_context

    def add_to(self, known: KnownTools) -> None:
        """Add the tools of the agent and its sub-agents."""
        servers = self._loaded_tools.list_all_servers()
        prefixes = [f"{server.name}_" for server in servers if server.capabilities.may_add_tools]
        known.add(list_all_tools(self._toolbox), self.unavailable, prefixes)

    def get_spec(self, tool: Tool) -> ToolSpec:
        """Return a tool of the main agent as the model sees it."""
        return self._toolbox.get_spec(tool)

    def find(self, agent: str, name: str) -> Tool | None:
        return self._toolbox.find_tool(agent, name)

    def get_approval_mode(self, tool: Tool) -> str:
        """Return when a tool of the main agent needs approval: "ask" (always), "sometimes" or "never"."""
        if self.sandbox and self._toolbox.workspace.mode in tool.auto_approve_in_sandbox:
            return "never"
        if is_blocked_web_tool(tool, self.sandbox):
            return "ask"
        if callable(tool.needs_approval):
            return "sometimes"
        return "ask" if tool.needs_approval else "never"

    def list_allow_rules(self) -> list[Rule]:
        """Return the allow rules of the agent and its sub-agents."""
        return list(
            dict.fromkeys(rule for toolbox in self._toolbox.walk() for rule in toolbox.gate.rules.allow)
        )

    def describe_flow(self) -> list[str]:
        return self._toolbox.flow.describe()

    def has_deny_rule(self, name: str) -> bool:
        return any(
            rule.applies_to(name) for toolbox in self._toolbox.walk() for rule in toolbox.gate.rules.deny
        )

    def preview_file_change(self, agent: str, call: Call) -> FileChange | None:
        """Return the change that a call would make to a file, if its tool can tell."""
        toolbox = self._toolbox.for_agent(agent)
        tool = self.find(agent, call.tool)
        if not (toolbox and tool and tool.file_change):
            return None
        try:
            return tool.file_change(validate_call(toolbox, call).arguments)
        except Exception:  # running the call reports the error to the model
            return None
