"""The scores of an eval and the comparisons between them, which every form of report shows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from statistics import fmean

from reactcli.core.messages import Json, Usage
from reactcli.core.prices import add_costs, show_cost
from reactcli.runs.evaluation import chance
from reactcli.runs.evaluation.attempts import Attempt

COLUMNS = ("Model", "Accuracy", "Interval", "Steps", "Tokens", "Cost", "Time")

Rates = dict[str, float]  # by a question's key, the share of its scored attempts that passed


def rates_of(verdicts: Iterable[tuple[str, bool]]) -> Rates:
    passes: dict[str, list[bool]] = {}
    for key, passed in verdicts:
        passes.setdefault(key, []).append(passed)
    return {key: fmean(each) for key, each in passes.items()}


@dataclass
class Score:
    """The results of one variant."""

    label: str
    name: str  # its model, and what else sets it apart
    model: str
    attempts: list[Attempt]  # in the questions' order
    asked_for: int  # questions times repeats

    def having(self, *verdicts: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.verdict in verdicts]

    @cached_property
    def by_question(self) -> dict[str, list[Attempt]]:
        grouped: dict[str, list[Attempt]] = {}
        for attempt in self.attempts:
            grouped.setdefault(attempt.key, []).append(attempt)
        return grouped

    @cached_property
    def rates(self) -> Rates:
        return rates_of((each.key, each.verdict == "passed") for each in self.having("passed", "failed"))

    @property
    def passed(self) -> int:
        return len(self.having("passed"))

    @property
    def total(self) -> int:
        return len(self.having("passed", "failed"))

    @property
    def errors(self) -> int:
        return len(self.having("error"))

    @property
    def unfinished(self) -> int:
        return self.asked_for - self.total - self.errors

    @property
    def accuracy(self) -> float:
        if not self.total:
            return float(not self.asked_for)  # a shard may be empty
        return self.passed / self.total

    @property
    def interval(self) -> tuple[float, float]:
        return chance.interval(self.accuracy, len(self.rates))

    @property
    def flaky(self) -> list[Attempt]:
        """The first attempt at each question that both passed and failed."""
        return [self.by_question[key][0] for key, rate in self.rates.items() if 0 < rate < 1]

    @property
    def mean_steps(self) -> float:
        return fmean([len(attempt.steps) for attempt in self.having("passed", "failed", "error")] or [0])

    @property
    def seconds(self) -> float:
        return sum(attempt.waited for attempt in self.attempts)

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    @property
    def cost(self) -> float | None:
        return _sum([attempt.cost for attempt in self.attempts])

    @property
    def cells(self) -> list[str]:
        """Under COLUMNS."""
        low, high = self.interval
        return [
            self.name,
            f"{self.passed}/{self.total} ({self.accuracy:.0%})" if self.total else "none",
            f"{low * 100:.0f}-{high:.0%}",
            f"{self.mean_steps:.1f}",
            f"{self.usage.total:,}",
            show_cost(self.cost),
            f"{self.seconds:.1f} s",
        ]

    def to_dict(self) -> Json:
        return {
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
            "cases": list(map(_case, self.having("passed", "failed", "error"))),
        }


def _case(attempt: Attempt) -> Json:
    return {
        **attempt.model_dump(
            include={"id", "key", "repeat", "question", "status", "answer", "fault", "judge"}
        ),
        "passed": {"passed": True, "failed": False}.get(attempt.verdict),
    }


def _sum(costs: list[float | None]) -> float | None:
    return reduce(add_costs, [0.0, *costs])


@dataclass(frozen=True)
class Change:
    """A question that passed more often, or less often, than on the other side."""

    attempt: Attempt  # the first
    before: float
    after: float

    def __str__(self) -> str:
        question = " ".join(self.attempt.question[:200].split())
        return f"{self.attempt.id}: {question} ({self.before:.0%} to {self.after:.0%})"


@dataclass(frozen=True)
class Comparison:
    """A variant against another, or against a baseline, on the questions that both have scored."""

    name: str
    against: str
    pairs: list[Change]
    level: float

    @classmethod
    def of(cls, score: Score, against: str, before: Rates, among: int) -> "Comparison":
        """The more comparisons it is `among`, the more it must show, since one may look real by chance."""
        pairs = [
            Change(score.by_question[key][0], before[key], rate)
            for key, rate in score.rates.items()
            if key in before
        ]
        return cls(score.name, against, pairs, chance.LEVEL / among)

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
    def p(self) -> float:
        return chance.paired_test([pair.after - pair.before for pair in self.pairs])

    def __str__(self) -> str:
        heading = f"{self.name} against {self.against}"
        if not self.pairs:
            return f"{heading}: no question was scored on both sides."
        if not (self.better or self.worse):
            return f"{heading}: the same on every question that both have ({len(self.pairs):,})."
        judgement = "is more than chance" if self.p < self.level else "may be chance"
        p = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.2g}"
        return (
            f"{heading}: {self.difference * 100:+.1f} points; better on {len(self.better):,} and worse on "
            f"{len(self.worse):,} of {len(self.pairs):,} questions. That {judgement} ({p})."
        )

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "against": self.against,
            "questions": len(self.pairs),
            "difference": round(self.difference, 4),
            "better": [change.attempt.id for change in self.better],
            "worse": [change.attempt.id for change in self.worse],
            "p": self.p,
            "significant": self.p < self.level,
        }


@dataclass
class Report:
    scores: list[Score]
    min_score: float
    max_worse: int = 0
    baseline: list[Comparison] = field(default_factory=list)

    @property
    def comparisons(self) -> list[Comparison]:
        """Of each variant with the first."""
        first, *others = self.scores
        return [Comparison.of(score, first.name, first.rates, len(others)) for score in others]

    @property
    def judge_cost(self) -> float | None:
        return _sum([each.judge.cost for score in self.scores for each in score.attempts if each.judge])

    @property
    def remarks(self) -> list[str]:
        """What the table leaves out."""
        remarks = []
        for score in self.scores:
            if score.unfinished:
                remarks.append(f"{score.name}: {score.unfinished} not finished, and not scored")
            if score.errors:
                remarks.append(f"{score.name}: {score.errors} not scored, as a call or a check could not run")
            if flaky := [str(attempt.id) for attempt in score.flaky]:
                remarks.append(f"{score.name}: {len(flaky)} flaky ({', '.join(flaky)})")
        if self.judge_cost:
            remarks.append(f"The judge cost {show_cost(self.judge_cost)} more.")
        return remarks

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
