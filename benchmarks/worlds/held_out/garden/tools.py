"""The trees and flower beds of a park."""

HEIGHTS = {"oak": 28, "birch": 17, "maple": 22, "hazel": 7, "willow": 13}
FLOWERS = {"north": "lavender", "south": "foxglove", "east": "honeysuckle"}
POLLINATORS = {"lavender": "butterflies", "foxglove": "bumblebees", "honeysuckle": "moths"}


def tree_height(tree: str) -> int | str:
    """Give the height of a grown tree in metres."""
    return HEIGHTS.get(tree.strip().lower(), f"Unknown tree: {tree}")


def metres_to_feet(metres: float) -> str:
    """Convert metres to feet."""
    return f"That is {round(metres * 3.28, 2):.10g} feet"


def flower_in_bed(bed: str) -> str:
    """Say which flower grows in a bed: north, south or east."""
    key = bed.strip().lower().removesuffix(" bed")
    return f"The {key} bed is planted with {FLOWERS[key]}" if key in FLOWERS else f"Unknown bed: {bed}"


def main_pollinator(flower: str) -> str:
    """Give the insects that pollinate a flower."""
    return POLLINATORS.get(flower.strip().lower(), f"Unknown flower: {flower}")
