from pathlib import Path

from reactcli import action

ORDERS = {7: {"item": "teapot", "usd": 40}, 8: {"item": "mug", "usd": 12}}
REFUNDS = Path(__file__).with_name("refunds.log")


@action(side_effects=False)
def order(id: int) -> dict[str, object]:
    """Look up the item and the price of an order."""
    return ORDERS.get(id) or {"error": f"There is no order {id}."}


@action(approve="ask")
def refund(id: int) -> str:
    """Pay the customer back for an order."""
    with REFUNDS.open("a") as log:
        print(id, file=log)
    return f"Order {id} is refunded."
