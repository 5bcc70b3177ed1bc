"""How much of a score, or of a difference, may be chance. The unit is the question, however often asked."""

import math

LEVEL = 0.05
_Z = 1.959964  # for that level


def interval(share: float, questions: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    if not questions:
        return 0.0, 1.0
    weight = _Z**2 / questions
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return round(max(middle - reach, 0.0), 4), round(min(middle + reach, 1.0), 4)


def paired_test(differences: list[float]) -> float:
    """The p for the questions' differences in their share of passes: the larger, by signs or by mean.

    Signs alone would mislead where one side was asked more often, and so has more small losses.
    """
    better, worse = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    z = abs(math.fsum(differences)) / (math.hypot(*differences) or 1)
    return max(sign_test(better, worse), math.erfc(z / math.sqrt(2)))


def sign_test(better: int, worse: int) -> float:
    """How often a fair coin splits at least this unevenly. With no repeats, McNemar's exact test."""
    count, ways, tail = better + worse, 1, 0
    for heads in range(min(better, worse) + 1):
        tail += ways
        ways = ways * (count - heads) // (heads + 1)
    return min(2 * tail / (1 << count), 1.0)
