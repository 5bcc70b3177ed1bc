"""Tanks and their residents at a public aquarium."""

TANKS = {
    "lagoon": (
        5400,
        ["clownfish", "blue tang", "cowfish", "cleaner shrimp", "mandarinfish", "goby", "wrasse"],
    ),
    "amazon": (3250, ["piranha", "discus", "pleco"]),
    "kelp": (8700, ["leopard shark", "garibaldi", "sea urchin", "rockfish"]),
    "mangrove": (1850, ["archerfish", "mudskipper"]),
}


def _tank(name: str) -> tuple[int, list[str]]:
    key = name.strip().lower().removeprefix("the ").removesuffix(" tank")
    if key not in TANKS:
        raise ValueError(f"No such tank: {name}. Try {', '.join(TANKS)}.")
    return TANKS[key]


def tank_volume(tank: str) -> int:
    """How many litres of water a tank holds."""
    return _tank(tank)[0]


def species_in(tank: str) -> list[str]:
    """The species that live in a tank."""
    return list(_tank(tank)[1])


def locate_species(species: str) -> str:
    """The name of the tank where a species lives."""
    key = species.strip().lower()
    for name, (_, residents) in TANKS.items():
        if key in residents or key.removesuffix("s") in residents:
            return name.title()
    return f"We do not keep any {key}."
