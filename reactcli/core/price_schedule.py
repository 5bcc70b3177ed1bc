"""Prices many past requests at once, since a lookup in the price list is too slow to make for each."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from reactcli.core.messages import Usage
from reactcli.core.price_list import look_up_conditions, look_up_cost
from reactcli.core.prices import Rates

_QUARTER_HOUR = 900  # in seconds. A listed price changes only at a multiple of this


class ListedPrice(NamedTuple):
    rates: Rates
    fee: float  # for each request

    def cost(self, total_usage: Usage, requests: int) -> float:
        return self.rates.cost(total_usage) + self.fee * requests


class PriceSchedule:
    """One model's listed prices in one service tier. They depend on a request's size and time."""

    def __init__(self, model: str, service_tier: str) -> None:
        self._model = model
        self._service_tier = service_tier
        self._tier_starts, self._constraints = look_up_conditions(model)
        self._varies_by_hour = not all(hasattr(constraint, "start_date") for constraint in self._constraints)
        self._prices: dict[Hashable, ListedPrice | None] = {}

    def classify(self, input_tokens: Sequence[int], timestamps: Sequence[int]) -> Sequence[Hashable]:
        """Return a value for each request, which is equal for the requests that have the same price."""
        tiers = [0] * len(input_tokens)
        if self._find_tier(max(input_tokens)):
            tiers = [bisect_left(self._tier_starts, tokens) for tokens in input_tokens]
        is_one_period = self._find_period(min(timestamps)) == self._find_period(max(timestamps))
        if is_one_period and not self._varies_by_hour:
            return tiers
        quarters = [timestamp // _QUARTER_HOUR for timestamp in timestamps]
        periods = {quarter: self._find_period(quarter * _QUARTER_HOUR) for quarter in set(quarters)}
        return [(tier, periods[quarter]) for tier, quarter in zip(tiers, quarters, strict=True)]

    def find_price(self, input_tokens: int, timestamp: int) -> ListedPrice | None:
        """Return the price that applied to such a request, or None if it is unknown."""
        key = (self._find_tier(input_tokens), self._find_period(timestamp))
        if key not in self._prices:
            self._prices[key] = self._look_up_price(
                max(input_tokens, 1), datetime.fromtimestamp(timestamp, UTC)
            )
        return self._prices[key]

    def _find_tier(self, input_tokens: int) -> int:
        return bisect_left(self._tier_starts, input_tokens)

    def _find_period(self, timestamp: int) -> tuple[bool, ...]:
        moment = datetime.fromtimestamp(timestamp, UTC)
        return tuple(constraint.active(moment) for constraint in self._constraints)

    def _look_up_price(self, tokens: int, moment: datetime) -> ListedPrice | None:
        """Derive each rate from the cost of a request of this size that has only that kind of token."""
        samples = [
            Usage(),
            Usage(tokens),
            Usage(tokens, output_tokens=tokens),
            Usage(tokens, cache_read_tokens=tokens),
            Usage(tokens, cache_write_tokens=tokens),
        ]
        costs = [look_up_cost(self._model, usage, self._service_tier, moment=moment) for usage in samples]
        known_costs = [cost for cost in costs if cost is not None]
        if len(known_costs) < len(costs):
            return None
        fee, uncached, with_output, cache_read, cache_write = known_costs
        differences = (uncached - fee, with_output - uncached, cache_read - fee, cache_write - fee)
        return ListedPrice(Rates(*(difference * 1e6 / tokens for difference in differences)), fee)
