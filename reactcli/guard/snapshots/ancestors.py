"""Questions about the directories above a path, at a cost that does not grow with its depth."""

from collections.abc import Callable


class AncestorTest:
    """Applies a test to each directory once, from the top down, and remembers the answers.

    Paths are normalised. The directory that they start from, "" or "/", is not tested.
    """

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test
        self._answers = {"": False}

    def holds_above(self, path: str) -> bool:
        return self.holds_at_or_above(parent_of(path))

    def holds_at_or_above(self, path: str) -> bool:
        untested = []
        while path not in self._answers:
            untested.append(path)
            path = parent_of(path)
        answer = self._answers[path]
        for each in reversed(untested):
            answer = answer or self._test(each)
            self._answers[each] = answer
        return answer


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def relative_to(folder: str, path: str) -> str | None:
    """None unless the absolute path is below the folder."""
    prefix = folder.rstrip("/") + "/"
    if path.startswith(prefix) and path != prefix:
        return path.removeprefix(prefix)
    return None
