"""Writes the parts of the manual that are made from the code: python docs/generate.py"""

import json
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from typer.main import get_command

from reactcli.cli.app import make_app
from reactcli.cli.flags import AgentFlags, RunFlags
from reactcli.core import events
from reactcli.core.messages import Pending, Usage
from reactcli.spec.editors import file_schema

DOCS = Path(__file__).parent
AGENT_FLAGS = [field.name for group in (AgentFlags, RunFlags) for field in fields(group)]
PRINTED = (events.Question, events.Thought, events.ToolCall, events.ToolResult, events.Notice)
OPENING = """# Commands and flags

<!-- Made by docs/generate.py. Change the flags' help, and run that. -->

`reactcli COMMAND --help` says the same. `--version` and `--install-completion` stand before any command.

## Flags of the agent

Most commands share these. [Exit codes](scripting.md#exit-codes) are the same for all.
"""


def reference() -> str:
    commands = dict(_commands(get_command(make_app()), "reactcli"))
    shared = [each for each in commands["reactcli ask"].params if each.name in AGENT_FLAGS]
    spellings = [each.opts for each in shared]
    parts = [OPENING + "\n" + _table(shared)]
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        parts.append(f"## `{' '.join([name.removeprefix('reactcli '), *map(_spelling, arguments)])}`")
        parts.append(command.help)
        if own := [each for each in command.params if each.opts not in spellings]:
            parts.append(_table(own))
        taken = [f"`{each.opts[0]}`" for each in command.params if each.opts in spellings]
        if len(taken) == len(shared):
            parts.append("It takes all the [flags of the agent](#flags-of-the-agent).")
        elif taken:
            parts.append(f"Of the [flags of the agent](#flags-of-the-agent) it takes {', '.join(taken)}.")
    return "\n\n".join(parts) + "\n"


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + "..." * (parameter.nargs != 1)
        return parameter.metavar or (name if parameter.required else f"[{name}]")
    names = ", ".join(sorted([*parameter.opts, *parameter.secondary_opts], key=len))
    return names if parameter.is_flag else f"{names} {parameter.metavar or parameter.name.upper()}"


def _table(parameters: list[Any]) -> str:
    rows = [["Flag", "Meaning"], ["---", "---"]]
    rows += [[f"`{_spelling(each)}`", each.help.replace("*", r"\*")] for each in parameters]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def events_schema() -> dict[str, Any]:
    """Of a line of `--jsonl`. `$defs/result` is also the object of `--json`."""
    definitions = {}
    for kind in PRINTED:
        definitions[kind.type] = _object(kind, without=["preview"], optional=["agent"])
    result = _object(events.Result, without=["failure", "value", "charges"], optional=["time"])
    result["properties"] |= {
        "status": {"enum": ["answered", "error", "limit", "refused", "waiting", "unapproved", "interrupted"]},
        "error": {"type": ["string", "null"]},
        "cost": {"type": ["number", "null"], "description": "In usd."},
        "usage": _object(Usage),
        "pending": {"type": "array", "items": _object(Pending, ["seal", "since"], optional=["agent"])},
    }
    result["required"] += ["status", "error", "cost"]
    step = _object(events.Step)
    step["properties"]["calls"]["items"] = _object(events.StepCall)
    result["properties"]["steps"]["items"] = step
    definitions["result"] = result
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "description": "A line of `reactcli ask --jsonl`. Later versions may add keys and types.",
        "required": ["type", "time"],
        "oneOf": [
            {"properties": {"type": {"const": name}}, "$ref": f"#/$defs/{name}"} for name in definitions
        ],
        "$defs": definitions,
    }


def _object(kind: type, without: Any = (), optional: Any = ()) -> dict[str, Any]:
    properties = {}
    for field in fields(kind):
        if field.name not in without:
            properties[field.name] = TypeAdapter(field.type).json_schema()
            properties[field.name].pop("$defs", None)
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def generated() -> dict[str, str]:
    return {
        "commands.md": reference(),
        "events.schema.json": json.dumps(events_schema(), indent=2) + "\n",
        "agent.schema.json": json.dumps(file_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for file, text in generated().items():
        (DOCS / file).write_text(text, encoding="utf-8")
