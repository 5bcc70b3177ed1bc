"""The scores of an eval and the comparisons between them, which every report format shows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from statistics import fmean

from reactcli.core.messages import Json, Usage
from reactcli.core.prices import add_costs, format_cost
from reactcli.core.stubs import NO_MATCH, NOT_RECORDED
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.faults import FaultScore
from reactcli.runs.evaluation.stats import SIGNIFICANCE_LEVEL, paired_test, wilson_interval

COLUMNS = ("Model", "Accuracy", "Interval", "Steps", "Tokens", "Cost", "Time")
FAULT_COLUMNS = ("Model", "Failing tool", "Still passed")

PassRates = dict[str, float]  # For each case key, the fraction of its scored attempts that passed.


def compute_pass_rates(verdicts: Iterable[tuple[str, bool]]) -> PassRates:
    """Return each case's pass rate, given the case key and outcome of every scored attempt."""
    passes: dict[str, list[bool]] = {}
    for key, passed in verdicts:
        passes.setdefault(key, []).append(passed)
    return {key: fmean(outcomes) for key, outcomes in passes.items()}


@dataclass
class Score:
    """The results of one variant."""

    label: str
    name: str  # The model, plus the flags that distinguish this variant from the others.
    model: str
    attempts: list[Attempt]  # In the order of the questions.
    planned_attempts: int  # The number of questions times the number of repeats.
    faults: list[FaultScore] | None = None  # One for each tool, if faults were injected.

    def attempts_with(self, *verdicts: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.verdict in verdicts]

    @cached_property
    def by_question(self) -> dict[str, list[Attempt]]:
        grouped: dict[str, list[Attempt]] = {}
        for attempt in self.attempts:
            grouped.setdefault(attempt.key, []).append(attempt)
        return grouped

    @cached_property
    def pass_rates(self) -> PassRates:
        scored = self.attempts_with("passed", "failed")
        return compute_pass_rates((attempt.key, attempt.verdict == "passed") for attempt in scored)

    @property
    def passed(self) -> int:
        return len(self.attempts_with("passed"))

    @property
    def total(self) -> int:
        return len(self.attempts_with("passed", "failed"))

    @property
    def errors(self) -> int:
        return len(self.attempts_with("error"))

    @property
    def unfinished(self) -> int:
        return self.planned_attempts - self.total - self.errors

    @property
    def accuracy(self) -> float:
        if self.total:
            return self.passed / self.total
        if self.planned_attempts:
            return 0.0
        return 1.0  # An empty shard must not fail the eval.

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accuracy, len(self.pass_rates))

    @property
    def flaky(self) -> list[Attempt]:
        """The first attempt at each question that both passed and failed."""
        return [self.by_question[key][0] for key, rate in self.pass_rates.items() if 0 < rate < 1]

    @property
    def mean_steps(self) -> float:
        return fmean(
            [len(attempt.steps) for attempt in self.attempts_with("passed", "failed", "error")] or [0]
        )

    @property
    def seconds(self) -> float:
        return sum(attempt.waited for attempt in self.attempts)

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    @property
    def cost(self) -> float | None:
        return _sum_costs([attempt.cost for attempt in self.attempts])

    def count_unmatched_calls(self) -> Counter[str]:
        """Count by tool the calls of passed attempts that matched no stub."""
        return Counter(
            call["tool"]
            for attempt in self.attempts_with("passed")
            for call, result in attempt.calls
            if result.get("stubbed") and result["text"] in (NO_MATCH.error, NOT_RECORDED)
        )

    @property
    def reruns(self) -> list[Attempt]:
        return [attempt for fault in self.faults or () for attempt in fault.attempts]

    @property
    def cells(self) -> list[str]:
        """The variant's row in the summary table, with a cell for each of COLUMNS."""
        low, high = self.interval
        return [
            self.name,
            f"{self.passed}/{self.total} ({self.accuracy:.0%})" if self.total else "none",
            f"{low * 100:.0f}-{high:.0%}",
            f"{self.mean_steps:.1f}",
            f"{self.usage.total:,}",
            format_cost(self.cost),
            f"{self.seconds:.1f} s",
        ]

    def to_dict(self) -> Json:
        data: Json = {
            "name": self.name,
            "variant": self.label,
            "model": self.model,
            "accuracy": self.accuracy,
            "interval": self.interval,
            "passed": self.passed,
            "total": self.total,
            "errors": self.errors,
            "unfinished": self.unfinished,
            "flaky": [attempt.id for attempt in self.flaky],
            "mean_steps": round(self.mean_steps, 2),
            "usage": vars(self.usage),
            "cost": self.cost,
            "seconds": round(self.seconds, 3),
            "cases": list(map(_attempt_to_dict, self.attempts_with("passed", "failed", "error"))),
        }
        if self.faults is not None:
            data["faults"] = list(map(_fault_to_dict, self.faults))
        return data


def _fault_to_dict(fault: FaultScore) -> Json:
    return {
        "tool": fault.tool,
        "passed": fault.passed,
        "total": fault.total,
        "unscored": fault.unscored,
        "cost": _sum_costs([attempt.cost for attempt in fault.attempts]),
        "cases": list(map(_attempt_to_dict, fault.attempts)),
    }


def _attempt_to_dict(attempt: Attempt) -> Json:
    return {
        **attempt.model_dump(
            include={"id", "key", "repeat", "question", "status", "answer", "fault", "judge"}
        ),
        "passed": {"passed": True, "failed": False}.get(attempt.verdict),
    }


def _sum_costs(costs: list[float | None]) -> float | None:
    return reduce(add_costs, [0.0, *costs])


@dataclass(frozen=True)
class Change:
    """One question's pass rate on each side of a comparison."""

    attempt: Attempt  # The first attempt at the question.
    before: float
    after: float

    def __str__(self) -> str:
        question = " ".join(self.attempt.question[:200].split())
        return f"{self.attempt.id}: {question} ({self.before:.0%} to {self.after:.0%})"


@dataclass(frozen=True)
class Comparison:
    """Compares a variant with another variant or a baseline, on the questions that both sides scored."""

    name: str
    against: str
    pairs: list[Change]
    significance_level: float

    @classmethod
    def from_score(cls, score: Score, against: str, before: PassRates, comparison_count: int) -> "Comparison":
        """Compare a score with the pass rates in `before`.

        The significance level is divided by `comparison_count` (a Bonferroni correction), since one of
        several comparisons may look significant by chance.
        """
        pairs = [
            Change(score.by_question[key][0], before[key], rate)
            for key, rate in score.pass_rates.items()
            if key in before
        ]
        return cls(score.name, against, pairs, SIGNIFICANCE_LEVEL / comparison_count)

    @property
    def better(self) -> list[Change]:
        return [pair for pair in self.pairs if pair.after > pair.before]

    @property
    def worse(self) -> list[Change]:
        return [pair for pair in self.pairs if pair.after < pair.before]

    @property
    def difference(self) -> float:
        return fmean([pair.after - pair.before for pair in self.pairs] or [0])

    @cached_property
    def p_value(self) -> float:
        return paired_test([pair.after - pair.before for pair in self.pairs])

    def __str__(self) -> str:
        heading = f"{self.name} against {self.against}"
        if not self.pairs:
            return f"{heading}: no question was scored on both sides."
        if not (self.better or self.worse):
            return f"{heading}: the same on every question that both have ({len(self.pairs):,})."
        conclusion = "is more than chance" if self.p_value < self.significance_level else "may be chance"
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return (
            f"{heading}: {self.difference * 100:+.1f} points; better on {len(self.better):,} and worse on "
            f"{len(self.worse):,} of {len(self.pairs):,} questions. That {conclusion} ({p})."
        )

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "against": self.against,
            "questions": len(self.pairs),
            "difference": round(self.difference, 4),
            "better": [change.attempt.id for change in self.better],
            "worse": [change.attempt.id for change in self.worse],
            "p": self.p_value,
            "significant": self.p_value < self.significance_level,
        }


@dataclass
class Report:
    scores: list[Score]
    min_score: float
    max_worse: int = 0
    baseline: list[Comparison] = field(default_factory=list)

    @property
    def comparisons(self) -> list[Comparison]:
        """The comparison of each later variant with the first variant."""
        first, *others = self.scores
        return [Comparison.from_score(score, first.name, first.pass_rates, len(others)) for score in others]

    @property
    def judge_cost(self) -> float | None:
        attempts = [attempt for score in self.scores for attempt in (*score.attempts, *score.reruns)]
        return _sum_costs([attempt.judge.cost for attempt in attempts if attempt.judge])

    @property
    def notes(self) -> list[str]:
        """Facts that the summary table does not show."""
        notes = []
        for score in self.scores:
            if score.unfinished:
                notes.append(f"{score.name}: {score.unfinished} not finished, and not scored")
            if score.errors:
                notes.append(f"{score.name}: {score.errors} not scored, as a call or a check could not run")
            flaky = [str(attempt.id) for attempt in score.flaky]
            if flaky:
                notes.append(f"{score.name}: {len(flaky)} flaky ({', '.join(flaky)})")
            if unmatched := score.count_unmatched_calls():
                counts = ", ".join(f"{count} to {tool}" for tool, count in unmatched.items())
                notes.append(f"{score.name}: cases passed despite calls that had no stub ({counts})")
            if score.faults == []:
                notes.append(f"{score.name}: no fault was injected, as no case passed that used a tool")
            if rerun_cost := _sum_costs([attempt.cost for attempt in score.reruns]):
                notes.append(f"{score.name}: the reruns with faults cost {format_cost(rerun_cost)} more")
        if self.judge_cost:
            notes.append(f"The judge cost {format_cost(self.judge_cost)} more.")
        return notes

    @property
    def passed(self) -> bool:
        if any(len(comparison.worse) > self.max_worse for comparison in self.baseline):
            return False
        if any(score.errors or score.unfinished for score in self.scores):
            return False
        return all(score.accuracy >= self.min_score for score in self.scores)

    def to_dict(self) -> Json:
        return {
            "passed": self.passed,
            "min_score": self.min_score,
            "models": [score.to_dict() for score in self.scores],
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "baseline": [comparison.to_dict() for comparison in self.baseline],
            "judge_cost": self.judge_cost,
        }
