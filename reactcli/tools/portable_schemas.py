"""Rewrites a tool's schema, of any draft, into the subset of JSON Schema that every provider accepts."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reactcli.core.files import hash_text
from reactcli.core.messages import Json, to_json
from reactcli.tools.tool import Tool

_PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Claude's rule, which is the strictest.
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
# Keywords that some provider does not know, or whose meaning differs between drafts.
# They are not sent, but the tool still validates its arguments against them.
_DROPPED_KEYWORDS = {
    *("$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef"),
    *("dependencies", "dependentRequired", "dependentSchemas", "if", "then", "else", "not"),
    *("contains", "minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"),
    *("propertyNames", "extends", "disallow", "divisibleBy"),
}
# A keyword whose value has any other type is invalid, and is dropped too.
_KEYWORD_TYPES: dict[str, Any] = {
    **dict.fromkeys(["properties", "patternProperties", "$defs"], dict),
    **dict.fromkeys([*_COMBINATORS, "enum", "required", "prefixItems", "examples"], list),
    **dict.fromkeys(["description", "format", "pattern", "$ref"], str),
    **dict.fromkeys(
        ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], int | float
    ),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], int),
    "additionalProperties": dict | bool,
}


def make_portable(tool: Tool) -> Tool:
    """Return the tool with a schema that every provider accepts.

    Properties may be renamed for the model. The tool's code still receives the original names.
    """
    schema = relax_schema(tool.spec.parameters)
    original_names = _rename_properties(schema)
    if schema == tool.spec.parameters:
        return tool

    def check(arguments: Json) -> Json:
        return tool.validate(_restore_names(arguments, [schema], schema, original_names))

    return replace(tool, spec=replace(tool.spec, parameters=schema), validate=check)


def relax_schema(schema: Any) -> Json:
    """Return a draft 2020-12 copy of `schema` that accepts every value that the original accepts.

    Tuple types and patterns that cannot be kept are explained in the description instead.
    """
    if not isinstance(schema, dict):
        return {}
    node = {key: value for key, value in schema.items() if key not in _DROPPED_KEYWORDS}
    _upgrade_old_keywords(node)
    node = {key: value for key, value in node.items() if _has_valid_type(key, value)}
    _merge_tuple_items(node)
    _drop_unsupported_patterns(node)
    for key in ("properties", "patternProperties", "$defs"):
        if key in node:
            node[key] = {name: relax_schema(child) for name, child in node[key].items() if child is not False}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = relax_schema(node[key])
    for key in _COMBINATORS:
        if branches := node.pop(key, None):
            relaxed_branches = list(map(relax_schema, branches))
            if key == "oneOf" and relaxed_branches != branches:  # A value may now match two branches.
                key = "anyOf"
            node[key] = relaxed_branches
    return node


def _has_valid_type(keyword: str, value: Any) -> bool:
    expected = _KEYWORD_TYPES.get(keyword, object)
    if isinstance(value, bool) and expected in (int, int | float):
        return False  # a bool is an int in Python, but not a number in JSON
    return isinstance(value, expected)


def _upgrade_old_keywords(node: Json) -> None:
    """Rewrite the draft 3 and draft 4 forms of exclusive bounds, `type` and `required`, in place."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool):
            is_exclusive = node.pop(exclusive)
            if is_exclusive and bound in node:
                node[exclusive] = node.pop(bound)
    if not (node.get("type") and all(name in _TYPES for name in _as_list(node["type"]))):
        node.pop("type", None)
    required = [name for name in _as_list(node.get("required")) if isinstance(name, str)]
    properties = node.get("properties")
    if isinstance(properties, dict):
        for name, child in properties.items():
            if isinstance(child, dict) and child.get("required") is True:
                required.append(name)
    if required or isinstance(node.get("required"), list):
        node["required"] = list(dict.fromkeys(required))


def _merge_tuple_items(node: Json) -> None:
    """Give an array one schema for all its items, as OpenAI requires. Changes `node` in place."""
    prefix_items = node.pop("prefixItems", None)
    other_items = node.get("items", True)
    if isinstance(other_items, list):  # Older drafts write a tuple this way.
        prefix_items = other_items
        other_items = node.get("additionalItems", True)
    node.pop("additionalItems", None)
    if prefix_items:
        if other_items is False:
            node.setdefault("maxItems", len(prefix_items))
        item_schemas = list(prefix_items)
        allows_more_items = node.get("maxItems") not in range(len(prefix_items) + 1)
        if allows_more_items:
            item_schemas.append(other_items)
        distinct = list({to_json(schema): schema for schema in item_schemas}.values())
        node["items"] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
        if len(distinct) > 1:
            _append_description(node, f"Its items, in order: {to_json(prefix_items)}.")
    is_array = "items" in node or "array" in _as_list(node.get("type"))
    if is_array and not isinstance(node.get("items"), dict):
        node["items"] = {}


def _drop_unsupported_patterns(node: Json) -> None:
    """Drop the patterns that Python's `re` cannot compile, since providers reject them.

    JSON Schema uses JavaScript's syntax, of which `re` lacks \\p{L} and a few other parts.
    """
    if "pattern" in node and not _can_compile(node["pattern"]):
        _append_description(node, f"It must match the pattern {node.pop('pattern')}")
    if not all(map(_can_compile, node.get("patternProperties", ()))):
        del node["patternProperties"]
        node.pop("additionalProperties", None)


def _can_compile(pattern: Any) -> bool:
    try:
        # `re` only warns about a pattern that it would misread, such as [[:alpha:]].
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, ValueError, OverflowError, RecursionError, Warning):
        return False
    return True


def _rename_properties(schema: Json) -> dict[str, str]:
    """Rename the properties that a provider would reject, in place. Return a map from new to old names."""
    objects = [node for node in _walk_schemas(schema) if "properties" in node]
    names = dict.fromkeys(name for node in objects for name in node["properties"])
    new_names: dict[str, str] = {}
    for name in names:
        if not _PROPERTY_NAME.fullmatch(name):
            new = re.sub(r"[^a-zA-Z0-9_.-]+", "_", name).strip("_")
            if not new or len(new) > 64 or new in names or new in new_names.values():
                new = f"{new[:57] or 'field'}_{hash_text(name)[:6]}"
            new_names[name] = new
    if not new_names:
        return {}
    for node in objects:
        for name in node["properties"].keys() & new_names.keys():
            _append_description(node["properties"][name], f"This is {name}")
        node["properties"] = {new_names.get(name, name): child for name, child in node["properties"].items()}
        if "required" in node:
            node["required"] = [new_names.get(name, name) for name in node["required"]]
    return {new: name for name, new in new_names.items()}


def _restore_names(value: Any, schemas: list[Any], root: Json, original_names: dict[str, str]) -> Any:
    """Return `value` with its renamed properties back under their original names.

    `schemas` are the schemas that `value` may match. A key that none of them declares is data, and is kept.
    """
    if not original_names or not isinstance(value, dict | list):
        return value
    branches = list(_expand_branches(schemas, root, set()))
    if isinstance(value, list):
        item_schemas = [branch.get("items") for branch in branches]
        return [_restore_names(item, item_schemas, root, original_names) for item in value]
    restored = {}
    for key, item in value.items():
        declared = [branch["properties"][key] for branch in branches if key in branch.get("properties", ())]
        item_schemas = declared or [branch.get("additionalProperties") for branch in branches]
        name = original_names.get(key, key) if declared else key
        restored[name] = _restore_names(item, item_schemas, root, original_names)
    return restored


def _expand_branches(schemas: list[Any], root: Json, seen: set[int]) -> Iterator[Json]:
    """Yield each schema, and those that it leads to through `$ref`, `anyOf`, `oneOf` and `allOf`."""
    for schema in schemas:
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            referenced = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))
            branches = [branch for key in _COMBINATORS for branch in schema.get(key, ())]
            yield from _expand_branches([referenced, *branches], root, seen)


def _walk_schemas(schema: Any) -> Iterator[Json]:
    """Yield a relaxed schema and the schemas nested in it."""
    if not isinstance(schema, dict):
        return
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties")]
    children += [branch for key in _COMBINATORS for branch in schema.get(key, ())]
    children += [child for key in ("properties", "$defs") for child in schema.get(key, {}).values()]
    for child in children:
        yield from _walk_schemas(child)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _append_description(node: Json, note: str) -> None:
    node["description"] = f"{node.get('description') or ''} {note}".strip()
