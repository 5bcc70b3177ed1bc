"""Totals the usage ledger by day, agent or model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Literal

from reactcli.core.errors import Warn
from reactcli.core.messages import Json, Usage
from reactcli.core.price_schedule import PriceSchedule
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


def compute_totals(since: float, group_by: GroupBy, warn: Warn) -> dict[str, Totals]:
    """Return the totals of each group, in the order of their names. `since` is a timestamp."""
    totals: defaultdict[str, Totals] = defaultdict(Totals)
    get_schedule = cache(PriceSchedule)
    for requests in _read_since(since, warn):
        group = totals[str(getattr(requests, group_by))]
        group.add(Totals(len(requests.times), requests.sum_usage(), sum(filter(None, requests.costs))))
        if None in requests.costs:
            _add_listed_costs(group, requests, get_schedule(requests.model, requests.service_tier))
    return dict(sorted(totals.items()))


def _read_since(since: float, warn: Warn) -> Iterator[Requests]:
    # A file is named by the local day, and may have been written in another time zone.
    first_day = date.fromtimestamp(max(since - 2 * 86_400, 0))
    for requests in ledger.read(first_day, warn):
        if since:
            requests = requests.select([time >= since for time in requests.times])
        if requests.times:
            yield requests


def _add_listed_costs(totals: Totals, requests: Requests, schedule: PriceSchedule) -> None:
    """Price the requests that have no cost of their own."""
    if requests.costs.count(None) < len(requests.costs):
        requests = requests.select([cost is None for cost in requests.costs])
    classes = schedule.classify(requests.input_tokens, requests.times)
    for price_class in dict.fromkeys(classes):
        alike = requests.select([other == price_class for other in classes])
        if price := schedule.find_price(alike.input_tokens[0], alike.times[0]):
            totals.known_cost += price.cost(alike.sum_usage(), len(alike.times))
        else:
            totals.unpriced_requests += len(alike.times)
