"""Normalises JSON Schemas before they are sent to a model, and validates values against them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import unquote

from reactcli.core.files import hash_text
from reactcli.core.messages import Json, ToolSpec, parse_json
from reactcli.tools.portable_schemas import relax_schema
from reactcli.tools.tool import build_arguments_error

_SCHEMA_MAP_KEYWORDS = ("properties", "patternProperties")
_SUBSCHEMA_KEYWORDS = (
    "items",
    "prefixItems",
    "additionalItems",
    "anyOf",
    "oneOf",
    "allOf",
    "additionalProperties",
)
_DROPPED_KEYWORDS = ("title", "$schema", "$defs", "definitions", "$ref")
# Limits on inlining references, since a few nested references can expand to millions of nodes.
_MAX_INLINE_DEPTH = 4
_MAX_INLINED_REFERENCES = 200
_PATTERN_TIMEOUT = 1  # seconds


def normalize_schema(schema: Json) -> Json:
    """Return a tool's parameters as a top-level object schema, without titles and with references inlined."""
    inliner = _ReferenceInliner(schema)
    top = inliner.inline({key: value for key, value in schema.items() if key != "description"})
    properties = _get_properties(top)
    for key in ("oneOf", "anyOf", "allOf"):  # Anthropic and OpenAI both reject these at the top level.
        branches = top.pop(key, None)
        if isinstance(branches, list):
            for branch in branches:
                properties = _get_properties(branch) | properties
    for key in ("enum", "const", "$ref"):
        top.pop(key, None)
    if definitions := inliner.build_definitions():
        top["$defs"] = definitions
    return {**top, "type": "object", "properties": properties}


def inline_references(schema: Json) -> Json:
    """Return any schema with its references inlined, for use in a function signature."""
    return dict(_ReferenceInliner(schema).inline(schema))


def _get_properties(schema: Any) -> Json:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


class _ReferenceInliner:
    """Inlines the references of one schema, except those that are recursive or over the limits."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._inlined_count = 0
        self._kept: dict[str, str] = {}  # The references that were not inlined, by their name in `$defs`.

    def inline(self, node: Any, ancestors: tuple[str, ...] = ()) -> Any:
        """Return an inlined copy of `node`. `ancestors` are the references that were followed to reach it."""
        if isinstance(node, list):
            return [self.inline(item, ancestors) for item in node]
        if not isinstance(node, dict):
            return node
        result = {key: value for key, value in node.items() if key not in _DROPPED_KEYWORDS}
        for key, value in result.items():
            if key in _SCHEMA_MAP_KEYWORDS and isinstance(value, dict):
                result[key] = {name: self.inline(child, ancestors) for name, child in value.items()}
            elif key in _SUBSCHEMA_KEYWORDS:
                result[key] = self.inline(value, ancestors)
        reference = str(node.get("$ref"))
        target = self._resolve(reference)
        if target is None:  # There is no reference, or it cannot be resolved within this schema.
            return result
        is_over_limit = len(ancestors) >= _MAX_INLINE_DEPTH or self._inlined_count >= _MAX_INLINED_REFERENCES
        if reference in ancestors or is_over_limit:
            return {**result, "$ref": f"#/$defs/{self._keep(reference)}"}
        self._inlined_count += 1
        return self.inline(target, (*ancestors, reference)) | result

    def _keep(self, reference: str) -> str:
        """Record a reference that is not inlined, and return its name in `$defs`."""
        name = reference.removeprefix("#/$defs/")
        if not name.isidentifier():
            name = f"type_{hash_text(reference)[:8]}"
        self._kept[name] = reference
        return name

    def build_definitions(self) -> Json:
        """Return the `$defs` for the references that were not inlined, and for those that they refer to."""
        definitions: Json = {}
        while missing := [name for name in self._kept if name not in definitions]:
            for name in missing:
                reference = self._kept[name]
                # Start at the depth limit, so that no reference is inlined into a definition.
                ancestors = (reference,) * _MAX_INLINE_DEPTH
                definitions[name] = self.inline(self._resolve(reference), ancestors)
        return definitions

    def _resolve(self, reference: str) -> Json | None:
        """Return the schema that a JSON Pointer refers to, or None if it is not in the root schema."""
        if not (reference == "#" or reference.startswith("#/")):
            return None
        node: Any = self._root
        try:
            for segment in unquote(reference).split("/")[1:]:
                if isinstance(node, list):
                    node = node[int(segment)]
                else:
                    node = node[segment.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
        return node if isinstance(node, dict) else None


def find_schema_errors(schema: Json, value: Any) -> list[str]:
    """Return a message for each way in which `value` does not match the schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator_class = _extend_with_regex(validator_for(schema, default=Draft202012Validator))
    # The empty registry keeps a remote `$ref` from being fetched.
    validator = validator_class(schema, registry=Registry())
    return [
        f"{'.'.join(map(str, error.path))}: {error.message}".removeprefix(": ")
        for error in validator.iter_errors(value)
    ]


@cache
def _extend_with_regex(validator_class: Any) -> Any:
    """Return a validator class that matches patterns with the `regex` package.

    JSON Schema uses JavaScript's syntax, and `regex` supports parts of it that `re` lacks, such as \\p{L}.
    """
    from jsonschema import ValidationError
    from jsonschema.validators import extend

    def check_pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        import regex

        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_TIMEOUT):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    return extend(validator_class, {"pattern": check_pattern})  # type: ignore[no-untyped-call]


def build_schema_check(spec: ToolSpec) -> Callable[[Json], Json]:
    """Return the `Tool.validate` function for a tool that declares a JSON Schema rather than Python types."""

    def check(arguments: Json) -> Json:
        arguments = coerce_arguments(arguments, spec)
        if errors := find_schema_errors(spec.parameters, arguments):
            raise build_arguments_error(spec, errors)
        return arguments

    return check


def build_lenient_check(spec: ToolSpec) -> Callable[[Json], Json]:
    """Return the `Tool.validate` function for a tool that also validates its own arguments.

    The schema may be of any draft, or invalid. If it cannot be used as it is, its relaxed form is used.
    """

    @cache
    def get_schemas() -> list[Json]:
        """Return the schemas to try, strictest first."""
        declared = _detect_draft(spec.parameters)
        relaxed = relax_schema(spec.parameters)
        return [relaxed] if declared is None else [declared, relaxed]

    def check(arguments: Json) -> Json:
        schemas = get_schemas()
        arguments = coerce_arguments(arguments, replace(spec, parameters=schemas[-1]))
        errors: list[str] = []
        for schema in schemas:
            with suppress(Exception):  # An invalid schema can raise anything. Try the next one.
                errors = find_schema_errors(schema, arguments)
                break
        if errors:
            raise build_arguments_error(spec, errors)
        return arguments

    return check


def _detect_draft(schema: Json) -> Json | None:
    """Return the schema with `$schema` set to the newest draft in which it is valid, or None if none is."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, FormatChecker, SchemaError

    for draft in (Draft202012Validator, Draft7Validator, Draft4Validator):
        with suppress(SchemaError, RecursionError):
            # Skip the format checks, which would reject patterns that only `regex` can compile.
            draft.check_schema(schema, FormatChecker(()))
            return {**schema, "$schema": draft.META_SCHEMA["$schema"]}
    return None


def coerce_arguments(arguments: Json, spec: ToolSpec) -> Json:
    """Convert arguments to their declared types.

    Models write "3" for 3 and 3 for "3", and arguments from the command line are always strings.
    """
    return {key: _coerce(value, spec.properties.get(key, {})) for key, value in arguments.items()}


def _coerce(value: Any, schema: Json) -> Any:
    declared_type = schema.get("type")
    if declared_type == "string" and type(value) in (int, float):
        return str(value)
    if isinstance(value, str):
        value = _coerce_string(value, schema)
    if declared_type == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _coerce_string(text: str, schema: Json) -> Any:
    """Parse `text` as JSON, unless the schema accepts a string or the text is not valid JSON."""
    branches = schema.get("anyOf") or schema.get("oneOf") or [schema]
    # A `type` may be a name or a list of names, and the string form covers both.
    types = str([branch.get("type", "string") for branch in branches if isinstance(branch, dict)])
    if "string" not in types:
        with suppress(ValueError):
            return parse_json(text)
    return text
