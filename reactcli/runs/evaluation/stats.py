"""Confidence intervals and significance tests. Each question is one sample, however often it is repeated."""

import math

SIGNIFICANCE_LEVEL = 0.05
_Z = 1.959964  # The two-sided critical value for that level.


def wilson_interval(accuracy: float, questions: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval for an accuracy measured on this many questions."""
    if not questions:
        return 0.0, 1.0
    weight = _Z**2 / questions
    middle = (accuracy + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4) / (1 + weight)
    return round(max(middle - margin, 0.0), 4), round(min(middle + margin, 1.0), 4)


def paired_test(differences: list[float]) -> float:
    """Return the p-value for the per-question differences in pass rate.

    This is the larger p-value of a sign test and a test of the mean. The sign test alone would mislead
    when one side has more repeats, and therefore more small losses.
    """
    better = sum(difference > 0 for difference in differences)
    worse = sum(difference < 0 for difference in differences)
    z = abs(math.fsum(differences)) / (math.hypot(*differences) or 1)
    return max(sign_test(better, worse), math.erfc(z / math.sqrt(2)))


def sign_test(better: int, worse: int) -> float:
    """Return the probability that a fair coin splits at least this unevenly.

    Without repeats, this is McNemar's exact test.
    """
    count = better + worse
    combinations = 1
    tail = 0
    for heads in range(min(better, worse) + 1):
        tail += combinations
        combinations = combinations * (count - heads) // (heads + 1)
    return min(2 * tail / (1 << count), 1.0)
