"""Presents tools as Python functions for `run_code`: their signatures, arguments and return values."""

import builtins
import json
import keyword
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from reactcli.core.messages import Call, Json, Observation, parse_json
from reactcli.tools.output import split_hint
from reactcli.tools.portable_schemas import relax_schema
from reactcli.tools.tool import Tool

_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_MAX_TYPE_DEPTH = 4  # A signature shows types that are nested more deeply as Any.


@dataclass(frozen=True)
class Function:
    """A tool under the name by which code calls it."""

    name: str
    tool: Tool

    @property
    def _parameters(self) -> list[str]:
        """The names of the parameters, with the required ones first."""
        spec = self.tool.spec
        return sorted(spec.properties, key=lambda name: name not in spec.required)

    @property
    def signature(self) -> str:
        spec = self.tool.spec
        parameters = []
        dict_parameters = []  # These names are not valid in Python, so code must pass them with **{...}.
        for name in self._parameters:
            annotation = _format_type(spec.properties[name])
            if name not in spec.required:
                annotation += " = ..."
            if _is_python_name(name):
                parameters.append(f"{name}: {annotation}")
            else:
                dict_parameters.append(f"{name!r}: {annotation}")
        if dict_parameters:
            parameters.append(f"**{{{', '.join(dict_parameters)}}}")
        return (
            f"{self.name}({', '.join(parameters)}) -> {_format_type(relax_schema(self.tool.return_schema()))}"
        )

    def build_call(self, args: tuple[Any, ...], kwargs: Json) -> Call:
        """Return the tool call for these arguments. Raise TypeError for bad ones, as a function would."""
        names = [name for name in self._parameters if _is_python_name(name)]
        if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
            raise TypeError(f"too many arguments for {self.signature}")
        try:
            by_name = dict(zip(names, args, strict=False)) | kwargs
            arguments = parse_json(json.dumps(by_name, default=_to_jsonable))
        except (ValueError, RecursionError) as error:
            raise TypeError(f"the arguments of {self.name} are not JSON: {error}") from None
        return Call(self.tool.name, arguments)


def build_functions(tools: Iterable[Tool]) -> dict[str, Function]:
    """Return a function for each tool, by a valid and unique name that shadows no Python built-in."""
    tools = list(tools)
    tool_names = {tool.name for tool in tools}
    functions: dict[str, Function] = {}
    for tool in tools:
        name = tool.name.replace("-", "_")
        if name[0].isdigit():
            name = f"tool_{name}"
        taken_names = {*functions, *tool_names} - {tool.name}
        while keyword.iskeyword(name) or hasattr(builtins, name) or name in taken_names:
            name += "_tool"
        functions[name] = Function(name, tool)
    return functions


def read_return_value(result: Observation) -> Any:
    """Return the value that code receives for a call: the full, untruncated result, without its hint."""
    text = split_hint(result.tool_text)[0]
    for attachment in result.attachments:
        if attachment.is_text:
            text = attachment.read().decode(errors="replace")
    try:
        return json.loads(text) if result.is_json else text
    except ValueError:  # The result could not be serialised as JSON.
        return text


def _is_python_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _to_jsonable(value: Any) -> Any:
    """Convert an argument that `json.dumps` cannot serialise."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "attributes"):  # An instance of a class that the code defined.
        return value.attributes
    if isinstance(value, bytes):
        raise TypeError("a tool takes no bytes. Decode them")
    return str(value)


def _format_type(schema: Any, depth: int = 0) -> str:
    """Return a JSON Schema as a Python type annotation."""
    if not isinstance(schema, dict) or depth > _MAX_TYPE_DEPTH:
        return "Any"
    schema_type = schema.get("type")
    if isinstance(schema.get("enum"), list) and len(schema["enum"]) <= 12:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(_format_type(branch, depth) for branch in branches))
    if isinstance(schema_type, list):
        return " | ".join(_format_type({**schema, "type": name}, depth) for name in schema_type)
    if schema_type == "array":
        return f"list[{_format_type(schema.get('items'), depth + 1)}]"
    properties = schema.get("properties")
    if isinstance(properties, dict) and properties:
        fields = [f"{name!r}: {_format_type(child, depth + 1)}" for name, child in properties.items()]
        return f"{{{', '.join(fields)}}}"
    if schema_type == "object":
        return f"dict[str, {_format_type(schema.get('additionalProperties'), depth + 1)}]"
    return _PYTHON_TYPES.get(str(schema_type), "Any")
