"""Drones of a survey company, their missions and base fees."""

DRONES = {
    "K14": {"base": "harbour", "range_km": 26, "payload_g": 750, "battery_wh": 180, "charge_wh": 117},
    "K27": {"base": "quarry", "range_km": 44, "payload_g": 480, "battery_wh": 240, "charge_wh": 108},
    "M8": {"base": "airfield", "range_km": 73, "payload_g": 920, "battery_wh": 560, "charge_wh": 392},
    "R31": {"base": "harbour", "range_km": 18, "payload_g": 310, "battery_wh": 90, "charge_wh": 72},
    "T5": {"base": "quarry", "range_km": 57, "payload_g": 660, "battery_wh": 420, "charge_wh": 147},
}
MISSIONS = {"bridge": "K14", "forest": "K27", "coastline": "M8", "rooftop": "R31", "glacier": "T5"}
LAUNCH_FEES = {"harbour": 17.5, "quarry": 13, "airfield": 41}


def drone_details(drone_id: str) -> dict:
    """Get a drone's home base, range, maximum payload, battery capacity and current charge."""
    key = drone_id.strip().upper()
    if key not in DRONES:
        raise KeyError(f"drone {drone_id} is not registered")
    return dict(DRONES[key])


def assigned_drone(mission: str) -> str:
    """Get the ID of the drone assigned to a mission."""
    key = mission.strip().lower()
    if key not in MISSIONS:
        raise ValueError(f"unknown mission {mission!r}; missions are {', '.join(MISSIONS)}")
    return MISSIONS[key]


def launch_fee(base: str) -> float:
    """Get the fee in dollars for one launch from a base."""
    key = base.strip().lower()
    if key not in LAUNCH_FEES:
        raise KeyError(f"no base named {base}")
    return LAUNCH_FEES[key]
