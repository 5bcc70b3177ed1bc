"""The cases of an eval. A case is a row, its expectation, and a key that identifies it across runs."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import hash_file, hash_text
from reactcli.runs.evaluation.expectations import Expectation
from reactcli.runs.questions import Row


@dataclass(frozen=True)
class Case:
    key: str
    row: Row
    expectation: Expectation


class CaseKeyGenerator:
    """Generates keys that stay the same when rows are moved or expectations change.

    Identical questions are numbered in the order in which they occur.
    """

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def next_key(self, question: str, files: Iterable[str] = ()) -> str:
        question_digest = hash_text(question + "".join(hash_file(Path(file)).hex() for file in files))
        self._counts[question_digest] += 1
        return f"{question_digest}-{self._counts[question_digest]}"


def read_cases(rows: Iterable[Row], source: str, has_scorer: bool) -> list[Case]:
    cases = []
    key_generator = CaseKeyGenerator()
    for row in rows:
        expectation = Expectation.from_row(row, source)
        if expectation == Expectation() and not has_scorer:
            raise UsageError(
                f"{source}, {row.location} has no expect, expect_not, expect_regex, expect_tools, "
                "expect_not_tools, expect_args or expect_judge, and there is no --scorer."
            )
        cases.append(Case(key_generator.next_key(_identify(row), row.files), row, expectation))
    return cases


def _identify(row: Row) -> str:
    """The same question with other stubs is another case."""
    if len(row.turns) > 1 or row.stubs:
        return json.dumps([row.turns or [row.question], row.stubs], sort_keys=True)
    return row.question
