"""Builds the Lark grammars that constrain the embedded model to well-formed, correctly typed replies."""

import json
from collections.abc import Set

from reactcli.core.messages import Json, ToolSpec
from reactcli.models.base import Request

MAX_CALLS_PER_REPLY = 8
_THOUGHT = r"/[^\n=]{1,300}/"  # "=" is excluded so that the model leaves arithmetic to a tool
_ANSWER = r"/\S(.|\n)*/"
# JSON Schema keywords that can allow properties beyond the ones listed in `properties`.
_EXTENDING_KEYWORDS = {"allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"}
_JSON_OPTIONS = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


def build_reply_grammar(request: Request, thought_prefix: str, blocked_tools: Set[str]) -> str:
    """Return a grammar for a Thought that is followed by either the answer or calls to a single tool.

    One reply cannot call two different tools, because the second might need the results of the first.
    """
    tools = [tool for tool in request.allowed_tools if tool.name not in blocked_tools]
    if request.must_call and not tools:
        tools = request.allowed_tools
    rules = []
    alternatives = []
    for index, tool in enumerate(tools):
        rules.append(f"call{index}: {_build_action_rule(tool)}")
        alternatives.append(f'call{index} ("\\n" call{index}){{0,{MAX_CALLS_PER_REPLY - 1}}}')
    if not (request.must_call and tools):
        answer = _ANSWER if request.schema is None else _build_json_rule(request.schema)
        alternatives.append(f'"Answer: " {answer}')
    thought_start = json.dumps(f"Thought: {thought_prefix}", ensure_ascii=False)
    start_rule = f'start: {thought_start} {_THOUGHT} "\\n" ({" | ".join(alternatives)})'
    return "\n".join([start_rule, *rules])


def build_answer_grammar(schema: Json) -> str:
    return f"start: {_build_json_rule(schema)}"


def _build_action_rule(tool: ToolSpec) -> str:
    action_start = json.dumps(f"Action: {tool.name}: ")
    arguments = {"type": "object", "additionalProperties": False, **_forbid_extra_properties(tool.parameters)}
    return f"{action_start} {_build_json_rule(arguments)}"


def _forbid_extra_properties(schema: Json) -> Json:
    """Make each object that lists its properties reject any others, unless the schema allows them."""
    if not isinstance(schema, dict) or schema.keys() & _EXTENDING_KEYWORDS:
        return schema
    if "items" in schema:
        return {**schema, "items": _forbid_extra_properties(schema["items"])}
    if properties := schema.get("properties"):
        strict = {name: _forbid_extra_properties(subschema) for name, subschema in properties.items()}
        return {"additionalProperties": False, **schema, "properties": strict}
    return schema


def _build_json_rule(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _JSON_OPTIONS})}"
