"""Turns an agent's spec into tools. This is where the user's code is imported and their MCP servers start."""

import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reactcli.core.env_overrides import get_original_environ, override_env_variable
from reactcli.core.errors import UsageError, suggest
from reactcli.core.install import format_extra_command
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.rules import Rule, Rules
from reactcli.spec.agentfile import ToolEntry
from reactcli.spec.config import (
    BUILTIN_CONFIGS,
    AgentToolConfig,
    CodeToolConfig,
    CommandToolConfig,
    ExecutableToolConfig,
    McpToolConfig,
    PythonToolConfig,
)
from reactcli.spec.context import AgentContext
from reactcli.spec.environment import SECRET_VARIABLES
from reactcli.spec.fingerprint import compute_tool_version
from reactcli.spec.skills import Skill
from reactcli.spec.spec import AgentSpec
from reactcli.tools.builtin import BuiltinContext, Unavailable, build_builtin_tool
from reactcli.tools.child_environment import ChildEnvironment
from reactcli.tools.code.tool import build_code_tool
from reactcli.tools.flow import Flow
from reactcli.tools.rule_validation import build_rules_by_name, build_table_rules
from reactcli.tools.sources.agent import build_sub_agent_tool
from reactcli.tools.sources.importer import build_instance_tools, import_target, resolve_class_arguments
from reactcli.tools.sources.python import build_python_tools
from reactcli.tools.sources.skills import build_skill_tool
from reactcli.tools.threads import ToolThread
from reactcli.tools.tool import Tool
from reactcli.tools.workspace import LazySandbox, Workspace

if TYPE_CHECKING:
    from reactcli.tools.sources.mcp.server import Server
    from reactcli.tools.sources.mcp.tools import ServerTools

SERVER_SHUTDOWN_SECONDS = 6
OPTIONAL_PREFIX = "is optional, and "  # starts the reason why an optional tool is not offered


@dataclass(frozen=True)
class ToolState:
    """The state that the tools of one conversation share."""

    thread: ToolThread
    rules: Rules
    file_versions: FileVersions
    workspace: Workspace
    shared: dict[str, Any] = field(default_factory=dict)


ToolFactory = Callable[[ToolState], list[Tool]]  # builds the tools of one table


class Registry:
    """One agent's tools, loaded once. Each conversation gets them with fresh state."""

    def __init__(
        self,
        spec: AgentSpec,
        context: AgentContext,
        cleanup: ExitStack,
        protected_paths: ProtectedPaths,
        sandbox: LazySandbox,
        skills: dict[str, Skill],
        caches_documents: bool,
    ) -> None:
        self.unavailable: dict[str, str] = {}  # the reason why each of these tools is not offered
        self.servers: dict[str, Server] = {}
        self._spec = spec
        self._file = spec.file
        self._context = context
        self._cleanup = cleanup
        self._protected_paths = protected_paths
        self._sandbox = sandbox
        self._skills = skills
        self._caches_documents = caches_documents
        self._server_tools: dict[str, ServerTools] = {}
        self._object_tools: list[Tool] = []  # those that were passed as Python objects
        self._entries: dict[str, ToolEntry] = {}
        for item in spec.extra_tools:
            if isinstance(item, str):
                self._entries[item] = _build_builtin_entry(item)
            else:
                self._object_tools += build_python_tools(item)
        self._entries |= spec.file.entries
        self._taken_names = set(self._entries)
        self._factories: dict[str, ToolFactory] = {}
        for name, entry in self._entries.items():
            try:
                self._factories[name] = self._load(name, entry)
            except UsageError as error:
                raise self._build_error(name, error) from error

    def build_tools(self, state: ToolState, adds_rules: bool) -> list[Tool]:
        """Build the tools. With `adds_rules`, the rules in their tables are added to `state.rules`."""
        tools = list(self._object_tools)
        for name, factory in self._factories.items():
            try:
                table_tools = [_apply_config(tool, self._entries[name]) for tool in factory(state)]
            except Unavailable as reason:
                is_optional = getattr(self._entries[name].config, "optional", False)
                self.unavailable[name] = f"{OPTIONAL_PREFIX}{reason}" if is_optional else str(reason)
                continue
            except UsageError as error:
                raise self._build_error(name, error) from error
            if adds_rules:
                state.rules.allow += self._build_rules(name, "allow", table_tools)
                state.rules.deny += self._build_rules(name, "deny", table_tools)
            tools += table_tools
        own_names = {tool.name for tool in tools}
        return tools + [
            tool for tool in self._build_implied_tools(tools, state) if tool.name not in own_names
        ]

    def _build_implied_tools(self, tools: list[Tool], state: ToolState) -> Iterator[Tool]:
        """Yield the tools that have no table of their own."""
        if any(tool.is_builtin_shell for tool in tools):
            from reactcli.tools.builtin.shell import build_background_tools

            yield from build_background_tools(state.workspace)
        if self._skills:
            yield build_skill_tool(self._skills)

    def _build_rules(self, name: str, key: str, tools: list[Tool]) -> list[Rule]:
        try:
            return list(build_table_rules(name, getattr(self._entries[name].config, key), tools))
        except UsageError as error:
            raise self._file.build_error(("tools", name, key), str(error)) from None

    def build_flow(self, tools: list[Tool]) -> Flow:
        is_from_file = self._spec.start is None and self._spec.flow is None
        if is_from_file:
            flow = Flow.from_config(self._file.config.flow.start, self._file.config.flow.after)
            prefix = f"{self._file.find_origin('flow')}: "
        else:
            flow = Flow.from_config(self._spec.start, self._spec.flow)
            prefix = ""
        unavailable = dict(self.unavailable)
        for table, reason in self.unavailable.items():
            if isinstance(self._entries[table].config, McpToolConfig):  # its tool names are unknown
                unavailable |= {name: reason for name in flow.tool_names if name.startswith(f"{table}_")}
        flow.check_names([*(tool.name for tool in tools), *unavailable], prefix)
        for step in (flow.start, *flow.after.values()):
            if is_from_file and step.forced and step.tools and step.tools[0] in unavailable:
                name = step.tools[0]
                raise UsageError(f"{prefix}flow forces {name}, which is not available: {unavailable[name]}")
        return flow

    def build_environment(self, withholds_all_keys: bool) -> dict[str, str]:
        """Return the variables that a child process inherits.

        The user's own command may need the API key of a provider that the agent does not use. A command that
        the model writes gets none.
        """
        withheld = {*SECRET_VARIABLES, *self._spec.find_credential_variables(withholds_all_keys)}
        return {key: value for key, value in get_original_environ().items() if key not in withheld}

    def _build_error(self, name: str, error: UsageError) -> UsageError:
        return self._file.build_error(("tools", name), f"cannot be used: {error}")

    def _load(self, name: str, entry: ToolEntry) -> ToolFactory:
        if entry.agent:
            return _stateless([build_sub_agent_tool(name, entry.agent.config.description)])
        config = entry.config
        assert isinstance(config, ExecutableToolConfig)
        try:
            granted = self._context.environment.resolve_tool_env(config.env)
            if isinstance(config, McpToolConfig):
                return self._load_mcp(name, config, entry.directory, granted)
        except UsageError as error:  # a variable is not set
            if not (isinstance(config, McpToolConfig) and config.optional):
                raise
            self._skip_optional(name, error)
            return _stateless([])
        if isinstance(config, PythonToolConfig):
            return self._load_python(name, config, entry.directory, granted)
        if isinstance(config, CodeToolConfig):
            return lambda _: [build_code_tool(config)]
        if isinstance(config, CommandToolConfig):
            from reactcli.tools.sources.command import build_command_tool

            environment = ChildEnvironment(self.build_environment(withholds_all_keys=False), granted)
            variables = {variable: granted.get(variable) for variable in config.env}
            tool = build_command_tool(name, config, entry.directory, environment, variables)
            return _stateless([tool])
        return self._load_builtin(name, config, entry.root, granted)

    def _load_builtin(
        self, name: str, config: ExecutableToolConfig, root: Path | None, granted: dict[str, str]
    ) -> ToolFactory:
        environment = ChildEnvironment(self.build_environment(withholds_all_keys=True), granted)

        def build(state: ToolState) -> list[Tool]:
            context = BuiltinContext(
                config=config,
                root=root,
                get_variable=self._context.environment.get_trusted,
                environment=environment,
                shared=state.shared,
                file_versions=state.file_versions,
                rules=state.rules,
                protected_paths=self._protected_paths,
                workspace=state.workspace,
                get_sandbox=lambda: state.workspace.get_sandbox(self._sandbox),
                caches_documents=self._caches_documents,
            )
            return [build_builtin_tool(name, context)]

        return build

    def _load_python(
        self, name: str, config: PythonToolConfig, directory: Path, granted: dict[str, str]
    ) -> ToolFactory:
        for variable, value in granted.items():
            self._cleanup.enter_context(override_env_variable(variable, value))
        source = import_target(config.python, directory)
        if inspect.isclass(source):
            origins = {key: self._file.find_origin("tools", name, "args", key).parent for key in config.args}
            arguments = resolve_class_arguments(source, config.args, origins)
            return lambda state: build_instance_tools(source, arguments, name, state.thread)
        if config.args:
            raise UsageError(f"args are given to a class, and {config.python} is not one.")
        return _stateless(build_python_tools(source, name))

    def _load_mcp(
        self, name: str, config: McpToolConfig, directory: Path, granted: dict[str, str]
    ) -> ToolFactory:
        """Start the server without waiting for it, so that all servers start at the same time."""
        if not find_spec("mcp"):
            self.unavailable[name] = f"needs the extra `mcp`: {format_extra_command('mcp')}"
            return _stateless([])
        from reactcli.tools.sources.mcp.server import Server
        from reactcli.tools.sources.mcp.tools import ServerTools

        if not self.servers:
            self._cleanup.callback(self._close_servers)
        server = self.servers[name] = Server(name, config, directory, granted, self._context)
        server.start()
        server_tools = self._server_tools[name] = ServerTools(server, self._taken_names)

        @cache
        def wait_once() -> None:
            try:
                server.wait_until_started()
            except UsageError as error:
                if not config.optional:
                    raise UsageError(f"{error}\nWith optional = true, the agent starts without it.") from None
                self._skip_optional(name, error)
            else:
                server_tools.check_only_list()

        def build(_: ToolState) -> list[Tool]:
            wait_once()
            return server_tools.build_tools()

        return build

    def _skip_optional(self, name: str, error: UsageError) -> None:
        self.unavailable[name] = f"{OPTIONAL_PREFIX}{str(error).rstrip('.')}"
        self._context.warn(f"Going on without {name}: {error}")

    def _close_servers(self) -> None:
        wait([server.close() for server in self.servers.values()], SERVER_SHUTDOWN_SECONDS)

    def build_mcp_tools(self, rules: Rules) -> list[Tool]:
        """Return the tools that the servers offer now, and extend their tables' rules to any new ones."""
        tools = []
        for name, server in self.servers.items():
            entry = self._entries[name]
            table_tools = [_apply_config(tool, entry) for tool in self._server_tools[name].build_tools()]
            for known, patterns in ((rules.allow, server.config.allow), (rules.deny, server.config.deny)):
                known += [
                    rule for rule in build_rules_by_name(name, patterns, table_tools) if rule not in known
                ]
            if table_tools:
                self.unavailable.pop(name, None)
            tools += table_tools
        return tools


def _stateless(tools: list[Tool]) -> ToolFactory:
    """Return a factory for tools that every conversation can share."""
    return lambda _: tools


def _build_builtin_entry(name: str) -> ToolEntry:
    if name not in BUILTIN_CONFIGS:
        raise UsageError(f"{name!r} is not a built-in tool. {suggest(name, BUILTIN_CONFIGS)}")
    return ToolEntry(BUILTIN_CONFIGS[name].model_construct(), Path.cwd())


def _apply_config(tool: Tool, entry: ToolEntry) -> Tool:
    """Return the tool with the options that its table sets."""
    config = entry.config
    configured = replace(tool, version=lambda: tool.version() + compute_tool_version(entry))
    if config.timeout:
        configured = replace(configured, timeout=config.timeout)
    if config.approve:
        configured = replace(configured, needs_approval=config.approve == "ask")
    # Two programs at once would share one toolbox, so `run_code` always runs alone.
    assert isinstance(config, ExecutableToolConfig | AgentToolConfig)
    if config.parallel is not None and not isinstance(config, CodeToolConfig):
        configured = replace(configured, parallel=config.parallel)
    if isinstance(config, ExecutableToolConfig):
        if config.read_only is not None:
            configured = replace(configured, read_only=config.read_only)
        if config.side_effects is not None:
            configured = replace(configured, side_effects=config.side_effects)
        if config.polled is not None:
            configured = replace(configured, polled=config.polled)
    if config.description is not None:
        description = config.description
        if tool.kind in ("class", "module", "mcp"):  # several tools, which keep their own descriptions too
            description += f" {tool.spec.description}"
        configured = replace(configured, spec=replace(tool.spec, description=description.strip()))
    return configured
