"""Fabrics and the amounts that furniture needs, for an upholstery workshop."""

from typing import Literal

FABRICS = {"corduroy": (27, 41), "tweed": (46, 18.5), "chenille": (34.5, 63), "damask": (58, 12)}
METRES_NEEDED = {"armchair": 6.5, "sofa": 14, "footstool": 1.5, "headboard": 3}
METRES_PER_UNIT = {"yd": 0.9144, "ft": 0.3048}


def check_fabric(fabric: str) -> str:
    """Report a fabric's price per metre and how much is in stock."""
    key = fabric.strip().lower()
    if key not in FABRICS:
        return f"Fabric not found: {fabric}"
    price, stock = FABRICS[key]
    return f"{key}: {price} EUR per metre, {stock} m in stock"


def fabric_needed(furniture: str) -> float:
    """Metres of fabric needed to cover one piece of furniture."""
    key = furniture.strip().lower().removesuffix("s")
    if key not in METRES_NEEDED:
        raise ValueError(f"no estimate for {furniture}")
    return METRES_NEEDED[key]


def to_metres(length: float, unit: Literal["yd", "ft"]) -> float:
    """Convert a length in yards or feet to metres."""
    key = unit.strip().lower()
    if key not in METRES_PER_UNIT:
        raise ValueError("unit must be yd or ft")
    return round(length * METRES_PER_UNIT[key], 2)
