"""Imports the object that a table's `python` key names, and instantiates it if it is a class."""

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

from reactcli.core.deadline import Deadline
from reactcli.core.errors import Terminated, UsageError, suggest
from reactcli.core.files import hash_text
from reactcli.core.install import format_import_hint
from reactcli.core.messages import Json
from reactcli.spec.validation import split_python_target
from reactcli.tools.execution import ToolExecution
from reactcli.tools.sources.python import build_python_tools, no_connections
from reactcli.tools.threads import ToolThread
from reactcli.tools.tool import Tool

CONSTRUCTOR_TIMEOUT = 600  # seconds

_added_paths: set[str] = set()  # The directories that this module has added to sys.path.


def import_target(target: str, directory: Path) -> Any:
    """Import and return the object named by "file.py:name" or "package.module:name", or a module."""
    module_name, attribute = split_python_target(target)
    target_object = _import(module_name, directory)
    if not attribute:
        return target_object
    for part in attribute.split("."):
        if not hasattr(target_object, part):
            public = [
                name for name, value in vars(target_object).items() if callable(value) and name[0] != "_"
            ]
            raise UsageError(f"{module_name} has no {part!r}. {suggest(part, public)}")
        target_object = getattr(target_object, part)
    return target_object


def _import(module_name: str, directory: Path) -> Any:
    path = None
    if module_name.endswith(".py"):
        path = directory / os.path.expanduser(module_name)
        directory = path.parent
        if not path.is_file():
            nearby = (file.name for file in directory.glob("*.py"))
            raise UsageError(f"there is no file {path}. {suggest(path.name, nearby)}")
    _add_to_sys_path(directory.resolve())
    try:
        return _import_file(path) if path else importlib.import_module(module_name)
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        location = f", line {lines[-1]}" if lines else ""
        message = f"{module_name}{location} does not import: {type(error).__name__}: {error}"
        raise UsageError(f"{message}\n{format_import_hint(error)}".strip()) from error


def _add_to_sys_path(directory: Path) -> None:
    """Put a directory on sys.path, after the installed packages and before other agents' directories."""
    if str(directory) not in sys.path:
        _added_paths.add(str(directory))
    if str(directory) not in _added_paths:
        return
    others = sorted(_added_paths - {str(directory)})
    sys.path[:] = [*(entry for entry in sys.path if entry not in _added_paths), str(directory), *others]
    for other in others:
        _unload_clashing_modules(Path(other), directory)


def _unload_clashing_modules(other: Path, directory: Path) -> None:
    """Remove from sys.modules the modules from `other` whose names also exist in `directory`.

    Python caches one module for each name. Code that has already imported a removed module keeps using it.
    """
    clashing = set()
    for name, module in sys.modules.copy().items():
        stem = name.replace(".", "/")
        files = (f"{stem}.py", f"{stem}/__init__.py")
        is_from_other = getattr(module, "__file__", None) in [f"{other}/{file}" for file in files]
        if is_from_other and any((directory / file).is_file() for file in files):
            clashing.add(name.partition(".")[0])
    for name in list(sys.modules):
        if name.partition(".")[0] in clashing:
            del sys.modules[name]


def _import_file(path: Path) -> Any:
    name = f"{path.stem}_{hash_text(str(path.resolve()))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            # Compile the source that the user trusted, and never load cached bytecode.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def resolve_class_arguments(cls: type, args: Json, directories: dict[str, Path]) -> Json:
    """Check a table's `args` against the class, and return the arguments for its constructor.

    An argument annotated as a Path is resolved against its entry in `directories`.
    """
    if not args:
        return {}
    parameters = inspect.signature(cls).parameters
    accepts_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    arguments = dict(args)
    for name, value in args.items():
        if name not in parameters and not accepts_any_keyword:
            raise UsageError(f"args.{name} is not a parameter of {cls.__name__}. {suggest(name, parameters)}")
        is_path = name in parameters and re.search(r"\bPath\b", str(parameters[name].annotation))
        if is_path and isinstance(value, str):
            arguments[name] = directories[name] / os.path.expanduser(value)
    return arguments


def build_instance_tools(cls: type, arguments: Json, name: str, thread: ToolThread) -> list[Tool]:
    """Instantiate the class on the thread that will run its actions, and return them as tools."""
    tools: list[Tool] = []

    def instantiate() -> None:
        instance = cls(**copy.deepcopy(arguments))
        tools.extend(build_python_tools(instance, name))

    execution = ToolExecution(instantiate, CONSTRUCTOR_TIMEOUT)
    thread.start(execution)
    while not execution.wait(Deadline()):
        pass
    if not execution.ok:
        message = f"{cls.__name__}() failed: {execution.text or execution.time_out()}"
        raise UsageError(f"{message}\n{format_import_hint(execution.error)}".strip()) from execution.error
    return [replace(tool, kind="class", sqlite_connections=no_connections) for tool in tools]
