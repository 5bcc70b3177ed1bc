"""A Lark grammar under which the embedded engine can only write a well-formed, well-typed reply."""

import json

from reactcli.core.messages import Json, ToolSpec
from reactcli.models.base import Request

MOST_CALLS = 8  # in one reply
_THOUGHT = r"/[^\n=]{1,300}/"  # with no "=", sums are left to a tool
_ANSWER = r"/\S(.|\n)*/"
_SPACING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


def reply_grammar(request: Request) -> str:
    """A Thought, and then the answer or calls to one tool. Another tool might need their results."""
    rules, endings = [], []
    for number, tool in enumerate(request.offered):
        rules.append(f"call{number}: {_action(tool)}")
        endings.append(f'call{number} ("\\n" call{number}){{0,{MOST_CALLS - 1}}}')
    if not (request.must_call and endings):
        endings.append(f'"Answer: " {_ANSWER if request.schema is None else _json(request.schema)}')
    return "\n".join([f'start: "Thought: " {_THOUGHT} "\\n" ({" | ".join(endings)})', *rules])


def answer_grammar(schema: Json) -> str:
    return f"start: {_json(schema)}"


def _action(tool: ToolSpec) -> str:
    arguments = {"type": "object", "additionalProperties": False, **tool.parameters}
    return f"{json.dumps(f'Action: {tool.name}: ')} {_json(arguments)}"


def _json(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _SPACING})}"
