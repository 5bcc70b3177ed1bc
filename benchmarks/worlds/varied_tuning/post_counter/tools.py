"""Postage rates and parcel tracking at a post counter."""

from typing import Literal

ZONES = {"portugal": 1, "norway": 2, "canada": 3, "japan": 4, "austria": 1, "chile": 4}
RATES_CHF = {
    1: {"standard": 12, "express": 21},
    2: {"standard": 16, "express": 27.5},
    3: {"standard": 23, "express": 44},
    4: {"standard": 31, "express": 58},
}
PARCELS = {
    "PK-204": {"destination": "Norway", "weight_g": 1250, "status": "in transit"},
    "PK-317": {"destination": "Japan", "weight_g": 480, "status": "delivered"},
    "PK-552": {"destination": "Canada", "weight_g": 1900, "status": "held at customs"},
    "PK-690": {"destination": "Portugal", "weight_g": 730, "status": "awaiting dispatch"},
}
PER_CHF = {"EUR": 1.05, "USD": 1.2, "GBP": 0.9}


def track_parcel(tracking_id: str) -> dict:
    """Look up a parcel's destination, weight in grams and status."""
    parcel = PARCELS.get(tracking_id.strip().upper())
    return dict(parcel) if parcel else {"error": f"tracking id {tracking_id.strip()} not found"}


def postage(country: str, service: Literal["standard", "express"] = "standard") -> float:
    """Flat price in Swiss francs of sending one parcel to a country."""
    zone = ZONES.get(country.strip().lower())
    if zone is None:
        raise KeyError(f"no delivery to {country.strip()}")
    service = service.strip().lower()
    if service not in RATES_CHF[zone]:
        raise ValueError("service must be standard or express")
    return RATES_CHF[zone][service]


def convert_francs(amount: float, currency: Literal["EUR", "USD", "GBP"]) -> float:
    """Convert an amount in Swiss francs to another currency."""
    code = currency.strip().upper()
    if code not in PER_CHF:
        raise ValueError(f"currency must be one of {', '.join(PER_CHF)}")
    return round(amount * PER_CHF[code], 2)
