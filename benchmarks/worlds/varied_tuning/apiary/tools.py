"""Hives, honey harvests and honey prices of a beekeeper."""

from typing import Literal

SITES = {
    "heath": ["H1", "H2", "H5"],
    "riverbank": ["H3", "H7"],
    "quarry": ["H4"],
}
HARVEST_KG = {
    "H1": {"spring": 12, "summer": 23},
    "H2": {"spring": 9, "summer": 17},
    "H3": {"spring": 14, "summer": 26},
    "H4": {"spring": 11, "summer": 19},
    "H5": {"spring": 6, "summer": 29},
    "H7": {"spring": 8, "summer": 21},
}
JAR_PRICES = {"clover": 6.5, "heather": 11, "acacia": 8.25, "wildflower": 7}


def hives_at(site: str) -> list[str] | str:
    """List the hives that stand at a site."""
    hives = SITES.get(site.strip().lower())
    return list(hives) if hives else f"Unknown site. The sites are {', '.join(SITES)}."


def harvest(hive: str, season: Literal["spring", "summer"]) -> str:
    """Tell how much honey a hive gave in one season."""
    hive, season = hive.strip().upper(), season.strip().lower()
    if hive not in HARVEST_KG:
        return f"There is no record of hive {hive}."
    if season not in HARVEST_KG[hive]:
        return "Honey is only harvested in spring and summer."
    return f"Hive {hive} gave {HARVEST_KG[hive][season]} kg of honey in {season}."


def jar_price(variety: str) -> str:
    """Give the price of one jar of a honey variety, e.g. wildflower."""
    key = variety.strip().lower().removesuffix(" honey")
    if key not in JAR_PRICES:
        return f"We don't sell {key} honey."
    return f"A jar of {key} honey costs {JAR_PRICES[key]:.2f} euros."
