"""A Lark grammar under which the embedded engine can only write a well-formed, well-typed reply."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reactcli.core.messages import Json, ToolSpec

_WORD = r"(sqrt|round|abs|min|max|log|log10|ln|exp|sin|cos|tan|floor|ceil|factorial|gcd|lcm|comb)\(|pi"
_TERMINALS = {
    "THOUGHT": r"[^\n=]{1,200}",
    "ANSWER": r"\S(.|\n)*",
    "LINE": r"[^\s{][^\n]{0,499}",
    "SUM": rf"[-(]{{0,3}}([0-9]|{_WORD})([-+*\/%^()., 0-9]|{_WORD}){{0,120}}",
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
    numbers: Sequence[str] | None = None  # the only ones that the answer may hold
    answer: str | None = None  # written for the model
    is_rework: bool = False  # one sum, written from the bare facts


def build_grammar(rules: Rules) -> str:
    endings = {f"action{number}": _action(tool) for number, tool in enumerate(rules.tools)}
    if rules.may_answer or not endings:
        endings["answer"] = f'"Answer: " {_answer(rules)}'
    thought = "THOUGHT" if rules.thought is None else json.dumps(_one_line(rules.thought))
    lines = [f'start: "Thought: " {thought} "\\n" ({" | ".join(endings)})']
    lines += [f"{name}: {rule}" for name, rule in endings.items()]
    return "\n".join(lines + [f"{name}: /{pattern}/" for name, pattern in _TERMINALS.items()])


def answer_grammar(schema: Json) -> str:
    return f"start: {_json(schema)}"


def sum_grammar(numbers: Sequence[str]) -> str:
    """Arithmetic on these numbers alone, with up to two levels of brackets."""
    term = number = f"({'|'.join(map(re.escape, numbers))})"
    for _ in range(2):
        term = rf"({number}|\({term}( [-+*\/] {term})+\))"
    return rf"start: /Sum: {term}( [-+*\/] {term}){{1,12}}/"


def _one_line(text: str) -> str:
    """A Thought may quote a tool, whose text must not start an Action line."""
    return " ".join(text.split())


def _answer(rules: Rules) -> str:
    if rules.schema is not None:
        return _json(rules.schema)
    if rules.answer is not None:
        return json.dumps(rules.answer)
    if rules.numbers is None:
        return "ANSWER"
    words, number = r"[^0-9\n]", "|".join(map(re.escape, rules.numbers))
    return (
        f"/{words}{{0,160}}(({number}){words}{{1,100}}){{0,4}}({number})?/"
        if number
        else f"/{words}{{1,300}}/"
    )


def is_calculator(tool: ToolSpec) -> bool:
    about = f"{tool.name} {tool.description}"
    return tool.required == ["expression"] and bool(re.search("calc|arithmetic|math", about, re.IGNORECASE))


def _action(tool: ToolSpec) -> str:
    forms = "SUM" if is_calculator(tool) else " | ".join(_inputs(tool))
    return f"{json.dumps(f'Action: {tool.name}: ')} ({forms})"


def _inputs(tool: ToolSpec) -> Iterator[str]:
    """An optional choice is made required: a small model would never think to give it."""
    choices = [name for name, schema in tool.properties.items() if "enum" in schema and schema.get("default")]
    required = list(dict.fromkeys(tool.required + choices))
    schema = tool.properties.get(required[0], {}) if len(required) == 1 and tool.required else {}
    has_bare_form = True
    if all(isinstance(choice, str) for choice in schema.get("enum", [None])):
        yield from map(json.dumps, schema["enum"])
    elif has_bare_form := str(schema.get("type")) in _BARE:
        yield _BARE[schema["type"]]
    if not has_bare_form or len(tool.properties) > 1:
        yield _json({"additionalProperties": False, **tool.parameters, "required": required})


def _json(schema: Json) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _SPACING})}"
