"""Answers that must match a JSON Schema."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from reactcli.core.decoding import read_text
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, parse_json, to_json
from reactcli.tools.schemas import schema_faults


@dataclass(frozen=True)
class AnswerSchema:
    json: Json
    parse: Callable[[str], Any] = parse_json  # from conforming JSON to `result.value`; may raise ValueError

    @classmethod
    def of(cls, given: Any) -> "AnswerSchema":
        """From a JSON Schema, the path of one, or any type that pydantic can describe."""
        if isinstance(given, AnswerSchema):
            return given
        if isinstance(given, str | os.PathLike):
            return cls(_checked(read_text(Path(given)), str(given)))
        if isinstance(given, dict):
            try:
                text = json.dumps(given)
            except (TypeError, ValueError) as error:
                raise UsageError(f"A schema that is a dict must be a JSON Schema: {error}.") from None
            return cls(_checked(text, "schema"))
        return _from_type(given)

    @property
    def instruction(self) -> str:
        schema = to_json(self.json)
        return f"Your final answer must be only a JSON value that matches this JSON Schema:\n{schema}"

    def read(self, answer: str) -> tuple[str, Any]:
        """The answer's JSON, without a code fence, and its value. Raises ValueError with what is wrong."""
        text = _conforming(answer, self.json)
        return text, self.parse(text)


def _from_type(kind: Any) -> AnswerSchema:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        adapter = TypeAdapter(kind)
        schema = adapter.json_schema()
    except PydanticUserError:
        raise UsageError(
            f"{kind!r} cannot be a schema. Give a pydantic model, a dataclass, a type or a JSON Schema."
        ) from None

    def parse(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
            raise ValueError("; ".join(fault.removeprefix(": ") for fault in faults)) from None

    return AnswerSchema(schema, parse)


def _checked(text: str, source: str) -> Json:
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
            f"{source} is not a usable JSON Schema: {getattr(error, 'message', error)}."
        ) from None
    return schema


def _check_references(schema: Json) -> None:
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
        for part in resource.subresources():
            check(part, resolver.in_subresource(part))

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    check(root, Registry().resolver_with_root(root))


def _conforming(answer: str, schema: Json) -> str:
    fenced = re.findall(r"^```(?:json)?\n(.*?)\n```$", answer, re.DOTALL | re.MULTILINE)
    text = (fenced[0] if len(fenced) == 1 else answer).strip()
    try:
        parse_json(text)  # for its limits
        value = json.loads(text, parse_float=_exact)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    try:
        faults = schema_faults(json.loads(to_json(schema), parse_float=_exact), value)
    except RecursionError:
        faults = ["the schema refers to itself without end"]
    except ArithmeticError:
        faults = ["a number in it is too large to check"]
    if faults:
        raise ValueError("; ".join(fault[:200] for fault in faults[:5]))
    return text


def _exact(number: str) -> int | Decimal:
    """As a float, 19.99 would be no multiple of 0.01."""
    value = Decimal(number)
    return int(value) if value == value.to_integral_value() else value
