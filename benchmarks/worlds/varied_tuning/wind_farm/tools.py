"""Turbines and their output for yesterday on a wind farm."""

TURBINES = {
    "wt-1": ("Gale", 3600),
    "wt-2": ("Zephyr", 5250),
    "wt-3": ("Gale", 4400),
    "wt-8": ("Mistral", 7800),
    "wt-11": ("Zephyr", 4950),
    "wt-12": ("Mistral", None),
}
MODELS = {
    "gale": {"hub_height_m": 65, "blade_length_m": 27, "rated_kw": 850},
    "zephyr": {"hub_height_m": 78, "blade_length_m": 34, "rated_kw": 1300},
    "mistral": {"hub_height_m": 95, "blade_length_m": 46, "rated_kw": 2100},
}


def output_kwh(turbine_id: str) -> int | str:
    """Energy in kWh that a turbine (e.g. wt-1) produced yesterday."""
    turbine = TURBINES.get(turbine_id.strip().lower())
    if turbine is None:
        return f"unknown turbine: {turbine_id}"
    return "reading unavailable: meter offline" if turbine[1] is None else turbine[1]


def turbine_model(turbine_id: str) -> str:
    """Name of the model of a turbine."""
    turbine = TURBINES.get(turbine_id.strip().lower())
    return turbine[0] if turbine else f"unknown turbine: {turbine_id}"


def model_specs(model: str) -> dict | str:
    """Hub height, blade length and rated power of a turbine model."""
    specs = MODELS.get(model.strip().lower())
    return dict(specs) if specs else f"unknown model: {model}"


def metres_to_feet(metres: float) -> str:
    """Convert metres to feet, at 3.28 feet to the metre."""
    return f"{metres:g} m is {metres * 3.28:g} ft"
