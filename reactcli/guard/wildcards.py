"""How the pattern of a rule matches. `*` is the only wildcard."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(text: str, pattern: str) -> bool:
    """`*` stands for any text. No other character is special."""
    if "*" not in pattern:
        return text == pattern
    return fnmatchcase(text, re.sub(r"[?[]", r"[\g<0>]", pattern))


def fits(words: Sequence[str], pattern: Sequence[str]) -> bool:
    """Word by word. A `*` that stands alone is any number of words, or none."""
    reached = {0}
    for wanted in pattern:
        if wanted == "*":
            reached = set(range(min(reached), len(words) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(words) and matches(words[at], wanted)}
        if not reached:
            return False
    return len(words) in reached
