"""Shows, audiences and advertising rates of a local radio station."""

SHOWS = {
    "early bird": {"host": "Renske", "slot": "morning", "listeners": 18400},
    "lunch break": {"host": "Dmitri", "slot": "midday", "listeners": 9600},
    "homeward": {"host": "Amara", "slot": "drivetime", "listeners": 21300},
    "velvet hour": {"host": "Lucian", "slot": "late", "listeners": 4700},
}
AD_RATES = {"morning": 85, "midday": 52, "drivetime": 115, "late": 28}


def lookup_show(show: str) -> dict:
    """Look up a show's host, time slot and average number of listeners."""
    key = show.strip().lower().removeprefix("the ")
    if key not in SHOWS:
        raise KeyError(f"show not in the schedule: {show}")
    return dict(SHOWS[key])


def ad_rate(slot: str) -> int:
    """Dollar price of one advert in a time slot (morning, midday, drivetime or late)."""
    key = slot.strip().lower()
    if key not in AD_RATES:
        raise KeyError(f"unknown slot: {slot}")
    return AD_RATES[key]
