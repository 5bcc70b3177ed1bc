"""Reads and writes one action: a tool's name and its input."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reactcli.core.messages import Call, Json, ToolSpec, parse_json, to_json
from reactcli.models.text.labels import split_label

_NAME = re.compile(r"[\s*`\"'\[]*([\w.-]+)(?:[*`\"']{1,3}|\](?=\s*(?::|$)))?[ \t]*")
_FENCED = re.compile(r"```[\w+-]*\n(.*?)\n?```", re.DOTALL)
_NAMED = re.compile(r"""(?<=[(,]) ?(\w+):|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?""")  # or a string, to skip it
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "「": "」"}
_FINISH = ("finish", "answer", "final answer", "final_answer")
_NO_INPUT = ("", "none", "null", "n/a", "()", "{}", "no input")


def read_action(text: str, separate_input: str | None, tools: Sequence[ToolSpec]) -> Call | str:
    """The call that `text` asks for, or the answer if it is the paper's `Finish[...]`."""
    if call := read_written_call(text, tools):
        return call
    head = re.split("[:：\n]", text, maxsplit=1)[0]
    match = _NAME.match(text)
    if (tool := _find(head, tools)) or head.strip().lower() in _FINISH:  # also a name with spaces
        name, rest = head.strip(), text[len(head) :]
    elif match:
        name, rest = match[1], text[match.end() :]
        tool = _find(name, tools)
    else:
        return Call("unnamed", problem="That action names no tool. Write `Action: tool_name: input`.")
    rest = re.sub(r"\s\**PAUSE\**$", "", rest if separate_input is None else f":{separate_input}")
    given = _unwrap(rest, tool)
    if tool and tool.bare_parameter and re.fullmatch(r'\["[^"]*"\]\s*', rest):  # a phrase to search for
        given = {tool.bare_parameter: given}
    if tool:
        return _bind(given, tool)
    if name.lower() in _FINISH:
        return _unquote(str(given))
    return Call(name, {"input": given} if given else {})


def _find(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    def plain(text: str) -> str:
        return re.sub(r"[\s_*`\"'-]", "", text).lower()

    exact = (tool for tool in tools if tool.name == name)
    return next(exact, None) or next((tool for tool in tools if plain(tool.name) == plain(name)), None)


def _unwrap(rest: str, tool: ToolSpec | None) -> str | Json:
    """The input from what follows the name: `: input`, `[input]`, `(input)` or `(key=value)`."""
    if rest.startswith((":", "：")):
        return re.sub(r"^\*\*(?=\s)", "", rest[1:]).strip()
    if rest.startswith("[") and "]" in rest:
        return rest[1 : rest.rindex("]")].strip()
    if rest.startswith("(") and rest.rstrip().endswith(")"):
        if tool and (arguments := _python_arguments(rest, tool)) is not None:
            return arguments
        return rest.rstrip()[1:-1].strip()
    return rest.strip()


def _python_arguments(text: str, tool: ToolSpec) -> Json | None:
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        node = ast.parse(f"f{_with_keywords(text, tool)}", mode="eval").body
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Name)
            and len(node.args) <= len(tool.properties)
        ):
            named = [
                *zip(tool.properties, node.args, strict=False),
                *((k.arg, k.value) for k in node.keywords),
            ]
            return dict(parse_json(to_json({name: ast.literal_eval(value) for name, value in named})))
    return None


def _with_keywords(text: str, tool: ToolSpec) -> str:
    """Models copy the `name: value` of the tools' list, which Python writes as `name=value`."""
    return _NAMED.sub(lambda found: f"{found[1]}=" if found[1] in tool.properties else found[0], text)


def _bind(given: str | Json, tool: ToolSpec) -> Call:
    if isinstance(given, dict):
        return Call(tool.name, given)
    text = fenced[1] if (fenced := _FENCED.fullmatch(given)) else given
    if not tool.properties or not text or (not tool.required and text.lower() in _NO_INPUT):
        return Call(tool.name)
    bare = tool.bare_parameter
    wanted = tool.properties.get(bare or "", {}).get("type")
    if (named := re.match(r"(\w+)(: |=)", text)) and named[1] in tool.properties:
        if (value := _python_arguments(f"({text})", tool)) is not None:
            return Call(tool.name, value)
        text = text.removeprefix(f"{bare}: ")
    value = _leading_object(text)
    if value is not None and not (bare and value and bare not in value and wanted in ("object", None)):
        return Call(tool.name, value)
    if bare and not re.match(rf'\{{\s*"{re.escape(bare)}"', text):
        return Call(tool.name, {bare: _bare_value(text, wanted) if value is None else value})
    if (value := _python_arguments(f"({text})", tool)) is not None and len(value) >= len(tool.required):
        return Call(tool.name, value)
    shape = ", ".join(f'"{name}": ...' for name in tool.required)
    return Call(
        tool.name, problem=f"{tool.name} takes a valid JSON object. Write `Action: {tool.name}: {{{shape}}}`."
    )


def _leading_object(text: str) -> Json | None:
    """The JSON object that `text` begins with, or a dict as Python writes it."""
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder(strict=False).raw_decode(text)[1]
            return dict(parse_json(text[:end]))
        with (
            suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            return dict(parse_json(to_json(ast.literal_eval(text))))
    return None


def _bare_value(text: str, wanted: object) -> Any:
    if wanted != "string":
        with suppress(ValueError):
            value = parse_json(text)
            if wanted is not None or isinstance(value, list):
                return value
    return _unquote(text)


def _unquote(text: str) -> str:
    """Remove quotes only when one pair wraps the whole text."""
    closing = _QUOTES.get(text[:1])
    if closing == '"' and '\\"' in text:  # a JSON string; other backslashes may be a path's or a pattern's
        with suppress(ValueError):
            return str(parse_json(text))
    if closing and len(text) > 1 and text.endswith(closing) and closing not in text[1:-1]:
        return text[1:-1]
    return text


def read_written_call(text: str, tools: Sequence[ToolSpec]) -> Call | None:
    """A text that is nothing but a native call written out, as JSON or in Qwen's XML."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    text = (
        re.sub(r"^(<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)", "", text)
        .removesuffix("</tool_call>")
        .strip()
    )
    if xml := re.fullmatch(r"<function=([^>\s]+)>(.*)</function>", text, re.DOTALL):
        tool = _find(xml[1], tools)
        pairs = re.findall(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", xml[2], re.DOTALL)
        types = {name: schema.get("type") for name, schema in tool.properties.items()} if tool else {}
        values = {k: v if types.get(k) == "string" else _bare_value(v, types.get(k)) for k, v in pairs}
        return None if "<function=" in xml[2] else Call(tool.name if tool else xml[1], values)
    with suppress(ValueError):
        value = parse_json(text)
        match value[0] if isinstance(value, list) and len(value) == 1 else value:
            case (
                {"name": str(name), "arguments": given}
                | {"name": str(name), "parameters": given}
                | {"action": str(name), "action_input": given}
            ):
                if tool := _find(name, tools):
                    return _bind(given if isinstance(given, dict | str) else to_json(given), tool)
                return Call(name, given if isinstance(given, dict) else {})
    return None


def write_action(call: Call, tools: Sequence[ToolSpec]) -> str:
    """The `Action:` line of a call, in bare text wherever that reads back the same."""
    tool = next((tool for tool in tools if tool.name == call.tool), None)
    if tool and list(call.arguments) == [tool.bare_parameter]:
        (value,) = call.arguments.values()
        bare = value if isinstance(value, str) else to_json(value)
        is_plain = "\n" not in bare and bare == bare.strip() and split_label(bare)[0] is None
        if is_plain and _bind(bare, tool).arguments == call.arguments:
            return f"Action: {call.tool}: {bare}"
    return f"Action: {call.tool}: {to_json(call.arguments)}"
