"""The events that a run emits. The terminal UI, `--jsonl` and `Agent.stream` all consume them."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

from reactcli.core.errors import ReactError, Status
from reactcli.core.messages import Json, Observation, PendingCall, Usage, parse_json
from reactcli.core.prices import Charge, sum_costs


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class BaseStepEvent:
    """The base class of every event except the final `Result`."""

    # The sub-agent that emitted the event, such as "editor" or "editor/checker". Empty for the main agent.
    agent: str = field(default="", kw_only=True)
    # The id of the call behind each part of `agent`. It tells parallel calls of one sub-agent apart.
    parents: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    time: datetime = field(default_factory=_now, kw_only=True, repr=False, compare=False)
    conversation: str | None = field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Question(BaseStepEvent):
    type: ClassVar[Literal["question"]] = "question"
    text: str


@dataclass(frozen=True)
class SteeringMessage(BaseStepEvent):
    """A message that the user added during the run. It is emitted when the model receives the message."""

    type: ClassVar[Literal["steering"]] = "steering"
    text: str


@dataclass(frozen=True)
class Output(BaseStepEvent):
    """The latest output of a running command. It is only for display."""

    type: ClassVar[Literal["output"]] = "output"
    text: str


@dataclass(frozen=True)
class Progress(BaseStepEvent):
    """How many tokens of a long prompt the embedded model has read. It is only for display."""

    type: ClassVar[Literal["progress"]] = "progress"
    done: int
    total: int
    seconds_left: float | None = None  # None until the speed is known


@dataclass(frozen=True)
class Delta(BaseStepEvent):
    """A preview of a reply that is still streaming. Later events contain the final text."""

    type: ClassVar[Literal["delta"]] = "delta"
    text: str
    kind: Literal["thought", "text"] = "text"


@dataclass(frozen=True)
class Thought(BaseStepEvent):
    type: ClassVar[Literal["thought"]] = "thought"
    text: str


@dataclass(frozen=True)
class ToolCall(BaseStepEvent):
    type: ClassVar[Literal["call"]] = "call"
    id: str
    tool: str
    arguments: Json
    # A description of what will run, set if the user is about to be asked for approval. Only for display.
    preview: str | None = field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class ToolResult(BaseStepEvent):
    type: ClassVar[Literal["observation"]] = "observation"
    id: str
    tool: str
    text: str
    ok: bool
    seconds: float = field(default=0.0, compare=False)
    stubbed: bool = field(default=False, repr=False)  # a stub gave the result, and the tool did not run


@dataclass(frozen=True)
class Notice(BaseStepEvent):
    """A retry, a correction or a warning. It invalidates any earlier `Delta` preview."""

    type: ClassVar[Literal["notice"]] = "notice"
    text: str
    level: Literal["info", "warning"] = "warning"


@dataclass(frozen=True)
class StepCall:
    tool: str
    arguments: Json
    observation: str
    ok: bool


@dataclass(frozen=True)
class Step:
    """One reply of the model, with the results of its calls."""

    thought: str
    calls: list[StepCall]


@dataclass(frozen=True)
class Result:
    """The outcome of a run. `str(result)` is the answer."""

    type: ClassVar[Literal["result"]] = "result"
    answer: str | None = None
    failure: ReactError | None = None
    steps: list[Step] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    ungrounded: list[str] = field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None
    conversation: str | None = None
    seconds: float = 0.0
    value: Any = None  # the parsed answer, if a schema was given
    pending: list[PendingCall] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list, repr=False)
    time: datetime = field(default_factory=_now, repr=False, compare=False)
    has_schema: bool = field(default=False, repr=False)

    @cached_property
    def cost(self) -> float | None:
        """The total cost in USD, or None if a model's price is unknown."""
        return sum_costs(self.charges)

    @property
    def status(self) -> Status:
        return self.failure.status if self.failure else "answered"

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @property
    def exit_code(self) -> int:
        return self.failure.exit_code if self.failure else 0

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `ask --json` prints."""
        return {
            "status": self.status,
            "answer": self.answer,
            **({"value": self._parse_answer()} if self.has_schema else {}),
            "error": self.error,
            "denied": self.denied,
            "pending": [call.to_dict() for call in self.pending],
            "ungrounded": self.ungrounded,
            "steps": [asdict(step) for step in self.steps],
            "usage": dict(vars(self.usage)),
            "cost": self.cost,
            "model": self.model,
            "conversation": self.conversation,
            "seconds": round(self.seconds, 3),
        }

    def _parse_answer(self) -> Any:
        """Return the answer as plain JSON data, since `value` may be an instance of the user's class."""
        try:
            return parse_json(self.answer or "null")
        except ValueError:  # a stored answer from before the schema was given
            return None

    def __str__(self) -> str:
        return self.answer or ""


StepEvent = Question | SteeringMessage | Delta | Output | Progress | Thought | ToolCall | ToolResult | Notice
Event = StepEvent | Result
EventT = TypeVar("EventT", bound=BaseStepEvent)
T = TypeVar("T")


def build_tool_result(result: Observation) -> ToolResult:
    return ToolResult(result.call_id, result.tool, result.text, result.ok, result.seconds, result.stubbed)


def event_to_dict(event: Event) -> Json:
    """Return the object that `ask --jsonl` prints for an event."""
    time = event.time.isoformat(timespec="milliseconds")
    if isinstance(event, Result):
        return {"type": event.type, "time": time, **event.to_dict()}
    fields = asdict(event) | {"time": time}
    fields.pop("preview", None)
    if not fields.get("stubbed"):
        fields.pop("stubbed", None)
    if not event.agent:
        del fields["agent"], fields["parents"]
    return {"type": event.type, **fields}


def tag_with_parent(event: EventT, tool: str, call_id: str) -> EventT:
    """Return an event of a sub-agent or program as its parent emits it, with the call that it belongs to."""
    return replace(event, agent=f"{tool}/{event.agent}".rstrip("/"), parents=(call_id, *event.parents))


def map_events(
    convert: Callable[[StepEvent], EventT | None], events: Generator[StepEvent, None, T]
) -> Generator[EventT, None, T]:
    """Like `yield from events`, with each event converted. One that is converted to None is dropped."""
    with closing(events):
        while True:
            try:
                event = next(events)
            except StopIteration as end:
                value: T = end.value
                return value
            if converted := convert(event):
                yield converted


def run_to_end(events: Generator[EventT, None, T], on_event: Callable[[EventT], object] | None = None) -> T:
    """Consume a generator of events, and return its return value."""
    with closing(events):
        while True:
            try:
                event = next(events)
            except StopIteration as end:
                value: T = end.value
                return value
            if on_event:
                on_event(event)
