"""Finds, reads and checks tools.toml. Runs none of the code that it names."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn, ignore, suggest
from reactcli.core.files import bundled, user_folder
from reactcli.core.messages import Json
from reactcli.tools.builtin import BUILTINS
from reactcli.tools.flow import Flow

_TEXT, _TABLE, _SWITCH, _LIST = "text in quotes", "a table", "true or false", "a list of texts"
_POSITIVE, _PRICE, _CHOICE = "a number above 0", "a number", "a tool's name or a list of names"
_APPROVE, _COMMAND, _SERVER = (
    '"ask" or "never"',
    'a list such as ["wc", "-l"]',
    "a URL or a command as a list",
)
_FITS: dict[str, Callable[[Any], bool]] = {
    _TEXT: lambda value: isinstance(value, str),
    _TABLE: lambda value: isinstance(value, dict),
    _SWITCH: lambda value: isinstance(value, bool),
    _LIST: lambda value: isinstance(value, list) and all(isinstance(each, str) for each in value),
    _PRICE: lambda value: type(value) in (int, float) and value >= 0,
    _POSITIVE: lambda value: type(value) in (int, float) and value > 0,
    _APPROVE: lambda value: value in ("ask", "never"),
    _CHOICE: lambda value: isinstance(value, str) or _FITS[_LIST](value),
    _COMMAND: lambda value: _FITS[_LIST](value) and bool(value),
    _SERVER: lambda value: _FITS[_COMMAND](value) or str(value).startswith(("http://", "https://")),
}
_TOP = {"model": _TEXT, "system": _TEXT, "models": _TABLE, "tools": _TABLE, "flow": _TABLE}
_ANY_TOOL = {
    "approve": _APPROVE,
    "timeout": _POSITIVE,
    "description": _TEXT,
    "env": _LIST,
    "parallel": _SWITCH,
}
_SOURCES = {
    "python": {"python": _TEXT},
    "command": {"command": _COMMAND, "params": _TABLE},
    "mcp": {"mcp": _SERVER, "only": _LIST, "headers": _TABLE},
}


@dataclass(frozen=True)
class ToolsFile:
    path: Path | None = None
    text: str = ""
    data: Json = field(default_factory=dict)

    @property
    def is_bundled(self) -> bool:
        return self.path == bundled("tools.toml")

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    @property
    def tools(self) -> dict[str, Json]:
        return dict(self.data.get("tools", {}))

    @property
    def flow(self) -> Flow:
        flow = self.data.get("flow", {})
        return Flow.of(flow.get("start"), flow.get("after"))

    def resolve(self, written: str) -> Path:
        """Paths are relative to the file."""
        return Path(os.path.realpath(self.folder / os.path.expanduser(written)))

    def fail(self, key: str, problem: str) -> NoReturn:
        raise UsageError(f"{self.path}: {key} {problem}")


def source_of(entry: Json) -> str:
    return next((source for source in _SOURCES if source in entry), "builtin")


def find_tools_file() -> Path:
    candidates = [Path.cwd() / "tools.toml", user_folder("config") / "tools.toml"]
    return next((path for path in candidates if path.is_file()), bundled("tools.toml"))


def read_tools_file(path: Path, warn: Warn = ignore) -> ToolsFile:
    path = path.expanduser().absolute()
    text = read_lines_as_lf(path, warn)
    try:
        file = ToolsFile(path, text, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_toml_hint(text, str(error))}") from None
    _check_table(file, "", file.data, _TOP)
    for name, entry in _members(file, "tools", file.tools):
        _check_tool(file, name, entry)
    for name, entry in _members(file, "models", file.data.get("models", {})):
        _check_table(file, f"models.{name}.", entry, {"context": _POSITIVE, "price": _TABLE})
        _check_table(
            file, f"models.{name}.price.", entry.get("price", {}), {"input": _PRICE, "output": _PRICE}
        )
    flow = file.data.get("flow", {})
    _check_table(file, "flow.", flow, {"start": _CHOICE, "after": _TABLE})
    _check_table(file, "flow.after.", flow.get("after", {}), dict.fromkeys(flow.get("after", {}), _CHOICE))
    return file


def _toml_hint(text: str, complaint: str) -> str:
    number = re.search(r"line (\d+)", complaint)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if re.search("[“”‘’]", line):
        return ' That line has curly quotes; use straight ones (").'
    if re.search("[\xa0\u200b\ufeff]", line):
        return " That line has an invisible or non-breaking space; type it again."
    return " Write a path with / or in 'single quotes'." if "\\" in line else ""


def _members(file: ToolsFile, key: str, table: Json) -> list[tuple[str, Json]]:
    _check_table(file, f"{key}.", table, dict.fromkeys(table, _TABLE))
    return list(table.items())


def _check_table(file: ToolsFile, prefix: str, table: Json, shape: dict[str, str]) -> None:
    for key, value in table.items():
        if key not in shape:
            hint = "Put it above the first table." if key in ("model", "system") else suggest(key, shape)
            file.fail(prefix + key, f"is not a known key. {hint}")
        if not _FITS[shape[key]](value):
            file.fail(prefix + key, f"must be {shape[key]}, not {_shown(value)}.")


def _check_tool(file: ToolsFile, name: str, entry: Json) -> None:
    key, source = f"tools.{name}", source_of(entry)
    if len(both := [each for each in _SOURCES if each in entry]) > 1:
        file.fail(key, f"has both {both[0]} and {both[1]}; a tool has one source.")
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        file.fail(key, "is not a usable name: use up to 64 of A-Z, a-z, 0-9, _ and -.")
    if source != "builtin":
        shape = _SOURCES[source]
    elif name in BUILTINS:
        shape = {
            setting: _SWITCH if kind is bool else _TEXT for setting, kind in BUILTINS[name].settings.items()
        }
    else:
        every = {key: kind for keys in _SOURCES.values() for key, kind in keys.items()}
        _check_table(file, f"{key}.", entry, _ANY_TOOL | every | {"root": _TEXT, "base_url": _TEXT})
        file.fail(key, f"has no python, command or mcp key, and is no built-in. {suggest(name, BUILTINS)}")
    _check_table(file, f"{key}.", entry, _ANY_TOOL | shape)
    _check_table(
        file, f"{key}.headers.", entry.get("headers", {}), dict.fromkeys(entry.get("headers", {}), _TEXT)
    )
    _members(file, f"{key}.params", entry.get("params", {}))
    if source == "python" and not re.fullmatch(r".+:[\w.]+", entry["python"].strip()):
        file.fail(f"{key}.python", 'must look like "file.py:name" or "package.module:name".')


def _shown(value: Any) -> str:
    return "a table" if isinstance(value, dict) else repr(value)[:60]
