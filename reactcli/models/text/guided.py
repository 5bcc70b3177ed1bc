"""The text protocol for a small model. It adds few-shot examples, a grammar, and rewrites of bad drafts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile, zip_longest

from reactcli.core import numerals
from reactcli.core.errors import RejectedError
from reactcli.core.events import Notice
from reactcli.core.files import read_bundled_prompt
from reactcli.core.messages import (
    Call,
    Message,
    Observation,
    Reply,
    ToolSpec,
    User,
    parse_json,
    to_json,
    truncate_middle,
)
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.draft_checks import (
    Correction,
    check_early_answer,
    check_invented_arguments,
    check_repeated_calls,
    check_ungrounded_numbers,
    force_answer,
    is_accidental_repeat,
)
from reactcli.models.text.grammar import build_answer_grammar, build_reply_grammar
from reactcli.models.text.parser import parse_reply
from reactcli.models.text.protocol import (
    describe_tools,
    get_past_thought,
    merge_adjacent_turns,
    parse_raw_reply,
    stream_raw_reply,
)

_MAX_REMINDER_CHARS = 300
# How many characters the results of one reply may have in total, for each token of the context window.
_RESULT_CHARS_PER_CONTEXT_TOKEN = 1.25


class GuidedProtocol:
    """Wraps the embedded provider, and gives its model tool calling through grammar-constrained text."""

    def __init__(self, provider: Provider, context_size: int) -> None:
        self._provider = provider
        self._context_size = context_size
        self._instructions = read_bundled_prompt("guided")
        self._examples = [
            Reply(text) if text.startswith("Thought:") else User(text)
            for text in read_bundled_prompt("guided-examples").split("\n\n")
        ]

    def reply(self, request: Request) -> ReplyStream:
        if not request.tools:
            return (yield from self._provider.reply(_build_request_without_tools(request)))
        first = yield from self._write_draft(request)
        drafts = [first]
        accepted = first
        if correction := _check_draft(first, request):
            yield Notice("That draft was discarded.", "info")
            second = yield from self._write_draft(request, correction)
            drafts.append(second)
            if not is_accidental_repeat(first, second, request.messages):
                accepted = second
            elif first.calls:
                yield Notice("That draft was discarded too.", "info")
                accepted = yield from self._write_draft(request, force_answer(request.tools))
                drafts.append(accepted)
        # All drafts share one prompt, which is processed once, so only their output tokens are summed.
        output_tokens = sum(draft.usage.output_tokens for draft in drafts)
        return replace(accepted, usage=replace(accepted.usage, output_tokens=output_tokens))

    def _write_draft(self, request: Request, correction: Correction = Correction()) -> ReplyStream:
        # The prompt is ordered for caching, from what changes least to what changes most: the examples, the
        # agent's own prompt and tools, the date and directory, and then the conversation.
        system = request.system.removesuffix(request.environment_prompt).strip()
        agent_prompt = f"{system}\n\nTools:\n{describe_tools(request.tools, brief=True)}".strip()
        preambles = [text for text in (agent_prompt, request.environment_prompt) if text]
        messages = _truncate_results(request.messages, self._context_size)
        turns = [*self._examples, *map(User, preambles), *_add_question_reminders(messages)]
        text_request = Request(
            system=self._instructions,
            messages=merge_adjacent_turns(turns),
            preambles=[f"{text}\n\n" for text in preambles],
            grammar=build_reply_grammar(request, correction.thought_prefix, correction.blocked_tools),
            max_tokens=request.max_tokens,
            deadline=request.deadline,
        )
        try:
            raw = yield from stream_raw_reply(self._provider, text_request, should_stop=_has_repeated_action)
            return _parse_constrained_reply(raw, request.tools)
        except RejectedError:  # the engine cannot compile a schema in the grammar
            raw = yield from stream_raw_reply(self._provider, replace(text_request, grammar=None))
            return parse_raw_reply(raw, request.tools)


def _parse_constrained_reply(raw: Reply, tools: Sequence[ToolSpec]) -> Reply:
    """Parse a reply line by line, as the grammar defines it, so that a label in the Thought stays there."""
    first_line, _, rest = raw.text.partition("\n")
    reply = replace(raw, text="", thought=first_line.removeprefix("Thought:").strip())
    if rest.startswith("Answer: "):
        return replace(reply, text=rest.removeprefix("Answer: ").strip())
    return replace(reply, calls=tuple(_parse_calls(raw, tools)))


def _list_action_lines(text: str) -> list[str]:
    """Return the `Action:` lines that follow the Thought. The grammar produces one line for each call."""
    return list(takewhile(lambda line: line.startswith("Action: "), text.split("\n")[1:]))


def _has_repeated_action(text: str) -> bool:
    complete_lines = text.rpartition("\n")[0]
    actions = _list_action_lines(complete_lines)
    return len(set(actions)) < len(actions)


def _parse_calls(raw: Reply, tools: Sequence[ToolSpec]) -> Iterator[Call]:
    """Yield the reply's calls up to the first duplicate. A later reply can still repeat a call."""
    lines = _list_action_lines(raw.text)
    for index, line in enumerate(lines):
        if line in lines[:index]:
            return
        is_truncated = raw.stop == "length" and index == len(lines) - 1
        yield from parse_reply(line, tools, is_truncated).calls


def _check_draft(draft: Reply, request: Request) -> Correction | None:
    """Return a correction if the draft has to be rewritten, or None if it is acceptable."""
    if draft.calls:
        correction = check_repeated_calls(draft, request.messages, request.tools)
        if correction is None and len(request.allowed_tools) > 1:
            return check_invented_arguments(draft, lambda: _collect_known_values(request))
        return correction
    if not request.allowed_tools or draft.stop != "done":
        return None
    correction = check_early_answer(request.messages, request.allowed_tools)
    return correction or check_ungrounded_numbers(draft, request.messages, _collect_source_text(request))


def _collect_source_text(request: Request) -> str:
    """Return all that the model has been told, as opposed to what it has written."""
    turns = _format_turns([message for message in request.messages if not isinstance(message, Reply)])
    return " ".join([request.system, *(turn.text for turn in turns)])


def _collect_known_values(request: Request) -> set[Decimal]:
    """Return the numbers that the model may pass to a tool, including the ones in the tools' descriptions."""
    text = f"{_collect_source_text(request)} {describe_tools(request.tools)}"
    return numerals.parse_possible_values(text) | numerals.collect_known_values(request.messages)


def _truncate_results(messages: Sequence[Message], context_size: int) -> list[Message]:
    """Truncate the results of each reply so that together they fill at most about a third of the context.

    Compaction cannot help here, because a summary cannot be placed between the results of one reply.
    """
    truncated: list[Message] = []
    max_chars = context_size
    for message in messages:
        if isinstance(message, Reply) and message.calls:
            max_chars = int(context_size * _RESULT_CHARS_PER_CONTEXT_TOKEN / len(message.calls))
        elif isinstance(message, Observation):
            message = replace(message, text=truncate_middle(message.text, max_chars))
        truncated.append(message)
    return truncated


def _format_turns(messages: Sequence[Message]) -> Iterator[User | Reply]:
    """Yield the conversation in the same format as the examples."""
    for message in messages:
        if isinstance(message, Observation):
            yield User(f"Observation: {message.text}{_format_list_length(message.text)}")
        elif isinstance(message, User):
            yield User(f"Question: {message.text}") if message.kind == "question" else message
        else:
            thought = get_past_thought(message)
            lines = [f"Thought: {thought}"] if thought else []
            lines += [f"Action: {call.tool}: {to_json(call.arguments)}" for call in message.calls]
            if message.text and not message.calls:
                lines.append(f"Answer: {message.text}")
            yield Reply("\n".join(lines))


def _add_question_reminders(messages: Sequence[Message]) -> Iterator[User | Reply]:
    """Format the turns, and repeat a short question after each group of results. A small model forgets it."""
    question = ""
    for message, next_message in zip_longest(messages, messages[1:]):
        yield from _format_turns([message])
        if isinstance(message, User) and message.kind == "question":
            question = message.text
        elif isinstance(message, User) and message.kind == "steering":  # it may have overruled the question
            question = ""
        is_last_result = isinstance(message, Observation) and not isinstance(next_message, User | Observation)
        if is_last_result and 0 < len(question) <= _MAX_REMINDER_CHARS:
            yield User(f"(The question was: {question})")


def _format_list_length(text: str) -> str:
    """Return a note with the length of a JSON list, or "" for other text. A small model cannot count."""
    with suppress(ValueError):
        value = parse_json(text)
        if isinstance(value, list):
            return f" ({len(value)} in all)"
    return ""


def _build_request_without_tools(request: Request) -> Request:
    """Return the request as a plain chat, with no examples. Only an answer schema constrains the reply."""
    turns: list[User | Reply] = []
    for message in request.messages:
        if isinstance(message, Observation):
            turns.append(User(f"Observation: {message.text}"))
        elif isinstance(message, Reply):
            turns.append(Reply(message.text))
        else:
            turns.append(message)
    grammar = None if request.schema is None else build_answer_grammar(request.schema)
    return replace(request, messages=merge_adjacent_turns(turns), grammar=grammar)
