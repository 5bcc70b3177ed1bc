"""Totals the usage ledger by day, agent or model."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from reactcli.core.errors import Warn
from reactcli.core.messages import Json, Usage
from reactcli.core.price_list import PriceSchedule, look_up_total_cost
from reactcli.history import ledger
from reactcli.history.ledger import Requests

GroupBy = Literal["day", "agent", "model"]


@dataclass
class Totals:
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    known_cost: float = 0.0
    unpriced_requests: int = 0

    @property
    def cost(self) -> float | None:
        return None if self.unpriced_requests else round(self.known_cost, 10)

    def add(self, other: "Totals") -> None:
        self.requests += other.requests
        self.usage += other.usage
        self.known_cost += other.known_cost
        self.unpriced_requests += other.unpriced_requests

    def to_dict(self) -> Json:
        return {
            "requests": self.requests,
            **vars(self.usage),
            "cost": self.cost,
            "known_cost": round(self.known_cost, 10),
            "unpriced_requests": self.unpriced_requests,
        }


class _ListedRates(NamedTuple):
    """Identifies the requests of one group that the price list prices alike."""

    group: str
    model: str
    service_tier: str
    price_class: Hashable


def compute_totals(since: float, group_by: GroupBy, warn: Warn) -> dict[str, Totals]:
    """Return the totals of each group, in the order of their names. `since` is a timestamp."""
    totals: defaultdict[str, Totals] = defaultdict(Totals)
    # A lookup in the price list is slow, so requests with the same rates are summed first.
    listed: defaultdict[_ListedRates, Totals] = defaultdict(Totals)
    timestamps: dict[_ListedRates, int] = {}
    for requests in _read_since(since, warn):
        group = str(getattr(requests, group_by))
        totals[group].add(_sum_requests(requests))
        for price_class, alike in _split_unpriced(requests):
            rates = _ListedRates(group, requests.model, requests.service_tier, price_class)
            listed[rates].add(_sum_requests(alike))
            timestamps[rates] = alike.times[0]
    for rates, part in listed.items():
        cost = look_up_total_cost(
            rates.model, part.usage, part.requests, rates.service_tier, timestamps[rates]
        )
        if cost is None:
            totals[rates.group].unpriced_requests += part.requests
        else:
            totals[rates.group].known_cost += cost
    return dict(sorted(totals.items()))


def _read_since(since: float, warn: Warn) -> Iterator[Requests]:
    # A file is named by the local day, and may have been written in another time zone.
    first_day = date.fromtimestamp(max(since - 2 * 86_400, 0))
    for requests in ledger.read(first_day, warn):
        if since and min(requests.times) < since:
            requests = requests.select([index for index, time in enumerate(requests.times) if time >= since])
        if requests.times:
            yield requests


def _sum_requests(requests: Requests) -> Totals:
    usage = Usage(*map(sum, requests.token_columns))
    return Totals(len(requests.times), usage, sum(filter(None, requests.costs)))


def _split_unpriced(requests: Requests) -> Iterator[tuple[Hashable, Requests]]:
    """Yield the requests that have no cost of their own, in sets that have the same rates."""
    if requests.costs.count(None) < len(requests.costs):
        requests = requests.select([index for index, cost in enumerate(requests.costs) if cost is None])
    if not requests.times:
        return
    schedule = _get_schedule(requests.model)
    tiers = schedule.list_tiers(requests.token_columns[0])
    periods = schedule.list_periods(requests.times)
    if len(set(tiers)) == len(set(periods)) == 1:
        yield (tiers[0], periods[0]), requests
        return
    positions: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, price_class in enumerate(zip(tiers, periods, strict=True)):
        positions[price_class].append(index)
    for alike, selected in positions.items():
        yield alike, requests.select(selected)


@cache
def _get_schedule(model: str) -> PriceSchedule:
    return PriceSchedule(model)
