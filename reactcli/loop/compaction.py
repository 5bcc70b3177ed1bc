"""Frees space in the context window by replacing older messages with a summary.

The summary is followed by what a model's summary cannot be trusted to keep: the user's own messages, the
loaded skills, and the ids of attached files.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reactcli.core.events import Notice
from reactcli.core.messages import (
    AVERAGE_BYTES_PER_TOKEN,
    Message,
    Observation,
    Reply,
    User,
    estimate_tokens,
    truncate_middle,
    utf8_size,
)
from reactcli.history.conversation import Conversation
from reactcli.history.records import Summary, is_from_user, is_question, list_latest_question
from reactcli.loop.budget import Budget
from reactcli.loop.config import Model
from reactcli.loop.context_builder import ContextBuilder
from reactcli.loop.summariser import Summariser
from reactcli.media.file_blocks import strip_files
from reactcli.tools.sources.skills import SKILL_TOOL

THRESHOLD_FRACTION = 0.8  # Compaction starts once more than this part of the window is in use.
MIN_FREED_FRACTION = 0.1  # It is not worth a request if it would free less of the window than this.

# These are fractions of the space below the threshold that the prompt, tools and current question leave.
RECENT_FRACTION = 0.25  # for the most recent messages. The last step is kept whatever its size.
USER_FRACTION = 0.2  # for the user's earlier messages
SKILLS_FRACTION = 0.2

_MIN_EXCERPT_BYTES = 400
_USER_MESSAGES_HEADING = "The user's own earlier messages follow, word for word and oldest first."


class ContextUsage(NamedTuple):
    """How many tokens the next request has."""

    total: int
    prompt: int  # the part that the system prompt and the tools take


class Compactor:
    """Prepares a Summary of the conversation as it is now. The caller adds it to the conversation."""

    def __init__(self, conversation: Conversation, model: Model, budget: Budget, usage: ContextUsage) -> None:
        self._conversation = conversation
        self._summariser = Summariser(conversation, model, budget)
        self._builder = ContextBuilder(model)
        self._messages = self._builder.build(conversation.messages).messages
        self._usage = usage
        self._question = list_latest_question(self._messages)
        self.fixed_tokens = usage.prompt + estimate_tokens(self._question[:1])  # these are never summarised

    def is_worthwhile(self, window: int) -> bool:
        """What the last compaction left cannot be freed, so only the growth since then counts."""
        remaining_tokens = self.fixed_tokens
        tokens_after_summary = 0  # in the first request that followed it
        for record in reversed(self._conversation.records):
            if isinstance(record, Reply):
                tokens_after_summary = record.usage.input_tokens
            elif isinstance(record, Summary):
                remaining_tokens = max(remaining_tokens, tokens_after_summary)
                break
        return self._usage.total - remaining_tokens >= window * MIN_FREED_FRACTION

    def summarise_older(self, window: int, reason: str) -> Generator[Notice, None, Summary | None]:
        """Keep the current question and the latest steps. Return None if there is nothing else."""
        space = _find_free_space(window, self.fixed_tokens)
        first_kept = self._find_first_kept(space)
        return (yield from self._summarise(first_kept, window, space, reason))

    def summarise_all(self, window: int, instructions: str) -> Generator[Notice, None, Summary | None]:
        space = _find_free_space(window, self._usage.prompt)
        reason = "to free up context"
        return (yield from self._summarise(len(self._messages), window, space, reason, instructions))

    def _find_first_kept(self, space: int) -> int:
        """Return the index of the first message to keep verbatim.

        That message is always a question or a reply, so that a call is never separated from its result.
        """
        messages = self._messages
        # The provider's count shows how far the estimates are too low, as with code or hidden reasoning.
        scale = max((self._usage.total - self._usage.prompt) / max(estimate_tokens(messages), 1), 1)
        first_kept = None
        tokens = 0
        for index in reversed(range(len(messages))):
            message = messages[index]
            tokens += estimate_tokens([message])
            if first_kept is not None and tokens * scale > space * RECENT_FRACTION:
                break
            if is_question(message) or isinstance(message, Reply):
                first_kept = index
        return first_kept or 0

    def _summarise(
        self,
        first_kept: int,
        window: int,
        space: int,
        reason: str,
        instructions: str = "",
    ) -> Generator[Notice, None, Summary | None]:
        older = self._messages[:first_kept]
        if not any(isinstance(message, Reply) for message in older):
            return None
        yield Notice(f"Summarising {first_kept} earlier messages {reason}; history is kept in full.")
        reply = yield from self._summariser.summarise(list(map(_without_copies, older)), window, instructions)
        # Steering may correct the question, so it stays behind the question unless there is too much of it.
        steering_tokens = estimate_tokens(self._question[1:])
        keeps_steering = 0 < steering_tokens <= space * USER_FRACTION
        summary = Summary("", len(self._messages) - first_kept, reply.usage, keeps_steering)

        kept = summary.apply_to(self._conversation.messages)
        kept_ids = {id(message) for message in kept if is_from_user(message)}
        removed = [message for message in self._conversation.user_messages if id(message) not in kept_ids]
        sections = [reply.text]
        sections += _format_user_messages(removed, int(space * USER_FRACTION) * AVERAGE_BYTES_PER_TOKEN)
        steering = list_latest_question(self._conversation.user_messages)[1:]
        if summary.keep and any(id(message) not in kept_ids for message in steering):
            sections.append(
                "The current question is repeated below. What the user added during it came later."
            )
        max_skill_chars = int(space * SKILLS_FRACTION) * AVERAGE_BYTES_PER_TOKEN
        sections += _format_loaded_skills(self._conversation, kept, max_skill_chars)
        inputs = [record for record in self._conversation.records if isinstance(record, User | Observation)]
        if file_list := self._builder.format_file_list(inputs):
            sections.append(file_list)
        return replace(summary, text="\n\n".join(sections))


def _find_free_space(window: int, fixed_tokens: int) -> int:
    return max(int(window * THRESHOLD_FRACTION) - fixed_tokens, window // 5)


def _without_copies(message: Message) -> Message:
    """Return an earlier summary without what was copied into it, since that is copied again."""
    if isinstance(message, User) and message.kind == "summary":
        return replace(message, text=message.text.partition(_USER_MESSAGES_HEADING)[0].rstrip())
    return message


def _format_user_messages(messages: Sequence[User], max_bytes: int) -> Iterator[str]:
    if not messages:
        return
    texts = _select_texts([strip_files(message.text) for message in messages], max_bytes)
    yield f"{_USER_MESSAGES_HEADING} Their instructions still apply, unless a later message changed them."
    if left_out := len(messages) - len(texts):
        yield f"{left_out:,} of them do not fit, and are left out."
    for index, text in sorted(texts.items()):
        tag = "question" if is_question(messages[index]) else "message_during_a_question"
        yield f"<{tag}>\n{text}\n</{tag}>"


def _select_texts(texts: Sequence[str], max_bytes: int) -> dict[int, str]:
    """Return the texts that fit, by index. One that fits only in part is shortened in the middle.

    The first comes first, since it sets the task. Then short ones come before long ones, so that a pasted
    log cannot displace an instruction, and newer ones come before older ones.
    """
    sizes = [utf8_size(text) + 40 for text in texts]  # with the tags around it
    later = sorted(range(1, len(texts)), key=lambda index: (sizes[index] > max_bytes // 10, -index))
    selected = {}
    bytes_left = max_bytes
    for index in (0, *later):
        allowance = bytes_left
        if index == 0:
            needed_by_short_ones = sum(size for size in sizes[1:] if size <= max_bytes // 10)
            allowance = max(max_bytes - needed_by_short_ones, max_bytes // 2, _MIN_EXCERPT_BYTES)
        if sizes[index] <= allowance:
            selected[index] = texts[index]
        elif allowance >= _MIN_EXCERPT_BYTES:
            selected[index] = truncate_middle(texts[index], len(texts[index]) * allowance // sizes[index])
        else:
            continue
        bytes_left -= min(sizes[index], allowance)
    return selected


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
