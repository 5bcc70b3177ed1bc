"""Boats, berths and mooring fees at a small marina."""

BOATS = {
    "petrel": {"length_m": 8.5, "berth": "A12", "owner": "Ines"},
    "osprey": {"length_m": 13, "berth": "C4", "owner": "Tobias"},
    "blue moon": {"length_m": 11, "berth": "B7", "owner": "Farah"},
    "wanderer": {"length_m": 15.5, "berth": "C9", "owner": "Callum"},
    "minnow": {"length_m": 6, "berth": "A3", "owner": "Yuki"},
}
NIGHTLY_FEES = {"A3": 18, "A12": 24, "B2": 29, "B7": 33, "C4": 41, "C9": 56}


def boat_record(name: str) -> dict:
    """Return the length in metres, the berth and the owner of a boat."""
    key = name.strip().lower()
    if key not in BOATS:
        raise ValueError(f"no boat named {name!r} is registered")
    return dict(BOATS[key])


def berth_fee(berth: str) -> int:
    """Return the fee in pounds for one night at a berth, such as B2."""
    key = berth.strip().upper()
    if key not in NIGHTLY_FEES:
        raise ValueError(f"unknown berth {berth!r}")
    return NIGHTLY_FEES[key]


def knots_to_kmh(knots: float) -> float:
    """Convert a speed in knots to kilometres per hour."""
    return round(knots * 1.852, 6)
