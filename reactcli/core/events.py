"""What happens while a question is answered. Panels, `--jsonl` and `Agent.stream` all read these."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

from reactcli.core.errors import ReactError
from reactcli.core.messages import Json, Usage


@dataclass(frozen=True)
class Question:
    type: ClassVar = "question"
    text: str


@dataclass(frozen=True)
class Delta:
    """A preview of a reply that is still being written. Later events hold the final text."""

    type: ClassVar = "delta"
    text: str
    kind: Literal["thought", "text"] = "text"


@dataclass(frozen=True)
class Thought:
    type: ClassVar = "thought"
    text: str


@dataclass(frozen=True)
class ToolCall:
    type: ClassVar = "call"
    id: str
    tool: str
    arguments: Json


@dataclass(frozen=True)
class ToolResult:
    type: ClassVar = "observation"
    id: str
    tool: str
    text: str
    ok: bool


@dataclass(frozen=True)
class Notice:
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

    @property
    def status(self) -> str:
        """`answered`, `error`, `limit`, `refused` or `interrupted`."""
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
            "ungrounded": self.ungrounded,
            "steps": [asdict(step) for step in self.steps],
            "usage": asdict(self.usage),
            "model": self.model,
            "conversation": self.conversation,
            "seconds": round(self.seconds, 3),
        }

    def __str__(self) -> str:
        return self.answer or ""


Event = Question | Delta | Thought | ToolCall | ToolResult | Notice | Result


def event_to_dict(event: Event) -> Json:
    return {"type": event.type, **(event.to_dict() if isinstance(event, Result) else asdict(event))}
