"""The cost of requests: the provider's own figure, or else the user's rates, or else the price list."""

from collections.abc import Iterable
from dataclasses import dataclass

from reactcli.core.messages import Json, Reply, Usage
from reactcli.core.price_list import OLLAMA_CLOUD_TIER, look_up_cost

# What providers call the service tier that has the ordinary price.
_STANDARD_TIERS = ("auto", "default", "standard", "standard_only", "on_demand")


@dataclass(frozen=True)
class Charge:
    """The usage of one request. Requests are priced separately, since long ones can cost more per token."""

    model: str
    usage: Usage
    # None means that the cost is looked up on demand. The price list is slow to load and seldom needed.
    cost: float | None = None
    service_tier: str = ""  # such as "flex", or "" for the one that has the ordinary price

    @property
    def usd(self) -> float | None:
        """The cost in USD, or None if the price is unknown."""
        if self.cost is None:
            return look_up_cost(self.model, self.usage, self.service_tier)
        return self.cost


@dataclass(frozen=True)
class Rates:
    """Prices in USD per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, usage: Usage) -> float:
        uncached_tokens = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
        cache_cost = usage.cache_read_tokens * self.cache_read + usage.cache_write_tokens * self.cache_write
        return (uncached_tokens * self.input + cache_cost + usage.output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Pricing:
    """How one model's requests are priced."""

    model: str  # in the form "backend:name"
    custom_rates: Rates | None = None
    caches_for_an_hour: bool = False
    service_tier: str = ""  # the one that requests ask for

    def charge(self, usage: Usage, service_tier: str = "") -> Charge:
        """Return the charge for this usage. `service_tier` is the one that served it, if that is known."""
        tier = self.service_tier
        if service_tier and tier != OLLAMA_CLOUD_TIER:
            tier = service_tier
        if tier in _STANDARD_TIERS:
            tier = ""
        cost = None
        if self.custom_rates:
            cost = self.custom_rates.cost(usage)
        elif self.caches_for_an_hour:
            cost = look_up_cost(self.model, usage, tier, caches_for_an_hour=True)
        return Charge(self.model, usage, cost, tier)

    def charge_reply(self, reply: Reply) -> Charge:
        if reply.cost is not None:
            return Charge(self.model, reply.usage, reply.cost)
        return self.charge(reply.usage, reply.service_tier)

    @property
    def is_known(self) -> bool:
        return self.charge(Usage(1, 1)).usd is not None


def find_service_tier(fields: Json) -> str:
    """Return the service tier that a request's options or a reply's fields name, or "" if they name none."""
    tier = "fast" if fields.get("speed") == "fast" else fields.get("service_tier")
    return tier if isinstance(tier, str) else ""


def sum_costs(charges: Iterable[Charge]) -> float | None:
    """Return the total cost in USD, or None if the price of any request is unknown."""
    total: float | None = 0.0
    for charge in charges:
        if charge.usage.total and total is not None:
            total = add_costs(total, charge.usd)
    return total


def sum_known_costs(charges: Iterable[Charge]) -> float:
    """Return the total cost in USD, skipping the requests whose price is unknown."""
    return sum(charge.usd or 0.0 for charge in charges)


def add_costs(first: float | None, second: float | None) -> float | None:
    """Return the sum of two costs, or None if either is unknown."""
    if first is None or second is None:
        return None
    return round(first + second, 10)  # without rounding, 0.1 + 0.2 would exceed a limit of 0.3


def format_cost(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
