"""Turns an agent's spec into tools. This is where the user's code is imported and their servers start."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reactcli.core.environment import lending, own_environment
from reactcli.core.errors import UsageError, suggest
from reactcli.core.install import command_for_extra
from reactcli.core.network import NETWORK_VARIABLES
from reactcli.guard.controls import Controls
from reactcli.guard.rules import Rule, Rules
from reactcli.guard.sandbox import Sandbox
from reactcli.guard.secrets import names_a_secret
from reactcli.spec.agentfile import Entry
from reactcli.spec.context import Context
from reactcli.spec.fingerprint import version_of
from reactcli.spec.format import BUILTIN_KEYS, CommandTool, JobKeys, McpTool, PythonTool
from reactcli.spec.settings import SECRETS
from reactcli.spec.skills import Skill
from reactcli.spec.spec import AgentSpec
from reactcli.tools.builtin import Supplies, Unavailable, make_builtin
from reactcli.tools.flow import Flow
from reactcli.tools.jobs import Worker
from reactcli.tools.ruling import rules_of_table
from reactcli.tools.sources.agent import agent_tool
from reactcli.tools.sources.importing import class_arguments, import_target, instance_tools
from reactcli.tools.sources.python import tools_from
from reactcli.tools.sources.skills import SKILL_TOOL, skill_tool
from reactcli.tools.tool import Tool


@dataclass(frozen=True)
class Common:
    """What one conversation's tools have in common."""

    worker: Worker
    rules: Rules
    shared: dict[str, Any] = field(default_factory=dict)


Maker = Callable[[Common], list[Tool]]  # gives an entry's tools


class Registry:
    """One agent's tools, loaded once. Each conversation gets them with fresh state."""

    def __init__(
        self,
        spec: AgentSpec,
        context: Context,
        cleanup: ExitStack,
        controls: Controls,
        sandbox: Sandbox | None,
        skills: dict[str, Skill],
    ) -> None:
        self._controls, self._sandbox, self._skills = controls, sandbox, skills
        self.unavailable: dict[str, str] = {}  # why each of these is not offered
        self._spec, self._file, self._cleanup = spec, spec.file, cleanup
        self._settings, self._warn = context.settings, context.warn
        self._objects = [
            tool for each in spec.extra_tools if not isinstance(each, str) for tool in tools_from(each)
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

    def tools(self, worker: Worker, rules: Rules) -> list[Tool]:
        """The file's rules are added to `rules`."""
        tools, common = list(self._objects), Common(worker, rules)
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
            tools.append(skill_tool(self._skills))
        return tools

    def _rules(self, name: str, key: str, tools: list[Tool]) -> list[Rule]:
        try:
            return list(rules_of_table(name, getattr(self._entries[name].keys, key), tools))
        except UsageError as error:
            raise self._file.error(("tools", name, key), str(error)) from None

    def flow(self, tools: list[Tool]) -> Flow:
        if self._spec.start is None and self._spec.flow is None:
            flow = Flow.of(self._file.keys.flow.start, self._file.keys.flow.after)
            where = f"{self._file.origin('flow')}: "
        else:
            flow, where = Flow.of(self._spec.start, self._spec.flow), ""
        flow.check_names([*(tool.name for tool in tools), *self.unavailable], where)
        for step in (flow.start, *flow.after.values()):
            if where and step.forced and step.tools and (reason := self.unavailable.get(step.tools[0])):
                raise UsageError(f"{where}flow forces {step.tools[0]}, which is not available: {reason}")
        return flow

    def _error(self, name: str, error: UsageError) -> UsageError:
        return self._file.error(("tools", name), f"cannot be used: {error}")

    def _load(self, name: str, entry: Entry) -> Maker:
        if entry.agent:
            return _always([agent_tool(name, entry.agent.keys.description)])
        keys = entry.keys
        assert isinstance(keys, JobKeys)
        granted = {variable: value for variable in keys.env if (value := self._variable(variable))}
        # The user's own command may need some other provider's key. A line that the model writes does not.
        withheld = {*SECRETS, *self._spec.key_variables(of_all=not isinstance(keys, CommandTool))}
        inherited = {key: value for key, value in own_environment().items() if key not in withheld}
        if self._sandbox:
            inherited = {key: value for key, value in inherited.items() if not names_a_secret(key)}
        if isinstance(keys, PythonTool):
            return self._python(name, keys, entry.folder, granted)
        if isinstance(keys, CommandTool):
            from reactcli.tools.sources.command import command_tool, injection_warning

            if warning := injection_warning(keys):
                self._warn(str(self._file.error(("tools", name, "command"), warning)))
            return _always([command_tool(name, keys, entry.folder, inherited | granted, self._sandbox)])
        if isinstance(keys, McpTool):
            return _always(self._mcp(name, keys, entry.folder, granted))

        def builtin(common: Common) -> list[Tool]:
            guards = (common.rules, self._controls, self._sandbox)
            supplies = Supplies(
                keys, entry.root, self._settings.get, inherited | granted, common.shared, *guards
            )
            return [make_builtin(name, supplies)]

        return builtin

    def _variable(self, name: str) -> str | None:
        """A setting that a tool is given. If it is a secret, it is masked from now on."""
        value = self._settings.get(name)
        if value and name not in SECRETS:  # those are masked already
            self._settings.secrets.add_variable(name, value)
        return value

    def _python(self, name: str, keys: PythonTool, folder: Path, granted: dict[str, str]) -> Maker:
        for variable, value in granted.items():
            self._cleanup.enter_context(lending(variable, value))
        source = import_target(keys.python, folder)
        if inspect.isclass(source):
            folders = {key: self._file.origin("tools", name, "args", key).parent for key in keys.args}
            arguments = class_arguments(source, keys.args, folders)
            return lambda common: instance_tools(source, arguments, name, common.worker)
        if keys.args:
            raise UsageError(f"args are given to a class, and {keys.python} is not one.")
        return _always(tools_from(source, name))

    def _mcp(self, name: str, keys: McpTool, folder: Path, granted: dict[str, str]) -> list[Tool]:
        if not find_spec("mcp"):
            self.unavailable[name] = f"needs the extra `mcp`: {command_for_extra('mcp')}"
            return []
        from reactcli.tools.sources.mcp import Server

        network = {key: value for key, value in own_environment().items() if key in NETWORK_VARIABLES}
        headers = self._settings.expand_headers(keys.headers)
        server = Server(keys.mcp, folder, network | granted, headers, self._settings.mask)
        self._cleanup.callback(server.close)
        return server.start(name, keys.only, self._taken_names)


def _always(tools: list[Tool]) -> Maker:
    """For tools that keep no state of a conversation."""
    return lambda _: tools


def _builtin_entry(name: str) -> Entry:
    if name not in BUILTIN_KEYS:
        raise UsageError(f"{name!r} is not a built-in tool. {suggest(name, BUILTIN_KEYS)}")
    return Entry(BUILTIN_KEYS[name].model_construct(), Path.cwd())


def _configured(tool: Tool, entry: Entry) -> Tool:
    keys = entry.keys
    changes: dict[str, Any] = {"version": lambda: tool.version() + version_of(entry)}
    if keys.timeout:
        changes["timeout"] = keys.timeout
    for name in ("parallel", "read_only", "polled"):
        if getattr(keys, name, None) is not None:
            changes[name] = getattr(keys, name)
    if keys.approve:
        changes["asks"] = keys.approve == "ask"
    if keys.description is not None:
        description = keys.description
        if tool.kind in ("class", "mcp"):  # one of many, which keeps its own words too
            description += f" {tool.spec.description}"
        changes["spec"] = replace(tool.spec, description=description.strip())
    return replace(tool, **changes)
