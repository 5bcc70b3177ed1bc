"""One eval: asks each variant what it has not answered yet, grades the answers, and has the judge rule."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from reactcli.agent import Agent
from reactcli.core.errors import CostError, ReactError, Terminated, UsageError, signals_unwrapped
from reactcli.core.events import Event, Result
from reactcli.guard.secrets import Mask
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.batch import Asker
from reactcli.runs.evaluation import judging
from reactcli.runs.evaluation.attempts import Attempt, AttemptsFile, Place
from reactcli.runs.evaluation.cases import Case
from reactcli.runs.evaluation.grading import Grader, heed_ruling
from reactcli.runs.evaluation.scorers import Scorer
from reactcli.runs.evaluation.scores import Score
from reactcli.runs.evaluation.variants import Variant, short_names
from reactcli.runs.journals import RowJournals
from reactcli.runs.questions import Row


@dataclass
class _Entry:
    """A variant's part in this run."""

    model: str
    repeats: int
    setup: dict[str, str] = field(default_factory=dict)  # of one that is to be asked


class Trial:
    def __init__(
        self,
        cases: list[Case],
        scorers: list[Scorer],
        ask: Asker,
        mask: Mask,
        file: AttemptsFile | None,
        journals: RowJournals,
    ) -> None:
        self._cases = {case.key: case for case in cases}
        self._grader = Grader(scorers, mask)
        self._ask, self._mask, self._file, self._journals = ask, mask, file, journals
        self._attempts: dict[Place, Attempt] = file.attempts if file else {}
        self._entries: dict[str, _Entry] = {}  # by label

    @property
    def labels(self) -> list[str]:
        return list(self._entries)

    @property
    def models(self) -> list[str]:
        return [entry.model for entry in self._entries.values()]

    def enter(self, variant: Variant, schema: AnswerSchema | None, repeats: int) -> None:
        """Refuses a variant that has changed since its answers were saved, as they would pass for today's."""
        setup, session = variant.setup(schema), variant.agent.session()
        for saved in self._attempts.values():
            changed = [part for part in setup if saved.setup.get(part, setup[part]) != setup[part]]
            if self._file and saved.variant == variant.label and saved.is_settled and changed:
                raise UsageError(
                    f"{self._file.path} holds the answers of {variant.label} from before a change to its "
                    f"{' and '.join(changed)}. Name another --output, and this one as --baseline; "
                    "or score the old answers with --rescore."
                )
        self._entries[variant.label] = _Entry(session.connect().model.name, repeats, setup)
        if session.context.purse:
            session.context.purse.spend(self._journals.spent_earlier(self._places(variant.label)))

    def enter_saved(self, repeats: int | None) -> None:
        """Take on the variants that the file has answers of, and ask nothing."""
        for saved in self._attempts.values():
            if saved.key in self._cases:
                entry = self._entries.setdefault(saved.variant, _Entry("", 1))
                entry.model = entry.model or saved.model or ""
                entry.repeats = repeats or max(entry.repeats, saved.repeat)
        if not self._entries:
            raise UsageError("--rescore finds no answer to any of these questions in --output.")

    def _places(self, *labels: str) -> list[Place]:
        return [
            (label, key, repeat)
            for label in labels
            for key in self._cases
            for repeat in range(1, self._entries[label].repeats + 1)
        ]

    def _made_by(self, *labels: str) -> list[Attempt]:
        return [self._attempts[place] for place in self._places(*labels) if place in self._attempts]

    def needs_judge(self, will_ask: bool) -> Case | None:
        """The first question whose rubric is still to be ruled on."""
        for place in self._places(*self.labels):
            case, saved = self._cases[place[1]], self._attempts.get(place)
            if not case.expectation.rubric:
                continue
            if saved and saved.is_settled:
                if self._grader.grade(saved.model_copy(), case, judge=None):
                    return case
            elif will_ask:
                return case
        return None

    def run(
        self, variants: list[Variant], schema: AnswerSchema | None, judge: Agent | None
    ) -> BaseException | None:
        """Gives what cut it short, such as a bad key or Ctrl-C. What was paid for is graded even so."""

        def answer_all() -> None:
            for variant in variants:
                with variant.agent:  # closed, so that an embedded model's memory is free for the next
                    self._answer(variant, schema)

        stop = _stop_of(answer_all)
        model = judge.session().connect().model.name if judge else None
        unjudged = [
            (attempt, rubric)
            for attempt in self._made_by(*self.labels)
            if (rubric := self._grader.grade(attempt, self._cases[attempt.key], model))
        ]
        if judge and unjudged and not stop:
            stop = _stop_of(lambda: self._put_to(judge, unjudged))
        return stop

    def _answer(self, variant: Variant, schema: AnswerSchema | None) -> None:
        settled = {attempt.place for attempt in self._made_by(variant.label) if attempt.is_settled}
        places = [place for place in self._places(variant.label) if place not in settled]
        places.sort(key=lambda place: place[2])  # so that a run that stops has seen every question
        rows = [replace(self._cases[key].row, number=number) for number, (_, key, _) in enumerate(places)]
        if rows:
            variant.agent.session().connect().model.load()  # not in its time, or the first would look slow
        setup, last = self._entries[variant.label].setup, time.monotonic()

        def finished(row: Row, result: Result, trace: Iterable[Event]) -> None:
            nonlocal last
            attempt = Attempt.of(places[row.number], setup, row, result, trace, self._mask)
            attempt.waited, last = round(time.monotonic() - last, 4), time.monotonic()
            self._keep(attempt)
            self._journals.note(attempt.place, attempt.is_settled)

        name = short_names(self.labels)[variant.label]
        self._ask(
            variant.agent,
            name,
            rows,
            len(rows),
            schema,
            finished,
            lambda n: self._journals.file_of(places[n]),
        )

    def _keep(self, attempt: Attempt) -> None:
        self._attempts[attempt.place] = attempt
        if self._file:
            self._file.add(attempt)

    def _put_to(self, judge: Agent, unjudged: list[tuple[Attempt, str]]) -> None:
        rows = [
            Row(number, "", f"{attempt.id}'s judge", judging.brief(attempt, rubric), {})
            for number, (attempt, rubric) in enumerate(unjudged)
        ]

        def finished(row: Row, result: Result, _trace: Iterable[Event]) -> None:
            attempt, rubric = unjudged[row.number]
            if result.answer is not None:
                attempt.judge = judging.ruling_in(result, rubric)
                attempt.judge.reason = self._mask(attempt.judge.reason)
                heed_ruling(attempt)
            elif not isinstance(result.failure, CostError):
                attempt.verdict, attempt.fault = "error", f"the judge failed: {result.error}"
            self._keep(attempt)

        self._ask(judge, "judge", rows, len(rows), judging.RULING, finished, lambda number: None)

    def scores(self) -> list[Score]:
        names = short_names(self.labels)
        return [
            Score(label, names[label], entry.model, self._made_by(label), len(self._cases) * entry.repeats)
            for label, entry in self._entries.items()
        ]


def _stop_of(work: Callable[[], None]) -> BaseException | None:
    """Do the work, and give what cut it short, if anything did."""
    try:
        with signals_unwrapped():
            work()
    except (ReactError, KeyboardInterrupt, Terminated) as error:
        return error
    return None
