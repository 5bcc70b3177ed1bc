"""Metal prices and weighbridge records of a scrap yard."""

PRICE_PER_KG = {"copper": 6.4, "brass": 3.9, "aluminium": 1.15, "lead": 1.6, "steel": 0.22}
LOADS = {
    501: {"metal": "brass", "kg": 84},
    502: {"metal": "steel", "kg": 1460},
    503: {"metal": "copper", "kg": 37},
    504: {"metal": "lead", "kg": 215},
}


def metal_price(metal: str) -> float:
    """What the yard pays for a metal, in dollars per kilogram."""
    key = metal.strip().lower().replace("aluminum", "aluminium")
    if key not in PRICE_PER_KG:
        raise KeyError(metal)
    return PRICE_PER_KG[key]


def weighed_load(load_number: int) -> dict:
    """The metal and weight recorded for a load."""
    if load_number not in LOADS:
        raise KeyError(load_number)
    return dict(LOADS[load_number])


def lb_to_kg(lb: float) -> float:
    """Convert a weight in pounds to kilograms."""
    return round(lb * 0.45359237, 2)
