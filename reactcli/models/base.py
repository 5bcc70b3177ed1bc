"""The interface between the agent loop and a model: a `Provider` turns a `Request` into a `Reply`."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from reactcli.core.cost_budget import CostBudget
from reactcli.core.deadline import Deadline
from reactcli.core.events import Delta, Notice, Progress
from reactcli.core.messages import (
    AVERAGE_BYTES_PER_TOKEN,
    Json,
    Message,
    Reply,
    ToolSpec,
    estimate_tokens,
    to_json,
    utf8_size,
)

ReplyEvent = Delta | Notice | Progress
# A generator that yields events while the model works, and returns the complete reply.
ReplyStream = Generator[ReplyEvent, None, Reply]

# If only less output than this can be paid for, a request is not worth the cost of its input.
MIN_OUTPUT_TOKENS = 256


@dataclass(frozen=True)
class Request:
    """One request to a model, independent of any wire format."""

    system: str
    messages: Sequence[Message]
    # The last part of `system`, which changes with the date and the working directory.
    environment_prompt: str = field(default="", kw_only=True)
    # Must stay the same for a whole conversation, or prompt caches and thinking signatures become invalid.
    tools: Sequence[ToolSpec] = ()
    allowed: Sequence[str] | None = None  # the names of the tools that may be called now; None allows all
    must_call: bool = False
    schema: Json | None = None  # the JSON Schema that the answer must match
    stop: Sequence[str] = ()
    grammar: str | None = None  # a Lark grammar that constrains the embedded model's output
    # Consecutive parts of one message. The embedded model caches the prompt before them and after each.
    preambles: Sequence[str] = ()
    max_tokens: int | None = None  # what remains of the token budget
    deadline: Deadline = Deadline()
    cost_budget: CostBudget | None = None  # the budget that pays for the request, if there is a cost limit
    reserved_output_tokens: int | None = None  # how much output the cost budget or the account can pay for
    is_cacheable: bool = True  # False if no later request will repeat it, since writing a cache costs extra

    @property
    def allowed_tools(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if self.allowed is None or tool.name in self.allowed]

    @property
    def estimated_tokens(self) -> int:
        return estimate_prompt_tokens(self.system, self.tools) + estimate_tokens(self.messages)

    def choose_output_limit(self, configured: int | None, default: int) -> int | None:
        """Return the output token limit to send, or None to send no limit.

        This is the limit that the user configured, unless the cost budget or the token budget needs a lower
        one. If no limit is configured, the token budget is sent only when it is below `default`.
        """
        if self.reserved_output_tokens:
            return self.reserved_output_tokens
        if self.max_tokens is not None and self.max_tokens < (configured or default):
            return self.max_tokens
        return configured


def estimate_prompt_tokens(system: str, tools: Sequence[ToolSpec]) -> int:
    """Return a rough token count of what every request of a conversation starts with."""
    return utf8_size(system + to_json([vars(tool) for tool in tools])) // AVERAGE_BYTES_PER_TOKEN


class Provider(Protocol):
    def reply(self, request: Request) -> ReplyStream: ...
