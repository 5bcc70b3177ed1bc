"""What requests cost: by the user's own figures, or else by those that ship with genai-prices."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from reactcli.core.messages import Usage

_PRICED_AS = {"openai-chat": "openai", "openai-responses": "openai", "foundry": "azure"}


@dataclass(frozen=True)
class Charge:
    """One request. Each is priced by itself, since a long one may be dearer by the token."""

    model: str
    usage: Usage
    cost: float | None = None  # None leaves it to the price list, which is slow to load and seldom asked

    @property
    def usd(self) -> float | None:
        """None when the price is unknown."""
        if self.cost is None:
            return _listed(self.model, self.usage)
        return self.cost


@dataclass(frozen=True)
class Rates:
    """In usd for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, usage: Usage) -> float:
        uncached = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
        cached = usage.cache_read_tokens * self.cache_read + usage.cache_write_tokens * self.cache_write
        return (uncached * self.input + cached + usage.output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Pricing:
    """How one model's requests are priced."""

    model: str  # as "backend:name"
    own: Rates | None = None
    caches_for_an_hour: bool = False

    def charge(self, usage: Usage) -> Charge:
        if self.own:
            return Charge(self.model, usage, self.own.cost(usage))
        if self.caches_for_an_hour:
            return Charge(self.model, usage, _listed(self.model, usage, caches_for_an_hour=True))
        return Charge(self.model, usage)

    @property
    def is_known(self) -> bool:
        return self.charge(Usage(1, 1)).usd is not None


@lru_cache(256)
def _listed(model: str, usage: Usage, caches_for_an_hour: bool = False) -> float | None:
    backend, _, name = model.partition(":")
    vendor = _PRICED_AS.get(backend, backend)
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


def total_cost(charges: Iterable[Charge]) -> float | None:
    """In usd. None if the price of any is unknown."""
    total: float | None = 0.0
    for charge in charges:
        if charge.usage.total and total is not None:
            total = add_costs(total, charge.usd)
    return total


def known_cost(charges: Iterable[Charge]) -> float:
    """In usd, without the requests whose price is unknown."""
    return sum(charge.usd or 0.0 for charge in charges)


def add_costs(one: float | None, other: float | None) -> float | None:
    """Unknown if either is."""
    if one is None or other is None:
        return None
    return round(one + other, 10)  # or the sum of 0.1 and 0.2 would pass a limit of 0.3


def show_cost(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
