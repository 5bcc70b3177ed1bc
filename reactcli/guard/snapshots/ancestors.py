"""Helpers for the ancestors of a path. Their amortised cost does not grow with the path's depth."""

from collections.abc import Callable


class AncestorPredicate:
    """Checks whether a predicate is true for any ancestor of a path.

    Each directory is tested at most once, from the top down, and the results are cached. Paths must be
    normalised. The top directory, "" or "/", is not tested.
    """

    def __init__(self, predicate: Callable[[str], bool]) -> None:
        self._predicate = predicate
        self._cache = {"": False}

    def matches_above(self, path: str) -> bool:
        return self.matches_at_or_above(get_parent(path))

    def matches_at_or_above(self, path: str) -> bool:
        untested = []
        while path not in self._cache:
            untested.append(path)
            path = get_parent(path)
        result = self._cache[path]
        for ancestor in reversed(untested):
            if not result:
                result = self._predicate(ancestor)
            self._cache[ancestor] = result
        return result


def get_parent(path: str) -> str:
    return path.rpartition("/")[0]


def relative_to(directory: str, path: str) -> str | None:
    """Return an absolute path relative to a directory, or None if it is not strictly inside it."""
    prefix = directory.rstrip("/") + "/"
    if path.startswith(prefix) and path != prefix:
        return path.removeprefix(prefix)
    return None
