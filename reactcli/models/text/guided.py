"""The text protocol for a small model: worked examples, a grammar, and a second draft after a slip."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile, zip_longest

from reactcli.core.errors import RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import (
    Call,
    Message,
    Observation,
    Reply,
    ToolSpec,
    User,
    clip,
    parse_json,
    to_json,
)
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.doubts import Doubt, about_answer, about_calls, is_stray_repeat, out_of_ideas
from reactcli.models.text.grammar import answer_grammar, reply_grammar
from reactcli.models.text.parser import parse
from reactcli.models.text.protocol import alternating, describe_tools, own_thought, parsed, watch

_LONGEST_REMINDER = 300  # characters
_CHARACTERS_OF_RESULTS = 1.25  # for each token of the context


class GuidedProtocol:
    def __init__(self, engine: Provider, window: int) -> None:
        self._engine, self._window = engine, window
        self._instructions = bundled_prompt("guided")
        self._examples = [
            Reply(text) if text.startswith("Thought:") else User(text)
            for text in bundled_prompt("guided-examples").split("\n\n")
        ]

    def reply(self, request: Request) -> ReplyStream:
        if not request.tools:
            return (yield from self._engine.reply(_without_tools(request)))
        drafts = [(yield from self._draft(request))]
        stands = drafts[0]
        if doubt := _doubt(stands, request):
            yield Notice("That draft was set aside.", "info")
            drafts.append((yield from self._draft(request, doubt)))
            if not is_stray_repeat(drafts[0], drafts[1], request.messages):
                stands = drafts[1]
            elif stands.calls:
                yield Notice("That draft was set aside too.", "info")
                drafts.append((yield from self._draft(request, out_of_ideas(request.tools))))
                stands = drafts[2]
        # All the drafts follow the same prompt, which is read once.
        written = sum(draft.usage.output_tokens for draft in drafts)
        return replace(stands, usage=replace(stands.usage, output_tokens=written))

    def _draft(self, request: Request, doubt: Doubt = Doubt()) -> ReplyStream:
        # The agent's own prompt follows the examples, so that all agents share the engine's reading of them.
        # The date and folder follow that, so that its reading too is kept from day to day.
        system = request.system.removesuffix(request.situation).strip()
        preamble = f"{system}\n\nTools:\n{describe_tools(request.tools, brief=True)}".strip()
        opening = [*self._examples, User(preamble), User(request.situation)]
        turns = [*opening, *_turns(_fitted(request.messages, self._window))]
        plain = Request(
            system=self._instructions,
            messages=alternating(_with_reminders(turns)),
            preamble=f"{preamble}\n\n",
            grammar=reply_grammar(request, doubt.opening, doubt.spent),
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )
        try:
            return _read((yield from watch(self._engine, plain, until=_is_looping)), request.tools)
        except RejectedError:  # a schema that the engine cannot compile
            return parsed((yield from watch(self._engine, replace(plain, grammar=None))), request.tools)


def _read(raw: Reply, tools: Sequence[ToolSpec]) -> Reply:
    """By line, as the grammar has it, so that a label inside the Thought stays part of the Thought."""
    first, _, rest = raw.text.partition("\n")
    reply = replace(raw, text="", thought=first.removeprefix("Thought:").strip())
    if rest.startswith("Answer: "):
        return replace(reply, text=rest.removeprefix("Answer: ").strip())
    return replace(reply, calls=tuple(_calls(raw, tools)))


def _action_lines(text: str) -> list[str]:
    """In a reply that keeps to the grammar, there is one for each call, after the Thought."""
    return list(takewhile(lambda line: line.startswith("Action: "), text.split("\n")[1:]))


def _is_looping(text: str) -> bool:
    lines = _action_lines(text.rpartition("\n")[0])
    return len(set(lines)) < len(lines)


def _calls(raw: Reply, tools: Sequence[ToolSpec]) -> Iterator[Call]:
    """A reply ends where it begins to repeat itself. A later reply can make the same call again."""
    lines = _action_lines(raw.text)
    for number, line in enumerate(lines):
        if line in lines[:number]:
            return
        yield from parse(line, tools, cut_off=raw.stop == "length" and number == len(lines) - 1).calls


def _doubt(draft: Reply, request: Request) -> Doubt | None:
    if draft.calls:
        return about_calls(draft, request.messages)
    if not request.offered or draft.stop != "done":
        return None
    given = _turns([message for message in request.messages if not isinstance(message, Reply)])
    return about_answer(draft, request.messages, " ".join([request.system, *(turn.text for turn in given)]))


def _fitted(messages: Sequence[Message], window: int) -> list[Message]:
    """The results of one reply share about a third of the context, since no summary can come between them."""
    fitted: list[Message] = []
    share = window
    for message in messages:
        if isinstance(message, Reply) and message.calls:
            share = int(window * _CHARACTERS_OF_RESULTS / len(message.calls))
        elif isinstance(message, Observation):
            message = replace(message, text=clip(message.text, share))
        fitted.append(message)
    return fitted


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


def _with_reminders(turns: Sequence[User | Reply]) -> Iterator[User | Reply]:
    """A short question is said again after the results, or the model would lose sight of its details."""
    question = ""
    for turn, following in zip_longest(turns, turns[1:]):
        yield turn
        if turn.text.startswith("Question: "):
            question = turn.text.removeprefix("Question: ")
        is_last_result = turn.text.startswith("Observation: ") and not isinstance(following, User)
        if is_last_result and 0 < len(question) <= _LONGEST_REMINDER:
            yield User(f"(The question was: {question})")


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
