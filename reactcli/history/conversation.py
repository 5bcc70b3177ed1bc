"""A conversation in memory. Every change is a record, so that a file can hold the same story."""

import signal
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from reactcli.core.messages import Call, Json, Message, Observation, Reply, Usage, User, to_json

INTERRUPTED = "This call was interrupted and may have partly run. Check its effect before running it again."
AGENT_INTERRUPTED = (
    "This agent was interrupted before it answered. Call it again to have it go on from its last step: "
    "it remembers what it has done."
)


@dataclass(frozen=True)
class Setup:
    """What the conversation runs with from here on."""

    model: str
    protocol: str = "auto"
    system: str = ""
    tools: str | None = None  # a path, "bundled", "bundled:AGENT", or None for no tools
    tools_named: bool = False  # given with --tools, which is consent
    base_url: str | None = None
    options: Json = field(default_factory=dict)
    context: int | None = None  # the model's window, which sets the cap on Observations
    sandbox: bool = False
    situation: str = ""  # the date and folder in the system prompt, which stay as they were at the start


@dataclass(frozen=True)
class Summary:
    """Stands in for all but the last `keep` messages."""

    text: str
    keep: int
    usage: Usage = Usage()


@dataclass(frozen=True)
class Undo:
    """Takes back the last question and all that followed it."""


@dataclass(frozen=True)
class End:
    """How a question ended."""

    status: str
    answer: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Delegated:
    """A record of the sub-agent that is working on the first call that has no result yet."""

    tool: str
    record: "Record"


Record = Message | Setup | Summary | Undo | End | Delegated


def innermost(record: Record) -> Record:
    while isinstance(record, Delegated):
        record = record.record
    return record


def is_question(record: Record) -> bool:
    return isinstance(record, User) and record.kind == "question"


class Conversation:
    def __init__(self, id: str | None = None) -> None:
        self.id = id
        self.records: list[Record] = []  # everything that happened
        self.messages: list[Message] = []  # what the model is shown
        self._length = 0  # of `messages`, as the records leave it
        self.setup: Setup | None = None
        self.unanswered: list[Call] = []
        self.writers: list[Callable[[Record], None]] = []
        self._outer: Conversation | None = None  # a sub-agent's is kept in that of the agent that called it
        self._inner: dict[str, Conversation] = {}  # by tool: those of sub-agents at work, or interrupted

    def add(self, record: Record) -> None:
        if self._outer:
            self._outer.add(Delegated(self._outer.unanswered[0].tool, record))
            return
        with _uninterrupted() if self.writers else nullcontext():
            self._apply(record)
            for write in self.writers:
                write(record)

    def inner(self) -> "Conversation":
        """The conversation of the sub-agent that works on the open call: empty, unless it was interrupted."""
        tool = self.unanswered[0].tool
        if tool not in self._inner:
            self._inner[tool] = Conversation(self.id)
            self._inner[tool]._outer = self
        return self._inner[tool]

    def close_calls(self, printed: Mapping[str, str] = {}) -> list[Observation]:
        """Give each call that has no result one, since no API takes a conversation without.

        `printed` has, by their ids, the output of those that were stopped.
        """
        closed = []
        while self.unanswered:
            closed.append(self._result_of_open_call(printed))
            self.add(closed[-1])
        return closed

    def _result_of_open_call(self, printed: Mapping[str, str]) -> Observation:
        call = self.unanswered[0]
        if not isinstance(self.records[-1], Delegated):
            output = f" Output so far:\n{printed[call.id]}" if call.id in printed else ""
            return Observation(call.id, call.tool, INTERRUPTED + output, "interrupted")
        inner = self.inner()
        inner.close_calls()
        match inner.records[-1]:
            case End("answered", str(answer)):
                return Observation(call.id, call.tool, answer)
        return Observation(
            call.id, call.tool, "\n".join([AGENT_INTERRUPTED, *inner._calls_made()]), "interrupted"
        )

    def _calls_made(self) -> list[str]:
        """The latest calls with their results, in brief, so that nobody makes them again unawares."""
        calls = [call for each in self.records if isinstance(each, Reply) for call in each.calls]
        results = [each for each in self.records if isinstance(each, Observation)]
        return [
            f"It called {call.tool} {_brief(to_json(call.arguments))}: {_brief(result.text)}"
            for call, result in zip(calls[-20:], results[-20:], strict=True)
        ]

    @property
    def was_edited(self) -> bool:
        """Whether a program has taken messages out or put some in, of which no record tells."""
        return len(self.messages) != self._length

    @property
    def last_question(self) -> User | None:
        found = next(filter(is_question, reversed(self.messages)), None)
        return found if isinstance(found, User) else None

    def _apply(self, record: Record) -> None:
        self._check_order(record)
        match record:
            case Delegated():
                self.inner()._apply(record.record)
            case Observation():
                del self.unanswered[0]
                self.messages.append(record)
                if record.outcome != "interrupted":
                    self._inner.pop(record.tool, None)
            case Reply():
                self.unanswered = [*record.calls]
                self.messages.append(record)
            case User():
                self.messages.append(record)
            case Setup():
                self.setup = record
            case Summary():
                self.messages = self._summarised(record)
            case End("answered"):
                self._inner.clear()
            case Undo():
                self._inner.clear()
                asked = [position for position, message in enumerate(self.messages) if is_question(message)]
                if asked:
                    self.messages = self.messages[: asked[-1]]
        self.records.append(record)
        self._length = len(self.messages)

    def _check_order(self, record: Record) -> None:
        waiting = self.unanswered[0] if self.unanswered else None
        if isinstance(record, Observation):
            if not waiting or waiting.id != record.call_id:
                raise ValueError("a result without its call")
        elif isinstance(record, Delegated):
            if not waiting or waiting.tool != record.tool:
                raise ValueError("a sub-agent's step without its call")
        elif waiting:
            raise ValueError(f"the call to {waiting.tool} before it has no result")

    def _summarised(self, summary: Summary) -> list[Message]:
        kept = self.messages[len(self.messages) - summary.keep :]
        if not 0 <= summary.keep <= len(self.messages) or (kept and isinstance(kept[0], Observation)):
            raise ValueError("a summary that parts a call from its result")
        if kept and not any(map(is_question, kept)) and self.last_question:
            kept.insert(0, self.last_question)
        # Claude's thinking is bound to all that came before it, and so cannot outlive a summary.
        kept = [_without_thinking(message) for message in kept]
        return [User(f"Summary of the conversation so far:\n{summary.text}", "summary"), *kept]


def _brief(text: str) -> str:
    """Cut between words, so that a key in it is still whole when it is masked."""
    return textwrap.shorten(text, 200, break_on_hyphens=False, break_long_words=False)


def _without_thinking(message: Message) -> Message:
    if isinstance(message, Reply) and message.origin.startswith("anthropic"):
        return replace(message, native=None)
    return message


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold signals back, so that memory and file never disagree about a record."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, lambda caught, _: held.append(caught)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held[:1]:
            signal.raise_signal(caught)
