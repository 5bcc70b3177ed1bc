"""Portions of food and who cooks what."""

CALORIES = {"apple": 95, "egg": 78, "bagel": 285, "yogurt": 150, "banana": 105}
COOKS = {"monday": "Priya", "tuesday": "Marco", "wednesday": "Hana"}
DISHES = {"priya": "lentil soup", "marco": "risotto", "hana": "dumplings"}


def food_calories(food: str) -> int | str:
    """Give the calories in one portion of a food."""
    return CALORIES.get(food.strip().lower(), f"Unknown food: {food}")


def calories_to_kilojoules(calories: float) -> str:
    """Convert calories to kilojoules."""
    return f"That is {round(calories * 4.2, 2):.10g} kJ"


def cook_on_duty(day: str) -> str:
    """Say who cooks on a day of the week."""
    cook = COOKS.get(day.strip().lower())
    return f"Unknown day: {day}" if cook is None else f"The cook on {day} is {cook}"


def signature_dish(cook: str) -> str:
    """Give the signature dish of a cook."""
    return DISHES.get(cook.strip().lower(), f"Unknown cook: {cook}")
