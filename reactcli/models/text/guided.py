"""The text protocol for a small model: worked examples, a grammar, and a second draft after a slip."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from reactcli.core import numerals
from reactcli.core.errors import RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import Call, Message, Observation, Reply, ToolSpec, User, parse_json, to_json
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.grammar import answer_grammar, reply_grammar
from reactcli.models.text.parser import parse
from reactcli.models.text.protocol import alternating, describe_tools, own_thought, parsed, watch

_REPEATED = (
    "That repeats a call. Use the result that you have, and take the next step or answer. "
    "Make the same call again only if the question asks for that."
)
_UNGROUNDED = (
    "No tool gave {numbers}. If one of the tools can work that out or look it up, call it now. "
    "If none can, give the answer again."
)


class GuidedProtocol:
    def __init__(self, engine: Provider) -> None:
        self._engine = engine
        self._instructions = bundled_prompt("guided")
        self._examples = [
            Reply(text) if text.startswith("Thought:") else User(text)
            for text in bundled_prompt("guided-examples").split("\n\n")
        ]

    def reply(self, request: Request) -> ReplyStream:
        if not request.tools:
            return (yield from self._engine.reply(_without_tools(request)))
        draft = yield from self._draft(request, request.messages)
        if not (doubt := _doubt(draft, request)):
            return draft
        yield Notice("That draft was set aside.", "info")
        # The second draft stands, whatever it is, so the model has the last word.
        second = yield from self._draft(request, [*request.messages, draft, User(doubt, "feedback")])
        return replace(second, usage=draft.usage + second.usage)

    def _draft(self, request: Request, messages: Sequence[Message]) -> ReplyStream:
        # The agent's own prompt follows the examples, so that all agents share the engine's reading of them.
        preamble = f"{request.system}\n\nTools:\n{describe_tools(request.tools, brief=True)}".strip()
        plain = Request(
            system=self._instructions,
            messages=alternating([*self._examples, User(preamble), *_turns(messages)]),
            preamble=f"{preamble}\n\n",
            grammar=reply_grammar(request),
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )
        try:
            raw = yield from watch(self._engine, plain)
        except RejectedError:  # a schema that the engine cannot compile
            raw = yield from watch(self._engine, replace(plain, grammar=None))
        reply = parsed(raw, request.tools)
        if reply.calls:
            return replace(reply, calls=tuple(_calls(raw, request.tools)) or reply.calls)
        return reply


def _calls(raw: Reply, tools: Sequence[ToolSpec]) -> Iterator[Call]:
    """The calls of a reply that keeps to the grammar: one on each line after the Thought."""
    lines = raw.text.split("\n")[1:]
    for number, line in enumerate(takewhile(lambda line: line.startswith("Action: "), lines), 1):
        yield from parse(line, tools, cut_off=raw.stop == "length" and number == len(lines)).calls


def _doubt(draft: Reply, request: Request) -> str | None:
    """What to tell the model, if its draft repeats a call or answers with a number from nowhere."""
    if draft.calls:
        made = _calls_for_this_question(request.messages)
        for call in draft.calls:
            if (call.tool, call.arguments) in made:
                return _REPEATED
            made.append((call.tool, call.arguments))
    elif request.offered and draft.stop == "done":
        given = [message for message in request.messages if not isinstance(message, Reply)]
        known = numerals.written_values(" ".join([request.system, *(turn.text for turn in _turns(given))]))
        if numbers := numerals.ungrounded(draft.text, known):
            return _UNGROUNDED.format(numbers=", ".join(numbers[:5]))
    return None


def _calls_for_this_question(messages: Sequence[Message]) -> list[tuple[str, object]]:
    made: list[tuple[str, object]] = []
    for message in messages:
        if isinstance(message, User) and message.kind == "question":
            made = []
        elif isinstance(message, Reply):
            made += [(call.tool, call.arguments) for call in message.calls]
    return made


def _turns(messages: Sequence[Message]) -> Iterator[User | Reply]:
    """The conversation, written as the examples are."""
    for message in messages:
        if isinstance(message, Observation):
            yield User(f"Observation: {message.text}{_length_of_list(message.text)}")
        elif isinstance(message, User):
            yield User(f"Question: {message.text}") if message.kind == "question" else message
        else:
            lines = [f"Thought: {own_thought(message)}"] if own_thought(message) else []
            lines += [f"Action: {call.tool}: {to_json(call.arguments)}" for call in message.calls]
            if message.text and not message.calls:
                lines.append(f"Answer: {message.text}")
            yield Reply("\n".join(lines))


def _length_of_list(text: str) -> str:
    """A small model cannot count, so it is told how long a JSON list is."""
    with suppress(ValueError):
        if isinstance(items := parse_json(text), list):
            return f" ({len(items)} in all)"
    return ""


def _without_tools(request: Request) -> Request:
    turns: list[User | Reply] = []
    for message in request.messages:
        if isinstance(message, Observation):
            turns.append(User(f"Observation: {message.text}"))
        else:
            turns.append(Reply(message.text) if isinstance(message, Reply) else message)
    grammar = None if request.schema is None else answer_grammar(request.schema)
    return replace(request, messages=alternating(turns), grammar=grammar)
