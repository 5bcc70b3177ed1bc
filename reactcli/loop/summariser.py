"""Asks the model for a summary of messages that may be longer than its context window."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from reactcli.core.errors import ContextError, LimitError, ProviderError
from reactcli.core.events import Notice, StepEvent, map_events
from reactcli.core.files import read_bundled_prompt
from reactcli.core.messages import (
    AVERAGE_BYTES_PER_TOKEN,
    Message,
    Reply,
    Usage,
    User,
    to_json,
    truncate_middle,
    utf8_size,
)
from reactcli.history.conversation import Conversation
from reactcli.loop.budget import Budget
from reactcli.loop.config import Model
from reactcli.models.base import Request

CHUNK_FRACTION = 0.4  # of the context window. This much of the transcript is summarised in one request.
MIN_SUMMARY_WORDS = 200
MAX_SUMMARY_WORDS = 5000
_WINDOW_TOKENS_PER_SUMMARY_WORD = 32


class Summariser:
    """Its requests are charged to the conversation and the budget, and change nothing else."""

    def __init__(self, conversation: Conversation, model: Model, budget: Budget) -> None:
        self._conversation = conversation
        self._model = model
        self._budget = budget

    def summarise(
        self, messages: Sequence[Message], window: int, instructions: str = ""
    ) -> Generator[Notice, None, Reply]:
        """Return a reply with the summary. `instructions` are the user's, about what to keep.

        A long transcript is summarised in chunks, each of which is sent with the summary so far.
        """
        max_words = min(max(window // _WINDOW_TOKENS_PER_SUMMARY_WORD, MIN_SUMMARY_WORDS), MAX_SUMMARY_WORDS)
        lines = [_format_message(message) for message in messages]
        bytes_per_char = sum(map(utf8_size, lines)) / sum(map(len, lines))
        chunk_chars = int(max(window * CHUNK_FRACTION * AVERAGE_BYTES_PER_TOKEN, 2000) / bytes_per_char)
        transcript = "\n".join(truncate_middle(line, chunk_chars // 2) for line in lines)
        summary = ""
        usage = Usage()
        while transcript:
            chunk = transcript[:chunk_chars]
            if summary:
                chunk = f"Summary of what came before:\n{summary}\n\n{chunk}"
            try:
                reply = yield from self._request_whole_summary(chunk, max_words, instructions)
            except ContextError:
                chunk_chars = min(chunk_chars, len(transcript)) // 2
                if chunk_chars < 500:
                    raise
                continue
            summary = reply.text.strip()
            usage += reply.usage
            transcript = transcript[chunk_chars:]
        return Reply(summary, usage=usage)

    def _request_whole_summary(
        self, text: str, max_words: int, instructions: str
    ) -> Generator[Notice, None, Reply]:
        """Ask once more if the summary is cut off or far too long. One that is cut off is never used."""
        reply = yield from self._request_summary(text, max_words, instructions)
        words = max(len(reply.text.split()), utf8_size(reply.text) // 10)  # some languages have no spaces
        if reply.stop == "length" or words > 2 * max_words:
            retry = yield from self._request_summary(text, max(min(words, max_words) // 2, 20), instructions)
            reply = replace(retry, usage=reply.usage + retry.usage)
        if reply.stop == "length":
            raise LimitError(
                "The summary of the earlier turns was cut off at the output limit, so they are kept as they "
                "are. Raise the limit with -o max_output_tokens=N."
            )
        if reply.stop != "done" or not reply.text.strip():
            raise ProviderError(
                "The model gave no summary of the earlier turns, so they are kept as they are."
            )
        return reply

    def _request_summary(
        self, text: str, max_words: int, instructions: str
    ) -> Generator[Notice, None, Reply]:
        system = read_bundled_prompt("summary").replace("{max_words}", str(max_words))
        if instructions:
            system += f"\n\nThe user says this about what the summary must keep:\n{instructions}"
        request = Request(
            system,
            [User(text)],
            deadline=self._budget.deadline,
            cost_budget=self._budget.cost_budget,
            is_cacheable=False,
        )
        reply = yield from map_events(_keep_notices, self._model.raw_provider.reply(request))
        charge_discarded_reply(reply, self._conversation, self._model, self._budget)
        return reply


def charge_discarded_reply(reply: Reply, conversation: Conversation, model: Model, budget: Budget) -> None:
    """Record the cost of a reply that is not added to the conversation.

    Raises ContextError if the context window filled up during the reply.
    """
    charge = model.pricing.charge_reply(reply)
    conversation.add(charge)
    budget.spend(charge)
    if reply.stop == "full":
        raise ContextError("The context filled up before the reply was done.")


def _keep_notices(event: StepEvent) -> Notice | None:
    """A summary is not shown while it streams."""
    return event if isinstance(event, Notice) else None


def _format_message(message: Message) -> str:
    if isinstance(message, Reply):
        calls = [f"[called {call.tool} with {to_json(call.arguments)}]" for call in message.calls]
        return " ".join(["Assistant:", message.text, *calls])
    if isinstance(message, User):
        return f"User: {message.text}"
    return f"Result of {message.tool}: {message.text}"
