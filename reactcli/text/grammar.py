"""A Lark grammar under which the embedded engine can only write a well-formed, well-typed reply."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reactcli.messages import Json, ToolSpec

_TERMINALS = {
    "THOUGHT": r"[^\n=]{1,200}",
    "ANSWER": r"\S(.|\n)*",
    "LINE": r"[^\s{][^\n]{0,499}",
    "INTEGER": "-?[0-9]{1,18}",
    "NUMBER": r"-?[0-9]{1,18}(\.[0-9]{1,12})?",
}
_BARE = {"string": "LINE", "integer": "INTEGER", "number": "NUMBER", "boolean": '("true" | "false")'}
_SPACING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


@dataclass(frozen=True)
class Rules:
    """What a reply may be."""

    tools: Sequence[ToolSpec]
    may_answer: bool = True
    schema: Json | None = None
    thought: str | None = None  # written for the model, to set it on its way
    answer_numbers: Sequence[str] | None = None  # the only ones that the answer may hold


def build_grammar(rules: Rules) -> str:
    endings = {f"action{number}": _action(tool) for number, tool in enumerate(rules.tools)}
    if rules.may_answer or not endings:
        endings["answer"] = f'"Answer: " {_answer(rules)}'
    thought = "THOUGHT" if rules.thought is None else json.dumps(rules.thought)
    lines = [f'start: "Thought: " {thought} "\\n" ({" | ".join(endings)})']
    lines += [f"{name}: {rule}" for name, rule in endings.items()]
    return "\n".join(lines + [f"{name}: /{pattern}/" for name, pattern in _TERMINALS.items()])


def answer_grammar(schema: Json) -> str:
    return f"start: {_json(schema)}"


def _answer(rules: Rules) -> str:
    if rules.schema is not None:
        return _json(rules.schema)
    if rules.answer_numbers is None:
        return "ANSWER"
    words, number = r"[^0-9\n]", "|".join(map(re.escape, rules.answer_numbers))
    return f"/{words}{{0,160}}(({number}){words}{{1,100}}){{0,4}}({number})?/" if number else f"/{words}{{1,300}}/"


def _action(tool: ToolSpec) -> str:
    forms = []
    schema = tool.properties.get(tool.bare_parameter or "", {})
    if tool.required and "enum" in schema and all(isinstance(each, str | int | float) for each in schema["enum"]):
        written = (each if isinstance(each, str) else json.dumps(each) for each in schema["enum"])
        forms.append(f"({' | '.join(map(json.dumps, written))})")
    elif tool.required and isinstance(schema.get("type"), str) and schema["type"] in _BARE:
        forms.append(_BARE[schema["type"]])
    if not forms or len(tool.properties) > 1:
        forms.append(_json({"additionalProperties": False, **tool.parameters}))
    return f"{json.dumps(f'Action: {tool.name}: ')} ({' | '.join(forms)})"


def _json(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _SPACING})}"
