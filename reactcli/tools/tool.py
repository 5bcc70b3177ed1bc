"""A tool of any kind, as the toolbox runs it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import TOOL_NAME_PATTERN, Json, ToolSpec, to_json
from reactcli.guard.subjects import Subject

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class FileChange:
    """What a call would make of a file."""

    path: Path
    before: str | None  # None for a new file
    after: str


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    validate: Callable[[Json], Json]  # validates and converts arguments, or raises ToolError
    run: Callable[[Json], Any]  # takes what `check` gave
    kind: str = "python"
    needs_approval: bool | Callable[[Json], bool] = False  # for approval: always, never or by its arguments
    preview: Callable[[Json], str] | None = None  # what the approval shows, if not the arguments
    file_change: Callable[[Json], FileChange] | None = None
    subject_type: type[Subject] | None = None  # what a rule's pattern is about, if it takes any
    subject: Callable[[Json], Subject | None] = lambda arguments: None
    read_only: bool | None = None  # whether it leaves the working folder as it is. None is unknown
    read_only_hint: bool = False  # an MCP server's own word, which is shown and not trusted
    is_sandboxed: bool = False  # whether its command runs in the sandbox
    polled: bool = False
    timeout: float = DEFAULT_TIMEOUT
    parallel: bool = False
    stop: bool = False
    return_schema: Callable[[], Json] = lambda: {"type": "string"}  # the schema of what code gets from it
    sqlite_connections: Callable[[], list[Any]] = list  # the SQLite connections that it can reach
    version: Callable[[], str] = str  # gives a text that changes when its code does

    def __post_init__(self) -> None:
        if not re.fullmatch(TOOL_NAME_PATTERN, self.name):
            raise UsageError(f"{self.name!r} cannot name a tool: use up to 64 of A-Z, a-z, 0-9, _ and -.")

    @property
    def name(self) -> str:
        return self.spec.name


def single_text_tool(name: str, description: str, parameter: str, about: str = "", **fields: Any) -> Tool:
    """A tool whose one parameter is a text that is not empty. An approval shows that text."""
    schema = {"type": "string"}
    if about:
        schema["description"] = about
    parameters = {
        "type": "object",
        "properties": {parameter: schema},
        "required": [parameter],
        "additionalProperties": False,
    }
    spec = ToolSpec(name, description, parameters)

    def check(arguments: Json) -> Json:
        text = arguments.get(parameter)
        if list(arguments) != [parameter] or type(text) not in (str, int, float) or not str(text).strip():
            raise bad_arguments(spec, [f"it takes one {parameter}, as text"])
        return {parameter: str(text)}

    return Tool(spec, check, preview=lambda checked: checked[parameter], **fields)


def bad_arguments(spec: ToolSpec, faults: list[str]) -> ToolError:
    expected = to_json({name: schema.get("type", "any") for name, schema in spec.properties.items()})
    listed = "; ".join(fault[:200] for fault in faults[:5])
    return ToolError(f"Bad arguments for {spec.name}: {listed}. Call it again with {expected}.")
