"""Parses and formats one action of the text protocol: a tool's name followed by its input."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reactcli.core.messages import Call, Json, ToolSpec, parse_json, to_json
from reactcli.models.text.labels import split_label

_TOOL_NAME = re.compile(r"[\s*`\"'\[]*([\w.-]+)(?:[*`\"']{1,3}|\](?=\s*(?::|$)))?[ \t]*")
_CODE_BLOCK = re.compile(r"```[\w+-]*\n(.*?)\n?```", re.DOTALL)
# Matches `name:` in an argument list. It matches string literals too, so that their contents are skipped.
_COLON_KEYWORD = re.compile(r"""(?<=[(,]) ?(\w+):|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?""")
_CLOSING_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "「": "」"}
_FINISH_ACTIONS = ("finish", "answer", "final answer", "final_answer")
_EMPTY_INPUTS = ("", "none", "null", "n/a", "()", "{}", "no input")


def parse_action(text: str, separate_input: str | None, tools: Sequence[ToolSpec]) -> Call | str:
    """Return the call that an action asks for, or the answer if it is the ReAct paper's `Finish[...]`.

    `separate_input` is the text of an `Action Input:` line that follows the action, if there is one.
    """
    if call := parse_leaked_call(text, tools):
        return call
    head = re.split("[:：\n]", text, maxsplit=1)[0]  # tried first, because it allows a name with spaces
    tool = _find_tool(head, tools)
    if tool or head.strip().lower() in _FINISH_ACTIONS:
        name = head.strip()
        rest = text[len(head) :]
    elif match := _TOOL_NAME.match(text):
        name = match[1]
        rest = text[match.end() :]
        tool = _find_tool(name, tools)
    else:
        return Call("unnamed", problem="That action names no tool. Write `Action: tool_name: input`.")
    if separate_input is not None:
        rest = f":{separate_input}"
    rest = re.sub(r"\s\**PAUSE\**$", "", rest)
    tool_input = _extract_input(rest, tool)
    # In `Search["exact phrase"]`, the quotes are part of the input.
    if tool and tool.bare_parameter and re.fullmatch(r'\["[^"]*"\]\s*', rest):
        tool_input = {tool.bare_parameter: tool_input}
    if tool:
        return _build_call(tool_input, tool)
    if name.lower() in _FINISH_ACTIONS:
        return _unquote(str(tool_input))
    return Call(name, {"input": tool_input} if tool_input else {})


def _find_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """Return the tool with this name. If there is no exact match, ignore case, spaces and punctuation."""
    for tool in tools:
        if tool.name == name:
            return tool
    for tool in tools:
        if _normalize_name(tool.name) == _normalize_name(name):
            return tool
    return None


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_*`\"'-]", "", name).lower()


def _extract_input(rest: str, tool: ToolSpec | None) -> str | Json:
    """Return the input from the text after a tool's name: `: input`, `[input]`, `(input)` or `(a=1)`."""
    if rest.startswith((":", "：")):
        return re.sub(r"^\*\*(?=\s)", "", rest[1:]).strip()
    if rest.startswith("[") and "]" in rest:
        return rest[1 : rest.rindex("]")].strip()
    if rest.startswith("(") and rest.rstrip().endswith(")"):
        arguments = _parse_python_arguments(rest, tool) if tool else None
        if arguments is not None:
            return arguments
        return rest.rstrip()[1:-1].strip()
    return rest.strip()


def _parse_python_arguments(text: str, tool: ToolSpec) -> Json | None:
    """Parse a parenthesised list of Python literals, such as `("a", n=2)`. Return None if it is not one."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        node = ast.parse(f"f{_convert_colon_keywords(text, tool)}", mode="eval").body
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Name)
            and len(node.args) <= len(tool.properties)
        ):
            positional = zip(tool.properties, node.args, strict=False)
            keywords = ((keyword.arg, keyword.value) for keyword in node.keywords)
            arguments = {name: ast.literal_eval(value) for name, value in [*positional, *keywords]}
            return dict(parse_json(to_json(arguments)))
    return None


def _convert_colon_keywords(text: str, tool: ToolSpec) -> str:
    """Rewrite `name: value`, which models copy from the list of tools, as Python's `name=value`."""

    def convert(match: re.Match[str]) -> str:
        return f"{match[1]}=" if match[1] in tool.properties else match[0]

    return _COLON_KEYWORD.sub(convert, text)


def _build_call(tool_input: str | Json, tool: ToolSpec) -> Call:
    """Map an action's input to the tool's parameters. If that fails, the call's `problem` says so."""
    if isinstance(tool_input, dict):
        return Call(tool.name, tool_input)
    code_block = _CODE_BLOCK.fullmatch(tool_input)
    text = code_block[1] if code_block else tool_input
    if not tool.properties or not text or (not tool.required and text.lower() in _EMPTY_INPUTS):
        return Call(tool.name)
    bare_name = tool.bare_parameter
    bare_type = tool.properties.get(bare_name or "", {}).get("type")

    keyword = re.match(r"(\w+)(: |=)", text)
    if keyword and keyword[1] in tool.properties:
        arguments = _parse_python_arguments(f"({text})", tool)
        if arguments is not None:
            return Call(tool.name, arguments)
        text = text.removeprefix(f"{bare_name}: ")

    # An object holds the arguments, unless it lacks the bare parameter and can be that parameter's value.
    json_object = _parse_leading_object(text)
    if json_object is not None:
        lacks_bare_name = bare_name and json_object and bare_name not in json_object
        if not (lacks_bare_name and bare_type in ("object", None)):
            return Call(tool.name, json_object)
    # Text that starts like an object of arguments is malformed JSON, and not the bare parameter's value.
    if bare_name and not re.match(rf'\{{\s*"{re.escape(bare_name)}"', text):
        value = _parse_bare_value(text, bare_type) if json_object is None else json_object
        return Call(tool.name, {bare_name: value})

    arguments = _parse_python_arguments(f"({text})", tool)
    if arguments is not None and len(arguments) >= len(tool.required):
        return Call(tool.name, arguments)
    shape = ", ".join(f'"{name}": ...' for name in tool.required)
    return Call(
        tool.name, problem=f"{tool.name} takes a valid JSON object. Write `Action: {tool.name}: {{{shape}}}`."
    )


def _parse_leading_object(text: str) -> Json | None:
    """Return the JSON object that `text` begins with, or the Python dict that it is, or else None."""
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


def _parse_bare_value(text: str, schema_type: object) -> Any:
    """Parse one parameter's value as JSON if its type calls for that, and otherwise keep it as a string."""
    if schema_type != "string":
        with suppress(ValueError):
            value = parse_json(text)
            if schema_type is not None or isinstance(value, list):
                return value
    return _unquote(text)


def _unquote(text: str) -> str:
    """Remove quotes only when one pair wraps the whole text."""
    closing = _CLOSING_QUOTES.get(text[:1])
    # An escaped quote marks a JSON string. Other backslashes may belong to a path or a regular expression.
    if closing == '"' and '\\"' in text:
        with suppress(ValueError):
            return str(parse_json(text))
    if closing and len(text) > 1 and text.endswith(closing) and closing not in text[1:-1]:
        return text[1:-1]
    return text


def parse_leaked_call(text: str, tools: Sequence[ToolSpec]) -> Call | None:
    """Parse a native tool call that the model wrote as text, either in JSON or in Qwen's XML.

    Return None unless the whole text is a single call.
    """
    text = text.strip()
    if code_block := _CODE_BLOCK.fullmatch(text):
        text = code_block[1].strip()
    text = re.sub(r"^(<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)", "", text)
    text = text.removesuffix("</tool_call>").strip()
    if xml := re.fullmatch(r"<function=([^>\s]+)>(.*)</function>", text, re.DOTALL):
        return _parse_xml_call(xml[1], xml[2], tools)
    with suppress(ValueError):
        value = parse_json(text)
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        match value:
            case (
                {"name": str(name), "arguments": arguments}
                | {"name": str(name), "parameters": arguments}
                | {"action": str(name), "action_input": arguments}
            ):
                if tool := _find_tool(name, tools):
                    tool_input = arguments if isinstance(arguments, dict | str) else to_json(arguments)
                    return _build_call(tool_input, tool)
                return Call(name, arguments if isinstance(arguments, dict) else {})
    return None


def _parse_xml_call(name: str, body: str, tools: Sequence[ToolSpec]) -> Call | None:
    if "<function=" in body:  # the text holds more than one call
        return None
    tool = _find_tool(name, tools)
    properties = tool.properties if tool else {}
    arguments = {}
    for parameter, text in re.findall(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", body, re.DOTALL):
        schema_type = properties.get(parameter, {}).get("type")
        arguments[parameter] = text if schema_type == "string" else _parse_bare_value(text, schema_type)
    return Call(tool.name if tool else name, arguments)


def format_action(call: Call, tools: Sequence[ToolSpec]) -> str:
    """Return the `Action:` line for a call. The input is bare text if that parses back to the same call."""
    tool = next((tool for tool in tools if tool.name == call.tool), None)
    if tool and list(call.arguments) == [tool.bare_parameter]:
        (value,) = call.arguments.values()
        text = value if isinstance(value, str) else to_json(value)
        is_plain = "\n" not in text and text == text.strip() and split_label(text)[0] is None
        if is_plain and _build_call(text, tool).arguments == call.arguments:
            return f"Action: {call.tool}: {text}"
    return f"Action: {call.tool}: {to_json(call.arguments)}"
