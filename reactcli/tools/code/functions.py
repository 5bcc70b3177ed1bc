"""Tools as Python functions: the signatures that the model reads, and the calls that its code makes."""

import builtins
import json
import keyword
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from reactcli.core.messages import Call, Json, Observation, parse_json
from reactcli.tools.output import split_hint
from reactcli.tools.portable import relaxed
from reactcli.tools.tool import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_DEEPEST = 4  # of the types that a signature spells out


@dataclass(frozen=True)
class Function:
    name: str
    tool: Tool

    @property
    def _parameters(self) -> list[str]:
        """The required ones come first."""
        spec = self.tool.spec
        return sorted(spec.properties, key=lambda name: name not in spec.required)

    @property
    def signature(self) -> str:
        spec, listed, others = self.tool.spec, [], []
        for name in self._parameters:
            kind = _type_of(spec.properties[name]) + " = ..." * (name not in spec.required)
            if name.isidentifier() and not keyword.iskeyword(name):
                listed.append(f"{name}: {kind}")
            else:
                others.append(f"{name!r}: {kind}")
        if others:
            listed.append(f"**{{{', '.join(others)}}}")
        return f"{self.name}({', '.join(listed)}) -> {_type_of(relaxed(self.tool.returns()))}"

    def call(self, args: tuple[Any, ...], kwargs: Json) -> Call:
        """Raises TypeError, as a function would."""
        names = [name for name in self._parameters if name.isidentifier() and not keyword.iskeyword(name)]
        if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
            raise TypeError(f"too many arguments for {self.signature}")
        try:
            arguments = parse_json(json.dumps(dict(zip(names, args, strict=False)) | kwargs, default=_plain))
        except (ValueError, RecursionError) as error:
            raise TypeError(f"the arguments of {self.name} are not JSON: {error}") from None
        return Call(self.tool.name, arguments)


def functions_of(tools: Iterable[Tool]) -> dict[str, Function]:
    """By a name that Python can call, and that hides none of its own."""
    tools = list(tools)
    own_names = {tool.name for tool in tools}
    functions: dict[str, Function] = {}
    for tool in tools:
        name = tool.name.replace("-", "_")
        if name[0].isdigit():
            name = f"tool_{name}"
        while (
            keyword.iskeyword(name)
            or hasattr(builtins, name)
            or name in {*functions, *own_names} - {tool.name}
        ):
            name += "_tool"
        functions[name] = Function(name, tool)
    return functions


def returned_by(result: Observation) -> Any:
    """What the function gives: all of a result that was clipped, and none of the advice to a model."""
    text = split_hint(result.text)[0]
    for attachment in result.attachments:
        if attachment.is_text:
            text = attachment.read().decode(errors="replace")
    try:
        return json.loads(text) if result.is_json else text
    except ValueError:  # JSON could not hold it
        return text


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "attributes"):  # an instance of one of the code's own classes
        return value.attributes
    if isinstance(value, bytes):
        raise TypeError("a tool takes no bytes. Decode them")
    return str(value)


def _type_of(schema: Any, depth: int = 0) -> str:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return "Any"
    kinds = schema.get("type")
    if isinstance(schema.get("enum"), list) and len(schema["enum"]) <= 12:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(_type_of(each, depth) for each in branches))
    if isinstance(kinds, list):
        return " | ".join(_type_of({**schema, "type": each}, depth) for each in kinds)
    if kinds == "array":
        return f"list[{_type_of(schema.get('items'), depth + 1)}]"
    if isinstance(fields := schema.get("properties"), dict) and fields:
        return f"{{{', '.join(f'{name!r}: {_type_of(each, depth + 1)}' for name, each in fields.items())}}}"
    if kinds == "object":
        return f"dict[str, {_type_of(schema.get('additionalProperties'), depth + 1)}]"
    return _TYPES.get(str(kinds), "Any")
