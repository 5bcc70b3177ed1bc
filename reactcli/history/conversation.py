"""A conversation in memory. Every change is a record, so that a file can hold the same story."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from reactcli.core.messages import Call, Json, Message, Observation, Reply, Usage, User

INTERRUPTED = "This call was interrupted and may have partly run. Check its effect before running it again."


@dataclass(frozen=True)
class Setup:
    """What the conversation runs with from here on."""

    model: str
    protocol: str = "auto"
    system: str = ""
    tools: str | None = None  # a path, "bundled", or None for no tools
    tools_named: bool = False  # given with --tools, which is consent
    base_url: str | None = None
    options: Json = field(default_factory=dict)
    context: int | None = None  # the model's window, which sets the cap on Observations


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


Record = Message | Setup | Summary | Undo | End


def is_question(record: Record) -> bool:
    return isinstance(record, User) and record.kind == "question"


class Conversation:
    def __init__(self, id: str | None = None) -> None:
        self.id = id
        self.records: list[Record] = []  # everything that happened
        self.messages: list[Message] = []  # what the model is shown
        self.setup: Setup | None = None
        self.unanswered: list[Call] = []
        self.writers: list[Callable[[Record], None]] = []

    def add(self, record: Record) -> None:
        with _uninterrupted() if self.writers else nullcontext():
            self._apply(record)
            for write in self.writers:
                write(record)

    def close_calls(self) -> list[Observation]:
        """Give each call that has no result one, since no API takes a conversation without."""
        closed = [Observation(call.id, call.tool, INTERRUPTED, "interrupted") for call in self.unanswered]
        for observation in closed:
            self.add(observation)
        return closed

    @property
    def last_question(self) -> User | None:
        found = next(filter(is_question, reversed(self.messages)), None)
        return found if isinstance(found, User) else None

    def _apply(self, record: Record) -> None:
        if isinstance(record, Observation):
            if not self.unanswered or self.unanswered[0].id != record.call_id:
                raise ValueError("a result without its call")
        elif self.unanswered:
            raise ValueError(f"the call to {self.unanswered[0].tool} before it has no result")
        match record:
            case Observation():
                del self.unanswered[0]
                self.messages.append(record)
            case Reply():
                self.unanswered = [*record.calls]
                self.messages.append(record)
            case User():
                self.messages.append(record)
            case Setup():
                self.setup = record
            case Summary():
                self.messages = self._summarised(record)
            case Undo():
                asked = [position for position, message in enumerate(self.messages) if is_question(message)]
                self.messages = self.messages[: asked[-1]] if asked else self.messages
        self.records.append(record)

    def _summarised(self, summary: Summary) -> list[Message]:
        kept = self.messages[len(self.messages) - summary.keep :]
        if not 0 <= summary.keep <= len(self.messages) or (kept and isinstance(kept[0], Observation)):
            raise ValueError("a summary that parts a call from its result")
        if kept and not any(map(is_question, kept)) and self.last_question:
            kept.insert(0, self.last_question)
        # Claude's thinking is bound to all that came before it, and so cannot outlive a summary.
        kept = [_without_thinking(message) for message in kept]
        return [User(f"Summary of the conversation so far:\n{summary.text}", "summary"), *kept]


def _without_thinking(message: Message) -> Message:
    is_bound = isinstance(message, Reply) and message.origin.startswith("anthropic")
    return replace(message, native=None) if isinstance(message, Reply) and is_bound else message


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
