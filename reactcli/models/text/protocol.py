"""The adapter: tool calls go out as plain turns, and plain replies come back as tool calls."""

from collections.abc import Iterable, Iterator, Sequence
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
    estimate_tokens,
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
        turns = plain_turns(request.messages, request.tools, after_action="\nPAUSE")
        if request.allowed is not None:
            turns[-1] = User(f"{turns[-1].text}\n\n{_what_is_allowed(request)}")
        plain = Request(
            system=f"{request.system}\n\n{instructions}".strip(),
            messages=turns,
            stop=[STOP],
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )
        return read_reply(self._provider, plain, request.tools)


def read_reply(provider: Provider, plain: Request, tools: Sequence[ToolSpec]) -> ReplyStream:
    watcher = Watcher()
    with closing(provider.reply(plain)) as stream:
        while not watcher.finished:
            try:
                event = next(stream)
            except StopIteration as end:
                raw: Reply = end.value
                break
            if not isinstance(event, Delta):
                watcher = Watcher()  # a retry starts afresh
                yield event
            elif event.kind == "text":
                yield from watcher.feed(event.text)
            else:
                yield event
        else:  # hung up on, so the server never sent its count
            sent = len(plain.system) // 4 + estimate_tokens(plain.messages)
            raw = Reply(watcher.text, usage=Usage(sent, len(watcher.text) // 4))
    if raw.stop == "refusal":
        return Reply(raw.text, stop="refusal", usage=raw.usage)
    parsed = parse(raw.text, tools, cut_off=raw.stop == "length")
    return replace(parsed, thought=f"{raw.thought}\n\n{parsed.thought}".strip(), usage=raw.usage)


def written(provider: Provider, plain: Request) -> ReplyStream:
    """A reply that is not parsed, and is previewed as a Thought."""
    with closing(provider.reply(plain)) as stream:
        while True:
            try:
                event = next(stream)
            except StopIteration as end:
                reply: Reply = end.value
                return reply
            yield replace(event, kind="thought") if isinstance(event, Delta) else event


def plain_turns(
    messages: Sequence[Message], tools: Sequence[ToolSpec], after_action: str = ""
) -> list[User | Reply]:
    """The conversation as alternating turns of text. A reply with several calls becomes several turns."""
    return alternating(_as_text(messages, tools, after_action))


def alternating(pieces: Iterable[User | Reply]) -> list[User | Reply]:
    """Joins neighbours of one role, which some chat templates reject."""
    turns: list[User | Reply] = []
    for turn in pieces:
        if turns and type(turns[-1]) is type(turn):
            turns[-1] = replace(turn, text=f"{turns[-1].text}\n\n{turn.text}")
        elif turn.text:
            turns.append(turn)
    return turns


def _as_text(
    messages: Sequence[Message], tools: Sequence[ToolSpec], after_action: str
) -> Iterator[User | Reply]:
    actions: list[str] = []
    for message in messages:
        if isinstance(message, User):
            yield message
        elif isinstance(message, Observation):
            yield Reply(actions.pop(0) + after_action)
            yield User(f"Observation: {message.text}")
        else:
            # Another provider's reasoning is not ours to put in this model's mouth.
            thought = (message.text if message.calls else "") if message.origin else message.thought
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
        declared = tool.properties.items()
        parameters = (
            f"{name}{'' if name in tool.required else '?'}: {_describe_type(of)}" for name, of in declared
        )
        notes = "".join(f" {name}: {of['description']}" for name, of in declared if "description" in of)
        description = tool.description.partition("\n\n")[0] if brief else tool.description
        lines.append(f"- {tool.name}({', '.join(parameters)}): {' '.join(description.split())}{notes}")
    return "\n".join(lines) or "(none)"


def _describe_type(schema: Json) -> str:
    if "enum" in schema:
        return " | ".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(map(_describe_type, schema["anyOf"]))
    if schema.get("type") in ("string", "integer", "number", "boolean", "null"):
        return str(schema["type"])
    return to_json({key: value for key, value in schema.items() if key != "description"})


def _what_is_allowed(request: Request) -> str:
    if not (names := ", ".join(tool.name for tool in request.offered)):
        return "(No more actions: give the Answer now.)"
    return f"(Your next action must be {names}.)" if request.must_call else f"(Actions allowed now: {names}.)"
