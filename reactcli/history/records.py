"""What a conversation is recorded as, beside its messages. docs/conversations.md describes each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from reactcli.core.attachment import Attachment
from reactcli.core.messages import Call, Json, Message, Observation, PendingCall, Reply, Started, Usage, User
from reactcli.core.prices import Charge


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
    schema: Json | None = None  # of the answer
    # The limits and rules of an unattended run. In one, no call runs before a `Started` record is on disk.
    job: Json | None = None
    digests: dict[str, str] | None = None  # of a job's model, prompt and schema, for reusing its result


@dataclass(frozen=True)
class Summary:
    """Stands in for all but the last `keep` messages."""

    text: str
    keep: int
    usage: Usage = Usage()


@dataclass(frozen=True)
class Waiting:
    """These calls have not run, and wait for a person."""

    calls: tuple[PendingCall, ...]


@dataclass(frozen=True)
class Permitted:
    """Nobody could approve these calls. Now they can be decided, and the model has been told."""

    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Undo:
    """Takes back the last question and all that followed it."""


@dataclass(frozen=True)
class End:
    """How a question ended. Unless it was answered, it may be carried on, and end again."""

    status: str
    answer: str | None = None
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)


@dataclass(frozen=True)
class Program:
    """The model's code begins to run. Its clock stands at this time, so that it can be run again."""

    began: str


@dataclass(frozen=True)
class Called:
    """That code makes a call."""

    call: Call

    @property
    def calls(self) -> tuple[Call]:
        return (self.call,)


@dataclass(frozen=True)
class Delegated:
    """A record of the sub-agent or code that is working on the first call that has no result yet."""

    tool: str
    record: "Record"


# A Charge stands for a request that left no reply in the conversation, such as one for a summary.
Record = (
    Message
    | Setup
    | Summary
    | Charge
    | Started
    | Waiting
    | Permitted
    | Undo
    | End
    | Program
    | Called
    | Delegated
)


def innermost(record: Record) -> Record:
    while isinstance(record, Delegated):
        record = record.record
    return record


def agent_path(record: Record) -> str:
    """Whose record it is, as "editor/checker". Empty for the agent that was asked."""
    names = []
    while isinstance(record, Delegated):
        names.append(record.tool)
        record = record.record
    return "/".join(names)


def is_question(record: Record) -> bool:
    return isinstance(record, User) and record.kind == "question"


def charges_in(records: Iterable[Record], model: str = "") -> Iterator[Charge]:
    """Each request, also those of sub-agents. Format 1 names no model but the last Setup's, or `model`."""
    previous = None
    for record in map(innermost, records):
        match record:
            case Setup():
                model = record.model
            case Charge():
                yield record
            case Reply():
                yield Charge(record.model or model, record.usage, record.cost)
            case Summary() if not isinstance(previous, Charge):  # format 1
                yield Charge(model, record.usage)
        previous = record


def attachments_in(records: Iterable[Record | Json]) -> Iterator[Attachment]:
    """Also those of sub-agents."""
    for record in records:
        if not isinstance(record, dict) and isinstance(own := innermost(record), User | Observation):
            yield from own.attachments
