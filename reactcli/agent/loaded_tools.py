"""The tools and hooks of an agent and its sub-agents, loaded once for any number of conversations."""

from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.core.messages import ATTACHMENT_TOOL
from reactcli.guard.approval_requests import ApprovalPolicy
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.paths import real_path
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.rules import Rule, Rules
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.context import AgentContext
from reactcli.spec.fingerprint import find_referenced_files
from reactcli.spec.hook_config import CALL_EVENTS
from reactcli.spec.project_context import ProjectContext
from reactcli.spec.spec import AgentSpec
from reactcli.tools.approval import ApprovalGate
from reactcli.tools.hooks.hook import Hook
from reactcli.tools.hooks.loader import build_check_hook, build_python_hooks, load_file_hook
from reactcli.tools.hooks.runner import HookRunner
from reactcli.tools.registry import Registry, ToolState
from reactcli.tools.rule_validation import check_rule
from reactcli.tools.threads import ToolThread
from reactcli.tools.tool import Tool
from reactcli.tools.toolbox import Toolbox, index_tools
from reactcli.tools.workspace import LazySandbox, Workspace

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.tools.sources.mcp.server import Server

MCP_REFRESH_SECONDS = 3


class LoadedTools:
    """Sub-agents inherit the parent's project context, and its sandbox unless they configure their own."""

    def __init__(
        self, spec: AgentSpec, context: AgentContext, cleanup: ExitStack, parent: "LoadedTools | None" = None
    ) -> None:
        self._context = context
        if parent:
            self._caches_documents: bool = parent._caches_documents
            self._protected_paths: ProtectedPaths = parent._protected_paths
            self.project_context: ProjectContext = parent.project_context
        else:
            self._caches_documents = spec.save or spec.caches_documents
            self._protected_paths = ProtectedPaths(find_referenced_files(spec.file))
            self.project_context = _find_project_context(spec, context)
        self.lazy_sandbox: LazySandbox
        if parent and not spec.sandbox:
            self.lazy_sandbox = parent.lazy_sandbox
        else:
            build = partial(
                _build_sandbox, spec.file, self._protected_paths, parent.sandbox if parent else None
            )
            self.lazy_sandbox = LazySandbox(build, is_always_on=spec.sandbox)
            cleanup.callback(self.lazy_sandbox.close)
        # The sandbox that is on in every mode, if there is one.
        self.sandbox: Sandbox | None = self.lazy_sandbox.get() if self.lazy_sandbox.is_always_on else None
        skills = self.project_context.model_skills if spec.uses_skills else {}
        self._registry = Registry(
            spec, context, cleanup, self._protected_paths, self.lazy_sandbox, skills, self._caches_documents
        )
        self._file = spec.file
        variables = self._registry.build_environment(withholds_all_keys=True) if spec.file.hooks else {}
        # A sub-agent inherits the hooks on calls. Its answer and its pause are not those of its parent.
        self._hooks: list[Hook] = (
            [hook for hook in parent._hooks if hook.event in CALL_EVENTS] if parent else []
        )
        self._hooks += [
            load_file_hook(entry, context.environment, variables, self.lazy_sandbox, cleanup)
            for entry in spec.file.hooks
        ]
        self._hooks += build_python_hooks(spec.hooks)
        self.sub_agents = {
            name: LoadedTools(sub_spec, context, cleanup, self) for name, sub_spec in spec.sub_agents.items()
        }

    @property
    def unavailable(self) -> dict[str, str]:
        """The reason for each tool that is not offered. A sub-agent's tool is named "agent/tool"."""
        reasons = dict(self._registry.unavailable)
        for agent, loaded in self.sub_agents.items():
            reasons |= {f"{agent}/{tool}": reason for tool, reason in loaded.unavailable.items()}
        return reasons

    @property
    def servers(self) -> dict[str, "Server"]:
        """This agent's own MCP servers."""
        return self._registry.servers

    def list_all_servers(self) -> list["Server"]:
        """Return the MCP servers of this agent and its sub-agents."""
        return [server for loaded in self._walk() for server in loaded.servers.values()]

    def build_toolbox(
        self, policy: ApprovalPolicy, workspace: Workspace, parent: Toolbox | None = None
    ) -> Toolbox:
        """Return the tools with fresh state, for one conversation."""
        gate = ApprovalGate(Rules(policy.allow, policy.deny), policy, workspace)
        toolbox = self._build_own_toolbox(gate, workspace, parent, adds_rules=True)
        for name, loaded in self.sub_agents.items():
            toolbox.sub_agents[name] = loaded.build_toolbox(policy, workspace, toolbox)
        return toolbox

    def _copy_toolbox(self, original: Toolbox) -> Toolbox:
        toolbox = self._build_own_toolbox(original.gate, original.workspace, original, adds_rules=False)
        for name, loaded in self.sub_agents.items():
            toolbox.sub_agents[name] = loaded._copy_toolbox(original.sub_agents[name])
        return toolbox

    def _build_own_toolbox(
        self, gate: ApprovalGate, workspace: Workspace, related: Toolbox | None, adds_rules: bool
    ) -> Toolbox:
        """For a file that it has not seen itself, the new toolbox goes by what `related` has seen."""
        file_versions = FileVersions(related.file_versions if related else None)
        state = ToolState(ToolThread(), gate.rules, file_versions, workspace)
        tools = self._registry.build_tools(state, adds_rules)
        return Toolbox(
            index_tools(tools),
            self._registry.build_flow(tools),
            gate,
            self._context.environment.secrets,
            state.thread,
            state.file_versions,
            HookRunner(self._hooks, self._context.environment.secrets, workspace),
            workspace,
            self.lazy_sandbox,
            build_copy=self._copy_toolbox,
            refresh_mcp_tools=self.refresh_mcp_tools if self.servers else None,
        )

    def build_checks(self, commands: Sequence[str]) -> tuple[Hook, ...]:
        """Return the hooks for --check. They run code that the model wrote, so they get no API keys."""
        if not commands:
            return ()
        variables = self._registry.build_environment(withholds_all_keys=True)
        return tuple(build_check_hook(command, variables, self.lazy_sandbox) for command in commands)

    def refresh_mcp_tools(self, toolbox: Toolbox, is_new_question: bool = False) -> None:
        """Apply the changes in the servers' tool lists. Those of a slow server wait for the next question."""
        servers = self.list_all_servers()
        requests = [request for server in servers if (request := server.refresh(is_new_question))]
        if not (requests or is_new_question):
            return
        wait(requests, MCP_REFRESH_SECONDS)
        for loaded, agent_toolbox in zip(self._walk(), toolbox.walk(), strict=True):
            if loaded.servers:
                agent_toolbox.replace_mcp_tools(loaded._registry.build_mcp_tools(agent_toolbox.gate.rules))

    def _walk(self) -> Iterator["LoadedTools"]:
        yield self
        for loaded in self.sub_agents.values():
            yield from loaded._walk()

    def check_tool_names(self, spec: AgentSpec, toolbox: Toolbox) -> None:
        """Raise UsageError if a rule of --allow or --deny, or the `tools` of a hook, could never apply."""
        for loaded, agent_toolbox in zip(self._walk(), toolbox.walk(), strict=True):
            loaded._check_hook_tools(agent_toolbox)
        tools = list_all_tools(toolbox)
        for flag, rules in (("--allow", spec.allow_rules), ("--deny", spec.deny_rules)):
            for rule in rules:
                try:
                    check_rule(rule, tools, self.unavailable)
                except UsageError as error:
                    raise UsageError(f"{flag} {rule} {error}") from None

    def _check_hook_tools(self, toolbox: Toolbox) -> None:
        """A misspelt name would silently turn a policy off."""
        for entry in self._file.hooks:
            for name in entry.config.tools or ():
                try:
                    check_rule(Rule(name), list_all_tools(toolbox), [*self.unavailable, ATTACHMENT_TOOL])
                except UsageError as error:
                    raise UsageError(f"{entry.location}.tools has {name!r}, which {error}") from None


def list_all_tools(toolbox: Toolbox) -> list[Tool]:
    """Return the tools of an agent and its sub-agents."""
    return [tool for agent_toolbox in toolbox.walk() for tool in agent_toolbox.tools.values()]


def _build_sandbox(file: AgentFile, protected_paths: ProtectedPaths, parent: "Sandbox | None") -> "Sandbox":
    """A sub-agent's sandbox can only be stricter than its parent's."""
    from reactcli.guard.sandbox import Sandbox, SandboxOptions

    options = SandboxOptions(
        network=file.sandbox_config.network,
        read=file.resolve_sandbox_paths("read"),
        write=file.resolve_sandbox_paths("write"),
        hide=file.resolve_sandbox_paths("hide"),
        agent_directories=[real_path(agent.project) for agent in file.walk() if not agent.is_bundled],
    )
    if parent:
        options = replace(
            options,
            network=options.network and parent.options.network,
            read=[path for path in options.read if parent.allows_read(path)],
            write=[path for path in options.write if parent.allows_write(path)],
            hide=[*options.hide, *parent.options.hide],
        )
    return Sandbox(protected_paths, options)


def _find_project_context(spec: AgentSpec, context: AgentContext) -> ProjectContext:
    if spec.no_context or not spec.uses_skills:
        return ProjectContext()
    return ProjectContext.find(context, with_instructions=any(agent.works_on_files for agent in spec.walk()))
