"""Imports what a `python` key names, and makes instances of its classes."""

import copy
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from reactcli.core.errors import Terminated, UsageError, suggest
from reactcli.core.files import digest
from reactcli.core.install import hint_for_import
from reactcli.core.messages import Json
from reactcli.tools.jobs import Job
from reactcli.tools.sources.python import tools_from
from reactcli.tools.tool import Tool
from reactcli.tools.workers import Worker

START_SECONDS = 600

_added: set[str] = set()  # to sys.path


def import_target(target: str, folder: Path) -> Any:
    """The object that "file.py:name" or "package.module:name" stands for."""
    module_name, _, attribute = target.strip().rpartition(":")
    found = _import(module_name, folder)
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = [each for each, value in vars(found).items() if callable(value) and each[0] != "_"]
            raise UsageError(f"{module_name} has no {part!r}. {suggest(part, public)}")
        found = getattr(found, part)
    return found


def _import(module_name: str, folder: Path) -> Any:
    path = None
    if module_name.endswith(".py"):
        path = folder / os.path.expanduser(module_name)
        folder = path.parent
        if not path.is_file():
            nearby = (each.name for each in folder.glob("*.py"))
            raise UsageError(f"there is no file {path}. {suggest(path.name, nearby)}")
    _search_in(folder.resolve())
    try:
        return _import_file(path) if path else importlib.import_module(module_name)
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f", line {lines[-1]}" if lines else ""
        problem = f"{module_name}{where} does not import: {type(error).__name__}: {error}"
        raise UsageError(f"{problem}\n{hint_for_import(error)}".strip()) from error


def _search_in(folder: Path) -> None:
    """Let imports find this folder's modules: after every package, and before another agent's folder."""
    if str(folder) not in sys.path:
        _added.add(str(folder))
    if str(folder) not in _added:
        return
    others = sorted(_added - {str(folder)})
    sys.path[:] = [*(entry for entry in sys.path if entry not in _added), str(folder), *others]
    for other in others:
        _forget_namesakes(Path(other), folder)


def _forget_namesakes(other: Path, folder: Path) -> None:
    """Python keeps one module of a name. Code that has imported the other folder's still holds that one."""
    clashing = set()
    for name, module in sys.modules.copy().items():
        stem = name.replace(".", "/")
        files = (f"{stem}.py", f"{stem}/__init__.py")
        is_others = getattr(module, "__file__", None) in [f"{other}/{file}" for file in files]
        if is_others and any((folder / file).is_file() for file in files):
            clashing.add(name.partition(".")[0])
    for name in list(sys.modules):
        if name.partition(".")[0] in clashing:
            del sys.modules[name]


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


def class_arguments(cls: type, args: Json, folders: dict[str, Path]) -> Json:
    """`args`, checked against the class. A Path among them is relative to its entry in `folders`."""
    if not args:
        return {}
    parameters = inspect.signature(cls).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    arguments = dict(args)
    for name, value in args.items():
        if name not in parameters and not takes_any:
            raise UsageError(f"args.{name} is not a parameter of {cls.__name__}. {suggest(name, parameters)}")
        is_path = name in parameters and re.search(r"\bPath\b", str(parameters[name].annotation))
        if is_path and isinstance(value, str):
            arguments[name] = folders[name] / os.path.expanduser(value)
    return arguments


def instance_tools(cls: type, arguments: Json, name: str, worker: Worker) -> list[Tool]:
    """The actions of a new instance, which is made on the thread that will run them."""
    tools: list[Tool] = []
    job = Job(lambda: tools.extend(tools_from(cls(**copy.deepcopy(arguments)), name)), START_SECONDS)
    worker.start(job)
    if not (job.wait() and job.ok):
        problem = f"{cls.__name__}() failed: {job.text or job.time_out()}"
        raise UsageError(f"{problem}\n{hint_for_import(job.error)}".strip()) from job.error
    return [replace(tool, kind="class", holds=list) for tool in tools]
