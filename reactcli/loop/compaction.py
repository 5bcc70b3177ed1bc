"""Makes room in the context window by summarising older turns."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

from reactcli.core.errors import ContextError, LimitError, ProviderError
from reactcli.core.events import Notice
from reactcli.core.files import bundled_prompt
from reactcli.core.messages import Message, Observation, Reply, Usage, User, clip, estimate_tokens, to_json
from reactcli.history.conversation import Conversation
from reactcli.history.records import Setup, Summary, Undo, is_question
from reactcli.loop.budget import Budget
from reactcli.loop.role import Model
from reactcli.loop.view import View
from reactcli.models.base import Provider, Request
from reactcli.tools.sources.skills import SKILL_TOOL

FULL_AT, KEPT, PIECE = 0.8, 0.2, 0.4  # shares of the window: when to act, what stays, one request


def context_in_use(conversation: Conversation, view: View) -> int:
    """The provider's last count, plus a guess for what was added since."""
    newer: list[Message] = []
    for record in reversed(conversation.records):
        if isinstance(record, Reply) and record.usage.total:
            return record.usage.total + estimate_tokens(view.of(newer).messages)
        if isinstance(record, User | Reply | Observation):
            newer.append(record)
        elif isinstance(record, Summary | Undo | Setup):  # these make it stale
            break
    return estimate_tokens(view.of(conversation.messages).messages)


def compact(
    conversation: Conversation, model: Model, window: int, budget: Budget, keep_recent: bool = True
) -> Generator[Notice, None, Summary | None]:
    """Summarise the older messages. None if there are none."""
    view = View(model)
    messages = view.of(conversation.messages).messages
    start = _first_kept(messages, int(window * KEPT)) if keep_recent else len(messages)
    if not any(isinstance(message, Reply) for message in messages[:start]):
        return None
    yield Notice(f"Summarising {start} earlier messages to make room; nothing is removed from history.")
    size = max(int(window * PIECE) * 4, 2000)
    transcript = "\n".join(clip(_transcribe(message), size // 2) for message in messages[:start])
    summary, usage = "", Usage()

    def ask(system: str, text: str) -> Generator[Notice, None, Reply]:
        request = Request(system, [User(text)], deadline=budget.deadline, purse=budget.purse)
        reply = yield from _quietly(model.plain, request)
        charge_apart(reply, conversation, model, budget)
        return reply

    while transcript:
        piece = transcript[:size]
        if summary:
            piece = f"Summary of what came before:\n{summary}\n\n{piece}"
        try:
            reply = yield from _summarise(ask, piece)
        except ContextError:
            if (size := min(size, len(transcript)) // 2) < 500:
                raise
            continue
        summary, usage, transcript = reply.text.strip(), usage + reply.usage, transcript[size:]
    skills = _skills_in_use(conversation, messages[start:], int(window * KEPT) * 4)
    asked = [record for record in conversation.records if isinstance(record, User | Observation)]
    summary = "\n\n".join(filter(None, [summary, *skills, view.listing(asked)]))
    conversation.add(record := Summary(summary, len(messages) - start, usage))
    return record


def charge_apart(reply: Reply, conversation: Conversation, model: Model, budget: Budget) -> None:
    """Count a reply that does not join the conversation. Raises if the context filled up during it."""
    conversation.add(charge := model.pricing.charge(reply.usage))
    budget.spend(charge)
    if reply.stop == "full":
        raise ContextError("The context filled up before the reply was done.")


def _skills_in_use(conversation: Conversation, kept: Sequence[Message], room: int) -> Iterator[str]:
    """The skills that were loaded, word for word, since a summary would blur their instructions."""
    names: dict[str, str] = {}  # by the id of the call
    loaded: dict[str, Observation] = {}
    for record in conversation.records:
        if isinstance(record, Reply):
            calls = [call for call in record.calls if call.tool == SKILL_TOOL]
            names = {
                call.id: str(call.arguments.get("name")) for call in calls if not call.arguments.get("file")
            }
        elif isinstance(record, Observation) and record.ok and record.call_id in names:
            loaded[names[record.call_id]] = record
    for name, result in reversed(loaded.items()):
        if result not in kept and (room := room - len(result.text)) >= 0:
            yield f"The skill {name} was loaded, and says:\n{result.text}"


def _summarise(
    ask: Callable[[str, str], Generator[Notice, None, Reply]], text: str
) -> Generator[Notice, None, Reply]:
    """A whole summary. One that is cut off is asked for again, shorter, and never accepted."""
    system = bundled_prompt("summary")
    reply = yield from ask(system, text)
    if reply.stop == "length":
        words = max(len(reply.text.split()) // 2, 20)
        again = yield from ask(f"{system}\n\nUse at most {words} words.", text)
        reply = replace(again, usage=reply.usage + again.usage)
    if reply.stop == "length":
        raise LimitError(
            "The summary of the earlier turns was cut off at the output limit, so they are kept as they are. "
            "Raise the limit with -o max_output_tokens=N."
        )
    if reply.stop != "done" or not reply.text.strip():
        raise ProviderError("The model gave no summary of the earlier turns. Start a new conversation.")
    return reply


def _first_kept(messages: Sequence[Message], budget: int) -> int:
    """Where the recent messages begin: at a question or a reply, never between a call and its result."""
    start, tokens = None, 0
    for position in reversed(range(len(messages))):
        tokens += estimate_tokens([messages[position]])
        if tokens > budget and start is not None:
            break
        if is_question(messages[position]) or isinstance(messages[position], Reply):
            start = position
    return start or 0


def _transcribe(message: Message) -> str:
    if isinstance(message, Reply):
        calls = [f"[called {call.tool} with {to_json(call.arguments)}]" for call in message.calls]
        return " ".join(["Assistant:", message.text, *calls])
    return (
        f"User: {message.text}" if isinstance(message, User) else f"Result of {message.tool}: {message.text}"
    )


def _quietly(model: Provider, request: Request) -> Generator[Notice, None, Reply]:
    stream = model.reply(request)
    while True:
        try:
            if isinstance(event := next(stream), Notice):
                yield event
        except StopIteration as end:
            reply: Reply = end.value
            return reply
