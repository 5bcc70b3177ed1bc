"""Passes, gear hire and runs of a small ski resort."""

from typing import Literal

PASSES = {
    "morning": {"adult": 34, "child": 19},
    "evening": {"adult": 27, "child": 16},
    "day": {"adult": 58, "child": 31},
    "weekend": {"adult": 104, "child": 57},
}
GEAR = {"skis": 28, "snowboard": 32.5, "boots": 11.5, "helmet": 6}
RUNS = {"marmot": (3.5, 410), "eagle face": (2.2, 620), "larch lane": (5.5, 340), "silver bowl": (4.8, 565)}


def pass_price(pass_type: str, age_group: Literal["adult", "child"]) -> str:
    """Tell the price of a type of lift pass for an adult or a child."""
    kind, age = pass_type.strip().lower(), age_group.strip().lower()
    if kind not in PASSES:
        return f"No pass of type '{kind}' is sold. Choose from: {', '.join(PASSES)}."
    if age not in PASSES[kind]:
        return "The age group must be 'adult' or 'child'."
    return f"The {kind} pass is {PASSES[kind][age]} francs per {age}."


def gear_hire(item: str) -> str:
    """Tell the daily price of hiring an item of gear."""
    key = item.strip().lower()
    if key not in GEAR:
        return f"The hire desk does not carry '{key}'."
    return f"Hire of {key}: {GEAR[key]:.2f} francs per day."


def describe_run(run: str) -> str:
    """Tell the length and vertical drop of a ski run."""
    key = run.strip().lower()
    if key not in RUNS:
        return f"'{run.strip()}' is not on the piste map."
    km, drop = RUNS[key]
    return f"{key.title()} runs for {km} km with a vertical drop of {drop} m."
