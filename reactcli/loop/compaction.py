"""Frees space in the context window by replacing older messages with a summary."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

from reactcli.core.errors import ContextError, LimitError, ProviderError
from reactcli.core.events import Notice
from reactcli.core.files import read_bundled_prompt
from reactcli.core.messages import (
    Message,
    Observation,
    Reply,
    Usage,
    User,
    estimate_tokens,
    to_json,
    truncate_middle,
)
from reactcli.history.conversation import Conversation
from reactcli.history.records import Setup, Summary, Undo, is_question
from reactcli.loop.budget import Budget
from reactcli.loop.config import Model
from reactcli.loop.context_builder import ContextBuilder
from reactcli.models.base import Provider, Request
from reactcli.tools.sources.skills import SKILL_TOOL

# These are fractions of the context window.
THRESHOLD_FRACTION = 0.8  # Compaction starts once more than this is in use.
KEPT_FRACTION = 0.2  # This much of the most recent messages is kept verbatim.
CHUNK_FRACTION = 0.4  # This much of the transcript is summarised in one request.

_CHARS_PER_TOKEN = 4


def estimate_used_tokens(conversation: Conversation, context_builder: ContextBuilder) -> int:
    """Return the tokens in use: the provider's last count, plus an estimate for the messages added since."""
    newer: list[Message] = []
    for record in reversed(conversation.records):
        if isinstance(record, Reply) and record.usage.total:
            return record.usage.total + estimate_tokens(context_builder.build(newer).messages)
        if isinstance(record, User | Reply | Observation):
            newer.append(record)
        elif isinstance(record, Summary | Undo | Setup):  # Any earlier count is out of date.
            break
    return estimate_tokens(context_builder.build(conversation.messages).messages)


def compact(
    conversation: Conversation, model: Model, window: int, budget: Budget, keep_recent: bool = True
) -> Generator[Notice, None, Summary | None]:
    """Replace the older messages with a summary. Returns the Summary, or None if there is nothing to replace.

    A long transcript is summarised in chunks, each of which is sent with the summary so far.
    """
    context_builder = ContextBuilder(model)
    messages = context_builder.build(conversation.messages).messages
    max_kept_tokens = int(window * KEPT_FRACTION)
    first_kept = _find_first_kept(messages, max_kept_tokens) if keep_recent else len(messages)
    older = messages[:first_kept]
    if not any(isinstance(message, Reply) for message in older):
        return None
    yield Notice(f"Summarising {first_kept} earlier messages to free up context; history is kept in full.")
    chunk_chars = max(int(window * CHUNK_FRACTION) * _CHARS_PER_TOKEN, 2000)
    transcript = "\n".join(truncate_middle(_format_message(message), chunk_chars // 2) for message in older)
    summary = ""
    usage = Usage()

    def ask(system: str, text: str) -> Generator[Notice, None, Reply]:
        request = Request(system, [User(text)], deadline=budget.deadline, cost_budget=budget.cost_budget)
        reply = yield from _request_without_previews(model.raw_provider, request)
        charge_discarded_reply(reply, conversation, model, budget)
        return reply

    while transcript:
        chunk = transcript[:chunk_chars]
        if summary:
            chunk = f"Summary of what came before:\n{summary}\n\n{chunk}"
        try:
            reply = yield from _request_summary(ask, chunk)
        except ContextError:
            chunk_chars = min(chunk_chars, len(transcript)) // 2
            if chunk_chars < 500:
                raise
            continue
        summary = reply.text.strip()
        usage += reply.usage
        transcript = transcript[chunk_chars:]

    sections = [summary] if summary else []
    sections += _format_loaded_skills(conversation, messages[first_kept:], max_kept_tokens * _CHARS_PER_TOKEN)
    inputs = [record for record in conversation.records if isinstance(record, User | Observation)]
    if file_list := context_builder.format_file_list(inputs):
        sections.append(file_list)
    summary_record = Summary("\n\n".join(sections), len(messages) - first_kept, usage)
    conversation.add(summary_record)
    return summary_record


def charge_discarded_reply(reply: Reply, conversation: Conversation, model: Model, budget: Budget) -> None:
    """Record the cost of a reply that is not added to the conversation.

    Raises ContextError if the context window filled up during the reply.
    """
    charge = model.pricing.charge(reply.usage)
    conversation.add(charge)
    budget.spend(charge)
    if reply.stop == "full":
        raise ContextError("The context filled up before the reply was done.")


def _format_loaded_skills(
    conversation: Conversation, kept_messages: Sequence[Message], max_chars: int
) -> Iterator[str]:
    """Yield the full text of each loaded skill that is not among the kept messages, up to `max_chars` in all.

    Skills are copied verbatim, because a summary would lose the details of their instructions.
    """
    names: dict[str, str] = {}  # call id -> skill name
    loaded: dict[str, Observation] = {}
    for record in conversation.records:
        if isinstance(record, Reply):
            calls = [call for call in record.calls if call.tool == SKILL_TOOL]
            names = {
                call.id: str(call.arguments.get("name")) for call in calls if not call.arguments.get("file")
            }
        elif isinstance(record, Observation) and record.ok and record.call_id in names:
            loaded[names[record.call_id]] = record
    total_chars = 0
    for name, result in reversed(loaded.items()):
        if result in kept_messages:
            continue
        total_chars += len(result.text)
        if total_chars <= max_chars:
            yield f"The skill {name} was loaded, and says:\n{result.text}"


def _request_summary(
    ask: Callable[[str, str], Generator[Notice, None, Reply]], text: str
) -> Generator[Notice, None, Reply]:
    """Return a reply with a complete summary of the text.

    A truncated summary is never accepted. The model is asked once more, for a shorter one.
    """
    system = read_bundled_prompt("summary")
    reply = yield from ask(system, text)
    if reply.stop == "length":
        max_words = max(len(reply.text.split()) // 2, 20)
        retry = yield from ask(f"{system}\n\nUse at most {max_words} words.", text)
        reply = replace(retry, usage=reply.usage + retry.usage)
    if reply.stop == "length":
        raise LimitError(
            "The summary of the earlier turns was cut off at the output limit, so they are kept as they are. "
            "Raise the limit with -o max_output_tokens=N."
        )
    if reply.stop != "done" or not reply.text.strip():
        raise ProviderError("The model gave no summary of the earlier turns. Start a new conversation.")
    return reply


def _find_first_kept(messages: Sequence[Message], max_tokens: int) -> int:
    """Return the index of the first message to keep verbatim.

    That message is always a question or a reply, so that a call is never separated from its result.
    """
    first_kept = None
    tokens = 0
    for index in reversed(range(len(messages))):
        tokens += estimate_tokens([messages[index]])
        if tokens > max_tokens and first_kept is not None:
            break
        if is_question(messages[index]) or isinstance(messages[index], Reply):
            first_kept = index
    return first_kept or 0


def _format_message(message: Message) -> str:
    if isinstance(message, Reply):
        calls = [f"[called {call.tool} with {to_json(call.arguments)}]" for call in message.calls]
        return " ".join(["Assistant:", message.text, *calls])
    if isinstance(message, User):
        return f"User: {message.text}"
    return f"Result of {message.tool}: {message.text}"


def _request_without_previews(provider: Provider, request: Request) -> Generator[Notice, None, Reply]:
    """Send a request and return the reply. Notices are passed on, and the streamed text is dropped."""
    stream = provider.reply(request)
    while True:
        try:
            event = next(stream)
        except StopIteration as end:
            reply: Reply = end.value
            return reply
        if isinstance(event, Notice):
            yield event
