"""Turns a checked tools.toml into tools. This is where its code is imported and its servers start."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from reactcli.core.errors import UsageError, suggest
from reactcli.core.files import digest
from reactcli.core.messages import Json
from reactcli.spec.settings import SECRETS, Settings
from reactcli.spec.toolsfile import ToolsFile, source_of
from reactcli.tools.builtin import BUILTINS, Context, Unavailable
from reactcli.tools.flow import Flow
from reactcli.tools.jobs import Job, Worker
from reactcli.tools.sources.python import tools_from
from reactcli.tools.tool import Tool

# Gives an entry's tools for one conversation, from that conversation's thread and shared state.
Maker = Callable[[Worker, dict[str, Any]], list[Tool]]


class Registry:
    def __init__(self, file: ToolsFile, settings: Settings) -> None:
        self.file = file
        self.unavailable: dict[str, str] = {}  # why each of these is not offered
        self._settings = settings
        # Copied before any Python tool has its own variables exported.
        self._inherited = {key: value for key, value in os.environ.items() if key not in SECRETS}
        self._servers = ExitStack()
        self._server_tools: set[str] = set(file.tools)
        try:
            self._makers = {name: self._load(name, entry) for name, entry in file.tools.items()}
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._servers.close()

    def tools(self, worker: Worker) -> list[Tool]:
        """With fresh state."""
        tools: list[Tool] = []
        shared: dict[str, Any] = {}
        for name, make in self._makers.items():
            try:
                tools += [_configured(tool, self.file.tools[name]) for tool in make(worker, shared)]
            except Unavailable as reason:
                self.unavailable[name] = str(reason)
            except UsageError as error:
                self.file.fail(f"tools.{name}:", str(error))
        return tools

    def flow(self, tools: list[Tool]) -> Flow:
        flow = self.file.flow
        flow.check_names([*(tool.name for tool in tools), *self.unavailable], f"{self.file.path}: ")
        for step in (flow.start, *flow.after.values()):
            if step.forced and step.tools and (reason := self.unavailable.get(step.tools[0])):
                self.file.fail("flow", f"forces {step.tools[0]}, which is not available: {reason}")
        return flow

    def _load(self, name: str, entry: Json) -> Maker:
        granted = {key: value for key in entry.get("env", ()) if (value := self._settings.get(key))}
        environment = self._inherited | granted
        try:
            match source_of(entry):
                case "python":
                    os.environ.update(granted)
                    return self._python(name, entry["python"].strip())
                case "command":
                    from reactcli.tools.sources.command import command_tool

                    tools = [command_tool(name, entry, self.file.folder, environment)]
                case "mcp":
                    tools = self._mcp(name, entry, granted)
                case _:
                    given = entry | ({"root": self.file.resolve(entry["root"])} if "root" in entry else {})
                    context = Context(given, self._settings.get, environment)
                    return lambda _, shared: [BUILTINS[name].make(name, replace(context, shared=shared))]
        except UsageError as error:
            self.file.fail(f"tools.{name}:", str(error))
        return lambda _worker, _shared: tools

    def _python(self, name: str, target: str) -> Maker:
        source = _import(target, self.file.folder)
        if inspect.isclass(source):
            return lambda worker, _: _instantiate(source, name, worker)
        tools = tools_from(source, name)
        return lambda _worker, _shared: tools

    def _mcp(self, name: str, entry: Json, granted: dict[str, str]) -> list[Tool]:
        if not importlib.util.find_spec("mcp"):
            self.unavailable[name] = "needs the extra `mcp`: pip install '.[mcp]'"
            return []
        from reactcli.tools.sources.mcp import Server

        def expand(match: re.Match[str]) -> str:
            if (value := self._settings.get(match[1])) is None:
                raise UsageError(f"{match[1]} is not set in {' or '.join(self._settings.places)}.")
            return value

        headers = {
            key: re.sub(r"\$\{(\w+)\}", expand, text) for key, text in entry.get("headers", {}).items()
        }
        server = Server(entry["mcp"], self.file.folder, granted, headers, self._settings.mask)
        self._servers.callback(server.close)
        return server.start(name, entry.get("only"), self._server_tools)


def _configured(tool: Tool, entry: Json) -> Tool:
    changes: Json = {key: entry[key] for key in ("timeout", "parallel") if key in entry}
    if "approve" in entry:
        changes["asks"] = entry["approve"] == "ask"
    if "description" in entry:
        is_one_of_many = tool.kind in ("class", "mcp")
        text = f"{entry['description']} {tool.spec.description if is_one_of_many else ''}".strip()
        changes["spec"] = replace(tool.spec, description=text)
    return replace(tool, **changes)


def _instantiate(cls: type, name: str, worker: Worker) -> list[Tool]:
    """On the thread that will run its actions."""
    tools: list[Tool] = []
    job = Job(lambda: tools.extend(tools_from(cls(), name)), timeout=600)
    worker.start(job)
    if not (job.wait() and job.ok):
        raise UsageError(f"{cls.__name__}() failed: {job.text or job.time_out()}")
    return [replace(tool, kind="class", holds=list) for tool in tools]


def _import(target: str, folder: Path) -> Any:
    module_name, _, attribute = target.rpartition(":")
    path = folder / os.path.expanduser(module_name) if module_name.endswith(".py") else None
    if path and not path.is_file():
        raise UsageError(
            f"there is no file {path}. {suggest(path.name, (p.name for p in path.parent.glob('*.py')))}"
        )
    if (home := str(path.parent if path else folder)) not in sys.path:
        sys.path.append(home)  # last, so that a project's files never shadow a package
    try:
        found: Any = _import_file(path) if path else importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise UsageError(f"{module_name}{where} does not import: {type(error).__name__}: {error}") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = [each for each, value in vars(found).items() if callable(value) and each[0] != "_"]
            raise UsageError(f"{module_name} has no {part!r}. {suggest(part, public)}")
        found = getattr(found, part)
    return found


def _import_file(path: Path) -> Any:
    name = f"{path.stem}_{digest(str(path.resolve()))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            # From the source that was trusted, never from bytecode beside it.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
