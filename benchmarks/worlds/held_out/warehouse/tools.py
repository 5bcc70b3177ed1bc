"""Stock and parcels at a warehouse."""

from typing import Literal

STOCK = {("lamp", "leeds"): 64, ("lamp", "derby"): 29, ("kettle", "leeds"): 140, ("kettle", "derby"): 53}
POSTAGE = {"canada": {"economy": 14, "express": 33}, "japan": {"economy": 19, "express": 46}}
SUSPENDED = {"iceland"}


def units_in_stock(product: str, depot: str) -> str:
    """Give the number of units of a product at a depot."""
    key = product.strip().lower().removesuffix("s"), depot.strip().lower()
    if key not in STOCK:
        return f"Unknown product or depot: {product}, {depot}"
    return f"There are {STOCK[key]} units in stock"


def postage(country: str, service: Literal["economy", "express"] = "economy") -> str:
    """Give the price in euros of sending one parcel to a country."""
    key = country.strip().lower()
    if key in SUSPENDED:
        return f"Delivery to {country} is not available"
    if key not in POSTAGE:
        return f"Unknown country: {country}"
    return f"An {service} parcel to {country} costs {POSTAGE[key][service.lower()]} euros"


def euros_to_francs(euros: float) -> float:
    """Convert euros to Swiss francs."""
    return round(euros * 0.95, 2)
