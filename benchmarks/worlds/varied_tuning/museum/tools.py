"""Exhibits, galleries and admission prices of a town museum."""

EXHIBITS = {
    "bronze helmet": "Armoury",
    "mammoth tusk": "Fossil Hall",
    "silk robe": "Textiles",
    "star globe": "Rotunda",
    "amber necklace": "Treasury",
}
GALLERIES = {
    "armoury": {"floor": 2, "guide": "Marek", "visitors_today": 140},
    "fossil hall": {"floor": 1, "guide": "Odile", "visitors_today": 320},
    "textiles": {"floor": 3, "guide": "Priya", "visitors_today": 80},
    "rotunda": {"floor": 4, "guide": "Samir", "visitors_today": 215},
    "treasury": {"floor": 2, "guide": "Greta", "visitors_today": 176},
}
TICKETS = {"adult": 14, "child": 5.5, "student": 9, "senior": 10.5}


def find_exhibit(exhibit: str) -> str:
    """Return the name of the gallery where an exhibit is shown."""
    return EXHIBITS.get(exhibit.strip().lower().removeprefix("the "), "not in the collection")


def gallery_info(gallery: str) -> dict:
    """Return a gallery's floor, its guide and today's visitor count."""
    key = gallery.strip().lower().removeprefix("the ")
    if key not in GALLERIES:
        raise KeyError(gallery)
    return dict(GALLERIES[key])


def ticket_price(category: str) -> str:
    """Return the admission price for an adult, child, student or senior."""
    price = TICKETS.get(category.strip().lower())
    return f"${price:.2f}" if price else f"No ticket category called '{category}'."
