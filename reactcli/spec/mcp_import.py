"""Converts other programs' MCP server configs into tables for tools.toml."""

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
from reactcli.guard.commands import find_inline_code, is_shell
from reactcli.guard.secrets import is_secret_variable, is_secret_variable_name
from reactcli.spec import shell_code
from reactcli.spec.config import BUILTIN_CONFIGS
from reactcli.spec.literal_secrets import find_secrets
from reactcli.spec.mcp_targets import find_variable_in_host

MAX_JSON5_CHARS = 500_000  # the JSON5 parser is slow

_SERVER_LIST_KEYS = ("mcpServers", "servers", "context_servers", "mcp_servers", "mcp")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
# Any other key of a server is left out with a warning.
_KNOWN_KEYS = {
    "command",
    "path",
    "args",
    "env",
    "environment",
    "headers",
    "type",
    "transport",
    "transportType",
    "source",
    *_URL_KEYS,
    "disabled",
    "enabled",
    "description",
    "name",
}
# A variable in another program's syntax: ${input:name}, ${env:NAME}, ${NAME} or ${NAME:-default}.
_FOREIGN_VARIABLE = re.compile(r"\$\{(?:input:(?P<input>[^{}]+)|(?:env:)?(?P<name>\w+)(?::-[^{}]*)?)\}")
# The same inside shell code. A lower-case ${name} is skipped, since it is usually the shell's own variable.
_FOREIGN_VARIABLE_IN_SHELL = re.compile(
    r"\$\{(?:input:(?P<input>[^{}]+)|(?:env:|(?=[A-Z_][A-Z\d_]*\}))(?P<name>\w+))\}"
)
_STANDARD_SHELL_VARIABLES = {"HOME", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "USER"}
_EDITOR_VARIABLES = {"${workspaceFolder}": ".", "${userHome}": "${HOME}", "${pathSeparator}": "/"}


def convert_to_toml(text: str, source: str, warn: Warn) -> str:
    """Return TOML tables for the MCP servers in a JSON config. `source` names the config in errors.

    Each secret is replaced by a variable. Anything else that is left out is reported with a warning.
    """
    tables: Json = {}
    secrets: dict[str, str] = {}
    for original_name, server in _find_servers(_parse_config(text, source), source).items():
        name = _choose_unique_name(original_name, tables)
        try:
            tables[name] = _ServerConverter(name, secrets, warn).convert(server)
        except ValueError as error:
            warn(f"Left out {original_name}: {error}.")
    if not tables:
        raise UsageError(f"{source} contains no MCP server that can be used.")
    # The leading newline makes it safe to append the output to a file that does not end with one.
    return "\n" + tomli_w.dumps({"tools": tables}).rstrip()


def _parse_config(text: str, source: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        problem = str(error)
    try:
        if len(text) <= MAX_JSON5_CHARS:
            return json5.loads(text)  # editors allow comments and trailing commas
    except ValueError as error:
        problem = str(error).replace("<string>:", "line ")
    except RecursionError:
        pass
    raise UsageError(f"{source} is not JSON: {problem}.")


def _find_servers(data: Any, source: str) -> Json:
    """Return the server configs by name. Each program keeps them under a different key."""
    if not isinstance(data, dict):
        raise UsageError(f"{source} is not a JSON object with mcpServers in it.")
    for key in _SERVER_LIST_KEYS:
        if isinstance(data.get(key), dict):
            return _find_servers(data[key], source) if "servers" in data[key] else dict(data[key])
    objects = {name: value for name, value in data.items() if isinstance(value, dict)}
    return {name: value for name, value in objects.items() if value.keys() & {"command", *_URL_KEYS}}


def _choose_unique_name(name: str, taken: Json) -> str:
    name = re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")[:40] or "server"
    while name in taken or name in BUILTIN_CONFIGS:
        name += "_mcp"
    return name


class _ServerConverter:
    """Converts one server's config. `secrets` maps variables to values, and is shared by all servers."""

    def __init__(self, name: str, secrets: dict[str, str], warn: Warn) -> None:
        self._name = name
        self._secrets = secrets
        self._warn = warn
        self._shell_variables: dict[str, str] = {}  # the variables that the server's shell code reads

    def convert(self, server: Any) -> Json:
        """Return the table for tools.toml. Raises ValueError if the server must be left out."""
        if not isinstance(server, dict):
            raise ValueError("it is not an object")
        if server.get("disabled") is True or server.get("enabled") is False:
            raise ValueError("it is disabled")
        if isinstance(server.get("command"), dict):  # Zed's older format
            server = {**server, **server["command"], "command": server["command"].get("path")}
        table: Json = {"mcp": self._convert_target(server)}
        for key, values in (
            ("env", server.get("env") or server.get("environment")),
            ("headers", server.get("headers")),
        ):
            if not isinstance(values, dict | None):
                raise ValueError(f"its {key} is not an object")
            if values:
                table[key] = dict(self._convert_values(values, key))
        if self._shell_variables:
            table["env"] = self._shell_variables | table.get("env", {})
        if unsupported := sorted(key for key in server.keys() - _KNOWN_KEYS if server[key]):
            self._warn(f"{self._name}: {', '.join(unsupported)} is not supported, and is left out.")
        return table

    def _convert_target(self, server: Json) -> str | list[str]:
        """Return the server's command as a list, or its URL."""
        command = server.get("command")
        arguments = server.get("args") or []
        if command and isinstance(command, str | list) and isinstance(arguments, list):
            if isinstance(command, str):
                is_command_line = not arguments and re.match(r"[\w.-]+ ", command)
                command = shlex.split(command) if is_command_line else [command]
            parts = [_replace_editor_variables(str(part)) for part in (*command, *arguments)]
            return self._convert_command(parts)
        url = next((server[key] for key in _URL_KEYS if server.get(key)), None)
        if not (isinstance(url, str) and re.match("https?://", url)):
            raise ValueError("it has no command, and no http or https address")
        return self._convert_argument(url)

    def _convert_command(self, parts: list[str]) -> list[str]:
        program, code = find_inline_code(parts) or ("", None)
        command = []
        for previous, part in pairwise(["", *parts]):
            if part != code:
                command.append(self._convert_argument(part, previous))
            elif is_shell(program):
                command.append(self._convert_shell_code(part))
            elif find_secrets(part) or _has_secret_in_code(part):
                raise ValueError(f"its inline {program} code contains a secret. Move that to env")
            else:
                command.append(part)
        if os.path.basename(command[0]) in ("docker", "podman") and command[1:2] in (["run"], ["exec"]):
            # A container only receives the variables that are passed with -e.
            command[2:2] = [word for variable in self._shell_variables for word in ("-e", variable)]
        return command

    def _convert_argument(self, text: str, previous: str = "") -> str:
        text = self._replace_secrets(_FOREIGN_VARIABLE.sub(_convert_variable, text), previous)
        if variable := find_variable_in_host(text):
            self._warn(f"{self._name}: ${{{variable}}} is not expanded in a host or port. Write it out.")
        return text

    def _replace_secrets(self, text: str, previous: str = "") -> str:
        """Return `text` with ${NAME} in place of each secret. `previous` is the preceding argument."""
        pieces = []
        end = 0
        for secret in find_secrets(text, previous):
            variable = self._choose_variable(secret.name, text[secret.start : secret.end])
            pieces += [text[end : secret.start], f"${{{variable}}}"]
            end = secret.end
        return "".join(pieces) + text[end:]

    def _convert_shell_code(self, code: str) -> str:
        """Return the code with variables in place of secrets, and record the variables that it reads.

        reactcli does not expand ${NAME} inside shell code, so the shell must get each variable from `env`.
        """
        already_set = _STANDARD_SHELL_VARIABLES | set(re.findall(r"(?<!\w)(\w+)(?:=| in )", code))

        def forward_variable(match: re.Match[str]) -> str:
            reference = _convert_variable(match)
            variable = reference[2:-1]
            if variable not in already_set or reference != match[0]:
                self._shell_variables[variable] = reference
            return reference

        def forward_secret(name: str, secret: str) -> str:
            variable = self._choose_variable(name, secret)
            self._shell_variables[variable] = f"${{{variable}}}"
            return variable

        code = _FOREIGN_VARIABLE_IN_SHELL.sub(forward_variable, code)
        return shell_code.replace_secrets(code, forward_secret)

    def _convert_values(self, values: Json, key: str) -> Iterator[tuple[str, str]]:
        """Yield the names and values of `env` or `headers`, with variables in place of secrets."""
        for name, value in values.items():
            text = _FOREIGN_VARIABLE.sub(_convert_variable, _replace_editor_variables(_format_value(value)))
            if text and "${" not in text and is_secret_variable(name, text):
                scheme = "".join(re.findall(r"^(?:Bearer|Basic|Token) ", text))
                preferred = _to_variable_name(name if key == "env" else f"{self._name}_{name}")
                variable = self._reserve_variable(preferred, name, text.removeprefix(scheme))
                yield name, f"{scheme}${{{variable}}}"
            else:
                yield name, self._replace_secrets(text)

    def _choose_variable(self, name: str, secret: str) -> str:
        """Return a variable for a secret. Its name marks it as secret, so any value in it gets masked."""
        preferred = name
        # An upper-case name, as in `docker -e NAME=VALUE`, is already a variable.
        if not re.fullmatch(r"[A-Z][A-Z\d_]*", name):
            preferred = _to_variable_name(f"{self._name}_{name.lstrip('-')}")
        if not is_secret_variable_name(preferred):
            preferred += "_SECRET"
        return self._reserve_variable(preferred, name, secret)

    def _reserve_variable(self, preferred: str, name: str, secret: str) -> str:
        """Return `preferred`, with a number added if that variable already stands for another secret.

        Otherwise one server would receive another server's API key.
        """
        if preferred[:1].isdigit():
            preferred = f"MCP_{preferred}"
        variable = preferred
        number = 1
        while self._secrets.setdefault(variable, secret) != secret:
            number += 1
            variable = f"{preferred}_{number}"
        self._warn(f"{self._name}: {name} is a secret, and is not copied. Set {variable} in .env.")
        return variable


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _replace_editor_variables(text: str) -> str:
    for variable, replacement in _EDITOR_VARIABLES.items():
        text = text.replace(variable, replacement)
    return text


def _has_secret_in_code(code: str) -> bool:
    """Return whether a string literal is a secret, judging by its value or the name or flag before it."""
    previous = ""
    for name, _, text in re.findall(r"""(?:(?<!\w)(\w+) *[=:] *)?(["'`])((?:(?!\2).)*+)\2""", code):
        if find_secrets(text, f"--{name}" if name else previous):
            return True
        previous = text
    return False


def _to_variable_name(name: str) -> str:
    return re.sub(r"[^A-Z0-9_]+", "_", name.upper())


def _convert_variable(match: re.Match[str]) -> str:
    """Return a variable reference as ${NAME}. reactcli has no ${input:...}, so that becomes one too."""
    name = match["name"] or _to_variable_name(match["input"])
    return f"${{{name}}}"
