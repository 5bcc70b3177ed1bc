"""Tonight's programme at a small cinema."""

FILMS = {
    "paper tigers": {"minutes": 104, "screen": 2, "director": "Halvorsen"},
    "salt and ember": {"minutes": 137, "screen": 1, "director": "Okonkwo"},
    "night ferry": {"minutes": 92, "screen": 4, "director": "Brandao"},
    "winter orbit": {"minutes": 121, "screen": 3, "director": "Lindqvist"},
}
SCREENS = {1: (260, 169), 2: (150, 87), 3: (120, 54), 4: (75, 48)}


def get_film(title: str) -> dict:
    """Get the running time, screen number and director of a film showing tonight."""
    film = FILMS.get(title.strip().lower())
    if film is None:
        return {"error": f"'{title}' is not on the programme"}
    return dict(film)


def get_seating(screen: int) -> dict:
    """Get the number of seats in a screen and how many are sold for tonight."""
    if screen not in SCREENS:
        return {"error": f"there is no screen {screen}"}
    seats, sold = SCREENS[screen]
    return {"seats": seats, "sold": sold}
