"""Dog weights and a small shop."""

WEIGHTS = {"scottish terrier": 20, "border collie": 37, "toy poodle": 7, "bulldog": 51}
PRICES = {"bag": 50, "wine": 25, "bread": 6, "laptop": 500}
SOLD_OUT = {"book"}


def average_dog_weight(breed: str) -> str:
    """Give the average weight of a dog breed in lbs."""
    weight = WEIGHTS.get(breed.strip().lower())
    return f"Unknown breed: {breed}" if weight is None else f"A {breed} weighs {weight} lbs on average"


def check_item_availability(item: str) -> str:
    """Say whether the shop has an item."""
    key = item.strip().lower()
    if key in SOLD_OUT:
        return f"The {key} is not available"
    return f"The {key} is available" if key in PRICES else f"Unknown item: {item}"


def check_item_price(item: str) -> str:
    """Give the price of an item in usd."""
    key = item.strip().lower()
    if key in SOLD_OUT:
        return f"The {key} is not available"
    return f"The {key} costs {PRICES[key]} usd" if key in PRICES else f"Unknown item: {item}"


def convert_usd_to_eur(amount: float) -> str:
    """Convert an amount in usd to euros."""
    return f"{amount:.10g} usd is {round(amount * 0.93, 2):.10g} euros"
