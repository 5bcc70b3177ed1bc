"""What tokens cost: the user's own figures, or else those that ship with genai-prices."""

from reactcli.core.messages import Usage
from reactcli.models.catalog import ModelName


def cost(usage: Usage, spec: ModelName, own_price: tuple[float, float] | None) -> float | None:
    """In usd. None when the price is unknown."""
    if own_price:
        for_input, for_output = own_price
        return float(usage.input_tokens * for_input + usage.output_tokens * for_output) / 1e6
    if spec.vendor == "local" or (spec.vendor == "ollama" and "cloud" not in spec.name):
        return 0.0
    import genai_prices

    try:
        price = genai_prices.calc_price(genai_prices.Usage(**vars(usage)), spec.name, provider_id=spec.vendor)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)


def show_cost(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def add_costs(one: float | None, other: float | None) -> float | None:
    """Unknown if either is."""
    if one is None or other is None:
        return None
    return one + other
