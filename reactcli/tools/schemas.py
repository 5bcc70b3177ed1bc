"""JSON Schemas: making them fit to send, and checking values against them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import unquote

from reactcli.core.files import digest
from reactcli.core.messages import Json, ToolSpec, parse_json
from reactcli.tools.portable import relaxed
from reactcli.tools.tool import bad_arguments

_MAPS_OF_SCHEMAS = ("properties", "patternProperties")
_SCHEMAS = ("items", "prefixItems", "additionalItems", "anyOf", "oneOf", "allOf", "additionalProperties")
_NOT_SENT = ("title", "$schema", "$defs", "definitions", "$ref")
_DEEPEST, _MOST_COPIES = 4, 200  # of references that are written out. A few can stand for millions
_PATTERN_SECONDS = 1


def tidy_schema(schema: Json) -> Json:
    """A tool's parameters without titles, with references written out, as an object that every API takes."""
    references = _References(schema)
    top = references.written_out({key: value for key, value in schema.items() if key != "description"})
    properties = _properties(top)
    for key in ("oneOf", "anyOf", "allOf"):  # rejected at the top level by both vendors
        branches = top.pop(key, None)
        for branch in branches if isinstance(branches, list) else ():
            properties = _properties(branch) | properties
    for key in ("enum", "const", "$ref"):
        top.pop(key, None)
    if kept := references.definitions():
        top["$defs"] = kept
    return {**top, "type": "object", "properties": properties}


def written_out(schema: Json) -> Json:
    """Any schema with its references written out, for a signature."""
    return dict(_References(schema).written_out(schema))


def _properties(schema: Any) -> Json:
    found = schema.get("properties") if isinstance(schema, dict) else None
    return found if isinstance(found, dict) else {}


class _References:
    """Writes out those of one schema, as far as a recursive or a very large type allows."""

    def __init__(self, root: Json) -> None:
        self._root, self._copies = root, 0
        self._kept: dict[str, str] = {}  # the references that are left, by their new names

    def written_out(self, node: Any, inside: tuple[str, ...] = ()) -> Any:
        if isinstance(node, list):
            return [self.written_out(each, inside) for each in node]
        if not isinstance(node, dict):
            return node
        tidied = {key: value for key, value in node.items() if key not in _NOT_SENT}
        for key, value in tidied.items():
            if key in _MAPS_OF_SCHEMAS and isinstance(value, dict):
                tidied[key] = {name: self.written_out(each, inside) for name, each in value.items()}
            elif key in _SCHEMAS:
                tidied[key] = self.written_out(value, inside)
        reference = str(node.get("$ref"))
        if (target := self._target(reference)) is None:  # none, or one to another document
            return tidied
        if reference in inside or len(inside) >= _DEEPEST or self._copies >= _MOST_COPIES:
            return {**tidied, "$ref": f"#/$defs/{self._keep(reference)}"}
        self._copies += 1
        return self.written_out(target, (*inside, reference)) | tidied

    def _keep(self, reference: str) -> str:
        name = reference.removeprefix("#/$defs/")
        if not name.isidentifier():
            name = f"type_{digest(reference)[:8]}"
        self._kept[name] = reference
        return name

    def definitions(self) -> Json:
        """Of the references that are left. Each may bring more."""
        found: Json = {}
        while missing := [name for name in self._kept if name not in found]:
            for name in missing:
                reference = self._kept[name]
                found[name] = self.written_out(self._target(reference), (reference,) * _DEEPEST)
        return found

    def _target(self, reference: str) -> Json | None:
        if not (reference == "#" or reference.startswith("#/")):
            return None
        node: Any = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                node = node[
                    int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")
                ]
        except (LookupError, TypeError, ValueError):
            return None
        return node if isinstance(node, dict) else None


def schema_faults(schema: Json, value: Any) -> list[str]:
    """Why `value` does not fit. The empty registry keeps a remote `$ref` from being fetched."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    draft = _with_full_patterns(validator_for(schema, default=Draft202012Validator))
    return [
        f"{'.'.join(map(str, fault.path))}: {fault.message}".removeprefix(": ")
        for fault in draft(schema, registry=Registry()).iter_errors(value)
    ]


@cache
def _with_full_patterns(draft: Any) -> Any:
    """JSON Schema's patterns are JavaScript's. `regex` reads those that `re` does not, such as \\p{L}."""
    from jsonschema import ValidationError
    from jsonschema.validators import extend

    def pattern(_validator: Any, wanted: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        import regex

        if isinstance(value, str) and not regex.search(wanted, value, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    return extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]


def schema_check(spec: ToolSpec) -> Callable[[Json], Json]:
    """The `check` of a tool that declares a schema, not Python types."""

    def check(arguments: Json) -> Json:
        arguments = converted(arguments, spec)
        if faults := schema_faults(spec.parameters, arguments):
            raise bad_arguments(spec, faults)
        return arguments

    return check


def lenient_check(spec: ToolSpec) -> Callable[[Json], Json]:
    """The same for a tool that checks its arguments itself. Its schema may be of any draft, or faulty."""

    @cache
    def forms() -> list[Json]:
        return [*_in_its_own_draft(spec.parameters), relaxed(spec.parameters)]

    def check(arguments: Json) -> Json:
        arguments, faults = converted(arguments, replace(spec, parameters=forms()[-1])), []
        for schema in forms():
            with suppress(Exception):  # a faulty schema can fail in any way. The looser form is next
                faults = schema_faults(schema, arguments)
                break
        if faults:
            raise bad_arguments(spec, faults)
        return arguments

    return check


def _in_its_own_draft(schema: Json) -> list[Json]:
    """The schema under the newest draft in which it is valid, if there is one."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, FormatChecker, SchemaError

    for draft in (Draft202012Validator, Draft7Validator, Draft4Validator):
        with suppress(SchemaError, RecursionError):
            draft.check_schema(schema, FormatChecker(()))  # which leaves patterns to `regex`
            return [{**schema, "$schema": draft.META_SCHEMA["$schema"]}]
    return []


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
    branches = schema.get("anyOf") or schema.get("oneOf") or [schema]
    kinds = str([branch.get("type", "string") for branch in branches if isinstance(branch, dict)])
    if "string" not in kinds:
        with suppress(ValueError):
            return parse_json(text)
    return text
