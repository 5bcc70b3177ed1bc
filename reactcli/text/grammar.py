"""A Lark grammar under which the embedded engine can only write a well-formed, well-typed reply."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from reactcli.messages import Json, ToolSpec

_TERMINALS = r"""
THOUGHT: /[^\n=]{1,200}/
ANSWER: /\S(.|\n)*/
LINE: /[^\s{][^\n]{0,499}/
INTEGER: /-?[0-9]{1,18}/
NUMBER: /-?[0-9]{1,18}(\.[0-9]{1,12})?/
"""
_BARE = {"string": "LINE", "integer": "INTEGER", "number": "NUMBER", "boolean": '("true" | "false")'}
_SPACING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


@dataclass(frozen=True)
class Rules:
    """What a reply may be."""

    tools: Sequence[ToolSpec]
    may_answer: bool = True
    schema: Json | None = None
    thought: str | None = None  # written for the model, to set it on its way


def build_grammar(rules: Rules) -> str:
    endings = {f"action{number}": _action(tool) for number, tool in enumerate(rules.tools)}
    if rules.may_answer or not endings:
        endings["answer"] = f'"Answer: " {"ANSWER" if rules.schema is None else _json(rules.schema)}'
    thought = "THOUGHT" if rules.thought is None else json.dumps(rules.thought)
    lines = [f'start: "Thought: " {thought} "\\n" ({" | ".join(endings)})']
    return "\n".join(lines + [f"{name}: {rule}" for name, rule in endings.items()]) + _TERMINALS


def answer_grammar(schema: Json) -> str:
    return f"start: {_json(schema)}"


def _action(tool: ToolSpec) -> str:
    forms = []
    schema = tool.properties.get(tool.bare_parameter or "", {})
    if tool.required and all(isinstance(choice, str) for choice in schema.get("enum", [None])):
        forms.append(f"({' | '.join(map(json.dumps, schema['enum']))})")
    elif tool.required and isinstance(schema.get("type"), str) and schema["type"] in _BARE:
        forms.append(_BARE[schema["type"]])
    if not forms or len(tool.properties) > 1:
        forms.append(_json({"additionalProperties": False, **tool.parameters}))
    return f"{json.dumps(f'Action: {tool.name}: ')} ({' | '.join(forms)})"


def _json(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _SPACING})}"
