"""Formats a count with a singular or plural noun."""


def format_count(number: int, noun: str) -> str:
    """Return text such as "1 page" or "2,000 pages"."""
    suffix = "" if number == 1 else "s"
    return f"{number:,} {noun}{suffix}"
