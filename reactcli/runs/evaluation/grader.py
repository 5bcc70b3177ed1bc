"""Sets an attempt's verdict from its row's expectations, then the scorers, then the judge's decision."""

from dataclasses import dataclass, replace

from reactcli.core.messages import to_text
from reactcli.guard.secrets import MASK_PLACEHOLDER, Mask, mask_json
from reactcli.runs.evaluation.attempts import Attempt, Verdict
from reactcli.runs.evaluation.cases import Case
from reactcli.runs.evaluation.expectations import Expectation
from reactcli.runs.evaluation.faults import was_injected
from reactcli.runs.evaluation.patterns import MATCH_TIMEOUT_SECONDS
from reactcli.runs.evaluation.scorers import Scorer, ScoringError


@dataclass(frozen=True)
class Grader:
    scorers: list[Scorer]
    mask: Mask

    def grade(self, attempt: Attempt, case: Case, judge_model: str | None) -> str | None:
        """Set the attempt's verdict. Return the rubric if it still needs a judgement, or else None.

        A saved judgement is reused if it is from `judge_model`, or from any model if that is None.
        """
        expectation = self._update_from_case(attempt, case)
        attempt.verdict, attempt.fault = self._run_checks(attempt, expectation)
        if attempt.verdict != "passed" or not expectation.rubric:
            return None
        judgement = attempt.judge
        if judgement and judgement.rubric == expectation.rubric and judge_model in (None, judgement.model):
            apply_judgement(attempt)
            return None
        attempt.verdict = "unfinished"
        attempt.fault = "the judge has not ruled"
        return expectation.rubric

    def _update_from_case(self, attempt: Attempt, case: Case) -> Expectation:
        """Copy the row's current id and columns to the attempt, and return the expectation to check.

        Secrets are masked in an answer, so they must be masked in the expectation too.
        """
        columns = mask_json(case.row.columns, self.mask)
        for name, saved in attempt.input.items():
            # --rescore loads no tools, so it cannot mask their credentials. Keep the masked value.
            if name in columns and _is_masked_copy(saved, columns[name]):
                columns[name] = saved
        attempt.input = columns
        if not _is_masked_copy(attempt.id, case.row.id):
            attempt.id = mask_json(case.row.id, self.mask)
        if columns == case.row.columns:
            return case.expectation
        return Expectation.from_row(replace(case.row, columns=columns), "With its secrets masked")

    def _run_checks(self, attempt: Attempt, expectation: Expectation) -> tuple[Verdict, str | None]:
        """Return the verdict of the expectation and the scorers, with the reason unless it is a pass."""
        if attempt.ran_out_of_money:
            return "unfinished", attempt.error
        if attempt.status == "unapproved":  # The work may not have been done, whatever the answer says.
            return "error", attempt.error
        if attempt.failing_tool and not was_injected(attempt):
            return (
                "error",
                attempt.error or f"this time {attempt.failing_tool} was not called, so it did not fail",
            )
        try:
            failure = expectation.find_failure(attempt)
            for scorer in self.scorers:
                if failure:
                    break
                failure = scorer.find_failure(attempt)
        except ScoringError as error:
            return "error", self.mask(str(error))
        if failure:
            return "failed", self.mask(failure)
        return "passed", None


def apply_judgement(attempt: Attempt) -> None:
    """Set the attempt's verdict from its judgement."""
    assert attempt.judge
    if attempt.judge.passed:
        attempt.verdict = "passed"
        attempt.fault = None
    else:
        attempt.verdict = "failed"
        attempt.fault = f"the judge says: {attempt.judge.reason}"


def _is_masked_copy(saved: object, original: object) -> bool:
    """Return whether `saved` is `original` with at least one secret masked."""
    pieces = to_text(saved).split(MASK_PLACEHOLDER)
    if len(pieces) == 1:
        return False
    import regex

    pattern = r"\S{8,}".join(map(regex.escape, pieces))
    try:
        return bool(regex.fullmatch(pattern, to_text(original), timeout=MATCH_TIMEOUT_SECONDS))
    except TimeoutError:  # Many adjacent secrets cause catastrophic backtracking.
        return False
