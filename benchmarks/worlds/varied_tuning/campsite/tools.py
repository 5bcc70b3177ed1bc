"""Rates, rentals and walking trails of a lakeside campsite."""

from typing import Literal

RATES = {
    "tent": {"low": 14, "high": 22},
    "caravan": {"low": 23, "high": 36},
    "yurt": {"low": 47, "high": 68},
    "cabin": {"low": 59, "high": 95},
}
RENTALS = {"canoe": 12.5, "paddleboard": 9, "bike": 4.5, "rowing boat": 16}
TRAILS = {"heron loop": (6.5, 85), "pine ridge": (11, 430), "mill path": (4, 40), "fox hollow": (12.5, 275)}


def nightly_rate(accommodation: str, season: Literal["low", "high"]) -> str:
    """Look up the price per night of a type of accommodation in the low or high season."""
    kind, season = accommodation.strip().lower(), season.strip().lower()
    if kind not in RATES:
        return f"We have no accommodation called '{kind}'. Types: {', '.join(RATES)}."
    if season not in RATES[kind]:
        return "The season must be 'low' or 'high'."
    return f"A {kind} costs {RATES[kind][season]} euros per night in the {season} season."


def rental_price(item: str) -> str:
    """Look up the hourly price of renting a piece of equipment."""
    key = item.strip().lower()
    if key not in RENTALS:
        return f"Sorry, '{key}' is not available for rent."
    return f"Renting a {key} costs {RENTALS[key]:.2f} euros an hour."


def trail_info(name: str) -> str:
    """Describe the length and climb of a walking trail."""
    key = name.strip().lower()
    if key not in TRAILS:
        return f"There is no trail called '{name.strip()}'."
    km, climb = TRAILS[key]
    return f"{key.title()} is {km} km long and climbs {climb} m."
