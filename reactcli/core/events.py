"""What happens while a question is answered. Panels, `--jsonl` and `Agent.stream` all read these."""

from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

from reactcli.core.errors import ReactError
from reactcli.core.messages import Json, Pending, Usage
from reactcli.core.prices import Charge, total_cost


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Progress:
    """Something that happens on the way to an answer."""

    # The sub-agent that it comes from, as "editor" or "editor/checker". Empty for the agent that was asked.
    agent: str = field(default="", kw_only=True)
    time: datetime = field(default_factory=_now, kw_only=True, repr=False, compare=False)
    conversation: str | None = field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Question(Progress):
    type: ClassVar = "question"
    text: str


@dataclass(frozen=True)
class Steered(Progress):
    """A line that the user added, as it reaches the model."""

    type: ClassVar = "steering"
    text: str


@dataclass(frozen=True)
class Output(Progress):
    """For the screen alone: the last of what a running command has printed."""

    type: ClassVar = "output"
    text: str


@dataclass(frozen=True)
class Delta(Progress):
    """A preview of a reply that is still being written. Later events hold the final text."""

    type: ClassVar = "delta"
    text: str
    kind: Literal["thought", "text"] = "text"


@dataclass(frozen=True)
class Thought(Progress):
    type: ClassVar = "thought"
    text: str


@dataclass(frozen=True)
class ToolCall(Progress):
    type: ClassVar = "call"
    id: str
    tool: str
    arguments: Json
    # For the screen alone: what will run, if the user is about to be asked.
    preview: str | None = field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class ToolResult(Progress):
    type: ClassVar = "observation"
    id: str
    tool: str
    text: str
    ok: bool
    seconds: float = field(default=0.0, compare=False)


@dataclass(frozen=True)
class Notice(Progress):
    """A retry, a correction or a warning. Any preview before it is void."""

    type: ClassVar = "notice"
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
    """How a question ended. `str(result)` is the answer."""

    type: ClassVar = "result"
    answer: str | None = None
    failure: ReactError | None = None
    steps: list[Step] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    ungrounded: list[str] = field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None
    conversation: str | None = None
    seconds: float = 0.0
    value: Any = None  # the answer as the object that a schema asked for
    pending: list[Pending] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list, repr=False)
    time: datetime = field(default_factory=_now, repr=False, compare=False)

    @cached_property
    def cost(self) -> float | None:
        """In usd. None if a model's price is unknown."""
        return total_cost(self.charges)

    @property
    def status(self) -> str:
        """`answered`, `error`, `limit`, `refused`, `waiting`, `unapproved` or `interrupted`."""
        return self.failure.status if self.failure else "answered"

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @property
    def exit_code(self) -> int:
        return self.failure.exit_code if self.failure else 0

    def to_dict(self) -> dict[str, Any]:
        """The object that `ask --json` prints."""
        return {
            "status": self.status,
            "answer": self.answer,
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

    def __str__(self) -> str:
        return self.answer or ""


StepEvent = Question | Steered | Delta | Output | Thought | ToolCall | ToolResult | Notice
Event = StepEvent | Result
P = TypeVar("P", bound=Progress)


def event_to_dict(event: Event) -> Json:
    """The object that `ask --jsonl` prints."""
    time = event.time.isoformat(timespec="milliseconds")
    if isinstance(event, Result):
        return {"type": event.type, "time": time, **event.to_dict()}
    fields = asdict(event) | {"time": time}
    fields.pop("preview", None)
    if not event.agent:
        del fields["agent"]
    return {"type": event.type, **fields}


def from_sub_agent(event: P, name: str) -> P:
    """A sub-agent's event, as the agent that called it passes it on."""
    return replace(event, agent=f"{name}/{event.agent}".rstrip("/"))
