import csv
from pathlib import Path

EUR_PER_USD = 0.93

with Path(__file__).with_name("items.csv").open(encoding="utf-8") as file:
    ITEMS = {row["item"]: row for row in csv.DictReader(file)}


def check_item_availability(item: str) -> str:
    """Say whether the shop has an item."""
    if (row := ITEMS.get(item.strip().lower())) is None:
        return f"Unknown item: {item}"
    return f"The {row['item']} is {'available' if row['available'] == 'yes' else 'not available'}"


def check_item_price(item: str) -> str:
    """Give the price of an item in usd."""
    row = ITEMS.get(item.strip().lower())
    if row is None or row["available"] != "yes":
        return check_item_availability(item)
    return f"The {row['item']} costs {row['usd']} usd"


def convert_usd_to_eur(amount: float) -> str:
    """Convert an amount in usd to euros."""
    return f"{amount:.10g} usd is {round(amount * EUR_PER_USD, 2):.10g} eur"
