"""The journal's record types, other than the messages. docs/conversations.md describes each of them.

Class names and field names are part of the stored format.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from reactcli.core.attachment import Attachment
from reactcli.core.messages import Call, Json, Message, Observation, PendingCall, Reply, Started, Usage, User
from reactcli.core.prices import Charge
from reactcli.guard.modes import Mode

_REJECTION_PREFIXES = ("Not run", "Unknown tool", "Bad arguments")


@dataclass(frozen=True)
class Setup:
    """The options that apply from this record on. A resumed conversation restores them."""

    model: str
    protocol: str = "auto"
    system: str = ""
    tools: str | None = None  # a path, "bundled", "bundled:AGENT", or None for no tools
    tools_named: bool = False  # the user gave the path, which counts as trusting the file
    base_url: str | None = None
    options: Json = field(default_factory=dict)
    context: int | None = None  # the model's context window, which limits the size of Observations
    sandbox: bool = False
    situation: str = ""  # the environment prompt (date and directory) that the conversation started with
    schema: Json | None = None  # the answer's JSON Schema
    job: Json | None = None  # the limits and rules of an unattended run, or None for any other run
    digests: dict[str, str] | None = None  # of a job's model, prompt and schema, for reusing its result
    checks: tuple[str, ...] = ()  # the --check commands, which still apply when the question is resumed
    python_hooks: tuple[str, ...] = ()  # the events for which a program passed hooks, which cannot be stored
    mode: Mode = "ask"
    stubs: Json | None = None  # kept so that resuming a stubbed run cannot run the real tools


@dataclass(frozen=True)
class Summary:
    """Replaces all but the last `keep` messages."""

    text: str
    keep: int
    usage: Usage = Usage()
    keeps_steering: bool = False  # whether what the user added to the latest question stays with it

    def apply_to(self, messages: list[Message]) -> list[Message]:
        """Return the compacted messages. If any are kept, the latest question is among them."""
        kept = messages[len(messages) - self.keep :]
        if not 0 <= self.keep <= len(messages) or (kept and isinstance(kept[0], Observation)):
            raise ValueError("a summary that parts a call from its result")
        if kept and not any(map(is_question, kept)):
            question_and_steering = list_latest_question(messages[: len(messages) - self.keep])
            kept[:0] = question_and_steering if self.keeps_steering else question_and_steering[:1]
        summary = User(f"Summary of the conversation so far:\n{self.text}", "summary")
        return [summary, *map(_without_signed_thinking, kept)]


def _without_signed_thinking(message: Message) -> Message:
    """Claude's thinking is signed together with everything before it, so it is invalid after a summary."""
    if isinstance(message, Reply) and (message.origin.startswith("anthropic") or "claude" in message.origin):
        return replace(message, native=None)
    return message


@dataclass(frozen=True)
class Waiting:
    """These calls have not run, and wait for approval."""

    calls: tuple[PendingCall, ...]


@dataclass(frozen=True)
class Dumped:
    """The waiting calls with these ids went into an agent dump, so they may have run elsewhere."""

    calls: tuple[str, ...]


@dataclass(frozen=True)
class Permitted:
    """These calls were unapproved, but can now be allowed or denied. The model has been told."""

    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Allowed:
    """The user answered "always". The rules hold for as long as the conversation is in this directory."""

    rules: tuple[str, ...]
    directory: str


@dataclass(frozen=True)
class Undo:
    """Removes the last question, and everything after it, from the messages.

    With `questions`, the messages become what they were before that many questions, which also reverts any
    later summary.
    """

    questions: int = 0


@dataclass(frozen=True)
class End:
    """How a question ended. Unless it was answered, it can be resumed and end again."""

    status: str
    answer: str | None = None
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)


@dataclass(frozen=True)
class Program:
    """A `run_code` program starts. Its clock is fixed at this time, so that a rerun makes the same calls."""

    began: str


@dataclass(frozen=True)
class Called:
    """A call that no model reply requested, such as one that a `run_code` program makes."""

    call: Call
    records_starts: bool = False  # see Reply

    @property
    def calls(self) -> tuple[Call]:
        return (self.call,)


@dataclass(frozen=True)
class Delegated:
    """A record of the sub-agent or program that is working on the call with this id."""

    tool: str
    record: "Record"
    call_id: str


# A Charge records a request that left no reply in the conversation, such as a request for a summary.
Record = (
    Message
    | Setup
    | Summary
    | Charge
    | Started
    | Waiting
    | Dumped
    | Permitted
    | Allowed
    | Undo
    | End
    | Program
    | Called
    | Delegated
)


def innermost(record: Record) -> Record:
    """Return the record without any Delegated wrappers."""
    while isinstance(record, Delegated):
        record = record.record
    return record


def agent_path(record: Record) -> str:
    """Return the sub-agent that a record belongs to, such as "editor/checker", or "" for the main agent."""
    names = []
    while isinstance(record, Delegated):
        names.append(record.tool)
        record = record.record
    return "/".join(names)


def is_question(record: Record) -> bool:
    return isinstance(record, User) and record.kind == "question"


def list_latest_question(messages: Sequence[Message]) -> list[User]:
    """Return the latest question, followed by what the user added to it. The list is empty without one."""
    found: list[User] = []
    for message in reversed(messages):
        if is_from_user(message):
            found.insert(0, message)
            if is_question(message):
                return found
    return []


def is_from_user(record: Record) -> TypeGuard[User]:
    """Return whether the user wrote this message. The loop's own notes have the user role too."""
    return isinstance(record, User) and record.kind in ("question", "steering")


def charges_in(records: Iterable[Record], model: str = "") -> Iterator[Charge]:
    """Yield a Charge for each request, including those of sub-agents.

    In format 1 a reply does not name its model, so the last Setup's model is used, or else `model`.
    """
    previous = None
    for outer in records:
        record = innermost(outer)
        match record:
            case Setup():
                model = record.model
            case Charge():
                yield record
            case Reply():
                yield Charge(record.model or model, record.usage, record.cost, record.service_tier)
            case Summary() if record is outer and not isinstance(previous, Charge):
                # Format 1, which had no sub-agents, wrote no Charge before a summary.
                yield Charge(model, record.usage)
        previous = record


@dataclass(frozen=True)
class FinishedCall:
    call: Call
    result: Observation
    was_rejected: bool  # neither the tool nor a stub got the call
    is_from_code: bool


def iter_finished_calls(records: Iterable[Record]) -> Iterator[FinishedCall]:
    """Yield each call that has a result, including those of sub-agents and code."""
    calls: dict[tuple[str, str], tuple[Call, Reply | Called]] = {}  # by agent and call id
    started: set[tuple[str, str]] = set()
    for outer in records:
        agent = agent_path(outer)
        match record := innermost(outer):
            case Reply() | Called():
                calls |= {(agent, call.id): (call, record) for call in record.calls}
            case Started():
                started.update((agent, call_id) for call_id in record.calls)
            case Observation():
                call, request = calls[agent, record.call_id]
                if request.records_starts:
                    was_rejected = not (record.stubbed or (agent, call.id) in started)
                else:  # an older format, in which only the text tells
                    was_rejected = not record.ok and record.text.startswith(_REJECTION_PREFIXES)
                yield FinishedCall(
                    call, record, was_rejected or bool(call.problem), isinstance(request, Called)
                )


def list_tools_with_nested_calls(records: Iterable[Record]) -> list[str]:
    """Return the names of the sub-agents that have worked in these records, and `run_code` if it has."""
    paths = dict.fromkeys(map(agent_path, records))
    return list(dict.fromkeys(name for path in paths for name in path.split("/") if name))


def attachments_in(records: Iterable[Record | Json]) -> Iterator[Attachment]:
    """Yield the attachments of all messages, including those of sub-agents. Headers are skipped."""
    for record in records:
        if isinstance(record, dict):
            continue
        message = innermost(record)
        if isinstance(message, User | Observation):
            yield from message.attachments
