"""What a conversation is made of, in no provider's shape."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import encodable

Json = dict[str, Any]
Stop = Literal["done", "length", "refusal", "pause", "full"]  # the last, of the context, is never saved
Outcome = Literal["ok", "failed", "denied", "interrupted"]

TOOL_NAME = "^[a-zA-Z0-9_-]{1,64}$"  # what every provider takes
CODE_TOOL = "run_code"
MAX_NESTING = 64

# Saved conversations are read by these words too, so they must stay as they are.
NOBODY_TO_ASK = "Not run: it needs approval, and nobody could be asked."
DENIED_BY_USER = "Not run: the user denied this call."


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: Json

    @property
    def properties(self) -> dict[str, Json]:
        declared = self.parameters.get("properties") or {}
        return {name: schema if isinstance(schema, dict) else {} for name, schema in declared.items()}

    @property
    def required(self) -> list[str]:
        names = self.parameters.get("required")
        return names if isinstance(names, list) else []

    @property
    def bare_parameter(self) -> str | None:
        """The parameter that may be given as bare text, without a JSON object around it."""
        names = self.required or list(self.properties)[:1]
        return names[0] if len(names) == 1 else None


@dataclass(frozen=True)
class Usage:
    """Tokens spent. `input_tokens` includes those read from and written to a cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + vars(other)[name] for name, count in vars(self).items()})

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Call:
    """A request to run a tool. One with a `problem` is answered with that problem and never run."""

    tool: str
    arguments: Json = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{os.urandom(6).hex()}")
    problem: str = ""


@dataclass(frozen=True)
class User:
    """Text in the user's role.

    Its kind is their question, a line that they add while it runs, a note on what happened between questions,
    the loop's feedback, or a summary of older turns.
    """

    text: str
    kind: Literal["question", "steering", "note", "feedback", "summary"] = "question"
    attachments: tuple[Attachment, ...] = ()  # each has its marker in the text
    files: dict[str, str] = field(default_factory=dict, compare=False)  # the version of each that is attached
    files_digest: str = field(default="", compare=False)  # of their names and their bytes before conversion


@dataclass(frozen=True)
class Reply:
    """One reply of the model. `native` is opaque, and goes back only to the provider named in `origin`."""

    text: str = ""
    thought: str = ""
    calls: tuple[Call, ...] = ()
    stop: Stop = "done"
    usage: Usage = Usage()
    origin: str = ""
    native: Any = None
    model: str = ""
    cost: float | None = None  # in usd, unless it is left to the price list

    @property
    def shown_thought(self) -> str:
        """The reasoning, with any text that stood beside a call."""
        parts = [self.thought.strip(), self.text.strip() if self.calls else ""]
        return "\n\n".join(filter(None, parts))


@dataclass(frozen=True)
class Observation:
    """The result of a call."""

    call_id: str
    tool: str
    text: str
    outcome: Outcome = "ok"
    seconds: float = field(default=0.0, compare=False)  # that the call ran for
    attachments: tuple[Attachment, ...] = ()  # its images and PDFs, and its whole text if that was clipped
    is_json: bool = field(
        default=False, repr=False
    )  # for a call by code, which gets the value that it spells
    files: dict[str, str] = field(default_factory=dict, compare=False)  # the version that it read or wrote

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def is_unapproved(self) -> bool:
        return self.outcome == "denied" and self.text.startswith(NOBODY_TO_ASK)

    @property
    def is_denied_by_user(self) -> bool:
        return self.outcome == "denied" and self.text.startswith(DENIED_BY_USER)


@dataclass(frozen=True)
class Started:
    """These calls are about to run."""

    calls: tuple[str, ...]


@dataclass(frozen=True)
class Pending:
    """A call that waits for a person to approve or deny it."""

    id: str
    tool: str
    arguments: Json
    preview: str  # of what will run
    agent: str = ""  # the sub-agent whose call it is
    seal: str = field(default="", repr=False)  # a digest of all that the preview rests on
    since: float = field(default=0.0, repr=False)  # as `time.time` gives it

    def to_dict(self) -> Json:
        shown = {"id": self.id, "tool": self.tool, "arguments": self.arguments, "preview": self.preview}
        if self.agent:
            shown["agent"] = self.agent
        return shown


Message = User | Reply | Observation

CUT_OFF = "This call was not run: your output hit the token limit before it ended. Send a shorter call."


def parse_json(text: str) -> Any:
    """Strict JSON that is safe to store and send on. Raises ValueError."""

    def checked(value: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(value, dict):
            return {encodable(key): checked(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [checked(item, depth + 1) for item in value]
        if isinstance(value, float) and value - value != 0:
            raise ValueError(f"{value} is not a JSON number")
        return encodable(value) if isinstance(value, str) else value

    try:
        return checked(json.loads(text, strict=False), 0)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_NESTING} levels deep") from None


_ENCODER = json.JSONEncoder(ensure_ascii=False)  # json.dumps would make one for each call


def to_json(value: Any) -> str:
    return _ENCODER.encode(value)


def as_written(value: Any) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)


def clip(text: str, limit: int) -> str:
    """Keep the head and the tail, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    kept = max(limit - 60, 2) // 2
    return f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters left out ...]\n{text[-kept:]}"


def estimate_tokens(messages: Iterable[Message]) -> int:
    """A rough count, for servers that report none and for text not yet sent."""
    characters = 0
    for message in messages:
        characters += len(message.text) + 16
        if isinstance(message, Reply):
            characters += len(message.thought) + sum(len(str(call.arguments)) + 32 for call in message.calls)
        elif message.attachments:
            characters += 4 * sum(attachment.tokens for attachment in message.attachments)
    return characters // 4
