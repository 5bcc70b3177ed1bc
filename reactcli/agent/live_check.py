"""The checks of `reactcli doctor --live`: a few small, real requests that prove that a model works."""

import io
import random
import re
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from reactcli.agent.model_factory import ModelConnector
from reactcli.core.attachment import Attachment
from reactcli.core.cost_budget import CostBudget
from reactcli.core.errors import AccountError, CostError, ReactError, UsageError
from reactcli.core.events import Delta, Notice, run_to_end
from reactcli.core.messages import Message, Observation, Reply, ToolSpec, Usage, User
from reactcli.core.prices import Charge, sum_costs
from reactcli.loop.schema import AnswerSchema
from reactcli.models.base import ReplyEvent, Request
from reactcli.models.media_errors import is_image_unsupported
from reactcli.spec.context import AgentContext
from reactcli.spec.spec import AgentSpec

MAX_COST = 0.25  # USD
# If the price is unknown, this much output costs less than MAX_COST even at $25 per million tokens.
_MAX_OUTPUT_TOKENS_IF_UNPRICED = 6000
_MAX_OUTPUT_TOKENS = 2000  # per request
_CACHED_TOKENS = 4600  # some providers cache no prompt of under 4,096 tokens
_CACHED_TOKENS_IF_SELF_HOSTED = 300
_CACHE_READS = 2  # an automatic cache may miss once

_SYSTEM = "You are being tested. Do exactly what is asked, and keep your answers short."
_TOOL = ToolSpec(
    "get_code",
    "Return the code of a locker.",
    {"type": "object", "properties": {"locker": {"type": "integer"}}, "required": ["locker"]},
)
_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "letters": {"type": "integer"}},
    "required": ["city", "letters"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Literal["pass", "fail", "skip"]
    detail: str


class CheckFailed(Exception):
    """The server replied, but not as it should."""


class CheckSkipped(Exception):
    """The check does not apply to this model."""


class LiveCheck:
    """Sends its requests through the same providers as a real run. Each check returns what it saw."""

    def __init__(self, spec: AgentSpec, context: AgentContext) -> None:
        self._connector = ModelConnector(context)
        spec = self._connector.with_default_model(spec).model_copy(update={"retries": 1})
        connection = self._connector.connect(spec)
        self.model_name = connection.model.name
        self._model = connection.model
        self._wire = connection.wire
        self._uses_text_protocol = spec.protocol == "text"
        self._cost_budget = (
            CostBudget(MAX_COST, "the rest is skipped") if self._model.pricing.is_known else None
        )
        self._charges: list[Charge] = []
        self._notices: list[str] = []  # during the current check
        self._deltas = 0  # in the latest reply
        self._tool_use: list[Message] = []  # the conversation of the tool check

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connector.close()

    @property
    def usage(self) -> Usage:
        return sum((charge.usage for charge in self._charges), Usage())

    @property
    def cost(self) -> float | None:
        return sum_costs(self._charges)

    def run(self) -> Iterator[CheckResult]:
        checks: dict[str, Callable[[], str]] = {
            "streamed answer": self._check_streaming,
            "tool call": self._check_tool_call,
            "two calls": self._check_two_calls,
            "replayed reasoning": self._check_reasoning,
            "image": self._check_image,
            "schema": self._check_schema,
            "cache hit": self._check_cache,
        }
        is_usable = True
        for name, check in checks.items():
            if not is_usable:
                yield CheckResult(name, "skip", "The model cannot be used.")
                continue
            self._notices = []
            status: Literal["pass", "fail", "skip"] = "fail"
            try:
                detail = " ".join([check(), *self._notices])
                status = "pass"
            except (CheckSkipped, CostError) as error:
                detail = str(error)
                status = "skip"
            except UsageError:
                raise
            except (CheckFailed, ReactError) as error:
                detail = str(error)
                is_usable = bool(self._charges) and not isinstance(error, AccountError)
            yield CheckResult(name, status, " ".join(self._model.mask(detail).split()))

    def _check_streaming(self) -> str:
        started_at = time.monotonic()
        reply = self._ask([User("Count from 1 to 10, on one line.")])
        if not reply.text.strip():
            raise CheckFailed("The answer is empty.")
        if not self._deltas or (self._wire and not self._wire.transport.is_streaming):
            raise CheckFailed("The answer came all at once, and not as a stream.")
        return f"It came in {self._deltas} pieces, within {time.monotonic() - started_at:.1f} s."

    def _check_tool_call(self) -> str:
        question = User("Think about which locker has the number 17 times 3. Get its code, and tell me.")
        reply = self._ask([question], uses_tools=True)
        _require_calls(reply, 1)
        code = f"{secrets.randbelow(900_000) + 100_000}"
        self._tool_use = [question, reply, *(Observation(call.id, call.tool, code) for call in reply.calls)]
        answer = self._ask(self._tool_use, uses_tools=True)
        self._tool_use.append(answer)
        if answer.calls:
            raise CheckFailed("The model called the tool again, and did not answer with its result.")
        if code not in answer.text.replace(",", ""):
            raise CheckFailed(f"The answer lacks the tool's result: {_quote(answer)}")
        return "The model called the tool, and used its result."

    def _check_two_calls(self) -> str:
        if self._wire and self._uses_text_protocol:
            raise CheckSkipped("The text protocol has one call in each reply.")
        question = User("Get the codes of lockers 4 and 9. Make both tool calls at once, in this one reply.")
        reply = self._ask([question], uses_tools=True)
        _require_calls(reply, 2)
        results = [Observation(call.id, call.tool, "1234") for call in reply.calls]
        self._ask([question, reply, *results], uses_tools=True)
        return "The model made both, and the server took both results."

    def _check_reasoning(self) -> str:
        """The tool check has sent a reply back. This adds a second question, as a conversation does."""
        if self._wire and self._wire.has_dropped_reasoning:
            raise CheckFailed("The server rejected the reasoning that it had sent.")
        last = self._tool_use[-1] if self._tool_use else None
        if not isinstance(last, Reply) or last.calls:
            raise CheckSkipped("It needs the tool call to work.")
        if not (self._wire and any(map(_has_replayable_reasoning, self._tool_use))):
            raise CheckSkipped("The model sent no reasoning that has to be sent back.")
        self._ask([*self._tool_use, User("Thank you. Say OK.")], uses_tools=True)
        if self._wire.has_dropped_reasoning:
            raise CheckFailed("The server rejected the reasoning that it had sent.")
        return "The server accepted its earlier reasoning."

    def _check_image(self) -> str:
        from PIL import Image

        if not self._model.capabilities.images:
            raise CheckSkipped("The model takes no images.")
        png = io.BytesIO()
        Image.new("RGB", (64, 64), (255, 0, 0)).save(png, "PNG")
        image = Attachment.from_bytes(png.getvalue(), "square.png", "image/png", "an image", tokens=100)
        try:
            reply = self._ask([User("Which colour is this image? Answer in one word.", attachments=(image,))])
        except ReactError as error:
            if not is_image_unsupported(error):
                raise
            raise CheckSkipped(f"The model takes no images. {error}") from None
        if not re.search(r"\bred\b", reply.text, re.IGNORECASE):
            raise CheckFailed(f"The image is red, but the model said: {_quote(reply)}")
        return "The model named its colour."

    def _check_schema(self) -> str:
        schema = AnswerSchema.from_source(_SCHEMA)
        question = User("Which city is the capital of France, and how many letters does its name have?")
        reply = self._send(Request(f"{_SYSTEM}\n\n{schema.instruction}", [question], schema=schema.json))
        try:
            schema.validate(reply.text)
        except ValueError:
            raise CheckFailed(f"The answer does not match the schema: {_quote(reply)}") from None
        return "The answer matches it."

    def _check_cache(self) -> str:
        if not self._wire:
            raise CheckSkipped("The embedded model does not report cache reads.")
        is_free = self._model.pricing.charge(Usage(1, 1)).usd == 0
        is_self_hosted = is_free or self._wire.transport.is_llama_cpp
        tokens = _CACHED_TOKENS_IF_SELF_HOSTED if is_self_hosted else _CACHED_TOKENS
        # A digit and a comma are a token each. So the prompt is short in bytes, by which cost is reserved.
        digits = ",".join(random.choices("0123456789", k=tokens // 2))
        request = Request(f"{_SYSTEM}\n\nIgnore these digits: {digits}", [User("Say OK.")])
        self._send(request)
        for attempt in range(_CACHE_READS):
            usage = self._send(replace(request, messages=[User(f"Say OK, and then {attempt}.")])).usage
            if usage.cache_read_tokens:
                return (
                    f"{usage.cache_read_tokens:,} of {usage.input_tokens:,} input tokens were read from it."
                )
        if is_free:
            raise CheckSkipped("The server reports no cache reads, and charges nothing.")
        raise CheckFailed(
            f"None of a repeated prompt of {usage.input_tokens:,} tokens was read from the cache."
        )

    def _ask(self, messages: list[Message], uses_tools: bool = False) -> Reply:
        return self._send(Request(_SYSTEM, messages, tools=[_TOOL] if uses_tools else []))

    def _send(self, request: Request) -> Reply:
        max_tokens = _MAX_OUTPUT_TOKENS
        if self._cost_budget is None:
            max_tokens = min(max_tokens, _MAX_OUTPUT_TOKENS_IF_UNPRICED - self.usage.output_tokens)
            if max_tokens <= 0 or (self.cost or 0) >= MAX_COST / 2:
                raise CheckSkipped("The price is unknown, and the earlier checks have used enough tokens.")
        request = replace(request, max_tokens=max_tokens, cost_budget=self._cost_budget)
        self._deltas = 0
        reply = run_to_end(self._model.provider.reply(request), self._note_event)
        self._charges.append(self._model.pricing.charge_reply(reply))
        if reply.stop == "length" and self._cost_budget:
            self._cost_budget.check()
        return reply

    def _note_event(self, event: ReplyEvent) -> None:
        if isinstance(event, Notice):
            self._notices.append(event.text)
        elif isinstance(event, Delta):
            self._deltas += 1


def _require_calls(reply: Reply, count: int) -> None:
    if not reply.calls:
        raise CheckFailed(f"The model called no tool, and said: {_quote(reply)}")
    for call in reply.calls:
        if call.problem or call.tool != _TOOL.name or "locker" not in call.arguments:
            raise CheckFailed(f"The call is malformed. {call.problem or f'{call.tool} {call.arguments}'}")
    if len(reply.calls) < count:
        raise CheckFailed("The reply has only one call.")


def _has_replayable_reasoning(message: Message) -> bool:
    """Each wire format keeps its reasoning in `native`: as typed blocks, or as extra fields."""
    if not (isinstance(message, Reply) and message.native):
        return False
    if isinstance(message.native, dict):
        return True
    return any(block["type"] in ("thinking", "redacted_thinking", "reasoning") for block in message.native)


def _quote(reply: Reply) -> str:
    cut_off = " (cut off at the output limit)" if reply.stop == "length" else ""
    return f"{reply.text[:100]!r}{cut_off}"
