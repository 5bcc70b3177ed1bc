"""Enforces a cost limit by reserving the maximum cost of each request before it is sent."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from reactcli.core.cost_budget import CostBudget, CostEstimate
from reactcli.core.events import Delta
from reactcli.core.messages import Message, Reply, Usage, User, to_json, utf8_size
from reactcli.core.prices import Pricing
from reactcli.models.base import MIN_OUTPUT_TOKENS, ReplyStream, Request
from reactcli.models.providers.base import WireProvider

# Allowances for the tokens that a provider adds itself, such as its instructions for tool use.
REQUEST_OVERHEAD_TOKENS = 1000
MESSAGE_OVERHEAD_TOKENS = 32


class CostLimitedProvider:
    """Wraps a provider, and charges each request to the request's cost budget, if it has one."""

    def __init__(self, provider: WireProvider, pricing: Pricing) -> None:
        self._provider = provider
        self._pricing = pricing
        # The highest ratio so far of the server's input token count to our upper bound for that count.
        self._max_input_ratio: float | None = None

    def reply(self, request: Request) -> ReplyStream:
        if request.cost_budget is None:
            return self._provider.reply(request)
        return self._reply_within_budget(request, request.cost_budget)

    def _reply_within_budget(self, request: Request, budget: CostBudget) -> ReplyStream:
        visible_input = _estimate_visible_input_tokens(request, request.messages)
        max_input = visible_input
        if _find_last_usage(request.messages):  # the prompt or the tools may have changed since that count
            max_input += _estimate_prompt_tokens(request)
        max_output = self._provider.get_max_output_tokens(request)
        last_input_ratio = _compute_last_input_ratio(request)

        def compute_max_cost(output_tokens: int) -> float:
            """Return the worst-case cost: no input is read from the cache, and all may be written to it."""
            input_tokens = max_input
            ratio = max(self._max_input_ratio or 0, last_input_ratio)
            if ratio > 1:  # the server counts input that we cannot see, and that input may grow too
                input_tokens = int(max_input * ratio * 2)
            uncached = Usage(input_tokens, output_tokens)
            cached = Usage(input_tokens, output_tokens, cache_write_tokens=input_tokens)
            return max(self._pricing.charge(usage).usd or 0.0 for usage in (uncached, cached))

        def estimate_cost() -> CostEstimate:
            full_reply_cost = compute_max_cost(max_output)
            short_reply_cost = compute_max_cost(min(max_output, MIN_OUTPUT_TOKENS))
            return CostEstimate(full_reply_cost, short_reply_cost, self._max_input_ratio is None)

        with budget.reserve(estimate_cost, request.deadline) as reserved_usd:
            output_limit = _count_affordable_tokens(reserved_usd, compute_max_cost, max_output)
            charge = self._pricing.charge(Usage())
            reply_usage = None
            try:
                limited_request = replace(request, reserved_output_tokens=output_limit)
                with closing(self._provider.reply(limited_request)) as stream:
                    while True:
                        event = next(stream)
                        if isinstance(event, Delta):  # a broken stream is billed, but reports no usage
                            output_tokens = charge.usage.output_tokens + utf8_size(event.text)
                            charge = self._pricing.charge(Usage(max_input, min(output_tokens, output_limit)))
                        yield event
            except StopIteration as end:
                reply: Reply = end.value
                charge = self._pricing.charge_reply(reply)
                reply_usage = charge.usage if charge.usage.total else None
            finally:
                # The price is unknown only if the provider chose a service tier that the list does not have.
                budget.spend(reserved_usd if charge.usd is None else charge.usd)
                if reply_usage:
                    input_ratio = reply_usage.input_tokens / visible_input
                    self._max_input_ratio = max(self._max_input_ratio or 0, input_ratio)
        if reply.stop == "length" and output_limit < max_output:
            budget.mark_exhausted(f"a reply was cut off at the {output_limit:,} tokens that were left")
        return reply


def _count_affordable_tokens(usd: float, compute_max_cost: Callable[[int], float], max_tokens: int) -> int:
    """Return how many output tokens `usd` pays for after the input, between 1 and `max_tokens`."""
    full_cost = compute_max_cost(max_tokens)
    input_cost = compute_max_cost(0)
    if usd >= full_cost or full_cost == input_cost:
        return max_tokens
    return max(int(max_tokens * (usd - input_cost) / (full_cost - input_cost)), 1)


def _estimate_prompt_tokens(request: Request) -> int:
    return utf8_size(request.system + to_json([*map(vars, request.tools), request.schema]))


def _estimate_visible_input_tokens(request: Request, messages: Sequence[Message]) -> int:
    """Return an upper bound on the input tokens, given that no token is shorter than one byte.

    For all that the server has already counted, its last reported usage is used instead. A count above
    this bound shows that the server adds input of its own.
    """
    tokens = REQUEST_OVERHEAD_TOKENS
    if last_usage := _find_last_usage(messages):
        position, usage = last_usage
        tokens += usage.total
        messages = messages[position + 1 :]
    else:
        tokens += _estimate_prompt_tokens(request)
    return tokens + sum(MESSAGE_OVERHEAD_TOKENS + _estimate_max_tokens(message) for message in messages)


def _compute_last_input_ratio(request: Request) -> float:
    """Return the conversation's last reported input count divided by our bound for it, or 0 without one."""
    last_usage = _find_last_usage(request.messages)
    if not last_usage:
        return 0
    position, usage = last_usage
    return usage.input_tokens / _estimate_visible_input_tokens(request, request.messages[:position])


def _find_last_usage(messages: Sequence[Message]) -> tuple[int, Usage] | None:
    """Return the position and usage of the latest reply that has a token count, or None.

    After compaction the result is always None, because a count may include messages that were removed.
    """
    if messages and isinstance(messages[0], User) and messages[0].kind == "summary":
        return None
    for position in reversed(range(len(messages))):
        message = messages[position]
        if isinstance(message, Reply) and message.usage.total:
            return position, message.usage
    return None


def _estimate_max_tokens(message: Message) -> int:
    if isinstance(message, Reply):
        return utf8_size(to_json([message.text, [vars(call) for call in message.calls], message.native]))
    # One token per byte is four times the usual estimate for text, so files get the same safety margin.
    return utf8_size(message.text) + 4 * sum(file.tokens for file in message.attachments)
