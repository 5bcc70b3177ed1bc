from pathlib import Path

LEDGER = Path(__file__).with_name("refunds.log")


def complaints() -> list[dict[str, object]]:
    """Today's complaints, with what each order cost in usd."""
    return [{"order": 1042, "paid": 19.5, "text": "The mug arrived in pieces."}]


def refund(order: int, usd: float) -> str:
    """Pay a customer back."""
    with LEDGER.open("a") as ledger:
        print(order, usd, file=ledger)
    return f"Refunded {usd} usd for order {order}."
