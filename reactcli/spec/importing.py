"""Turns the MCP settings of other programs into tables for tools.toml."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import json5
import tomli_w

from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import Json, parse_json
from reactcli.guard.commands import inline_code, is_shell
from reactcli.guard.secrets import is_secret_variable, names_a_secret
from reactcli.spec import shell_code
from reactcli.spec.format import BUILTIN_KEYS
from reactcli.spec.literal_secrets import find_secrets
from reactcli.spec.targets import variable_in_host

MOST_WITH_COMMENTS = 500_000  # characters. The reader of such JSON is slow

_LISTS = ("mcpServers", "servers", "context_servers", "mcp_servers", "mcp")
_ADDRESSES = ("url", "serverUrl", "httpUrl")
_READ = {"command", "args", "env", "environment", "headers", "type", "transport", "transportType", "source"}
_READ |= {*_ADDRESSES, "disabled", "enabled", "description", "name"}
_FOREIGN_VARIABLE = re.compile(r"\$\{(?:input:(?P<input>[^{}]+)|(?:env:)?(?P<own>\w+)(?::-[^{}]*)?)\}")
# In shell code, what the other program would fill in. The shell's own variables are usually in lower case.
_FOREIGN_IN_SHELL = re.compile(
    r"\$\{(?:input:(?P<input>[^{}]+)|(?:env:|(?=[A-Z_][A-Z\d_]*\}))(?P<own>\w+))\}"
)
_SET_IN_A_SHELL = {"HOME", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "USER"}
_EDITOR_VARIABLES = {"${workspaceFolder}": ".", "${userHome}": "${HOME}", "${pathSeparator}": "/"}


def as_tables(text: str, source: str, warn: Warn) -> str:
    """A secret is left out, and stands as a variable. Whatever else is left out is named in a warning."""
    tables: Json = {}
    secrets: dict[str, str] = {}
    for own_name, entry in _servers(_parsed(text, source), source).items():
        name = _free_name(own_name, tables)
        try:
            tables[name] = _Table(name, entry, secrets, warn).keys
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
    """One server's. `secrets` holds the value of each variable that any table uses. Raises ValueError."""

    def __init__(self, name: str, entry: Any, secrets: dict[str, str], warn: Warn) -> None:
        if not isinstance(entry, dict):
            raise ValueError("it is not an object")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            raise ValueError("it is disabled")
        if isinstance(entry.get("command"), dict):  # Zed's older form
            entry = {**entry, **entry["command"], "command": entry["command"].get("path")}
        self._name, self._secrets, self._warn = name, secrets, warn
        self._for_shell: dict[str, str] = {}  # the variables that its shell code reads
        self.keys: Json = {"mcp": self._target(entry)}
        for key, values in (
            ("env", entry.get("env") or entry.get("environment")),
            ("headers", entry.get("headers")),
        ):
            if not isinstance(values, dict | None):
                raise ValueError(f"its {key} is not an object")
            if values:
                self.keys[key] = dict(self._without_secrets(values, key))
        if self._for_shell:
            self.keys["env"] = self._for_shell | self.keys.get("env", {})
        if others := sorted(key for key in entry.keys() - _READ - {"path"} if entry[key]):
            warn(f"{name}: {', '.join(others)} has no place in a table, and is left out.")

    def _target(self, entry: Json) -> str | list[str]:
        command, arguments = entry.get("command"), entry.get("args") or []
        url = next(filter(None, map(entry.get, _ADDRESSES)), None)
        if command and isinstance(command, str | list) and isinstance(arguments, list):
            if isinstance(command, str):
                is_a_line = not arguments and re.match(r"[\w.-]+ ", command)
                command = shlex.split(command) if is_a_line else [command]
            return self._command([_without_editor_variables(str(part)) for part in (*command, *arguments)])
        if not (isinstance(url, str) and re.match("https?://", url)):
            raise ValueError("it has no command, and no http or https address")
        return self._argument(url)

    def _command(self, parts: list[str]) -> list[str]:
        program, code = inline_code(parts) or ("", None)
        command = []
        for previous, part in pairwise(["", *parts]):
            if part != code:
                command.append(self._argument(part, previous))
            elif is_shell(program):
                command.append(self._shell_code(part))
            elif find_secrets(part) or _has_secret_in_code(part):
                raise ValueError(f"its inline {program} code holds a secret. Move that to env")
            else:
                command.append(part)
        if os.path.basename(command[0]) in ("docker", "podman") and command[1:2] in (["run"], ["exec"]):
            # A container gets only the variables that are named.
            command[2:2] = [word for variable in self._for_shell for word in ("-e", variable)]
        return command

    def _argument(self, text: str, previous: str = "") -> str:
        text = self._with_variables(_FOREIGN_VARIABLE.sub(_as_our_variable, text), previous)
        if variable := variable_in_host(text):
            self._warn(f"{self._name}: ${{{variable}}} is not filled in in a host or port. Write it out.")
        return text

    def _with_variables(self, text: str, previous: str = "") -> str:
        pieces, end = [], 0
        for secret in find_secrets(text, previous):
            variable = self._variable_for(secret.name, text[secret.start : secret.end])
            pieces += [text[end : secret.start], f"${{{variable}}}"]
            end = secret.end
        return "".join(pieces) + text[end:]

    def _shell_code(self, code: str) -> str:
        """reactcli leaves ${NAME} in such code to the shell, which gets the variable through `env`."""
        assigned = _SET_IN_A_SHELL | set(re.findall(r"(?<!\w)(\w+)(?:=| in )", code))

        def passed_on(found: re.Match[str]) -> str:
            reference = _as_our_variable(found)
            if (variable := reference[2:-1]) not in assigned or reference != found[0]:
                self._for_shell[variable] = reference
            return reference

        def variable_for(name: str, secret: str) -> str:
            variable = self._variable_for(name, secret)
            self._for_shell[variable] = f"${{{variable}}}"
            return variable

        return shell_code.replace_secrets(_FOREIGN_IN_SHELL.sub(passed_on, code), variable_for)

    def _without_secrets(self, values: Json, key: str) -> Iterator[tuple[str, str]]:
        for name, value in values.items():
            text = str(value).lower() if isinstance(value, bool) else str("" if value is None else value)
            text = _FOREIGN_VARIABLE.sub(_as_our_variable, _without_editor_variables(text))
            if text and "${" not in text and is_secret_variable(name, text):
                scheme = "".join(re.findall(r"^(?:Bearer|Basic|Token) ", text))
                wanted = _variable(name if key == "env" else f"{self._name}_{name}")
                yield name, f"{scheme}${{{self._reserve(wanted, name, text.removeprefix(scheme))}}}"
            else:
                yield name, self._with_variables(text)

    def _variable_for(self, name: str, secret: str) -> str:
        """The name says that it is a secret, so that the value is masked whatever it looks like."""
        wanted = name
        if not re.fullmatch(r"[A-Z][A-Z\d_]*", name):  # it is not a variable already, as after `docker -e`
            wanted = _variable(f"{self._name}_{name.lstrip('-')}")
        if not names_a_secret(wanted):
            wanted += "_SECRET"
        return self._reserve(wanted, name, secret)

    def _reserve(self, wanted: str, name: str, secret: str) -> str:
        """Different secrets get different variables, or one server would be given another's key."""
        if wanted[:1].isdigit():
            wanted = f"MCP_{wanted}"
        variable, number = wanted, 1
        while self._secrets.setdefault(variable, secret) != secret:
            number += 1
            variable = f"{wanted}_{number}"
        self._warn(f"{self._name}: {name} is a secret, and is not copied. Set {variable} in .env.")
        return variable


def _without_editor_variables(text: str) -> str:
    for variable, replacement in _EDITOR_VARIABLES.items():
        text = text.replace(variable, replacement)
    return text


def _has_secret_in_code(code: str) -> bool:
    """Whether a string in a program is a secret, by its look or by the name or flag before it."""
    previous = ""
    for name, _, text in re.findall(r"""(?:(?<!\w)(\w+) *[=:] *)?(["'`])((?:(?!\2).)*+)\2""", code):
        if find_secrets(text, f"--{name}" if name else previous):
            return True
        previous = text
    return False


def _variable(name: str) -> str:
    return re.sub(r"[^A-Z0-9_]+", "_", name.upper())


def _as_our_variable(found: re.Match[str]) -> str:
    """An editor's input has no counterpart here, so it becomes a variable too."""
    return f"${{{found['own'] or _variable(found['input'])}}}"
