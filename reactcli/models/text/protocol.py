"""The adapter: tool calls go out as plain turns, and plain replies come back as tool calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from reactcli.core.events import Delta
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import (
    Json,
    Message,
    Observation,
    Reply,
    ToolSpec,
    Usage,
    User,
    to_json,
)
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.actions import write_action
from reactcli.models.text.parser import STOP, parse
from reactcli.models.text.stream import Watcher


class TextProtocol:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._instructions = bundled_prompt("text-protocol")

    def reply(self, request: Request) -> ReplyStream:
        instructions = self._instructions.replace("{tools}", describe_tools(request.tools))
        turns = alternating(_turns(request.messages, request.tools))
        if request.allowed is not None:
            turns[-1] = replace(turns[-1], text=f"{turns[-1].text}\n\n{_what_is_allowed(request)}")
        plain = Request(
            system=f"{request.system}\n\n{instructions}".strip(),
            messages=turns,
            stop=[STOP],
            max_tokens=request.max_tokens,
            deadline=request.deadline,
            purse=request.purse,
        )
        return parsed((yield from watch(self._provider, plain)), request.tools)


def watch(provider: Provider, plain: Request, until: Callable[[str], bool] | None = None) -> ReplyStream:
    """The model's own text, up to any Observation that it invents. Previews leave out the labels."""
    watcher = Watcher()
    with closing(provider.reply(plain)) as stream:
        while not (watcher.finished or (until and until(watcher.text))):
            try:
                event = next(stream)
            except StopIteration as end:
                whole: Reply = end.value
                return whole
            if not isinstance(event, Delta):
                watcher = Watcher()  # a retry starts afresh
                yield event
            elif event.kind == "text":
                yield from watcher.feed(event.text)
            else:
                yield event
    # We hung up, so the server never sent its count.
    return Reply(watcher.text, usage=Usage(plain.estimated_tokens, len(watcher.text) // 4))


def parsed(raw: Reply, tools: Sequence[ToolSpec]) -> Reply:
    if raw.stop in ("refusal", "full"):
        return Reply(raw.text, stop=raw.stop, usage=raw.usage)
    reply = parse(raw.text, tools, cut_off=raw.stop == "length")
    return replace(reply, thought=f"{raw.thought}\n\n{reply.thought}".strip(), usage=raw.usage)


def alternating(pieces: Iterable[User | Reply]) -> list[User | Reply]:
    """Joins neighbours of one role, which some chat templates reject."""
    turns: list[User | Reply] = []
    for turn in pieces:
        if not turn.text:
            continue
        if turns and type(turns[-1]) is type(turn):
            last = turns.pop()
            turn = replace(turn, text=f"{last.text}\n\n{turn.text}")
            if isinstance(turn, User) and isinstance(last, User):
                turn = replace(turn, attachments=last.attachments + turn.attachments)
        turns.append(turn)
    return turns


def own_thought(reply: Reply) -> str:
    """The Thought to show in a past turn. Another provider's reasoning is not put in this model's mouth."""
    if not reply.origin:
        return reply.thought
    return reply.text if reply.calls else ""


def _turns(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Iterator[User | Reply]:
    """The conversation as text. A reply with several calls becomes several turns."""
    actions: list[str] = []
    for message in messages:
        if isinstance(message, User):
            yield message
        elif isinstance(message, Observation):
            yield Reply(f"{actions.pop(0)}\nPAUSE")
            yield User(f"Observation: {message.text}", attachments=message.attachments)
        else:
            thought = own_thought(message)
            opening = f"Thought: {thought}\n" if thought else ""
            actions = [write_action(call, tools) for call in message.calls]
            if actions:
                actions[0] = opening + actions[0]
            else:
                yield Reply(f"{opening}Answer: {message.text}" if message.text else opening.strip())


def describe_tools(tools: Sequence[ToolSpec], brief: bool = False) -> str:
    """`brief` keeps the first paragraph of each description, for an engine that reads slowly."""
    lines = []
    for tool in tools:
        description = tool.description.partition("\n\n")[0] if brief else tool.description
        notes = "".join(_notes(tool.parameters))
        lines.append(f"- {tool.name}({_fields(tool.parameters)}): {' '.join(description.split())}{notes}")
    return "\n".join(lines) or "(none)"


def _properties(schema: Json) -> Json:
    return fields if isinstance(fields := schema.get("properties"), dict) else {}


def _fields(schema: Json) -> str:
    required = names if isinstance(names := schema.get("required"), list) else []
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_describe_type(of)}"
        for name, of in _properties(schema).items()
    )


def _notes(schema: Json, path: str = "") -> Iterator[str]:
    """The description of each field, at any depth."""
    if isinstance(schema.get("items"), dict):
        yield from _notes(schema["items"], path)
    for name, of in _properties(schema).items():
        if isinstance(of, dict):
            if "description" in of:
                yield f" {path}{name}: {of['description']}"
            yield from _notes(of, f"{path}{name}.")


def _describe_type(schema: Json | bool) -> str:
    """As a signature would have it. Shown a JSON Schema, a small model passes the schema as the value."""
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return " | ".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(map(_describe_type, schema["anyOf"]))
    if schema.get("type") in ("string", "integer", "number", "boolean", "null"):
        return str(schema["type"])
    if _properties(schema) and not schema.keys() & {"allOf", "oneOf"}:
        return f"{{{_fields(schema)}}}"
    if isinstance(schema.get("items"), dict):
        item = _describe_type(schema["items"])
        return f"({item})[]" if " | " in item else f"{item}[]"
    return to_json({key: value for key, value in schema.items() if key != "description"})


def _what_is_allowed(request: Request) -> str:
    if not (names := ", ".join(tool.name for tool in request.offered)):
        return "(No more actions: give the Answer now.)"
    return f"(Your next action must be {names}.)" if request.must_call else f"(Actions allowed now: {names}.)"
