"""Job cards, labour times and part prices at a car repair garage."""

JOB_CARDS = {
    "LM52 XRT": {"model": "Skoda Fabia", "job": "clutch", "mechanic": "Gethin"},
    "BD19 KOV": {"model": "Honda Jazz", "job": "timing belt", "mechanic": "Noor"},
    "YP67 WEA": {"model": "Ford Transit", "job": "exhaust", "mechanic": "Pavel"},
}
LABOUR_HOURS = {"clutch": 5.5, "timing belt": 3.25, "exhaust": 1.75, "service": 2}
PARTS = {"battery": 112, "wiper blade": 13.5, "oil filter": 9.8, "spark plug": 7.25, "alternator": 238}


def job_card(plate: str) -> dict:
    """Fetch the model, booked job and mechanic for a number plate."""
    for known, card in JOB_CARDS.items():
        if known.replace(" ", "") == plate.upper().replace(" ", ""):
            return dict(card)
    raise ValueError(f"no job card for {plate}")


def labour_hours(job: str) -> float:
    """Fetch the standard hours of labour for a job, e.g. service."""
    key = job.strip().lower()
    if key not in LABOUR_HOURS:
        raise ValueError(f"unknown job {job!r}, expected one of {sorted(LABOUR_HOURS)}")
    return LABOUR_HOURS[key]


def part_price(part: str) -> float:
    """Fetch the price of one part in pounds."""
    key = part.strip().lower().removesuffix("s")
    if key not in PARTS:
        raise ValueError(f"{part} is not in the parts catalogue")
    return PARTS[key]


def psi_to_bar(psi: float) -> float:
    """Convert a pressure from psi to bar."""
    return round(psi * 0.0689476, 2)
