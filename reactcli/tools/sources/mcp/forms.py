"""Puts a server's questions to the user. MCP calls that elicitation."""

from typing import Any

from mcp.types import ElicitResult

from reactcli.core.messages import Json, ToolSpec, clip
from reactcli.spec.context import Ask
from reactcli.tools.portable import relaxed
from reactcli.tools.schemas import converted, schema_faults
from reactcli.tools.sources.mcp.signin import open_browser

_YES, _NO = ("y", "yes", "true"), ("n", "no", "false")


class _Cancelled(Exception):
    """The user pressed Esc, or has gone."""


def fill_in(server: str, request: Any, ask: Ask) -> ElicitResult:
    try:
        opening = f"The MCP server {server} asks: {clip(request.message, 20_000)}"
        if address := getattr(request, "url", None):
            if not _agrees(f"{opening}\nOpen {address} ?", ask):
                return ElicitResult(action="decline")
            open_browser(address)
            return ElicitResult(action="accept")
        fields = request.requested_schema.get("properties") or {}
        if not _agrees(f"{opening}\n{'Answer it' if fields else 'Do you agree'}?", ask):
            return ElicitResult(action="decline")
        required = request.requested_schema.get("required") or ()
        values = {name: _value(name, relaxed(of), name in required, ask) for name, of in fields.items()}
    except _Cancelled:
        return ElicitResult(action="cancel")
    return ElicitResult(
        action="accept", content={name: each for name, each in values.items() if each is not None}
    )


def _agrees(question: str, ask: Ask) -> bool:
    return _line(f"{question} [y/N] ", ask).lower() in _YES


def _line(prompt: str, ask: Ask) -> str:
    if (line := ask(prompt)) is None:
        raise _Cancelled
    return line


def _value(name: str, field: Json, is_required: bool, ask: Ask) -> Any:
    """An empty line gives the default, or None for a field that may be left out."""
    choices = _choices(field.get("items") or field)
    notes = [field.get("description"), ", ".join(map(str, choices.values()))]
    notes.append({"boolean": "yes or no", "array": "with commas between"}.get(str(field.get("type"))))
    if not is_required and "default" not in field:
        notes.append("optional")
    prompt = str(field.get("title") or name)
    if any(notes):
        prompt += f" ({'; '.join(str(note).rstrip('.') for note in notes if note)})"
    if "default" in field:
        prompt += f" [{_as_typed(field['default'], choices)}]"
    complaint = ""
    while True:
        line = _line(f"{complaint}{prompt}: ", ask)
        if not line and ("default" in field or not is_required):
            return field.get("default")
        value = _read(line, field, choices)
        faults = schema_faults(field, value) if line else ["This one is needed"]
        if not faults:
            return value
        complaint = f"{faults[0][:200]}.\n"


def _as_typed(value: Any, choices: dict[Any, Any]) -> str:
    if isinstance(value, list):
        return ", ".join(_as_typed(item, choices) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(next((title for choice, title in choices.items() if choice == value), value))


def _choices(field: Json) -> dict[Any, Any]:
    """Each value with its title."""
    if "enum" in field:
        return dict(zip(field["enum"], field.get("enumNames") or field["enum"], strict=False))
    branches = field.get("oneOf") or field.get("anyOf") or ()
    return {each["const"]: each.get("title", each["const"]) for each in branches if "const" in each}


def _read(line: str, field: Json, choices: dict[Any, Any]) -> Any:
    by_title = {str(title).lower(): value for value, title in choices.items()}
    if field.get("type") == "array":
        return [by_title.get(part.lower(), part) for part in map(str.strip, line.split(",")) if part]
    if field.get("type") == "boolean" and line.lower() in (*_YES, *_NO):
        return line.lower() in _YES
    if line.lower() in by_title:
        return by_title[line.lower()]
    return converted({"value": line}, ToolSpec("", "", {"properties": {"value": field}}))["value"]
