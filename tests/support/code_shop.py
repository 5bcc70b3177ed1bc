"""The tools that the tests of `run_code` call from code."""

from pathlib import Path

from tests.support.model import results_in

SHOP = """
import os, time
def price(item: int) -> int:
    return item * 2
def ship(order: int) -> str:
    with open("shipped", "a") as log:
        log.write(f"{order}\\n")
    while os.path.exists(f"hold{order}"):
        time.sleep(0.01)
    return f"shipped {order}"
def refund(order: int) -> str:
    return ship(-order)
"""


TOOLS = """
[tools.run_code]
[tools.price]
python = "shop.py:price"
[tools.ship]
python = "shop.py:ship"
[tools.refund]
python = "shop.py:refund"
approve = "ask"
"""


def last_result(model):
    return results_in(model.requests[-1])[-1]


def shipped():
    return Path("shipped").read_text().split() if Path("shipped").exists() else []
