"""Answers that must match a JSON Schema."""

import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from reactcli.core.decoding import read_text
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, parse_json, to_json
from reactcli.tools.schemas import schema_faults


def load_schema(path: Path) -> Json:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    try:
        schema = parse_json(read_text(path))
        if not isinstance(schema, dict):
            raise ValueError("it is not a JSON object")
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
        _check_references(schema)
    except (ValueError, SchemaError) as error:
        raise UsageError(f"{path} is not a usable JSON Schema: {getattr(error, 'message', error)}.") from None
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


def instruction(schema: Json) -> str:
    return f"Your final answer must be only a JSON value that matches this JSON Schema:\n{to_json(schema)}"


def conforming(answer: str, schema: Json) -> str:
    """The answer's JSON, without a code fence. Raises ValueError with what is wrong."""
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
