"""Builds a tool from a command's argument list. The model's text is never interpreted by a shell."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.messages import Json, ToolSpec, to_text
from reactcli.guard.commands import find_inline_code, is_shell
from reactcli.guard.subjects import CommandLine
from reactcli.models.catalog import ENV_REFERENCE
from reactcli.spec.config import CommandToolConfig
from reactcli.tools.child_environment import ChildEnvironment
from reactcli.tools.execution import current_execution
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.process import run_process
from reactcli.tools.schemas import build_schema_check
from reactcli.tools.tool import Tool

_PLACEHOLDER = re.compile(r"(?<![$%{])\{([A-Za-z_]\w*)\}")
_PLACEHOLDER_OR_VARIABLE = re.compile(f"{_PLACEHOLDER.pattern}|{ENV_REFERENCE.pattern}")


def build_command_tool(
    name: str,
    config: CommandToolConfig,
    directory: Path,
    environment: ChildEnvironment,
    variables: Mapping[str, str | None],
) -> Tool:
    """Build the tool for a table with a `command`.

    `variables` has the value of each variable that the table's `env` lists, or None if it is not set.
    """
    _check_no_injection(config)
    variable_values = _find_variables_to_expand(config.command, variables)
    template = resolve_command_paths(config.command, directory)
    original_parts = dict(zip(template, config.command, strict=True))
    declared = {key: parameter.model_dump(exclude_unset=True) for key, parameter in config.params.items()}
    _check_params(template, declared)
    spec = ToolSpec(name, f"Run {shlex.join(config.command)}", _build_schema(declared))
    defaults = {key: schema["default"] for key, schema in declared.items() if "default" in schema}
    check_schema = build_schema_check(spec)

    def fill(given: Json) -> list[str]:
        """Return the command as approvals and rules see it, in which ${NAME} is not expanded."""
        return _fill_template(template, declared, defaults, given, {})

    def validate(arguments: Json) -> Json:
        given: Json = check_schema(arguments)
        fill(given)  # raises ToolError if a value would be read as an option
        return given

    def run(given: Json) -> str:
        command = _fill_template(template, declared, defaults, given, variable_values)
        sandbox = current_execution().sandbox
        return run_process(command, environment.build(is_sandboxed=sandbox is not None), sandbox)

    def get_subject(given: Json) -> CommandLine:
        """Return the command with its paths as the table writes them, which is what rules match."""
        return CommandLine(tuple(original_parts.get(part, part) for part in fill(given)))

    return FunctionTool(
        spec,
        validate,
        run,
        preview=lambda given: shlex.join(fill(given)),
        subject_type=CommandLine,
        subject=get_subject,
        read_only=False,
        kind="command",
        uses_sandbox=True,
    )


def _build_schema(declared: dict[str, Json]) -> Json:
    """Return the JSON Schema for a table's `params`. By default a parameter is a required string."""
    properties = {}
    required = []
    for key, schema in declared.items():
        properties[key] = {"type": "string", **schema}
        is_required = properties[key].pop("required", "default" not in schema)
        if is_required:
            required.append(key)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _check_no_injection(config: CommandToolConfig) -> None:
    """Raise UsageError if the command puts the model's text into the code of a shell or an interpreter."""
    program, code = find_inline_code(config.command) or ("", "")
    if _PLACEHOLDER.fullmatch(code) and config.approve == "ask":
        return  # The tool is meant to run the model's code, with approval.
    for name in _PLACEHOLDER.findall(code):
        parameter = config.params.get(name)
        if not parameter or parameter.type not in ("string", "array") or parameter.enum:
            continue
        safe_command = ["sh", "-c", 'grep -c -- "$1" file', "sh", f"{{{name}}}"]
        if is_shell(program):
            safe_command[0] = program
            safe_command[2] = re.sub(rf"""(["']?)\{{{name}\}}\1""", '"$1"', code)
        example = ", ".join(f"'{part}'" if '"' in part else f'"{part}"' for part in safe_command)
        remedy = f"Pass it as an argument of its own, as in [{example}]."
        if _PLACEHOLDER.fullmatch(code):
            remedy = 'If that is intended, add approve = "ask" to its table.'
        raise UsageError(f"its command has {program} run the model's text for {{{name}}} as code. {remedy}")


def _find_variables_to_expand(command: list[str], variables: Mapping[str, str | None]) -> dict[str, str]:
    """Return the values of the `variables` that appear as ${NAME} in the command.

    A shell's inline code is skipped, because the shell expands it.
    """
    program, code = find_inline_code(command) or ("", "")
    values = {}
    for part in command:
        if is_shell(program) and part == code:
            continue
        for name in ENV_REFERENCE.findall(part):
            if name in variables:
                value = variables[name]
                if value is None:
                    raise UsageError(f"its command has ${{{name}}}, and {name} is not set.")
                values[name] = value
    return values


def resolve_command_paths(command: list[str], directory: Path) -> list[str]:
    """Prefix `directory` to each argument that names a file in it.

    Commands run in the working directory, but paths in an agent file are relative to the file's directory.
    """

    def resolve(part: str) -> str:
        looks_like_path = "/" in part or re.search(r"\w\.\w+$", part)
        return str(directory / part) if looks_like_path and os.path.exists(directory / part) else part

    if directory == Path.cwd():
        return command
    return [resolve(part) for part in command]


def _check_params(template: list[str], declared: dict[str, Json]) -> None:
    """Raise UsageError for a placeholder that is not declared, or a parameter that is not used."""
    used = {key for part in template for key in _PLACEHOLDER.findall(part)}
    # Only a placeholder that is a whole argument must be declared. Other braces may be code, as in awk.
    whole_arguments = {part[1:-1] for part in template if _PLACEHOLDER.fullmatch(part)}
    if undeclared := whole_arguments - declared.keys():
        key = min(undeclared)
        hint = suggest(key, declared) if declared else f'Add params.{key} = {{ type = "string" }}.'
        raise UsageError(f"the command's {{{key}}} is not in params. {hint}")
    if unused := declared.keys() - used:
        key = min(unused)
        raise UsageError(f"params.{key} is not used: put {{{key}}} in the command.")


def _fill_template(
    template: list[str], declared: dict[str, Json], defaults: Json, given: Json, variables: dict[str, str]
) -> list[str]:
    """Return the command with its parameters and variables filled in.

    Both are substituted in a single pass, so a ${NAME} in the model's text is never expanded.
    """
    values = defaults | given
    program, code = find_inline_code(template) or ("", "")

    def substitute(match: re.Match[str]) -> str:
        if parameter_name := match[1]:
            return to_text(values.get(parameter_name, match[0]))
        if is_shell(program) and match.string == code:
            return match[0]
        return variables.get(match[2], match[0])

    command: list[str] = []
    for part in template:
        names = [name for name in _PLACEHOLDER.findall(part) if name in declared]
        if any(name not in values for name in names):
            continue  # An argument is dropped if it uses an optional parameter that was omitted.
        if names and part == f"{{{names[0]}}}" and isinstance(values[names[0]], list):
            arguments = [to_text(item) for item in values[names[0]]]
        else:
            arguments = [_PLACEHOLDER_OR_VARIABLE.sub(substitute, part)]
        has_free_text = any(name in given and "enum" not in declared[name] for name in names)
        becomes_option = not part.startswith("-") and any(argument.startswith("-") for argument in arguments)
        if has_free_text and becomes_option and "--" not in command:
            raise ToolError(f"{names[0]} may not begin with '-': the command would read it as an option.")
        command += arguments
    return command
