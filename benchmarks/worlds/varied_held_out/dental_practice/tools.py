"""Appointments, fees and insurance cover at a dental practice."""

APPOINTMENTS = {
    "hughes": {"treatment": "crown", "dentist": "Dr Sato", "day": "Tuesday"},
    "baptiste": {"treatment": "filling", "dentist": "Dr Eriksen", "day": "Friday"},
    "rahman": {"treatment": "root canal", "dentist": "Dr Valdez", "day": "Monday"},
}
FEES = {"check-up": 48, "filling": 135, "crown": 720, "root canal": 560, "extraction": 165, "x-ray": 36}
COVER = {"basic": 25, "plus": 45, "premier": 70}


def next_appointment(patient: str) -> dict:
    """Find the next appointment of a patient by surname."""
    words = patient.lower().split()
    if not words or words[-1] not in APPOINTMENTS:
        raise LookupError(f"no appointment found for {patient}")
    return dict(APPOINTMENTS[words[-1]])


def treatment_fee(treatment: str) -> dict:
    """Find the full fee for a treatment, before insurance."""
    key = treatment.strip().lower()
    if key not in FEES:
        raise LookupError(f"unknown treatment; we offer {', '.join(FEES)}")
    return {"treatment": key, "fee": FEES[key], "currency": "USD"}


def plan_cover(plan: str) -> str:
    """Find what share of a fee an insurance plan pays."""
    key = plan.strip().lower().removesuffix(" plan")
    if key not in COVER:
        raise LookupError(f"we do not accept the plan {plan!r}")
    return f"{COVER[key]}%"
