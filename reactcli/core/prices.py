"""Calculates the cost of requests, from the user's configured rates or else from genai-prices."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from reactcli.core.messages import Usage

_VENDOR_BY_BACKEND = {"openai-chat": "openai", "openai-responses": "openai", "foundry": "azure"}


@dataclass(frozen=True)
class Charge:
    """The usage of one request. Requests are priced separately, since long ones can cost more per token."""

    model: str
    usage: Usage
    # None means that the cost is looked up on demand. The price list is slow to load and seldom needed.
    cost: float | None = None

    @property
    def usd(self) -> float | None:
        """The cost in USD, or None if the price is unknown."""
        if self.cost is None:
            return _look_up_cost(self.model, self.usage)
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

    def charge(self, usage: Usage) -> Charge:
        if self.custom_rates:
            return Charge(self.model, usage, self.custom_rates.cost(usage))
        if self.caches_for_an_hour:
            return Charge(self.model, usage, _look_up_cost(self.model, usage, caches_for_an_hour=True))
        return Charge(self.model, usage)

    @property
    def is_known(self) -> bool:
        return self.charge(Usage(1, 1)).usd is not None


@lru_cache(256)
def _look_up_cost(model: str, usage: Usage, caches_for_an_hour: bool = False) -> float | None:
    """Return the cost in USD according to genai-prices, or None if the model is not listed."""
    backend, _, name = model.partition(":")
    vendor = _VENDOR_BY_BACKEND.get(backend, backend)
    if vendor in ("local", "lmstudio") or (vendor == "ollama" and "cloud" not in name):
        return 0.0
    import genai_prices

    cached = usage.cache_read_tokens + usage.cache_write_tokens
    counts = vars(usage) | {"input_tokens": max(usage.input_tokens, cached)}
    if caches_for_an_hour:
        counts["cache_write_1h_tokens"] = usage.cache_write_tokens
    try:
        price = genai_prices.calc_price(genai_prices.Usage(**counts), name, provider_id=vendor)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)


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
