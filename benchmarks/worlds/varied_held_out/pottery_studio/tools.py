"""Clay stock and glaze firing temperatures in a pottery studio."""

CLAY_PER_KG = {"earthenware": 1.8, "stoneware": 2.4, "porcelain": 4.25, "terracotta": 1.35}
GLAZE_CELSIUS = {"celadon": 1260, "tenmoku": 1285, "majolica": 1060, "shino": 1240, "raku": 980}


def clay_price(clay: str) -> float:
    """Price in euros of one kilogram of a clay."""
    try:
        return CLAY_PER_KG[clay.strip().lower().removesuffix(" clay")]
    except KeyError:
        raise ValueError(f"{clay} is not a clay we stock") from None


def firing_temperature(glaze: str) -> int:
    """Temperature in degrees Celsius at which a glaze is fired."""
    try:
        return GLAZE_CELSIUS[glaze.strip().lower().removesuffix(" glaze")]
    except KeyError:
        raise ValueError(f"{glaze} is not in the glaze book") from None


def celsius_to_fahrenheit(celsius: float) -> float:
    """Convert degrees Celsius to degrees Fahrenheit."""
    return round(celsius * 9 / 5 + 32, 2)
