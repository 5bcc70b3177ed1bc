"""Pattern matching for rules. `*` is the only wildcard."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(text: str, pattern: str) -> bool:
    """Return whether the text matches. `*` matches any text, and no other character is special."""
    if "*" not in pattern:
        return text == pattern
    return fnmatchcase(text, re.sub(r"[?[]", r"[\g<0>]", pattern))


def matches_words(words: Sequence[str], pattern: Sequence[str]) -> bool:
    """Return whether the words match the pattern one by one. A lone `*` matches zero or more words."""
    reachable = {0}  # the positions in `words` at which the rest of the pattern may start
    for expected in pattern:
        if expected == "*":
            reachable = set(range(min(reachable), len(words) + 1))
        else:
            reachable = {
                index + 1 for index in reachable if index < len(words) and matches(words[index], expected)
            }
        if not reachable:
            return False
    return len(words) in reachable
