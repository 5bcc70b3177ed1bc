"""Turns the MCP settings of other programs into tables for tools.toml."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import json5
import tomli_w

from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import Json, parse_json
from reactcli.guard.secrets import is_secret_variable
from reactcli.spec.format import BUILTIN_KEYS

MOST_WITH_COMMENTS = 500_000  # characters. The reader of such JSON is slow

_LISTS = ("mcpServers", "servers", "context_servers", "mcp_servers", "mcp")
_ADDRESSES = ("url", "serverUrl", "httpUrl")
_READ = {"command", "args", "env", "environment", "headers", "type", "transport", "transportType", "source"}
_READ |= {*_ADDRESSES, "disabled", "enabled", "description", "name"}
_FOREIGN_VARIABLE = re.compile(r"\$\{(?:input:(?P<input>[^}]+)|(?:env:)?(?P<own>\w+)(?::-[^}]*)?)\}")


def as_tables(text: str, source: str, warn: Warn) -> str:
    """A secret is left out, and stands as a variable. Whatever else is left out is named in a warning."""
    tables: Json = {}
    for own_name, entry in _servers(_parsed(text, source), source).items():
        name = _free_name(own_name, tables)
        try:
            tables[name] = _Table(name, entry, warn).keys
        except ValueError as fault:
            warn(f"Left out {own_name}: {fault}.")
    if not tables:
        raise UsageError(f"{source} holds no MCP server that can be used.")
    # The first empty line keeps a table apart from the last line of a file that this is appended to.
    return "\n" + tomli_w.dumps({"tools": tables}).rstrip()


def _parsed(text: str, source: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        fault = error
    try:
        if len(text) <= MOST_WITH_COMMENTS:
            return json5.loads(text)  # editors allow comments, and a comma at the end
    except ValueError as error:
        fault = ValueError(str(error).replace("<string>:", "line "))
    except RecursionError:
        pass
    raise UsageError(f"{source} is not JSON: {fault}.")


def _servers(data: Any, source: str) -> Json:
    if not isinstance(data, dict):
        raise UsageError(f"{source} is not a JSON object with mcpServers in it.")
    for key in _LISTS:
        if isinstance(data.get(key), dict):
            return _servers(data[key], source) if "servers" in data[key] else dict(data[key])
    found = {name: each for name, each in data.items() if isinstance(each, dict)}
    return {name: each for name, each in found.items() if each.keys() & {"command", *_ADDRESSES}}


def _free_name(name: str, taken: Json) -> str:
    name = re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")[:40] or "server"
    while name in taken or name in BUILTIN_KEYS:
        name += "_mcp"
    return name


class _Table:
    """One server's. Raises ValueError."""

    def __init__(self, name: str, entry: Any, warn: Warn) -> None:
        if not isinstance(entry, dict):
            raise ValueError("it is not an object")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            raise ValueError("it is disabled")
        if isinstance(entry.get("command"), dict):  # Zed's older form
            entry = {**entry, **entry["command"], "command": entry["command"].get("path")}
        self._name, self._warn = name, warn
        self.keys: Json = {"mcp": self._target(entry)}
        for key, values in (
            ("env", entry.get("env") or entry.get("environment")),
            ("headers", entry.get("headers")),
        ):
            if not isinstance(values, dict | None):
                raise ValueError(f"its {key} is not an object")
            if values:
                self.keys[key] = dict(self._without_secrets(values, key))
        if others := sorted(key for key in entry.keys() - _READ - {"path"} if entry[key]):
            warn(f"{name}: {', '.join(others)} has no place in a table, and is left out.")

    def _target(self, entry: Json) -> str | list[str]:
        command, arguments = entry.get("command"), entry.get("args") or []
        target: Any = next(filter(None, map(entry.get, _ADDRESSES)), None)
        if command and isinstance(command, str | list) and isinstance(arguments, list):
            if isinstance(command, str):
                is_a_line = not arguments and re.match(r"[\w.-]+ ", command)
                command = shlex.split(command) if is_a_line else [command]
            target = [str(part).replace("${workspaceFolder}", ".") for part in (*command, *arguments)]
        elif not (isinstance(target, str) and re.match("https?://", target)):
            raise ValueError("it has no command, and no http or https address")
        if "${" in str(target):
            self._warn(
                f"{self._name}: variables are not filled in in a command or an address. Write them out."
            )
        if _holds_a_secret(target):
            self._warn(f"{self._name}: its command or address seems to hold a secret. Do not commit that.")
        return target  # type: ignore[no-any-return]

    def _without_secrets(self, values: Json, key: str) -> Iterator[tuple[str, str]]:
        for name, value in values.items():
            text = str(value).lower() if isinstance(value, bool) else str("" if value is None else value)
            text = _FOREIGN_VARIABLE.sub(_as_our_variable, text)
            if text and "${" not in text and is_secret_variable(name, text):
                variable = _variable(name if key == "env" else f"{self._name}_{name}")
                scheme = "".join(re.findall(r"^(?:Bearer|Basic|Token) ", text))
                self._warn(f"{self._name}: {name} is a secret, and is not copied. Set {variable} in .env.")
                text = f"{scheme}${{{variable}}}"
            yield name, text


def _holds_a_secret(target: str | list[str]) -> bool:
    """As in `--api-key X`, `?token=X` or a password in an address."""
    parts = [target] if isinstance(target, str) else target
    pairs = [(flag, value) for flag, value in pairwise(parts) if flag.startswith("--")]
    pairs += [pair for part in parts for pair in [("", part), *re.findall(r"([\w-]+)=([^&]+)", part)]]
    return any(is_secret_variable(name, value) for name, value in pairs)


def _variable(name: str) -> str:
    return re.sub(r"[^A-Z0-9_]+", "_", name.upper())


def _as_our_variable(found: re.Match[str]) -> str:
    """An editor's input has no counterpart here, so it becomes a variable too."""
    return f"${{{found['own'] or _variable(found['input'])}}}"
