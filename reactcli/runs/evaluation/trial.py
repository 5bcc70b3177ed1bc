"""One eval: asks each variant what it has not answered yet, scores the answers, and has the judge rule."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from reactcli.agent import Agent
from reactcli.core.errors import CostError, UsageError
from reactcli.core.events import Event, Result
from reactcli.guard.secrets import Mask, masked
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.batch import Asker
from reactcli.runs.evaluation import judging
from reactcli.runs.evaluation.attempts import Attempt, AttemptsFile, Place, Verdict
from reactcli.runs.evaluation.cases import Case
from reactcli.runs.evaluation.scorers import Scorer, ScoringError
from reactcli.runs.evaluation.scores import Score
from reactcli.runs.evaluation.variants import Variant
from reactcli.runs.journals import RowJournals
from reactcli.runs.questions import Row


@dataclass
class _Entry:
    """A variant's part in this run."""

    model: str
    repeats: int
    seconds: float = 0.0


class Trial:
    def __init__(
        self, cases: list[Case], scorers: list[Scorer], file: AttemptsFile | None, ask: Asker, mask: Mask
    ) -> None:
        self._cases = {case.key: case for case in cases}
        self._scorers, self._file, self._ask, self._mask = scorers, file, ask, mask
        self._attempts: dict[Place, Attempt] = file.attempts if file else {}
        self._entries: dict[str, _Entry] = {}

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def enter(self, variant: Variant, schema: AnswerSchema | None, repeats: int) -> None:
        """Refuses a variant that has changed since its answers were saved, as they would pass for today's."""
        setup = variant.setup(schema)
        for saved in self._attempts.values():
            changed = [part for part in setup if saved.setup.get(part, setup[part]) != setup[part]]
            if self._file and saved.variant == variant.name and changed:
                raise UsageError(
                    f"{self._file.path} holds the answers of {variant.name} from before a change to its "
                    f"{' and '.join(changed)}. Name another --output, and this one as --baseline; "
                    "or score the old answers with --rescore."
                )
        self._entries[variant.name] = _Entry(variant.agent.session().connect().model.name, repeats)
        self._count_earlier_time(variant.name)

    def enter_saved(self, repeats: int | None) -> None:
        """Take on the variants that the file has answers of, and ask nothing."""
        for saved in self._attempts.values():
            if saved.key in self._cases:
                entry = self._entries.setdefault(saved.variant, _Entry(saved.model or "", 1))
                entry.repeats = repeats or max(entry.repeats, saved.repeat)
        if not self._entries:
            raise UsageError("--rescore finds no answer to any of these questions in --output.")
        for name in self._entries:
            self._count_earlier_time(name)

    def _count_earlier_time(self, name: str) -> None:
        self._entries[name].seconds = sum(attempt.seconds for attempt in self._made_by(name))

    def _places(self, name: str) -> list[Place]:
        repeats = range(1, self._entries[name].repeats + 1)
        return [(name, key, repeat) for key in self._cases for repeat in repeats]

    def _made_by(self, name: str) -> list[Attempt]:
        return [self._attempts[place] for place in self._places(name) if place in self._attempts]

    def ask(self, variant: Variant, schema: AnswerSchema | None, journals: RowJournals) -> None:
        settled = {attempt.place for attempt in self._made_by(variant.name) if attempt.is_settled}
        places = [place for place in self._places(variant.name) if place not in settled]
        places.sort(key=lambda place: place[2])  # so that a run that stops has seen every question
        rows = [replace(self._cases[key].row, number=number) for number, (_, key, _) in enumerate(places)]
        setup, started = variant.setup(schema), time.monotonic()

        def finished(row: Row, result: Result, trace: Iterable[Event]) -> None:
            attempt = Attempt.of(places[row.number], setup, row, result, trace, self._mask)
            self._keep(attempt)
            journals.note(attempt.place, attempt.is_settled)

        self._ask(
            variant.agent,
            variant.name,
            rows,
            len(rows),
            schema,
            finished,
            lambda number: journals.file_of(places[number]),
        )
        self._entries[variant.name].seconds += time.monotonic() - started

    def _keep(self, attempt: Attempt) -> None:
        self._attempts[attempt.place] = attempt
        if self._file:
            self._file.add(attempt)

    def grade(self, judge: Agent | None) -> None:
        """Give each attempt its verdict. The judge sees only answers that are right in every other way."""
        model = judge.session().connect().model.name if judge else None
        unjudged = []
        for attempt in (each for name in self._entries for each in self._made_by(name)):
            ruling = attempt.judge
            if ruling and (ruling.rubric != self._rubric(attempt) or model not in (None, ruling.model)):
                attempt.judge = None
            attempt.verdict, attempt.fault = self._checked(attempt)
            if attempt.verdict == "passed" and self._rubric(attempt):
                _heed_judge(attempt)
                if not attempt.judge:
                    unjudged.append(attempt)
        if judge and unjudged:
            self._put_to(judge, unjudged)

    def needs_judge(self, will_ask: bool) -> Case | None:
        """The first question whose rubric is still to be ruled on."""
        for place in (place for name in self._entries for place in self._places(name)):
            case, saved = self._cases[place[1]], self._attempts.get(place)
            if not case.expectation.rubric:
                continue
            if not (saved and saved.is_settled):
                if will_ask:
                    return case
                continue
            is_ruled = saved.judge and saved.judge.rubric == self._rubric(saved)
            if not is_ruled and self._checked(saved)[0] == "passed":
                return case
        return None

    def _rubric(self, attempt: Attempt) -> str:
        return self._mask(self._cases[attempt.key].expectation.rubric)

    def _checked(self, attempt: Attempt) -> tuple[Verdict, str | None]:
        """The verdict and the fault, leaving the rubric aside."""
        case = self._cases[attempt.key]
        attempt.id, attempt.input = masked(case.row.id, self._mask), masked(case.row.columns, self._mask)
        if attempt.ran_out_of_money:
            return "unfinished", attempt.error
        fault = case.expectation.fault(attempt)
        try:
            for scorer in self._scorers:
                fault = fault or scorer.fault(attempt)
        except ScoringError as error:
            return "error", self._mask(str(error))
        if fault:
            return "failed", self._mask(fault)
        return "passed", None

    def _put_to(self, judge: Agent, attempts: list[Attempt]) -> None:
        rows = [
            Row(number, "", f"{each.id}'s judge", judging.brief(each, self._rubric(each)), {})
            for number, each in enumerate(attempts)
        ]

        def finished(row: Row, result: Result, _trace: Iterable[Event]) -> None:
            attempt = attempts[row.number]
            if result.answer is not None:
                attempt.judge = judging.ruling_in(result, self._rubric(attempt))
                attempt.judge.reason = self._mask(attempt.judge.reason)
                _heed_judge(attempt)
            elif not isinstance(result.failure, CostError):
                attempt.verdict, attempt.fault = "error", f"the judge failed: {result.error}"
            self._keep(attempt)

        self._ask(judge, "judge", rows, len(rows), judging.RULING, finished, lambda number: None)

    def scores(self) -> list[Score]:
        return [
            Score(name, entry.model, self._made_by(name), len(self._cases) * entry.repeats, entry.seconds)
            for name, entry in self._entries.items()
        ]


def _heed_judge(attempt: Attempt) -> None:
    if attempt.judge is None:
        attempt.verdict, attempt.fault = "unfinished", "the judge has not ruled"
    elif attempt.judge.passed:
        attempt.verdict, attempt.fault = "passed", None
    else:
        attempt.verdict, attempt.fault = "failed", f"the judge says: {attempt.judge.reason}"
