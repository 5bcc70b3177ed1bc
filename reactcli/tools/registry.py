"""Turns an agent's spec into tools. This is where the user's code is imported and their servers start."""

import inspect
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reactcli.core.environment import lending, own_environment
from reactcli.core.errors import UsageError, suggest
from reactcli.core.install import command_for_extra
from reactcli.spec.agentfile import Entry
from reactcli.spec.context import Context
from reactcli.spec.format import BUILTIN_KEYS, CommandTool, JobKeys, McpTool, PythonTool, ToolKeys
from reactcli.spec.settings import SECRETS
from reactcli.spec.spec import AgentSpec
from reactcli.tools.builtin import Supplies, Unavailable, make_builtin
from reactcli.tools.flow import Flow
from reactcli.tools.jobs import Worker
from reactcli.tools.sources.agent import agent_tool
from reactcli.tools.sources.importing import class_arguments, import_target, instance_tools
from reactcli.tools.sources.python import tools_from
from reactcli.tools.tool import Tool

# Gives an entry's tools for one conversation, from that conversation's thread and shared state.
Maker = Callable[[Worker, dict[str, Any]], list[Tool]]


class Registry:
    """One agent's tools, loaded once. Each conversation gets them with fresh state."""

    def __init__(self, spec: AgentSpec, context: Context, cleanup: ExitStack) -> None:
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

    def tools(self, worker: Worker) -> list[Tool]:
        tools = list(self._objects)
        shared: dict[str, Any] = {}
        for name, make in self._makers.items():
            try:
                tools += [_configured(tool, self._entries[name].keys) for tool in make(worker, shared)]
            except Unavailable as reason:
                self.unavailable[name] = str(reason)
            except UsageError as error:
                raise self._error(name, error) from error
        return tools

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
        inherited = {key: value for key, value in own_environment().items() if key not in SECRETS}
        if isinstance(keys, PythonTool):
            return self._python(name, keys, entry.folder, granted)
        if isinstance(keys, CommandTool):
            from reactcli.tools.sources.command import command_tool, injection_warning

            if warning := injection_warning(keys):
                self._warn(str(self._file.error(("tools", name, "command"), warning)))
            return _always([command_tool(name, keys, entry.folder, inherited | granted)])
        if isinstance(keys, McpTool):
            return _always(self._mcp(name, keys, entry.folder, granted))
        return lambda _, shared: [
            make_builtin(name, Supplies(keys, entry.root, self._settings.get, inherited | granted, shared))
        ]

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
            return lambda worker, _: instance_tools(source, arguments, name, worker)
        if keys.args:
            raise UsageError(f"args are given to a class, and {keys.python} is not one.")
        return _always(tools_from(source, name))

    def _mcp(self, name: str, keys: McpTool, folder: Path, granted: dict[str, str]) -> list[Tool]:
        if not find_spec("mcp"):
            self.unavailable[name] = f"needs the extra `mcp`: {command_for_extra('mcp')}"
            return []
        from reactcli.tools.sources.mcp import Server

        def expand(match: re.Match[str]) -> str:
            if (value := self._variable(match[1])) is None:
                raise UsageError(f"{match[1]} is not set in {' or '.join(self._settings.places)}.")
            return value

        headers = {key: re.sub(r"\$\{(\w+)\}", expand, text) for key, text in keys.headers.items()}
        for key, value in headers.items():
            self._settings.secrets.add_variable(key, value)
        server = Server(keys.mcp, folder, granted, headers, self._settings.mask)
        self._cleanup.callback(server.close)
        return server.start(name, keys.only, self._taken_names)


def _always(tools: list[Tool]) -> Maker:
    """For tools that keep no state of a conversation."""
    return lambda _worker, _shared: tools


def _builtin_entry(name: str) -> Entry:
    if name not in BUILTIN_KEYS:
        raise UsageError(f"{name!r} is not a built-in tool. {suggest(name, BUILTIN_KEYS)}")
    return Entry(BUILTIN_KEYS[name].model_construct(), Path.cwd())


def _configured(tool: Tool, keys: ToolKeys) -> Tool:
    changes: dict[str, Any] = {}
    if keys.timeout:
        changes["timeout"] = keys.timeout
    if isinstance(keys, JobKeys) and keys.parallel is not None:
        changes["parallel"] = keys.parallel
    if keys.approve:
        changes["asks"] = keys.approve == "ask"
    if keys.description is not None:
        description = keys.description
        if tool.kind in ("class", "mcp"):  # one of many, which keeps its own words too
            description += f" {tool.spec.description}"
        changes["spec"] = replace(tool.spec, description=description.strip())
    return replace(tool, **changes)
