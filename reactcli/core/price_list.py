"""Looks up a model's prices and context window in genai-prices, which is slow to import."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from reactcli.core.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_VENDOR_BY_BACKEND = {"openai-chat": "openai", "openai-responses": "openai", "foundry": "azure"}
_SELF_HOSTED_VENDORS = ("local", "lmstudio", "ollama")
# Stored as the service tier of a request to ollama.com, since the model's name does not show that it is paid.
OLLAMA_CLOUD_TIER = "cloud"
_QUARTER_HOUR = 900  # in seconds. A listed price changes only at a multiple of this


class ListedLimits(NamedTuple):
    context_window: int | None = None
    price_tier: int | None = None  # the number of input tokens above which a request costs more per token


@lru_cache(256)
def look_up_cost(
    model: str, usage: Usage, service_tier: str = "", caches_for_an_hour: bool = False
) -> float | None:
    """Return the cost in USD, or None if the list has no price for the model in that service tier."""
    counts: dict[str, int | Decimal] = dict(vars(usage))
    if caches_for_an_hour:
        counts["cache_write_1h_tokens"] = usage.cache_write_tokens
    return _look_up_cost(model, counts, service_tier)


def look_up_total_cost(
    model: str, usage: Usage, requests: int, service_tier: str, timestamp: int
) -> float | None:
    """Return the cost of several past requests that have the same rates, given their total usage.

    Their average request is priced, because it lies in the same price tier as all of them.
    """
    counts: dict[str, int | Decimal] = {
        name: Decimal(count * 10**12 // requests).scaleb(-12) for name, count in vars(usage).items()
    }
    cost = _look_up_cost(model, counts, service_tier, datetime.fromtimestamp(timestamp, UTC))
    return None if cost is None else cost * requests


class PriceSchedule:
    """Tells which of a model's requests have the same rates. Those depend on the time and the size."""

    def __init__(self, model: str) -> None:
        is_self_hosted = model.partition(":")[0] in _SELF_HOSTED_VENDORS
        price = None if is_self_hosted else _calculate_price(model, {"input_tokens": 1})
        self._tier_starts: list[int] = []
        self._constraints: list[Any] = []  # the dates and the hours of the day at which the rates change
        self._periods: dict[tuple[bool, ...], int] = {}
        self._varies_by_hour = False
        if price is None:
            return
        listed = price.model.prices
        conditional: list[Any] = [
            *(listed if isinstance(listed, list) else ()),
            *(price.model.price_variants or ()),
        ]
        self._constraints = [entry.constraint for entry in conditional if entry.constraint]
        self._varies_by_hour = not all(hasattr(constraint, "start_date") for constraint in self._constraints)
        rates = [price.model_price, *(entry.prices for entry in conditional)]
        tiers = [
            tier for entry in rates for rate in vars(entry).values() for tier in getattr(rate, "tiers", ())
        ]
        self._tier_starts = sorted({tier.start for tier in tiers})

    def list_tiers(self, input_tokens: Sequence[int]) -> list[int]:
        """Return the number of each request's price tier."""
        if not self._tier_starts:
            return [0] * len(input_tokens)
        return [bisect_left(self._tier_starts, tokens) for tokens in input_tokens]

    def list_periods(self, timestamps: Sequence[int]) -> list[int]:
        """Return a number for each request, which is the same if the same rates applied at its time."""
        first = self._find_period(min(timestamps))
        if not self._varies_by_hour and first == self._find_period(max(timestamps)):
            return [first] * len(timestamps)
        quarters = [timestamp // _QUARTER_HOUR for timestamp in timestamps]
        periods = {quarter: self._find_period(quarter * _QUARTER_HOUR) for quarter in set(quarters)}
        return [periods[quarter] for quarter in quarters]

    def _find_period(self, timestamp: int) -> int:
        moment = datetime.fromtimestamp(timestamp, UTC)
        active = tuple(constraint.active(moment) for constraint in self._constraints)
        return self._periods.setdefault(active, len(self._periods))


def _look_up_cost(
    model: str, counts: dict[str, int | Decimal], service_tier: str, moment: datetime | None = None
) -> float | None:
    vendor, _, name = model.partition(":")
    if vendor in _SELF_HOSTED_VENDORS:
        is_on_ollama_cloud = vendor == "ollama" and ("cloud" in name or service_tier == OLLAMA_CLOUD_TIER)
        return None if is_on_ollama_cloud else 0.0
    cached = counts["cache_read_tokens"] + counts["cache_write_tokens"]
    counts = counts | {"input_tokens": max(counts["input_tokens"], cached)}
    price = _calculate_price(model, counts, service_tier, moment)
    if price is None:
        return None
    # For a model or a tier that it lists no price for, genai-prices returns zero or the standard price.
    if price.model_price.input_mtok is None and not name.endswith(":free"):
        return None
    if service_tier and not _has_price_for_tier(price, service_tier):
        return None
    return float(price.total_price)


def look_up_limits(model: str) -> ListedLimits:
    if model.partition(":")[0] in _SELF_HOSTED_VENDORS:
        return ListedLimits()
    price = _calculate_price(model, {"input_tokens": 1})
    if price is None:
        return ListedLimits()
    input_price: Any = price.model_price.input_mtok
    starts = [tier.start for tier in getattr(input_price, "tiers", ()) if tier.price > input_price.base]
    return ListedLimits(price.model.context_window, min(starts, default=None))


def _calculate_price(
    model: str, counts: dict[str, int | Decimal], service_tier: str = "", moment: datetime | None = None
) -> "PriceCalculation | None":
    import genai_prices

    backend, _, name = model.partition(":")
    try:
        return genai_prices.calc_price(
            genai_prices.Usage(**counts),
            name,
            provider_id=_VENDOR_BY_BACKEND.get(backend, backend),
            genai_request_timestamp=moment,
            price_context=_build_price_context(service_tier),
        )
    except (LookupError, ValueError):
        return None


def _build_price_context(service_tier: str) -> dict[str, str]:
    """Anthropic calls its fast tier a speed."""
    return {"service_tier": service_tier, "speed": service_tier} if service_tier else {}


def _has_price_for_tier(price: "PriceCalculation", service_tier: str) -> bool:
    context = _build_price_context(service_tier)
    for variant in price.model.price_variants or ():
        is_active = variant.constraint is None or variant.constraint.active(datetime.now(UTC))
        if is_active and variant.when.items() <= context.items():
            return True
    return False
