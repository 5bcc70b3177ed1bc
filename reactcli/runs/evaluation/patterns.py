"""A row's regular expression, which runs under a time limit."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.runs.evaluation.scorers import ScoringError

if TYPE_CHECKING:
    import regex

MATCH_SECONDS = 1
MAX_REPETITIONS = 100_000


@dataclass(frozen=True)
class Pattern:
    compiled: "regex.Pattern[str]"

    @classmethod
    def of(cls, text: str) -> "Pattern":
        import regex

        try:
            if _repetitions(text) > MAX_REPETITIONS:
                raise UsageError(
                    f"expect_regex repeats something more than {MAX_REPETITIONS:,} times. Lower its counts."
                )
            return cls(regex.compile(text, regex.IGNORECASE))
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise UsageError(f"expect_regex is not a regular expression ({error}).") from None

    @property
    def text(self) -> str:
        return self.compiled.pattern

    def is_in(self, answer: str) -> bool:
        """Raises ScoringError."""
        try:
            return bool(self.compiled.search(answer, timeout=MATCH_SECONDS))
        except (TimeoutError, MemoryError):
            raise ScoringError(
                f"expect_regex {self.text!r} did not finish in {MATCH_SECONDS} s. "
                "Simplify its nested or overlapping repeats; --rescore tries saved answers again."
            ) from None


def _repetitions(text: str) -> int:
    """An upper bound. Compiling writes out each required repetition, and has no time limit."""
    of_groups = [int(count) or 1 for count in re.findall(r"\)\{(\d+)", text)]
    of_characters = [int(count) for count in re.findall(r"[^)]\{(\d+)", text)]
    return math.prod(of_groups) * max([1, *of_characters])
