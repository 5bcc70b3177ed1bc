"""MCP elicitation: asks the user a server's questions, and validates the answers."""

from typing import Any

from mcp.types import ElicitResult

from reactcli.core.messages import Json, ToolSpec, truncate_middle
from reactcli.spec.context import LineReader
from reactcli.tools.portable_schemas import relax_schema
from reactcli.tools.schemas import coerce_arguments, find_schema_errors
from reactcli.tools.sources.mcp.oauth import open_browser

_YES = ("y", "yes", "true")
_NO = ("n", "no", "false")
_INPUT_HINTS = {"boolean": "yes or no", "array": "comma-separated"}


class _Cancelled(Exception):
    """The user pressed Esc, or the input was closed."""


def handle_elicitation(server: str, request: Any, ask: LineReader) -> ElicitResult:
    """Ask the user to open the request's URL or to fill in its form, and return their response."""
    try:
        heading = f"The MCP server {server} asks: {truncate_middle(request.message, 20_000)}"
        if url := getattr(request, "url", None):
            if not _confirm(f"{heading}\nOpen {url} ?", ask):
                return ElicitResult(action="decline")
            open_browser(url)
            return ElicitResult(action="accept")
        fields = request.requested_schema.get("properties") or {}
        if not _confirm(f"{heading}\n{'Answer it' if fields else 'Do you agree'}?", ask):
            return ElicitResult(action="decline")
        required = request.requested_schema.get("required") or ()
        values = {}
        for name, schema in fields.items():
            value = _ask_field(name, relax_schema(schema), name in required, ask)
            if value is not None:
                values[name] = value
    except _Cancelled:
        return ElicitResult(action="cancel")
    return ElicitResult(action="accept", content=values)


def _confirm(question: str, ask: LineReader) -> bool:
    return _read_line(f"{question} [y/N] ", ask).lower() in _YES


def _read_line(prompt: str, ask: LineReader) -> str:
    line = ask(prompt)
    if line is None:
        raise _Cancelled
    return line


def _ask_field(name: str, field: Json, is_required: bool, ask: LineReader) -> Any:
    """Ask until the user enters a valid value. An empty line means the default, or None if it is optional."""
    choices = _find_choices(field.get("items") or field)
    prompt = _format_prompt(name, field, is_required, choices)
    error_line = ""
    while True:
        line = _read_line(f"{error_line}{prompt}: ", ask)
        if not line and ("default" in field or not is_required):
            return field.get("default")
        value = _parse_input(line, field, choices)
        errors = find_schema_errors(field, value) if line else ["This field is required"]
        if not errors:
            return value
        error_line = f"{errors[0][:200]}.\n"


def _format_prompt(name: str, field: Json, is_required: bool, choices: dict[Any, Any]) -> str:
    notes = [
        field.get("description"),
        ", ".join(map(str, choices.values())),
        _INPUT_HINTS.get(str(field.get("type"))),
    ]
    if not is_required and "default" not in field:
        notes.append("optional")
    prompt = str(field.get("title") or name)
    if any(notes):
        prompt += f" ({'; '.join(str(note).rstrip('.') for note in notes if note)})"
    if "default" in field:
        prompt += f" [{_format_value(field['default'], choices)}]"
    return prompt


def _format_value(value: Any, choices: dict[Any, Any]) -> str:
    """Return a value as the user would type it."""
    if isinstance(value, list):
        return ", ".join(_format_value(item, choices) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(next((title for choice, title in choices.items() if choice == value), value))


def _find_choices(field: Json) -> dict[Any, Any]:
    """Return the title of each value that the field allows, or {} if the field has no fixed choices."""
    if "enum" in field:
        return dict(zip(field["enum"], field.get("enumNames") or field["enum"], strict=False))
    branches = field.get("oneOf") or field.get("anyOf") or ()
    return {branch["const"]: branch.get("title", branch["const"]) for branch in branches if "const" in branch}


def _parse_input(line: str, field: Json, choices: dict[Any, Any]) -> Any:
    values_by_title = {str(title).lower(): value for value, title in choices.items()}
    if field.get("type") == "array":
        return [values_by_title.get(part.lower(), part) for part in map(str.strip, line.split(",")) if part]
    if field.get("type") == "boolean" and line.lower() in (*_YES, *_NO):
        return line.lower() in _YES
    if line.lower() in values_by_title:
        return values_by_title[line.lower()]
    return coerce_arguments({"value": line}, ToolSpec("", "", {"properties": {"value": field}}))["value"]
