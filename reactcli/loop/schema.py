"""Loads the JSON Schema for a structured answer, and validates answers against it."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, is_json_object_text, parse_json, to_json
from reactcli.core.text_encoding import read_text
from reactcli.tools.schemas import find_schema_errors


@dataclass(frozen=True)
class AnswerSchema:
    json: Json
    # Converts JSON text that matches the schema to `result.value`. It may raise ValueError.
    parse: Callable[[str], Any] = parse_json

    @classmethod
    def from_source(cls, source: Any) -> "AnswerSchema":
        """Build a schema from a JSON Schema as a dict, as text or in a file, or from a type for pydantic."""
        if isinstance(source, AnswerSchema):
            return source
        if source == "":
            raise UsageError("The schema is empty. Give a file, or inline JSON.")
        if isinstance(source, str) and is_json_object_text(source) and not os.path.isfile(source):
            return cls(_parse_schema(source, "The inline schema"))
        if isinstance(source, str | os.PathLike):
            return cls(_parse_schema(read_text(Path(source)), str(source)))
        if isinstance(source, dict):
            try:
                text = json.dumps(source)
            except (TypeError, ValueError) as error:
                raise UsageError(f"A schema that is a dict must be a JSON Schema: {error}.") from None
            return cls(_parse_schema(text, "schema"))
        return _build_from_type(source)

    @classmethod
    @lru_cache(16)  # every row of a batch asks for it
    def from_agent_file(cls, text: str, file: Path) -> "AnswerSchema":
        return cls(_parse_schema(text, f"{file}: schema"))

    @property
    def instruction(self) -> str:
        """The text that is added to the system prompt."""
        schema = to_json(self.json)
        return f"Your final answer must be only a JSON value that matches this JSON Schema:\n{schema}"

    def validate(self, answer: str) -> tuple[str, Any]:
        """Return the answer's JSON text, without any code fence, and its parsed value.

        Raises ValueError, with a message for the model, if the answer does not match the schema.
        """
        text = _extract_valid_json(answer, self.json)
        return text, self.parse(text)


def _build_from_type(answer_type: Any) -> AnswerSchema:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        adapter = TypeAdapter(answer_type)
        schema = adapter.json_schema()
    except PydanticUserError:
        raise UsageError(
            f"{answer_type!r} cannot be a schema. "
            "Give a pydantic model, a dataclass, a type or a JSON Schema."
        ) from None

    def parse(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except ValidationError as error:
            messages = []
            for detail in error.errors()[:5]:
                location = ".".join(map(str, detail["loc"]))
                messages.append(f"{location}: {detail['msg']}".removeprefix(": "))
            raise ValueError("; ".join(messages)) from None

    return AnswerSchema(schema, parse)


def _parse_schema(text: str, origin: str) -> Json:
    """Parse and check a JSON Schema. `origin` names the schema in error messages."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    try:
        schema = parse_json(text)
        if not isinstance(schema, dict):
            raise ValueError("it is not a JSON object")
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
        _check_references(schema)
    except (ValueError, SchemaError) as error:
        raise UsageError(
            f"{origin} is not a usable JSON Schema: {getattr(error, 'message', error)}."
        ) from None
    return schema


def _check_references(schema: Json) -> None:
    """Raise ValueError if a $ref cannot be resolved within the schema itself."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    def check(resource: Resource[Any], resolver: Any) -> None:
        reference = resource.contents.get("$ref") if isinstance(resource.contents, dict) else None
        try:
            if reference:
                resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"the $ref {reference!r} is not in this file, and nothing is fetched") from None
        for subresource in resource.subresources():
            check(subresource, resolver.in_subresource(subresource))

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    check(root, Registry().resolver_with_root(root))


def _extract_valid_json(answer: str, schema: Json) -> str:
    """Return the JSON text in the answer, or raise ValueError if it does not match the schema."""
    code_blocks = re.findall(r"^```(?:json)?\n(.*?)\n```$", answer, re.DOTALL | re.MULTILINE)
    text = (code_blocks[0] if len(code_blocks) == 1 else answer).strip()
    try:
        parse_json(text)  # Called only for the limits that it enforces.
        value = json.loads(text, parse_float=_parse_exact_number)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    try:
        errors = find_schema_errors(json.loads(to_json(schema), parse_float=_parse_exact_number), value)
    except RecursionError:
        errors = ["the schema refers to itself without end"]
    except ArithmeticError:
        errors = ["a number in it is too large to check"]
    if errors:
        raise ValueError("; ".join(message[:200] for message in errors[:5]))
    return text


def _parse_exact_number(number: str) -> int | Decimal:
    """Parse a number without rounding it. As a float, 19.99 would not be a multiple of 0.01."""
    value = Decimal(number)
    return int(value) if value == value.to_integral_value() else value
