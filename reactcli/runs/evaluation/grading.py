"""Gives an attempt its verdict: by its row's expectations, then the scorers, then the judge's ruling."""

from dataclasses import dataclass, replace

from reactcli.core.messages import as_written
from reactcli.guard.secrets import HIDDEN, Mask, masked
from reactcli.runs.evaluation.attempts import Attempt, Verdict
from reactcli.runs.evaluation.cases import Case
from reactcli.runs.evaluation.expectations import Expectation
from reactcli.runs.evaluation.patterns import MATCH_SECONDS
from reactcli.runs.evaluation.scorers import Scorer, ScoringError


@dataclass(frozen=True)
class Grader:
    scorers: list[Scorer]
    mask: Mask

    def grade(self, attempt: Attempt, case: Case, judge: str | None) -> str | None:
        """Gives the rubric, if it is still to be ruled on: by this judge, or with none by any."""
        expectation = self._take_on(case, attempt)
        attempt.verdict, attempt.fault = self._checked(attempt, expectation)
        if attempt.verdict != "passed" or not expectation.rubric:
            return None
        ruling = attempt.judge
        if ruling and ruling.rubric == expectation.rubric and judge in (None, ruling.model):
            heed_ruling(attempt)
            return None
        attempt.verdict, attempt.fault = "unfinished", "the judge has not ruled"
        return expectation.rubric

    def _take_on(self, case: Case, attempt: Attempt) -> Expectation:
        """Give the attempt its row as that is today. A key is masked in an answer, so it must be here too."""
        columns = masked(case.row.columns, self.mask)
        for name, saved in attempt.input.items():
            if name in columns and _hides_part_of(saved, columns[name]):  # a rescore knows no tool's keys
                columns[name] = saved
        attempt.input = columns
        if not _hides_part_of(attempt.id, case.row.id):
            attempt.id = masked(case.row.id, self.mask)
        if columns == case.row.columns:
            return case.expectation
        return Expectation.of(replace(case.row, columns=columns), "With its keys masked")

    def _checked(self, attempt: Attempt, expectation: Expectation) -> tuple[Verdict, str | None]:
        if attempt.ran_out_of_money:
            return "unfinished", attempt.error
        if attempt.status == "unapproved":  # the work may not have been done, whatever the answer says
            return "error", attempt.error
        try:
            fault = expectation.fault(attempt)
            for scorer in self.scorers:
                fault = fault or scorer.fault(attempt)
        except ScoringError as error:
            return "error", self.mask(str(error))
        if fault:
            return "failed", self.mask(fault)
        return "passed", None


def heed_ruling(attempt: Attempt) -> None:
    assert attempt.judge
    if attempt.judge.passed:
        attempt.verdict, attempt.fault = "passed", None
    else:
        attempt.verdict, attempt.fault = "failed", f"the judge says: {attempt.judge.reason}"


def _hides_part_of(saved: object, whole: object) -> bool:
    """Whether `saved` is `whole` with some keys masked."""
    pieces = as_written(saved).split(HIDDEN)
    if len(pieces) == 1:
        return False
    import regex

    pattern = r"\S{8,}".join(map(regex.escape, pieces))
    try:
        return bool(regex.fullmatch(pattern, as_written(whole), timeout=MATCH_SECONDS))
    except TimeoutError:  # many keys side by side can be divided in too many ways
        return False
