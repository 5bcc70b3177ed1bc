"""A tool made from an argument list. No shell reads the model's text."""

import os
import re
import shlex
from pathlib import Path

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.messages import Json, ToolSpec, as_written
from reactcli.guard.commands import inline_code
from reactcli.guard.sandbox import Sandbox
from reactcli.guard.subjects import CommandLine
from reactcli.spec.format import CommandTool
from reactcli.tools.process import run_process
from reactcli.tools.schemas import schema_check
from reactcli.tools.tool import Tool

_PLACEHOLDER = re.compile(r"(?<![$%{])\{([A-Za-z_]\w*)\}")


def command_tool(
    name: str, keys: CommandTool, folder: Path, environment: dict[str, str], sandbox: Sandbox | None
) -> Tool:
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
        return {"command": _fill(template, declared, defaults, check_schema(arguments))}

    return Tool(
        spec,
        check,
        run=lambda checked: run_process(checked["command"], environment, sandbox),
        preview=lambda checked: shlex.join(checked["command"]),
        about=CommandLine,
        subject=lambda checked: CommandLine(tuple(as_written.get(word, word) for word in checked["command"])),
        read_only=False,
        kind="command",
    )


def injection_warning(keys: CommandTool) -> str | None:
    """A warning if the command itself has a shell or an interpreter read the model's text."""
    program, code = inline_code(keys.command) or ("", "")
    for name in _PLACEHOLDER.findall(code):
        parameter = keys.params.get(name)
        if parameter and parameter.type in ("string", "array") and not parameter.enum:
            safe = ["sh", "-c", 'grep -c -- "$1" file', "sh", f"{{{name}}}"]
            if program.endswith("sh"):
                safe[2] = re.sub(rf"""(["']?)\{{{name}\}}\1""", '"$1"', code)
            shown = ", ".join(f"'{part}'" if '"' in part else f'"{part}"' for part in safe)
            return (
                f"has {program} run the model's text for {{{name}}} as code. "
                f"Pass it as an argument of its own, as in [{shown}]."
            )
    return None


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


def _fill(template: list[str], declared: dict[str, Json], defaults: Json, given: Json) -> list[str]:
    values = defaults | given
    command: list[str] = []
    for part in template:
        keys = [key for key in _PLACEHOLDER.findall(part) if key in declared]
        if any(key not in values for key in keys):
            continue  # an optional parameter that was left out takes its argument with it
        if keys and part == f"{{{keys[0]}}}" and isinstance(values[keys[0]], list):
            filled = [as_written(each) for each in values[keys[0]]]
        else:
            filled = [_PLACEHOLDER.sub(lambda found: as_written(values.get(found[1], found[0])), part)]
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
