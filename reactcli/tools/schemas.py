"""JSON Schemas: making them fit to send, and checking values against them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from reactcli.core.messages import Json, ToolSpec, parse_json, to_json
from reactcli.tools.tool import bad_arguments

_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")


def tidy_schema(schema: Json) -> Json:
    """A tool's parameters without titles, with references written out, as an object that every API takes."""
    definitions = schema.get("$defs", {})

    def tidy(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [tidy(each, inside) for each in node]
        if not isinstance(node, dict):
            return node
        name = str(node.get("$ref", "")).removeprefix("#/$defs/")
        if name in definitions and name not in inside and len(inside) < 4:
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return tidy({**definitions[name], **rest}, (*inside, name))
        tidied = {key: value for key, value in node.items() if key not in ("title", "$schema")}
        for key, value in tidied.items():
            if key in _MAPS_OF_SCHEMAS and isinstance(value, dict):
                tidied[key] = {member: tidy(each, inside) for member, each in value.items()}
            elif key in _SCHEMAS:
                tidied[key] = tidy(value, inside)
        return tidied

    top = tidy({key: value for key, value in schema.items() if key not in ("$defs", "description")}, ())
    properties = top.get("properties") or {}
    for key in ("oneOf", "anyOf", "allOf"):  # rejected at the top level by both vendors
        for branch in top.pop(key, []):
            properties = {**branch.get("properties", {}), **properties}
    if '"#/$defs/' in to_json(properties):  # a recursive type
        top["$defs"] = definitions
    return {**top, "type": "object", "properties": properties}


def schema_faults(schema: Json, value: Any) -> list[str]:
    """Why `value` does not fit. The empty registry keeps a remote `$ref` from being fetched."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
    return [
        f"{'.'.join(map(str, fault.path))}: {fault.message}".removeprefix(": ")
        for fault in validator.iter_errors(value)
    ]


def schema_check(spec: ToolSpec) -> Callable[[Json], Json]:
    """The `check` of a tool that declares a schema, not Python types."""

    def check(arguments: Json) -> Json:
        arguments = converted(arguments, spec)
        if faults := schema_faults(spec.parameters, arguments):
            raise bad_arguments(spec, faults)
        return arguments

    return check


def converted(arguments: Json, spec: ToolSpec) -> Json:
    """Models write "3" for 3 and 3 for "3", and a command line has only text."""
    return {key: _convert(value, spec.properties.get(key, {})) for key, value in arguments.items()}


def _convert(value: Any, schema: Json) -> Any:
    wanted = schema.get("type")
    if wanted == "string" and type(value) in (int, float):
        return str(value)
    value = _from_text(value, schema) if isinstance(value, str) else value
    return int(value) if wanted == "integer" and isinstance(value, float) and value.is_integer() else value


def _from_text(text: str, schema: Json) -> Any:
    """Text as it is where the schema takes text, and otherwise read as JSON."""
    kinds = str(
        [branch.get("type", "string") for branch in schema.get("anyOf", [schema]) if isinstance(branch, dict)]
    )
    if "string" not in kinds:
        with suppress(ValueError):
            return parse_json(text)
    return text
