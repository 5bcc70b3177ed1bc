"""Looks up a model's prices and context window in genai-prices, which is slow to import."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from reactcli.core.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_VENDOR_BY_BACKEND = {"openai-chat": "openai", "openai-responses": "openai", "foundry": "azure"}
_SELF_HOSTED_VENDORS = ("local", "lmstudio", "ollama")
# Stored as the service tier of a request to ollama.com, since the model's name does not show that it is paid.
OLLAMA_CLOUD_TIER = "cloud"


class ListedLimits(NamedTuple):
    context_window: int | None = None
    price_tier: int | None = None  # the number of input tokens above which a request costs more per token


class PriceConditions(NamedTuple):
    """What a model's listed rates depend on."""

    tier_starts: list[int]  # the numbers of input tokens above which they change
    time_constraints: list[Any]  # each is a start date or a time of day, and has a method `active(moment)`


@lru_cache(256)
def look_up_cost(
    model: str,
    usage: Usage,
    service_tier: str = "",
    caches_for_an_hour: bool = False,
    moment: datetime | None = None,
) -> float | None:
    """Return the cost in USD, or None if the list has no price for the model in that service tier.

    `moment` is the time of the request, if that is not now.
    """
    vendor, _, name = model.partition(":")
    if vendor in _SELF_HOSTED_VENDORS:
        is_on_ollama_cloud = vendor == "ollama" and ("cloud" in name or service_tier == OLLAMA_CLOUD_TIER)
        return None if is_on_ollama_cloud else 0.0
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    counts = vars(usage) | {"input_tokens": max(usage.input_tokens, cached)}
    if caches_for_an_hour:
        counts["cache_write_1h_tokens"] = usage.cache_write_tokens
    price = _calculate_price(model, counts, service_tier, moment)
    if price is None:
        return None
    # For a model or a tier that it lists no price for, genai-prices returns zero or the standard price.
    if price.model_price.input_mtok is None and not name.endswith(":free"):
        return None
    if service_tier and not _has_price_for_tier(price, service_tier):
        return None
    return float(price.total_price)


def look_up_conditions(model: str) -> PriceConditions:
    if model.partition(":")[0] in _SELF_HOSTED_VENDORS:
        return PriceConditions([], [])
    price = _calculate_price(model, {"input_tokens": 1})
    if price is None:
        return PriceConditions([], [])
    conditional: list[Any] = list(price.model.price_variants or ())
    if isinstance(price.model.prices, list):
        conditional += price.model.prices
    tables = [price.model_price, *(entry.prices for entry in conditional)]
    rates = [rate for table in tables for rate in vars(table).values()]
    tier_starts = {tier.start for rate in rates for tier in getattr(rate, "tiers", ())}
    return PriceConditions(
        sorted(tier_starts), [entry.constraint for entry in conditional if entry.constraint]
    )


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
    model: str, counts: dict[str, int], service_tier: str = "", moment: datetime | None = None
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
