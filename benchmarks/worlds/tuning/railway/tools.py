"""A railway between made-up towns."""

from typing import Literal

DISTANCES = {("ashby", "norwick"): 120, ("norwick", "selden"): 85, ("ashby", "torvale"): 240}
FARES = {"norwick": {"standard": 18, "first": 31}, "selden": {"standard": 27, "first": 44}}
CLOSED = {"torvale"}


def rail_distance(origin: str, destination: str) -> str:
    """Give the distance by rail between two towns in km."""
    start, end = origin.strip().lower(), destination.strip().lower()
    km = DISTANCES.get((start, end)) or DISTANCES.get((end, start))
    return f"Unknown route: {origin} to {destination}" if km is None else f"The route is {km} km long"


def ticket_price(destination: str, seat: Literal["standard", "first"] = "standard") -> str:
    """Give the price in pounds of one ticket to a town."""
    town = destination.strip().lower()
    if town in CLOSED:
        return f"Tickets to {destination} are not available"
    if town not in FARES:
        return f"Unknown town: {destination}"
    return f"A {seat} class ticket to {destination} costs {FARES[town][seat.lower()]} pounds"


def km_to_miles(km: float) -> float:
    """Convert kilometres to miles."""
    return round(km * 0.62, 2)
