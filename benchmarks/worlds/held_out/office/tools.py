"""The staff of a made-up company."""

from typing import Literal

HEADCOUNTS = {"sales": 48, "design": 12, "support": 35, "finance": 9}
MANAGERS = {"sales": "Irene Novak", "design": "Kofi Mensah", "support": "Lucy Tran", "finance": "Omar Haddad"}
OFFICES = {"irene novak": "Vienna", "kofi mensah": "Bristol", "lucy tran": "Lyon", "omar haddad": "Turin"}
MEAL_PRICES = {"breakfast": 7, "lunch": 13}


def team_size(team: str) -> str:
    """Give the number of people in a team."""
    size = HEADCOUNTS.get(team.strip().lower())
    return f"Unknown team: {team}" if size is None else f"The {team} team has {size} people"


def team_manager(team: str) -> str:
    """Give the name of a team's manager."""
    return MANAGERS.get(team.strip().lower(), f"Unknown team: {team}")


def work_city(person: str) -> str:
    """Give the city where a person works."""
    city = OFFICES.get(person.strip().lower())
    return f"Unknown person: {person}" if city is None else f"{person} works in {city}"


def catering_cost(people: int, meal: Literal["breakfast", "lunch"]) -> float:
    """Give the cost in dollars of a meal for a number of people."""
    return people * MEAL_PRICES[meal.lower()]
