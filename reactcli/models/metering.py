"""Keeps requests within a limit on money. The most that each could cost is set aside before it is sent."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from reactcli.core.events import Delta
from reactcli.core.messages import Message, Reply, Usage, User, to_json
from reactcli.core.prices import Pricing
from reactcli.core.purse import Purse, Quote
from reactcli.models.base import ReplyStream, Request
from reactcli.models.wire import WireProvider

SHORTEST_REPLY = 256  # tokens. With room for less, a request is not worth its input
ADDED_TO_REQUEST, ADDED_TO_MESSAGE = 1000, 32  # tokens of the provider's own, such as its words about tools


class Metered:
    def __init__(self, wire: WireProvider, pricing: Pricing) -> None:
        self._wire, self._pricing = wire, pricing
        self._excess: float | None = None  # the server's highest count, as a multiple of our bound

    def reply(self, request: Request) -> ReplyStream:
        if request.purse is None:
            return self._wire.reply(request)
        return self._paid_reply(request, request.purse)

    def _paid_reply(self, request: Request, purse: Purse) -> ReplyStream:
        bound, room = _most_input(request, request.messages), self._wire.output_room(request)
        earlier_excess = _last_excess(request)

        def most_cost(output: int) -> float:
            """As if nothing were read from the cache, and all were written to it."""
            tokens, excess = bound, max(self._excess or 0, earlier_excess)
            if excess > 1:  # the server counts what we cannot see, and that may grow too
                tokens = int(bound * excess * 2)
            ways = [Usage(tokens, output), Usage(tokens, output, cache_write_tokens=tokens)]
            return max(self._pricing.charge(usage).usd or 0.0 for usage in ways)

        def quote() -> Quote:
            return Quote(most_cost(room), most_cost(min(room, SHORTEST_REPLY)), self._excess is None)

        with purse.holding(quote, request.deadline) as held:
            paid_for, used = _output_within(held, most_cost, room), Usage()
            try:
                with closing(self._wire.reply(replace(request, paid_output=paid_for))) as stream:
                    while True:
                        event = next(stream)
                        if isinstance(event, Delta):  # a stream that breaks is billed, and gives no count
                            used = Usage(bound, min(used.output_tokens + _size(event.text), paid_for))
                        yield event
            except StopIteration as end:
                reply: Reply = end.value
                used = reply.usage
            finally:
                purse.spend(self._pricing.charge(used).usd or 0.0)
                if used.total:
                    self._excess = max(self._excess or 0, used.input_tokens / bound)
        if reply.stop == "length" and paid_for < room:
            purse.give_up(f"a reply was cut off at the {paid_for:,} tokens that were left")
        return reply


def _output_within(usd: float, most_cost: Callable[[int], float], room: int) -> int:
    whole, without_output = most_cost(room), most_cost(0)
    if usd >= whole or whole == without_output:
        return room
    return max(int(room * (usd - without_output) / (whole - without_output)), 1)


def _most_input(request: Request, messages: Sequence[Message]) -> int:
    """In tokens, of which none is shorter than a byte. The server's last count stands for what it covers."""
    tokens = ADDED_TO_REQUEST + _size(request.system + to_json([*map(vars, request.tools), request.schema]))
    if counted := _last_counted(messages):
        position, usage = counted
        tokens, messages = tokens + usage.total, messages[position + 1 :]
    return tokens + sum(ADDED_TO_MESSAGE + _most_tokens(message) for message in messages)


def _last_excess(request: Request) -> float:
    """The conversation's last count, as a multiple of our bound for it."""
    if not (counted := _last_counted(request.messages)):
        return 0
    position, usage = counted
    return usage.input_tokens / _most_input(request, request.messages[:position])


def _last_counted(messages: Sequence[Message]) -> tuple[int, Usage] | None:
    """The latest reply that has a count. After a summary, a count may cover what is gone."""
    if any(isinstance(first, User) and first.kind == "summary" for first in messages[:1]):
        return None
    for position in reversed(range(len(messages))):
        if isinstance(reply := messages[position], Reply) and reply.usage.total:
            return position, reply.usage
    return None


def _most_tokens(message: Message) -> int:
    if isinstance(message, Reply):
        return _size(to_json([message.text, [vars(call) for call in message.calls], message.native]))
    # The guess for a file is taken four times, as the usual guess for a text is.
    return _size(message.text) + 4 * sum(file.tokens for file in message.attachments)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
