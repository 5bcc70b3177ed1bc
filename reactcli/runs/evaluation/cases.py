"""The questions of an eval, each with a key by which it is known again in another run."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, file_digest
from reactcli.runs.evaluation.expectations import Expectation
from reactcli.runs.questions import Row


@dataclass(frozen=True)
class Case:
    key: str
    row: Row
    expectation: Expectation


class Keys:
    """A key stays the same when rows move or expectations change. Equal questions are told apart by order."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, question: str, files: Iterable[str] = ()) -> str:
        asked = digest(question + "".join(file_digest(Path(file)).hex() for file in files))
        self._seen[asked] += 1
        return f"{asked}-{self._seen[asked]}"


def read_cases(rows: Iterable[Row], source: str, has_scorer: bool) -> list[Case]:
    cases, keys = [], Keys()
    for row in rows:
        expectation = Expectation.of(row, source)
        if expectation == Expectation() and not has_scorer:
            raise UsageError(
                f"{source}, {row.place} has no expect, expect_not, expect_regex, expect_tools, expect_args "
                "or expect_judge, and there is no --scorer."
            )
        cases.append(Case(keys.next(row.question, row.files), row, expectation))
    return cases
