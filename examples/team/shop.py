import csv
import math
from pathlib import Path

from reactcli import action

USD_PER_KG = {"france": 4, "japan": 11, "norway": 6}


class Stock:
    def __init__(self, table: Path) -> None:
        with table.open(encoding="utf-8", newline="") as lines:
            self.items = {row["item"]: row for row in csv.DictReader(lines)}

    @action
    def look_up(self, item: str) -> str:
        """An item's price, its weight and how many are left."""
        row = self.items.get(item.lower())
        if row is None:
            return f"Unknown item. There are: {', '.join(self.items)}."
        return f"{row['usd']} usd and {row['kg']} kg each; {row['left']} left"


def postage(country: str, kg: float) -> str:
    """The postage for a parcel."""
    rate = USD_PER_KG.get(country.lower())
    if rate is None:
        return f"We ship only to: {', '.join(USD_PER_KG)}."
    return f"{math.ceil(kg) * rate} usd"
