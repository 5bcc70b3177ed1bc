"""A model that gives scripted replies, for users' tests. `reactcli.testing` is its public name."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from reactcli.core.events import Delta
from reactcli.core.messages import (
    Call,
    Json,
    Message,
    Reply,
    ToolSpec,
    Usage,
    estimate_tokens,
    to_json,
)
from reactcli.models.base import ReplyStream, Request

SCRIPTED_MODEL_NAME = "scripted"

# An answer, a JSON answer, one call, or several calls in one reply, where any text is its Thought.
ScriptedReply = str | Json | Call | Sequence[Call | str]
ReplyFunction = Callable[[list[Message]], ScriptedReply]


class ScriptError(AssertionError):
    """The script has no usable reply. This is not a ReactError, so it fails the test and gives no Result."""


@dataclass(frozen=True)
class SentRequest:
    """What the model was sent."""

    system: str
    messages: list[Message]
    tools: list[ToolSpec]  # those that the model could call at this step
    schema: Json | None


def call(tool: str, /, **arguments: Any) -> Call:
    """Return a reply that calls the tool with these arguments."""
    return Call(tool, _to_json_data(arguments))


def _to_json_data(value: Json) -> Any:
    """Convert values such as dates and dataclasses, as a model would have to."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


class ScriptedModel:
    """Gives the replies in order. A function of the messages may stand for one reply, or for all of them.

    The agent's sub-agents take their replies from the same script. `requests` lists what was sent.
    """

    def __init__(self, script: Iterable[ScriptedReply | ReplyFunction] | ReplyFunction | str) -> None:
        self.requests: list[SentRequest] = []
        self._function = script if callable(script) else None
        self._replies: deque[ScriptedReply | ReplyFunction] = deque()
        if isinstance(script, str | dict | Call):
            self._replies.append(script)
        elif not callable(script):
            self._replies += script
        self._length = len(self._replies)
        self._lock = threading.Lock()

    @property
    def remaining(self) -> int:
        """How many of the script's replies have not been used."""
        return len(self._replies)

    def reply(self, request: Request) -> ReplyStream:
        sent = SentRequest(request.system, list(request.messages), request.allowed_tools, request.schema)
        scripted = self._take_reply(sent)
        if callable(scripted):
            scripted = scripted(list(sent.messages))
        text, calls = _split_reply(scripted)
        if text:
            yield Delta(text)
        # Estimated counts let a test reach a token budget.
        usage = Usage(request.estimated_tokens, estimate_tokens([Reply(text, calls=calls)]))
        return Reply(text, calls=calls, usage=usage, origin=SCRIPTED_MODEL_NAME, cost=0.0)

    def _take_reply(self, sent: SentRequest) -> ScriptedReply | ReplyFunction:
        with self._lock:
            self.requests.append(sent)
            if self._function:
                return self._function
            if not self._replies:
                raise ScriptError(
                    f"The script has run out of replies: it has {self._length}, and the agent made request "
                    f"{len(self.requests)}. The last message was: {sent.messages[-1].text[:300]!r}"
                )
            return self._replies.popleft()


def _split_reply(reply: object) -> tuple[str, tuple[Call, ...]]:
    if isinstance(reply, dict):
        return to_json(_to_json_data(reply)), ()
    parts = reply if isinstance(reply, list | tuple) else [reply]
    if not all(isinstance(part, str | Call) for part in parts):
        raise ScriptError(
            f"A scripted reply is text, a dict, call(...) or a list of calls, not {reply!r:.200}."
        )
    text = "\n\n".join(part for part in parts if isinstance(part, str))
    return text, tuple(part for part in parts if isinstance(part, Call))
