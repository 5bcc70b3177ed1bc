"""Telescopes and observing lists of an amateur observatory."""

TELESCOPES = {
    "bertha": {"aperture_mm": 400, "focal_length_mm": 1800},
    "pip": {"aperture_mm": 90, "focal_length_mm": 630},
    "goliath": {"aperture_mm": 355, "focal_length_mm": 3900},
    "scout": {"aperture_mm": 150, "focal_length_mm": 750},
}
TARGETS = {
    "friday": ["Saturn", "Vega", "Albireo", "Ring Nebula", "Mizar", "Neptune"],
    "saturday": ["Jupiter", "Pleiades", "Capella", "Double Cluster"],
    "sunday": ["Moon", "Mars"],
}


def telescope_specs(name: str) -> dict[str, int]:
    """Return the aperture and focal length of one of the club's telescopes."""
    key = name.strip().lower()
    if key not in TELESCOPES:
        raise LookupError(f"the club has no telescope called {name}")
    return dict(TELESCOPES[key])


def observing_list(night: str) -> list[str]:
    """Return the objects to be observed on a night of the week."""
    return list(TARGETS.get(night.strip().lower().removesuffix(" night"), []))


def parsecs_to_light_years(parsecs: float) -> float:
    """Convert a distance from parsecs to light years."""
    return round(parsecs * 3.26156, 2)
