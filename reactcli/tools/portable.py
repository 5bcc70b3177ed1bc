"""Rewrites a tool's schema, of any draft, in the part of JSON Schema that every provider takes."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reactcli.core.files import digest
from reactcli.core.messages import Json, to_json
from reactcli.tools.tool import Tool

_PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Claude's rule, the narrowest
_UNIONS = ("anyOf", "oneOf", "allOf")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
# Each is unknown to some provider, or means something else from draft to draft. The tool still checks them.
_LEFT_OUT = {
    *("$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef"),
    *("dependencies", "dependentRequired", "dependentSchemas", "if", "then", "else", "not"),
    *("contains", "minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"),
    *("propertyNames", "extends", "disallow", "divisibleBy"),
}
_FORMS: dict[str, Any] = {  # a word that has another form is a mistake, and is left out too
    **dict.fromkeys(["properties", "patternProperties", "$defs"], dict),
    **dict.fromkeys([*_UNIONS, "enum", "required", "prefixItems", "examples"], list),
    **dict.fromkeys(["description", "format", "pattern", "$ref"], str),
    **dict.fromkeys(
        ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], int | float
    ),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], int),
    "additionalProperties": dict | bool,
}


def portable(tool: Tool) -> Tool:
    """The tool as a model gets it. Its code still gets its own names for the arguments."""
    schema = relaxed(tool.spec.parameters)
    own_names = _rename_properties(schema)
    if schema == tool.spec.parameters:
        return tool
    return replace(
        tool,
        spec=replace(tool.spec, parameters=schema),
        check=lambda arguments: tool.check(_with_own_names(arguments, [schema], schema, own_names)),
    )


def relaxed(schema: Any) -> Json:
    """A copy in draft 2020-12 that takes every value that `schema` takes. What it loses is said in words."""
    if not isinstance(schema, dict):
        return {}
    node = {key: value for key, value in schema.items() if key not in _LEFT_OUT}
    _update_old_forms(node)
    node = {key: value for key, value in node.items() if isinstance(value, _FORMS.get(key, object))}
    _untuple(node)
    _drop_foreign_patterns(node)
    for key in ("properties", "patternProperties", "$defs"):
        if key in node:
            node[key] = {name: relaxed(each) for name, each in node[key].items() if each is not False}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = relaxed(node[key])
    for key in _UNIONS:
        if branches := node.pop(key, None):
            looser = list(map(relaxed, branches))
            if key == "oneOf" and looser != branches:  # a value may now fit two
                key = "anyOf"
            node[key] = looser
    return node


def _update_old_forms(node: Json) -> None:
    """Those of drafts 3 and 4."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if not (node.get("type") and all(kind in _TYPES for kind in _listed(node["type"]))):
        node.pop("type", None)
    required = [name for name in _listed(node.get("required")) if isinstance(name, str)]
    if isinstance(properties := node.get("properties"), dict):
        required += [
            name for name, of in properties.items() if isinstance(of, dict) and of.get("required") is True
        ]
    if required or isinstance(node.get("required"), list):
        node["required"] = list(dict.fromkeys(required))


def _untuple(node: Json) -> None:
    """OpenAI wants one schema for all the items of an array."""
    places, rest = node.pop("prefixItems", None), node.get("items", True)
    if isinstance(rest, list):
        places, rest = rest, node.get("additionalItems", True)
    node.pop("additionalItems", None)
    if places:
        if rest is False:
            node.setdefault("maxItems", len(places))
        is_closed = node.get("maxItems") in range(len(places) + 1)
        kinds = list({to_json(each): each for each in [*places, *[rest] * (not is_closed)]}.values())
        node["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        if len(kinds) > 1:
            _note(node, f"Its items, in order: {to_json(places)}.")
    is_array = "items" in node or "array" in _listed(node.get("type"))
    if is_array and not isinstance(node.get("items"), dict):
        node["items"] = {}


def _drop_foreign_patterns(node: Json) -> None:
    """Providers check a pattern as Python's `re` would, which lacks \\p{L} and some more of JavaScript's."""
    if "pattern" in node and not _compiles(node["pattern"]):
        _note(node, f"It must match the pattern {node.pop('pattern')}")
    if not all(map(_compiles, node.get("patternProperties", ()))):
        del node["patternProperties"]
        node.pop("additionalProperties", None)


def _compiles(pattern: Any) -> bool:
    try:
        with warnings.catch_warnings(action="error"):  # as for [[:alpha:]], which `re` would misread
            re.compile(pattern)
    except (re.error, ValueError, OverflowError, RecursionError, Warning):
        return False
    return True


def _rename_properties(schema: Json) -> dict[str, str]:
    """Change the names that a provider would reject, in place. Gives the old name for each new one."""
    objects = [node for node in _nodes(schema) if "properties" in node]
    names = dict.fromkeys(name for node in objects for name in node["properties"])
    new_names: dict[str, str] = {}
    for name in names:
        if not _PROPERTY_NAME.fullmatch(name):
            new = re.sub(r"[^a-zA-Z0-9_.-]+", "_", name).strip("_")
            if not new or len(new) > 64 or new in names or new in new_names.values():
                new = f"{new[:57] or 'field'}_{digest(name)[:6]}"
            new_names[name] = new
    for node in objects if new_names else ():
        for name in node["properties"].keys() & new_names.keys():
            _note(node["properties"][name], f"This is {name}")
        node["properties"] = {new_names.get(name, name): each for name, each in node["properties"].items()}
        if "required" in node:
            node["required"] = [new_names.get(name, name) for name in node["required"]]
    return {new: name for name, new in new_names.items()}


def _with_own_names(value: Any, schemas: list[Any], root: Json, own_names: dict[str, str]) -> Any:
    """`schemas` are those that the value may follow. A key that none of them declares is data, and stays."""
    if not own_names or not isinstance(value, dict | list):
        return value
    branches = list(_branches(schemas, root, set()))
    if isinstance(value, list):
        items = [branch.get("items") for branch in branches]
        return [_with_own_names(item, items, root, own_names) for item in value]
    named = {}
    for key, item in value.items():
        declared = [branch["properties"][key] for branch in branches if key in branch.get("properties", ())]
        inner = declared or [branch.get("additionalProperties") for branch in branches]
        named[own_names.get(key, key) if declared else key] = _with_own_names(item, inner, root, own_names)
    return named


def _branches(schemas: list[Any], root: Json, seen: set[int]) -> Iterator[Json]:
    for schema in schemas:
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            referred = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))
            yield from _branches(
                [referred, *(each for key in _UNIONS for each in schema.get(key, ()))], root, seen
            )


def _nodes(schema: Any) -> Iterator[Json]:
    """A relaxed schema, and all those inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [schema.get("items"), schema.get("additionalProperties")]
    inner += [each for key in _UNIONS for each in schema.get(key, ())]
    inner += [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
    for each in inner:
        yield from _nodes(each)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _note(node: Json, remark: str) -> None:
    node["description"] = f"{node.get('description') or ''} {remark}".strip()
