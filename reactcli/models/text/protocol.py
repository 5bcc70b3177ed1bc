"""The text protocol: tools and past calls are sent as plain text, and replies are parsed into calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from reactcli.core.events import Delta, Notice
from reactcli.core.files import read_bundled_prompt
from reactcli.core.messages import Json, Message, Observation, Reply, ToolSpec, Usage, User, to_json
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.actions import format_action
from reactcli.models.text.parser import STOP_SEQUENCE, parse_reply
from reactcli.models.text.stream import StreamParser


class TextProtocol:
    """Wraps any provider, and gives its model tool calling through plain text."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._instructions = read_bundled_prompt("text-protocol")

    def reply(self, request: Request) -> ReplyStream:
        instructions = self._instructions.replace("{tools}", describe_tools(request.tools))
        turns = merge_adjacent_turns(_format_turns(request.messages, request.tools))
        if request.allowed is not None:
            turns[-1] = replace(turns[-1], text=f"{turns[-1].text}\n\n{_describe_allowed_tools(request)}")
        text_request = Request(
            system=f"{request.system}\n\n{instructions}".strip(),
            messages=turns,
            stop=[STOP_SEQUENCE],
            max_tokens=request.max_tokens,
            deadline=request.deadline,
            cost_budget=request.cost_budget,
        )
        raw = yield from stream_raw_reply(self._provider, text_request)
        return parse_raw_reply(raw, request.tools)


def stream_raw_reply(
    provider: Provider, request: Request, should_stop: Callable[[str], bool] | None = None
) -> ReplyStream:
    """Yield deltas without their labels, and return the reply with its text still unparsed.

    Reading stops early if the model invents an Observation, or if `should_stop` is true of the text so far.
    """
    parser = StreamParser()
    with closing(provider.reply(request)) as stream:
        while not parser.is_finished:
            if should_stop and should_stop(parser.text):
                break
            try:
                event = next(stream)
            except StopIteration as end:
                reply: Reply = end.value
                return reply
            if isinstance(event, Notice):
                parser = StreamParser()  # a notice means a retry, which starts the text again
                yield event
            elif isinstance(event, Delta) and event.kind == "text":
                yield from parser.feed(event.text)
            else:
                yield event
    # The connection was closed before the server reported its usage, so the usage is estimated.
    return Reply(parser.text, usage=Usage(request.estimated_tokens, len(parser.text) // 4))


def parse_raw_reply(raw: Reply, tools: Sequence[ToolSpec]) -> Reply:
    """Parse a provider's reply as the text protocol, keeping its usage and any separate reasoning."""
    if raw.stop in ("refusal", "full"):
        return Reply(raw.text, stop=raw.stop).with_billing_of(raw)
    reply = parse_reply(raw.text, tools, is_truncated=raw.stop == "length")
    return replace(reply, thought=f"{raw.thought}\n\n{reply.thought}".strip()).with_billing_of(raw)


def merge_adjacent_turns(turns: Iterable[User | Reply]) -> list[User | Reply]:
    """Drop empty turns and merge adjacent turns of one role. Some chat templates need roles to alternate."""
    merged: list[User | Reply] = []
    for turn in turns:
        if not turn.text:
            continue
        if merged and type(merged[-1]) is type(turn):
            previous = merged.pop()
            turn = replace(turn, text=f"{previous.text}\n\n{turn.text}")
            if isinstance(turn, User) and isinstance(previous, User):
                turn = replace(turn, attachments=previous.attachments + turn.attachments)
        merged.append(turn)
    return merged


def get_past_thought(reply: Reply) -> str:
    """Return the text to show the model as the Thought of an earlier reply.

    A reply with an origin came from native tool calling, and its reasoning is not presented as this model's.
    """
    if not reply.origin:
        return reply.thought
    return reply.text if reply.calls else ""


def _format_turns(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Iterator[User | Reply]:
    """Yield the conversation as text. A reply with several calls becomes one turn for each call."""
    pending_actions: list[str] = []
    for message in messages:
        if isinstance(message, User):
            yield message
        elif isinstance(message, Observation):
            yield Reply(f"{pending_actions.pop(0)}\nPAUSE")
            yield User(f"Observation: {message.text}", attachments=message.attachments)
        else:
            thought = get_past_thought(message)
            thought_line = f"Thought: {thought}\n" if thought else ""
            pending_actions = [format_action(call, tools) for call in message.calls]
            if pending_actions:
                pending_actions[0] = thought_line + pending_actions[0]
            elif message.text:
                yield Reply(f"{thought_line}Answer: {message.text}")
            else:
                yield Reply(thought_line.strip())


def describe_tools(tools: Sequence[ToolSpec], brief: bool = False) -> str:
    """Return the list of tools for the prompt, with a signature and a description for each.

    `brief` is for a model that reads slowly and whose arguments a grammar constrains. It keeps only the first
    paragraph of each description, and leaves out the type of a parameter that is a string.
    """
    lines = []
    for tool in tools:
        description = tool.description.partition("\n\n")[0] if brief else tool.description
        description = " ".join(description.split())
        property_descriptions = "".join(_describe_properties(tool.parameters))
        parameters = _format_properties(tool.parameters, brief)
        lines.append(f"- {tool.name}({parameters}): {description}{property_descriptions}")
    return "\n".join(lines) or "(none)"


def _get_properties(schema: Json) -> Json:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _format_properties(schema: Json, brief: bool = False) -> str:
    """Format an object's properties as a parameter list, such as `path: string, limit?: integer`."""
    required = schema.get("required")
    if not isinstance(required, list):
        required = []
    parameters = []
    for name, subschema in _get_properties(schema).items():
        optional_mark = "" if name in required else "?"
        annotation = f": {_format_type(subschema)}"
        if brief and optional_mark:
            annotation = annotation.removesuffix(" | null")
        if brief and annotation == ": string":
            annotation = ""
        parameters.append(f"{name}{optional_mark}{annotation}")
    return ", ".join(parameters)


def _describe_properties(schema: Json, path: str = "") -> Iterator[str]:
    """Yield the description of each property at any depth, labelled with its dotted path."""
    if isinstance(schema.get("items"), dict):
        yield from _describe_properties(schema["items"], path)
    for name, subschema in _get_properties(schema).items():
        if isinstance(subschema, dict):
            if "description" in subschema:
                yield f" {path}{name}: {subschema['description']}"
            yield from _describe_properties(subschema, f"{path}{name}.")


def _format_type(schema: Json | bool) -> str:
    """Format a schema as a type annotation. A small model that sees JSON Schema sends it as the value."""
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return " | ".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(map(_format_type, schema["anyOf"]))
    if schema.get("type") in ("string", "integer", "number", "boolean", "null"):
        return str(schema["type"])
    if _get_properties(schema) and not schema.keys() & {"allOf", "oneOf"}:
        return f"{{{_format_properties(schema)}}}"
    if isinstance(schema.get("items"), dict):
        item_type = _format_type(schema["items"])
        return f"({item_type})[]" if " | " in item_type else f"{item_type}[]"
    return to_json({key: value for key, value in schema.items() if key != "description"})


def _describe_allowed_tools(request: Request) -> str:
    names = ", ".join(tool.name for tool in request.allowed_tools)
    if not names:
        return "(No more actions: give the Answer now.)"
    if request.must_call:
        return f"(Your next action must be {names}.)"
    return f"(Actions allowed now: {names}.)"
