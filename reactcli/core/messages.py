"""The provider-neutral messages that make up a conversation, and helpers for their text and JSON."""

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from reactcli.core.attachment import Attachment
from reactcli.core.text_encoding import sanitize_surrogates

Json = dict[str, Any]
# Why a reply ended. "full" means that the context window is full, and is never saved.
StopReason = Literal["done", "length", "refusal", "pause", "full"]
Outcome = Literal["ok", "failed", "denied", "interrupted"]

TOOL_NAME_PATTERN = "^[a-zA-Z0-9_-]{1,64}$"  # the tool names that every provider accepts
CODE_TOOL = "run_code"
ATTACHMENT_TOOL = "read_attachment"
MAX_NESTING = 64
AVERAGE_BYTES_PER_TOKEN = 4

# Denied calls are recognised by these texts, in saved conversations too, so the texts must not change.
NO_APPROVER_MESSAGE = "Not run: it needs approval, and nobody could be asked."
DENIED_BY_USER_MESSAGE = "Not run: the user denied this call."

REPETITION_WARNING = (
    "You are repeating the same calls and getting the same results. "
    "Do something different, or answer with what you have."
)


@dataclass(frozen=True)
class ToolSpec:
    """The definition of a tool that is sent to the model."""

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
        """The parameter that can be passed as plain text instead of in a JSON object, if there is one."""
        names = self.required or list(self.properties)[:1]
        return names[0] if len(names) == 1 else None


@dataclass(frozen=True)
class Usage:
    """Token counts. `input_tokens` includes the tokens read from and written to the prompt cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + vars(other)[name] for name, count in vars(self).items()})

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cached_share(self) -> float:
        return self.cache_read_tokens / max(self.input_tokens, 1)


@dataclass(frozen=True)
class Call:
    """A tool call. If `problem` is set, the tool is not run, and the problem is returned as its result."""

    tool: str
    arguments: Json = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{os.urandom(6).hex()}")
    problem: str = ""


@dataclass(frozen=True)
class User:
    """A message with the user role. Its `kind` is one of:

    - question: the user's question.
    - steering: a message that the user added during the run.
    - note: a report of what happened between two questions.
    - feedback: a correction from the agent loop.
    - summary: a summary that replaces older turns.
    """

    text: str
    kind: Literal["question", "steering", "note", "feedback", "summary"] = "question"
    attachments: tuple[Attachment, ...] = ()  # `text` contains the marker of each attachment
    # The version of each attached file, by path.
    files: dict[str, str] = field(default_factory=dict, compare=False)
    # A digest of the attached files' names and of their bytes before conversion.
    files_digest: str = field(default="", compare=False)


@dataclass(frozen=True)
class Reply:
    """One reply from the model. `native` is opaque, and is sent back only to the provider in `origin`."""

    text: str = ""
    thought: str = ""
    calls: tuple[Call, ...] = ()
    stop: StopReason = "done"
    usage: Usage = Usage()
    origin: str = ""
    native: Any = None
    model: str = ""
    cost: float | None = None  # in USD, or None to look it up in the price list
    service_tier: str = field(default="", repr=False)  # such as "flex", which has a price of its own
    # Whether each call gets a Started record before it runs. If not, any call with no result may have run.
    records_starts: bool = field(default=False, repr=False, compare=False)

    def with_billing_of(self, other: "Reply") -> "Reply":
        """Return this reply with the usage and the cost of the reply that it was parsed from."""
        return replace(self, usage=other.usage, cost=other.cost, service_tier=other.service_tier)

    @property
    def display_thought(self) -> str:
        """The reasoning to display, followed by any text that accompanied the tool calls."""
        parts = [self.thought.strip()]
        if self.calls:
            parts.append(self.text.strip())
        return "\n\n".join(part for part in parts if part)


@dataclass(frozen=True)
class Observation:
    """The result of a tool call."""

    call_id: str
    tool: str
    text: str
    outcome: Outcome = "ok"
    seconds: float = field(default=0.0, compare=False)  # how long the call ran
    attachments: tuple[Attachment, ...] = ()  # images, PDFs, and the full text if `text` was truncated
    # True if `text` is JSON. A call from `run_code` then receives the parsed value.
    is_json: bool = field(default=False, repr=False)
    # The version of each file that the call read or wrote, by path.
    files: dict[str, str] = field(default_factory=dict, compare=False)
    hook_output: str = field(default="", repr=False)  # the part of `text` that after_call hooks added
    traceback: str = field(default="", repr=False, compare=False)  # if the tool raised. Never sent to a model
    stubbed: bool = field(default=False, repr=False)  # a stub gave the result, and the tool did not run

    @property
    def tool_text(self) -> str:
        """The text without what hooks added, for a program or an answer that uses the result itself."""
        if not self.hook_output:
            return self.text
        before, _, after = self.text.rpartition(f"\n\n{self.hook_output}")
        return before + after

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def is_unapproved(self) -> bool:
        return self.outcome == "denied" and self.text.startswith(NO_APPROVER_MESSAGE)

    @property
    def is_denied_by_user(self) -> bool:
        return self.outcome == "denied" and self.text.startswith(DENIED_BY_USER_MESSAGE)


@dataclass(frozen=True)
class Started:
    """A record that the calls with these ids are about to run."""

    calls: tuple[str, ...]


@dataclass(frozen=True)
class PendingCall:
    """A call that waits for a person to approve or deny it."""

    id: str
    tool: str
    arguments: Json
    preview: str  # a description of what will run
    agent: str = ""  # the sub-agent that made the call, if any
    seal: str = field(default="", repr=False)  # a digest of everything that the preview depends on
    since: float = field(default=0.0, repr=False)  # when the call began to wait, from `time.time`
    portable_seal: str = field(default="", repr=False)  # the seal without the working directory, for a dump

    def to_dict(self) -> Json:
        data = {"id": self.id, "tool": self.tool, "arguments": self.arguments, "preview": self.preview}
        if self.agent:
            data["agent"] = self.agent
        return data


Message = User | Reply | Observation

TRUNCATED_CALL_MESSAGE = (
    "This call was not run: your output hit the token limit before it ended. Send a shorter call."
)


def parse_json(text: str) -> Any:
    """Parse JSON into a value that is safe to store and to send to an API. Raises ValueError."""

    def sanitize(value: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(value, dict):
            return {sanitize_surrogates(key): sanitize(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [sanitize(item, depth + 1) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{value} is not a JSON number")
        return sanitize_surrogates(value) if isinstance(value, str) else value

    try:
        return sanitize(json.loads(text, strict=False), 0)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_NESTING} levels deep") from None


def is_json_object_text(text: str) -> bool:
    """Return whether a value that may also be a path is meant as inline JSON."""
    return text.lstrip().startswith("{")


_ENCODER = json.JSONEncoder(ensure_ascii=False)  # json.dumps would create an encoder for each call


def to_json(value: Any) -> str:
    return _ENCODER.encode(value)


def to_text(value: Any) -> str:
    """Return a string unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)


def truncate_middle(text: str, max_chars: int) -> str:
    """Truncate a long text by replacing its middle with a note of how many characters were removed."""
    if len(text) <= max_chars:
        return text
    half = max(max_chars - 60, 2) // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def estimate_tokens(messages: Iterable[Message]) -> int:
    """Return a rough token count, for servers that report no usage and for messages not yet sent."""
    size = 0
    for message in messages:
        size += utf8_size(message.text) + 16
        if isinstance(message, Reply):
            size += utf8_size(message.thought)
            size += sum(utf8_size(str(call.arguments)) + 32 for call in message.calls)
        elif message.attachments:
            size += AVERAGE_BYTES_PER_TOKEN * sum(attachment.tokens for attachment in message.attachments)
    return size // AVERAGE_BYTES_PER_TOKEN


def utf8_size(text: str) -> int:
    """Return the size of the text in bytes, which predicts its tokens better than its length does."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
