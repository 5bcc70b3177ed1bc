"""A tool made from an argument list. No shell reads the model's text."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.messages import Json, ToolSpec, as_written
from reactcli.guard.commands import inline_code, is_shell
from reactcli.guard.subjects import CommandLine
from reactcli.models.catalog import VARIABLE
from reactcli.spec.format import CommandTool
from reactcli.tools.process import run_process
from reactcli.tools.schemas import schema_check
from reactcli.tools.tool import Tool

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

_PLACEHOLDER = re.compile(r"(?<![$%{])\{([A-Za-z_]\w*)\}")
_PLACEHOLDER_OR_VARIABLE = re.compile(f"{_PLACEHOLDER.pattern}|{VARIABLE.pattern}")


def command_tool(
    name: str,
    keys: CommandTool,
    folder: Path,
    environment: dict[str, str],
    variables: Mapping[str, str | None],
    sandbox: "Sandbox | None",
) -> Tool:
    """`variables` are those that its `env` lists, with None for one that is not set."""
    _refuse_injection(keys)
    values = _values_to_expand(keys.command, variables)
    template = beside(keys.command, folder)
    as_written = dict(zip(template, keys.command, strict=True))
    declared = {key: parameter.model_dump(exclude_unset=True) for key, parameter in keys.params.items()}
    _check_params(template, declared)
    parameters = {
        "type": "object",
        "properties": {
            key: {"type": "string", **{word: value for word, value in schema.items() if word != "required"}}
            for key, schema in declared.items()
        },
        "required": [
            key for key, schema in declared.items() if schema.get("required", "default" not in schema)
        ],
        "additionalProperties": False,
    }
    spec = ToolSpec(name, f"Run {shlex.join(keys.command)}", parameters)
    defaults = {key: schema["default"] for key, schema in declared.items() if "default" in schema}
    check_schema = schema_check(spec)

    def check(arguments: Json) -> Json:
        given = check_schema(arguments)
        # Approvals and rules see the first, in which ${NAME} stands as it is written.
        return {
            "command": _fill(template, declared, defaults, given, {}),
            "expanded": _fill(template, declared, defaults, given, values),
        }

    return Tool(
        spec,
        check,
        run=lambda checked: run_process(checked["expanded"], environment, sandbox),
        preview=lambda checked: shlex.join(checked["command"]),
        about=CommandLine,
        subject=lambda checked: CommandLine(tuple(as_written.get(word, word) for word in checked["command"])),
        read_only=False,
        kind="command",
        is_sandboxed=sandbox is not None,
    )


def _refuse_injection(keys: CommandTool) -> None:
    """The command may not have a shell or an interpreter read the model's text as a part of its code."""
    program, code = inline_code(keys.command) or ("", "")
    if _PLACEHOLDER.fullmatch(code) and keys.approve == "ask":  # running the model's code is its purpose
        return
    for name in _PLACEHOLDER.findall(code):
        parameter = keys.params.get(name)
        if not parameter or parameter.type not in ("string", "array") or parameter.enum:
            continue
        safe = ["sh", "-c", 'grep -c -- "$1" file', "sh", f"{{{name}}}"]
        if is_shell(program):
            safe[0] = program
            safe[2] = re.sub(rf"""(["']?)\{{{name}\}}\1""", '"$1"', code)
        shown = ", ".join(f"'{part}'" if '"' in part else f'"{part}"' for part in safe)
        remedy = f"Pass it as an argument of its own, as in [{shown}]."
        if _PLACEHOLDER.fullmatch(code):
            remedy = 'If that is meant, add approve = "ask" to its table.'
        raise UsageError(f"its command has {program} run the model's text for {{{name}}} as code. {remedy}")


def _values_to_expand(command: list[str], variables: Mapping[str, str | None]) -> dict[str, str]:
    """Those of the variables that stand as ${NAME} in an argument. A shell expands its own code."""
    program, code = inline_code(command) or ("", "")
    values = {}
    for part in command:
        if is_shell(program) and part == code:
            continue
        for name in VARIABLE.findall(part):
            if name in variables:
                if (value := variables[name]) is None:
                    raise UsageError(f"its command has ${{{name}}}, and {name} is not set.")
                values[name] = value
    return values


def beside(command: list[str], folder: Path) -> list[str]:
    """Commands run in the working folder, but the files that tools.toml names are relative to it."""

    def resolved(part: str) -> str:
        is_path = "/" in part or re.search(r"\w\.\w+$", part)
        return str(folder / part) if is_path and os.path.exists(folder / part) else part

    if folder == Path.cwd():
        return command
    return [resolved(part) for part in command]


def _check_params(template: list[str], declared: dict[str, Json]) -> None:
    used = {key for part in template for key in _PLACEHOLDER.findall(part)}
    whole = {part[1:-1] for part in template if _PLACEHOLDER.fullmatch(part)}  # other braces may be awk's
    for key in whole - declared.keys():
        hint = suggest(key, declared) if declared else f'Add params.{key} = {{ type = "string" }}.'
        raise UsageError(f"the command's {{{key}}} is not in params. {hint}")
    for key in declared.keys() - used:
        raise UsageError(f"params.{key} is not used: put {{{key}}} in the command.")


def _fill(
    template: list[str], declared: dict[str, Json], defaults: Json, given: Json, variables: dict[str, str]
) -> list[str]:
    """Parameters and variables are filled in in one pass, so that the model's text cannot name a variable."""
    values = defaults | given
    program, code = inline_code(template) or ("", "")

    def value_of(found: re.Match[str]) -> str:
        if found[1]:
            return as_written(values.get(found[1], found[0]))
        if is_shell(program) and found.string == code:
            return found[0]
        return variables.get(found[2], found[0])

    command: list[str] = []
    for part in template:
        keys = [key for key in _PLACEHOLDER.findall(part) if key in declared]
        if any(key not in values for key in keys):
            continue  # an optional parameter that was left out takes its argument with it
        if keys and part == f"{{{keys[0]}}}" and isinstance(values[keys[0]], list):
            filled = [as_written(each) for each in values[keys[0]]]
        else:
            filled = [_PLACEHOLDER_OR_VARIABLE.sub(value_of, part)]
        is_free = any(key in given and "enum" not in declared[key] for key in keys)
        if (
            is_free
            and "--" not in command
            and not part.startswith("-")
            and any(t.startswith("-") for t in filled)
        ):
            raise ToolError(f"{keys[0]} may not begin with '-': the command would read it as an option.")
        command += filled
    return command
