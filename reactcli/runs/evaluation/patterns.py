"""The regular expression in a row's `expect_regex` column, which is matched with a timeout."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.runs.evaluation.scorers import ScoringError

if TYPE_CHECKING:
    import regex

MATCH_TIMEOUT_SECONDS = 1
MAX_REPETITIONS = 100_000


@dataclass(frozen=True)
class Pattern:
    compiled: "regex.Pattern[str]"

    @classmethod
    def compile(cls, text: str) -> "Pattern":
        import regex

        try:
            if _estimate_repetitions(text) > MAX_REPETITIONS:
                raise UsageError(
                    f"expect_regex repeats something more than {MAX_REPETITIONS:,} times. Lower its counts."
                )
            return cls(regex.compile(text, regex.IGNORECASE))
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise UsageError(f"expect_regex is not a regular expression ({error}).") from None

    @property
    def text(self) -> str:
        return self.compiled.pattern

    def is_found_in(self, answer: str) -> bool:
        """Return whether the pattern matches anywhere in the answer. Raises ScoringError on a timeout."""
        try:
            return bool(self.compiled.search(answer, timeout=MATCH_TIMEOUT_SECONDS))
        except (TimeoutError, MemoryError):
            raise ScoringError(
                f"expect_regex {self.text!r} did not finish in {MATCH_TIMEOUT_SECONDS} s. "
                "Simplify its nested or overlapping repeats; --rescore tries saved answers again."
            ) from None


def _estimate_repetitions(text: str) -> int:
    """Return an upper bound on the number of repetitions that the pattern requires.

    The limit is needed because compiling expands every required repetition, and has no timeout.
    """
    group_counts = [int(count) or 1 for count in re.findall(r"\)\{(\d+)", text)]
    character_counts = [int(count) for count in re.findall(r"[^)]\{(\d+)", text)]
    return math.prod(group_counts) * max([1, *character_counts])
