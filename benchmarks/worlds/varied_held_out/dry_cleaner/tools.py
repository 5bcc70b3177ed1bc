"""Prices and open tickets at a dry cleaner's."""

from typing import Literal

PRICES = {
    "shirt": {"clean": 3.75, "press": 2.2},
    "suit": {"clean": 19, "press": 8.5},
    "dress": {"clean": 14.5, "press": 6.8},
    "coat": {"clean": 22.4, "press": 9.6},
    "skirt": {"clean": 7.9, "press": 4.1},
}
TICKETS = {
    "D118": ("Mrs Adeyemi", "coat", "Thursday"),
    "D126": ("Mr Kowalczyk", "suit", "Monday"),
    "D143": ("Ms Tran", "dress", "Wednesday"),
}


def quote(garment: str, treatment: Literal["clean", "press"]) -> str:
    """Quote the price of cleaning or pressing one garment."""
    key, treatment = garment.strip().lower(), treatment.strip().lower()
    if key not in PRICES:
        key = key.removesuffix("s")
    if key not in PRICES:
        return f"'{garment}' is not on the price list."
    if treatment not in PRICES[key]:
        return "Choose either clean or press."
    return f"It costs £{PRICES[key][treatment]:.2f} to {treatment} one {key}."


def ticket_status(ticket: str) -> str:
    """Say whose ticket this is, what was left and when it will be ready."""
    code = ticket.strip().upper()
    if code not in TICKETS:
        return f"Ticket {code} was not found."
    customer, garment, day = TICKETS[code]
    return f"{customer} left a {garment}, ready on {day}."
