"""A lending library with made-up books."""

from typing import Literal

PAGES = {"salt roads": 312, "winter harbour": 208, "glass orchard": 416, "paper moons": 104}
AUTHORS = {
    "salt roads": "Mira Okafor",
    "winter harbour": "Jonas Lind",
    "glass orchard": "Elena Ruiz",
    "paper moons": "Tomas Vale",
}
BIRTHPLACES = {
    "mira okafor": "Lagos",
    "jonas lind": "Uppsala",
    "elena ruiz": "Seville",
    "tomas vale": "Porto",
}
PAGES_PER_HOUR = {"slow": 20, "fast": 52}


def page_count(title: str) -> str:
    """Give the number of pages of a book."""
    pages = PAGES.get(title.strip().lower())
    return f"Unknown book: {title}" if pages is None else f"{title} has {pages} pages"


def book_author(title: str) -> str:
    """Give the name of a book's author."""
    return AUTHORS.get(title.strip().lower(), f"Unknown book: {title}")


def author_birthplace(author: str) -> str:
    """Give the city where an author was born."""
    city = BIRTHPLACES.get(author.strip().lower())
    return f"Unknown author: {author}" if city is None else f"{author} was born in {city}"


def reading_hours(pages: int, pace: Literal["slow", "fast"]) -> float:
    """Give the hours it takes to read a number of pages."""
    return round(pages / PAGES_PER_HOUR[pace.lower()], 2)
