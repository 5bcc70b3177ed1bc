"""A conversation in memory. Every change is a record, so that a file can hold the same story."""

import signal
import textwrap
import threading
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from reactcli.core.messages import (
    Call,
    Json,
    Message,
    Observation,
    PendingCall,
    Reply,
    Started,
    User,
    to_json,
)
from reactcli.history.records import (
    Called,
    Delegated,
    End,
    Permitted,
    Program,
    Record,
    Setup,
    Summary,
    Undo,
    Waiting,
    is_question,
)

INTERRUPTED = "This call was interrupted and may have partly run. Check its effect before running it again."
NOT_BEGUN = "Not run: the run was stopped before this call began."
AGENT_INTERRUPTED = (
    "This agent was interrupted before it answered. Call it again to have it go on from its last step: "
    "it remembers what it has done."
)
CODE_INTERRUPTED = "This code was interrupted. What its calls have done stands."
MOST_RECOUNTED = 20  # calls


@dataclass(frozen=True)
class UnapprovedCall:
    agent: str  # the sub-agent or the code that made it, as "editor/checker"
    call: Call


class OpenCalls:
    """What is known of the calls of the latest reply. Their results may come in any order."""

    def __init__(self, calls: tuple[Call, ...] = (), are_announced: bool = False) -> None:
        self.unanswered = list(calls)
        self.begun: set[str] = set()  # the ids of those that may have run
        if not are_announced:
            self.begun = {call.id for call in calls}
        self.waiting: dict[str, PendingCall] = {}
        self.delegated: set[str] = set()  # a sub-agent has set to work on these
        self.has_denial = False  # the user has said no to one of them, or to a call made inside one
        self._calls = calls
        self._answered: list[int] = []  # their places in the reply

    def start(self, ids: tuple[str, ...]) -> None:
        self.begun.update(ids)
        self.unanswered.sort(key=lambda call: call.id not in ids)
        for each in ids:
            self.waiting.pop(each, None)

    def answer(self, call_id: str) -> int:
        """Take a call off the list. Gives how many of the calls after it have their result already."""
        call = next(call for call in self.unanswered if call.id == call_id)
        self.unanswered.remove(call)
        self.waiting.pop(call_id, None)
        self.delegated.discard(call_id)
        place = next(place for place, each in enumerate(self._calls) if each is call)
        position = bisect(self._answered, place)
        self._answered.insert(position, place)
        return len(self._answered) - position - 1


class Conversation:
    def __init__(self, id: str | None = None) -> None:
        self.id = id
        self.records: list[Record] = []  # everything that happened
        self.messages: list[Message] = []  # what the model is shown
        self._length = 0  # of `messages`, as the records leave it
        self.setup: Setup | None = None
        self.calls = OpenCalls()
        self.unfinished: int | None = None  # where the question is among the records, if it has no answer yet
        self.unapproved: list[UnapprovedCall] = []  # of the latest question, also those made inside a call
        self.writers: list[Callable[[Record], None]] = []
        self.is_saved = False  # in its own file, which this process holds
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

    @property
    def unanswered(self) -> list[Call]:
        return self.calls.unanswered

    @property
    def root(self) -> "Conversation":
        """That of the agent that was asked."""
        return self._outer.root if self._outer else self

    @property
    def job(self) -> Json | None:
        """The terms that it runs under, if it runs unattended."""
        setup = self.root.setup
        return setup.job if setup else None

    @property
    def is_job(self) -> bool:
        """A job's calls are announced, so one that is not has not run."""
        return self.job is not None

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that wait for a person. Those of a sub-agent at work come before any other."""
        if self.is_delegating and (inner := self.inner().pending):
            tool = self.unanswered[0].tool
            return [replace(call, agent=f"{tool}/{call.agent}".rstrip("/")) for call in inner]
        return list(self.calls.waiting.values())

    @property
    def has_unheard_denial(self) -> bool:
        """Whether the user has said no since the model last replied. Code goes by the model that wrote it."""
        if self.is_program and self._outer:
            return self._outer.has_unheard_denial
        return self.calls.has_denial

    @property
    def is_delegating(self) -> bool:
        return bool(self.unanswered) and self.unanswered[0].id in self.calls.delegated

    def inner(self) -> "Conversation":
        """The conversation of the sub-agent that works on the open call: empty, unless it was interrupted."""
        tool = self.unanswered[0].tool
        if tool not in self._inner:
            self._inner[tool] = Conversation(self.id)
            self._inner[tool]._outer = self
        return self._inner[tool]

    def questions(self) -> list[int]:
        """Where they are among the records."""
        return [position for position, record in enumerate(self.records) if is_question(record)]

    def exchange(self, position: int) -> list[Record]:
        """The records of a question, up to its answer."""
        found = self.records[position : position + 1]
        for record in self.records[position + 1 :]:
            if is_question(record):
                break
            found.append(record)
            if isinstance(record, End) and record.status == "answered":
                break
        return found

    def close_calls(self, printed: Mapping[str, str] = {}) -> list[Observation]:
        """Give each call that has no result one, since no API takes a conversation without.

        `printed` has, by their ids, the output of those that were stopped.
        """
        closed = []
        while self.unanswered:
            closed.append(self._result_of_open_call(printed))
            self.add(closed[-1])
        return closed

    def cut_short(self, printed: Mapping[str, str] = {}) -> list[Observation]:
        """The results for the open calls that cannot be taken up again, since they may have run."""
        lost = self.calls.begun - self.calls.delegated
        return [_interrupted(call, printed) for call in self.unanswered if call.id in lost]

    def _result_of_open_call(self, printed: Mapping[str, str]) -> Observation:
        call = self.unanswered[0]
        if call.id not in self.calls.begun:
            return Observation(call.id, call.tool, NOT_BEGUN, "interrupted")
        if not self.is_delegating:
            return _interrupted(call, printed)
        inner = self.inner()
        inner.close_calls()
        match inner.records[-1]:
            case End("answered", str(answer)):
                return Observation(call.id, call.tool, answer)
        opening = CODE_INTERRUPTED if inner.is_program else AGENT_INTERRUPTED
        return Observation(
            call.id, call.tool, "\n".join([opening, *describe_calls(inner.calls_made())]), "interrupted"
        )

    @property
    def is_program(self) -> bool:
        """Whether its calls come from code, and not from a model."""
        return bool(self.records) and isinstance(self.records[0], Program)

    def calls_made(self) -> list[tuple[Call, Observation]]:
        calls: dict[str, Call] = {}
        made = []
        for record in self.records:
            if isinstance(record, Reply | Called):
                calls = {call.id: call for call in record.calls}
            elif isinstance(record, Observation):
                made.append((calls[record.call_id], record))
        return made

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
                self.calls.delegated.add(self.unanswered[0].id)
            case Started():
                self.calls.start(record.calls)
            case Waiting():
                self.calls.waiting |= {call.id: call for call in record.calls}
            case Observation():
                self._note_denial(record)
                self.messages.insert(len(self.messages) - self.calls.answer(record.call_id), record)
                if record.tool in self._inner and not self._keeps_inner(record):
                    del self._inner[record.tool]
            case Permitted():
                self.unapproved = [each for each in self.unapproved if each.call not in record.calls]
            case Reply():
                self.calls = OpenCalls(record.calls, self.is_job)
                self.messages.append(record)
            case Called():
                self.calls = OpenCalls(record.calls, self.is_job)
            case User():
                if is_question(record):
                    self.unfinished = len(self.records)
                    self.unapproved = []
                self.messages.append(record)
            case Setup():
                self.setup = record
            case Summary():
                self.messages = self._summarised(record)
            case End("answered"):
                self.unfinished = None
                self._inner.clear()
            case Undo():
                self.unfinished = None
                self.unapproved = []
                self._inner.clear()
                asked = [position for position, message in enumerate(self.messages) if is_question(message)]
                if asked:
                    self.messages = self.messages[: asked[-1]]
        self.records.append(record)
        self._length = len(self.messages)

    def _note_denial(self, result: Observation) -> None:
        """In this conversation, and in each that it lies in."""
        if result.outcome != "denied":
            return
        call = next(call for call in self.unanswered if call.id == result.call_id)
        conversation, agent = self, ""
        while True:
            conversation.calls.has_denial |= result.is_denied_by_user
            if result.is_unapproved:
                conversation.unapproved.append(UnapprovedCall(agent, call))
            if conversation._outer is None:
                return
            conversation = conversation._outer
            agent = f"{conversation.unanswered[0].tool}/{agent}".rstrip("/")

    def _keeps_inner(self, result: Observation) -> bool:
        """A sub-agent that could not finish remembers its steps, so that a second call repeats none."""
        inner = self._inner[result.tool]
        return not inner.is_program and (result.outcome == "interrupted" or bool(inner.unapproved))

    def _check_order(self, record: Record) -> None:
        open_ids = {call.id for call in self.unanswered}
        match record:
            case Observation() if record.call_id not in open_ids:
                raise ValueError("a result without its call")
            case Waiting() if not {call.id for call in record.calls} <= open_ids - self.calls.begun:
                raise ValueError("a waiting call that is not open")
            case Delegated() if not open_ids or self.unanswered[0].tool != record.tool:
                raise ValueError("a sub-agent's step without its call")
            case User() | Reply() | Called() | Summary() | Undo() | End("answered") if open_ids:
                raise ValueError(f"the call to {self.unanswered[0].tool} before it has no result")

    def _summarised(self, summary: Summary) -> list[Message]:
        kept = self.messages[len(self.messages) - summary.keep :]
        if not 0 <= summary.keep <= len(self.messages) or (kept and isinstance(kept[0], Observation)):
            raise ValueError("a summary that parts a call from its result")
        if kept and not any(map(is_question, kept)) and self.last_question:
            kept.insert(0, self.last_question)
        # Claude's thinking is bound to all that came before it, and so cannot outlive a summary.
        kept = [_without_thinking(message) for message in kept]
        return [User(f"Summary of the conversation so far:\n{summary.text}", "summary"), *kept]


def describe_calls(made: list[tuple[Call, Observation]]) -> list[str]:
    """The latest calls with their results, in brief, so that nobody makes them again unawares."""
    lines = [
        f"It called {call.tool} {_brief(to_json(call.arguments))}: {_brief(result.text)}"
        for call, result in made[-MOST_RECOUNTED:]
    ]
    if len(made) > len(lines):
        lines.insert(0, f"Of its {len(made):,} calls, these are the last.")
    return lines


def _interrupted(call: Call, printed: Mapping[str, str]) -> Observation:
    output = f" Output so far:\n{printed[call.id]}" if call.id in printed else ""
    return Observation(call.id, call.tool, INTERRUPTED + output, "interrupted")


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
