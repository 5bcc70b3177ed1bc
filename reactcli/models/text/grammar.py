"""A Lark grammar under which the embedded engine can only write a well-formed, well-typed reply."""

import json
from collections.abc import Set

from reactcli.core.messages import Json, ToolSpec
from reactcli.models.base import Request

MOST_CALLS = 8  # in one reply
_THOUGHT = r"/[^\n=]{1,300}/"  # with no "=", sums are left to a tool
_ANSWER = r"/\S(.|\n)*/"
_ADDS_FIELDS = {"allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"}
_SPACING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


def reply_grammar(request: Request, opening: str, spent: Set[str]) -> str:
    """A Thought, and then the answer or calls to one tool. Another tool might need their results."""
    rules, endings = [], []
    tools = [tool for tool in request.offered if tool.name not in spent]
    if request.must_call and not tools:
        tools = list(request.offered)
    for number, tool in enumerate(tools):
        rules.append(f"call{number}: {_action(tool)}")
        endings.append(f'call{number} ("\\n" call{number}){{0,{MOST_CALLS - 1}}}')
    if not (request.must_call and endings):
        endings.append(f'"Answer: " {_ANSWER if request.schema is None else _json(request.schema)}')
    thought = f"{json.dumps(f'Thought: {opening}', ensure_ascii=False)} {_THOUGHT}"
    return "\n".join([f'start: {thought} "\\n" ({" | ".join(endings)})', *rules])


def answer_grammar(schema: Json) -> str:
    return f"start: {_json(schema)}"


def _action(tool: ToolSpec) -> str:
    arguments = {"type": "object", "additionalProperties": False, **_closed(tool.parameters)}
    return f"{json.dumps(f'Action: {tool.name}: ')} {_json(arguments)}"


def _closed(schema: Json) -> Json:
    """An object that lists its fields takes no others, unless it says so."""
    if not isinstance(schema, dict) or schema.keys() & _ADDS_FIELDS:
        return schema
    if "items" in schema:
        return {**schema, "items": _closed(schema["items"])}
    if fields := schema.get("properties"):
        closed = {name: _closed(of) for name, of in fields.items()}
        return {"additionalProperties": False, **schema, "properties": closed}
    return schema


def _json(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _SPACING})}"
