"""Turns an agent's spec into tools. This is where the user's code is imported and their servers start."""

import inspect
from collections.abc import Callable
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
from reactcli.guard.secrets import sanitize_environment
from reactcli.spec.agentfile import ToolEntry
from reactcli.spec.config import (
    BUILTIN_CONFIGS,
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
from reactcli.tools.code.tool import code_tool
from reactcli.tools.flow import Flow
from reactcli.tools.rule_validation import build_rules_by_name, build_table_rules
from reactcli.tools.sources.agent import agent_tool
from reactcli.tools.sources.importer import build_instance_tools, import_target, resolve_class_arguments
from reactcli.tools.sources.python import build_python_tools
from reactcli.tools.sources.skills import SKILL_TOOL, build_skill_tool
from reactcli.tools.tool import Tool
from reactcli.tools.workers import Worker

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.tools.sources.mcp.server import Server
    from reactcli.tools.sources.mcp.tools import ServerTools

STOP_SECONDS = 6  # for the MCP servers to end


@dataclass(frozen=True)
class Common:
    """What one conversation's tools have in common."""

    worker: Worker
    rules: Rules
    file_versions: FileVersions
    shared: dict[str, Any] = field(default_factory=dict)


Maker = Callable[[Common], list[Tool]]  # gives an entry's tools


class Registry:
    """One agent's tools, loaded once. Each conversation gets them with fresh state."""

    def __init__(
        self,
        spec: AgentSpec,
        context: AgentContext,
        cleanup: ExitStack,
        controls: ProtectedPaths,
        sandbox: "Sandbox | None",
        skills: dict[str, Skill],
        caches_documents: bool,
    ) -> None:
        self._caches_documents = caches_documents
        self._controls, self._sandbox, self._skills = controls, sandbox, skills
        self.unavailable: dict[str, str] = {}  # why each of these is not offered
        self._spec, self._file, self._cleanup = spec, spec.file, cleanup
        self._context, self._settings, self._warn = context, context.environment, context.warn
        self.servers: dict[str, Server] = {}
        self._of_servers: dict[str, ServerTools] = {}
        self._objects = [
            tool
            for each in spec.extra_tools
            if not isinstance(each, str)
            for tool in build_python_tools(each)
        ]
        named = {name: _builtin_entry(name) for name in spec.extra_tools if isinstance(name, str)}
        self._entries = named | spec.file.entries
        self._taken_names = set(self._entries)
        self._makers: dict[str, Maker] = {}
        for name, entry in self._entries.items():
            try:
                self._makers[name] = self._load(name, entry)
            except UsageError as error:
                raise self._error(name, error) from error

    def tools(self, worker: Worker, rules: Rules, file_versions: FileVersions) -> list[Tool]:
        """The file's rules are added to `rules`."""
        tools, common = list(self._objects), Common(worker, rules, file_versions)
        for name, make in self._makers.items():
            try:
                made = [_configured(tool, self._entries[name]) for tool in make(common)]
            except Unavailable as reason:
                self.unavailable[name] = str(reason)
                continue
            except UsageError as error:
                raise self._error(name, error) from error
            rules.allow += self._rules(name, "allow", made)
            rules.deny += self._rules(name, "deny", made)
            tools += made
        if self._skills and all(tool.name != SKILL_TOOL for tool in tools):
            tools.append(build_skill_tool(self._skills))
        return tools

    def _rules(self, name: str, key: str, tools: list[Tool]) -> list[Rule]:
        try:
            return list(build_table_rules(name, getattr(self._entries[name].config, key), tools))
        except UsageError as error:
            raise self._file.build_error(("tools", name, key), str(error)) from None

    def flow(self, tools: list[Tool]) -> Flow:
        if self._spec.start is None and self._spec.flow is None:
            flow = Flow.from_config(self._file.config.flow.start, self._file.config.flow.after)
            where = f"{self._file.find_origin('flow')}: "
        else:
            flow, where = Flow.from_config(self._spec.start, self._spec.flow), ""
        unavailable = dict(self.unavailable)
        for table, reason in self.unavailable.items():
            if isinstance(self._entries[table].config, McpToolConfig):  # which tools it has cannot be told
                unavailable |= {name: reason for name in flow.tool_names if name.startswith(f"{table}_")}
        flow.check_names([*(tool.name for tool in tools), *unavailable], where)
        for step in (flow.start, *flow.after.values()):
            if where and step.forced and step.tools and (why := unavailable.get(step.tools[0])):
                raise UsageError(f"{where}flow forces {step.tools[0]}, which is not available: {why}")
        return flow

    def _error(self, name: str, error: UsageError) -> UsageError:
        return self._file.build_error(("tools", name), f"cannot be used: {error}")

    def _load(self, name: str, entry: ToolEntry) -> Maker:
        if entry.agent:
            return _always([agent_tool(name, entry.agent.config.description)])
        keys = entry.config
        assert isinstance(keys, ExecutableToolConfig)
        try:
            granted = self._settings.resolve_tool_env(keys.env)
            if isinstance(keys, McpToolConfig):
                return self._mcp(name, keys, entry.directory, granted)
        except UsageError as error:  # a variable is not set
            if not getattr(keys, "optional", False):
                raise
            self._go_without(name, error)
            return _always([])
        # The user's own command may need some other provider's key. A line that the model writes does not.
        withheld = {
            *SECRET_VARIABLES,
            *self._spec.find_credential_variables(include_unused=not isinstance(keys, CommandToolConfig)),
        }
        inherited = {key: value for key, value in get_original_environ().items() if key not in withheld}
        if self._sandbox:
            inherited = sanitize_environment(inherited)
        if isinstance(keys, PythonToolConfig):
            return self._python(name, keys, entry.directory, granted)
        if isinstance(keys, CommandToolConfig):
            from reactcli.tools.sources.command import build_command_tool

            variables = {each: granted.get(each) for each in keys.env}
            return _always(
                [
                    build_command_tool(
                        name, keys, entry.directory, inherited | granted, variables, self._sandbox
                    )
                ]
            )
        if isinstance(keys, CodeToolConfig):
            return lambda _: [code_tool(keys)]

        def builtin(common: Common) -> list[Tool]:
            guards = (common.file_versions, common.rules, self._controls, self._sandbox)
            supplies = BuiltinContext(
                keys,
                entry.root,
                self._settings.get_trusted,
                inherited | granted,
                common.shared,
                *guards,
                self._caches_documents,
            )
            return [build_builtin_tool(name, supplies)]

        return builtin

    def _python(self, name: str, keys: PythonToolConfig, folder: Path, granted: dict[str, str]) -> Maker:
        for variable, value in granted.items():
            self._cleanup.enter_context(override_env_variable(variable, value))
        source = import_target(keys.python, folder)
        if inspect.isclass(source):
            folders = {key: self._file.find_origin("tools", name, "args", key).parent for key in keys.args}
            arguments = resolve_class_arguments(source, keys.args, folders)
            return lambda common: build_instance_tools(source, arguments, name, common.worker)
        if keys.args:
            raise UsageError(f"args are given to a class, and {keys.python} is not one.")
        return _always(build_python_tools(source, name))

    def _mcp(self, name: str, keys: McpToolConfig, folder: Path, granted: dict[str, str]) -> Maker:
        """The server is only set going here, so that all of them start side by side."""
        if not find_spec("mcp"):
            self.unavailable[name] = f"needs the extra `mcp`: {format_extra_command('mcp')}"
            return _always([])
        from reactcli.tools.sources.mcp.server import Server
        from reactcli.tools.sources.mcp.tools import ServerTools

        if not self.servers:
            self._cleanup.callback(self._close_servers)
        server = self.servers[name] = Server(name, keys, folder, granted, self._context)
        server.start()
        own = self._of_servers[name] = ServerTools(server, self._taken_names)

        @cache
        def wait_once() -> None:
            try:
                server.wait_until_started()
            except UsageError as error:
                if not keys.optional:
                    raise UsageError(f"{error}\nWith optional = true, the agent starts without it.") from None
                self._go_without(name, error)
            else:
                own.check_only_list()

        def tools(_: Common) -> list[Tool]:
            wait_once()
            return own.build_tools()

        return tools

    def _go_without(self, name: str, error: UsageError) -> None:
        self.unavailable[name] = f"is optional, and {str(error).rstrip('.')}"
        self._warn(f"Going on without {name}: {error}")

    def _close_servers(self) -> None:
        wait([server.close() for server in self.servers.values()], STOP_SECONDS)

    def server_tools(self, rules: Rules) -> list[Tool]:
        """Those that the servers offer now. A table's rules are extended to the new ones."""
        tools = []
        for name, server in self.servers.items():
            made = [_configured(tool, self._entries[name]) for tool in self._of_servers[name].build_tools()]
            for known, patterns in ((rules.allow, server.config.allow), (rules.deny, server.config.deny)):
                known += [rule for rule in build_rules_by_name(name, patterns, made) if rule not in known]
            if made:
                self.unavailable.pop(name, None)
            tools += made
        return tools


def _always(tools: list[Tool]) -> Maker:
    """For tools that keep no state of a conversation."""
    return lambda _: tools


def _builtin_entry(name: str) -> ToolEntry:
    if name not in BUILTIN_CONFIGS:
        raise UsageError(f"{name!r} is not a built-in tool. {suggest(name, BUILTIN_CONFIGS)}")
    return ToolEntry(BUILTIN_CONFIGS[name].model_construct(), Path.cwd())


def _configured(tool: Tool, entry: ToolEntry) -> Tool:
    keys = entry.config
    changes: dict[str, Any] = {"version": lambda: tool.version() + compute_tool_version(entry)}
    if keys.timeout:
        changes["timeout"] = keys.timeout
    for name in ("parallel", "read_only", "polled"):
        if getattr(keys, name, None) is not None:
            changes[name] = getattr(keys, name)
    if keys.approve:
        changes["needs_approval"] = keys.approve == "ask"
    if keys.description is not None:
        description = keys.description
        if tool.kind in ("class", "mcp"):  # one of many, which keeps its own words too
            description += f" {tool.spec.description}"
        changes["spec"] = replace(tool.spec, description=description.strip())
    return replace(tool, **changes)
