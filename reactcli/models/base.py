"""What the loop asks of a model."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from reactcli.core.deadline import Deadline
from reactcli.core.events import Delta, Notice
from reactcli.core.messages import Json, Message, Reply, ToolSpec, estimate_tokens
from reactcli.core.purse import Purse

# Yields previews and notices, and returns the whole reply.
ReplyStream = Generator[Delta | Notice, None, Reply]


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    situation: str = field(default="", kw_only=True)  # the end of `system`, which differs by day and folder
    tools: Sequence[ToolSpec] = ()  # the same for a whole conversation, or caches and signatures break
    allowed: Sequence[str] | None = None  # which of them may be called now; None is all
    must_call: bool = False
    schema: Json | None = None  # of the answer
    stop: Sequence[str] = ()
    grammar: str | None = None  # Lark, for the embedded engine
    preamble: str = ""  # text of a turn. The embedded engine saves its reading of the prompt up to there
    max_tokens: int | None = None  # what is left of the token budget
    deadline: Deadline = Deadline()
    purse: Purse | None = None  # that pays for it, under a limit on money
    paid_output: int | None = None  # tokens of output for which money is set aside

    @property
    def offered(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if self.allowed is None or tool.name in self.allowed]

    @property
    def estimated_tokens(self) -> int:
        return len(self.system) // 4 + estimate_tokens(self.messages)

    def output_limit(self, chosen: int | None, usual: int) -> int | None:
        """The limit to send: the user's own, lowered when little of the budget is left."""
        if self.paid_output:
            return self.paid_output
        if self.max_tokens is not None and self.max_tokens < (chosen or usual):
            return self.max_tokens
        return chosen


class Provider(Protocol):
    def reply(self, request: Request) -> ReplyStream: ...
