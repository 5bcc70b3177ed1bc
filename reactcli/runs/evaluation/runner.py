"""Runs an eval: asks each variant its unanswered questions, grades the answers, and calls the judge."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from reactcli.agent import Agent
from reactcli.core.errors import CostError, ReactError, Terminated, UsageError, unwrap_signals
from reactcli.core.events import Result
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.conversation import Conversation
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.batch import RunBatch, list_known_tools
from reactcli.runs.evaluation import faults
from reactcli.runs.evaluation.attempts import Attempt, AttemptId, AttemptsFile, split_rerun_key
from reactcli.runs.evaluation.cases import Case
from reactcli.runs.evaluation.grader import Grader, apply_judgement
from reactcli.runs.evaluation.judge import JUDGEMENT_SCHEMA, format_judge_question, parse_judgement
from reactcli.runs.evaluation.scorers import Scorer
from reactcli.runs.evaluation.scores import Score
from reactcli.runs.evaluation.variants import Variant, shorten_labels
from reactcli.runs.journals import RowJournals
from reactcli.runs.questions import Row


@dataclass
class _VariantInfo:
    """What the runner needs to know about a variant, whether it is live or only saved."""

    model: str
    repeats: int
    setup: dict[str, str] = field(default_factory=dict)  # Config digests. Empty if it is only rescored.


class EvalRunner:
    def __init__(
        self,
        cases: list[Case],
        scorers: list[Scorer],
        run_batch: RunBatch,
        mask: Mask,
        file: AttemptsFile | None,
        journals: RowJournals,
        injects_faults: bool,
    ) -> None:
        self._injects_faults = injects_faults
        self._cases = {case.key: case for case in cases}
        self._grader = Grader(scorers, mask)
        self._run_batch = run_batch
        self._mask = mask
        self._file = file
        self._journals = journals
        self._attempts: dict[AttemptId, Attempt] = file.attempts if file else {}
        self._variants: dict[str, _VariantInfo] = {}  # By label.

    @property
    def labels(self) -> list[str]:
        return list(self._variants)

    @property
    def models(self) -> list[str]:
        return [info.model for info in self._variants.values()]

    def add_variant(self, variant: Variant, schema: AnswerSchema | None, repeats: int) -> None:
        """Add a variant to the eval.

        Raises UsageError if the variant has changed since its answers were saved, because the stale
        answers would be scored as current ones.
        """
        setup = variant.agent.digest_config(schema)
        for saved in self._attempts.values():
            if not (self._file and saved.variant == variant.label and saved.is_settled):
                continue
            if self._injects_faults and saved.recorded_stubs is None and saved.successful_calls:
                raise UsageError(
                    f"{self._file.path} is from version 0.2, which did not keep the results that "
                    "--inject-faults needs. Name another --output."
                )
            changed = [part for part in setup if part in saved.setup and saved.setup[part] != setup[part]]
            if changed:
                raise UsageError(
                    f"{self._file.path} holds the answers of {variant.label} from before a change to its "
                    f"{' and '.join(changed)}. Name another --output, and this one as --baseline; "
                    "or score the old answers with --rescore."
                )
        self._variants[variant.label] = _VariantInfo(variant.agent.connect().model.name, repeats, setup)
        if cost_budget := variant.agent.get_context().cost_budget:
            cost_budget.spend(self._journals.read_previous_cost(self._list_attempt_ids(variant.label)))

    def add_saved_variants(self, repeats: int | None) -> None:
        """Add the variants that have answers in the output file, to be rescored but not run."""
        for saved in self._attempts.values():
            if saved.key in self._cases:
                info = self._variants.setdefault(saved.variant, _VariantInfo(model="", repeats=1))
                info.model = info.model or saved.model or ""
                info.repeats = repeats or max(info.repeats, saved.repeat)
        if not self._variants:
            raise UsageError("--rescore finds no answer to any of these questions in --output.")

    def _list_attempt_ids(self, *labels: str) -> list[AttemptId]:
        """Return the ids of all attempts planned for these variants, whether or not they have been made."""
        return [
            (label, key, repeat)
            for label in labels
            for key in self._cases
            for repeat in range(1, self._variants[label].repeats + 1)
        ]

    def _list_attempts(self, *labels: str) -> list[Attempt]:
        """Return the attempts that these variants have made so far."""
        return self._find_attempts(self._list_attempt_ids(*labels))

    def _list_rerun_ids(self, *labels: str) -> list[AttemptId]:
        return [item for attempt in self._list_attempts(*labels) for item in faults.list_rerun_ids(attempt)]

    def _find_attempts(self, attempt_ids: list[AttemptId]) -> list[Attempt]:
        return [self._attempts[attempt_id] for attempt_id in attempt_ids if attempt_id in self._attempts]

    def _list_unsettled(self, attempt_ids: list[AttemptId]) -> list[AttemptId]:
        settled = {attempt.attempt_id for attempt in self._find_attempts(attempt_ids) if attempt.is_settled}
        return [attempt_id for attempt_id in attempt_ids if attempt_id not in settled]

    def find_case_needing_judge(self, will_ask: bool) -> Case | None:
        """Return the first case whose rubric still needs a judgement, or None.

        `will_ask` says whether the unanswered questions are going to be run.
        """
        for attempt_id in self._list_attempt_ids(*self.labels):
            _, key, _ = attempt_id
            case = self._cases[key]
            if not case.expectation.rubric:
                continue
            saved = self._attempts.get(attempt_id)
            if saved and saved.is_settled:
                if self._grader.grade(saved.model_copy(), case, judge_model=None):
                    return case
            elif will_ask:
                return case
        return None

    def run(
        self, variants: list[Variant], schema: AnswerSchema | None, judge: Agent | None
    ) -> BaseException | None:
        """Run the eval, and return the error that stopped it early (a bad API key, Ctrl-C), or None.

        The answers that were paid for are graded even after such an error.
        """

        def run_variants() -> None:
            for variant in variants:
                with variant.agent:  # Closing the agent frees an embedded model's memory for the next one.
                    self._run_variant(variant, schema)

        def rerun_variants() -> None:
            for variant in variants:
                self._rerun_with_faults(variant, schema)

        error = _capture_error(run_variants)
        error = self._grade(self._list_attempts(*self.labels), judge, error)
        if self._injects_faults:
            error = error or _capture_error(rerun_variants)
            error = self._grade(self._find_attempts(self._list_rerun_ids(*self.labels)), judge, error)
        return error

    def _grade(
        self, attempts: list[Attempt], judge: Agent | None, error: BaseException | None
    ) -> BaseException | None:
        """Set the verdicts, and return the error that has stopped the eval. After one, nothing is judged."""
        judge_model = judge.connect().model.name if judge else None
        unjudged = []
        for attempt in attempts:
            rubric = self._grader.grade(attempt, self._cases[attempt.case_key], judge_model)
            if rubric:
                unjudged.append((attempt, rubric))
        if judge and unjudged and not error:
            error = _capture_error(lambda: self._run_judge(judge, unjudged))
        return error

    def _run_variant(self, variant: Variant, schema: AnswerSchema | None) -> None:
        pending = self._list_unsettled(self._list_attempt_ids(variant.label))
        # Sort by repeat, so that every question is asked once before any is repeated, in case the run stops.
        pending.sort(key=lambda attempt_id: attempt_id[2])
        rows = {(label, key, repeat): self._cases[key].row for label, key, repeat in pending}
        self._run_rows(variant, rows, schema, shorten_labels(self.labels)[variant.label])

    def _rerun_with_faults(self, variant: Variant, schema: AnswerSchema | None) -> None:
        spec = variant.agent.get_spec()
        context = variant.agent.get_context()
        rerun_ids = self._list_rerun_ids(variant.label)
        if context.cost_budget:
            context.cost_budget.spend(self._journals.read_previous_cost(rerun_ids))
        known = list_known_tools([variant.agent])
        rows = {}
        for label, key, repeat in self._list_unsettled(rerun_ids):
            case_key, tool = split_rerun_key(key)
            row = self._cases[case_key].row
            recorded = self._attempts[label, case_key, repeat].recorded_stubs or {}
            stubs = faults.build_rerun_stubs((spec.stubs or {}) | row.stubs, recorded, tool, known)
            rows[label, key, repeat] = replace(row, stubs=stubs)
        # The variant's own agent has been closed. A copy of its spec gets a new connection to the model.
        with Agent.from_spec(spec.model_copy(), context, share_from=variant.agent) as agent:
            name = f"{shorten_labels(self.labels)[variant.label]}, with faults"
            self._run_rows(replace(variant, agent=agent), rows, schema, name)

    def _run_rows(
        self, variant: Variant, rows_by_id: dict[AttemptId, Row], schema: AnswerSchema | None, name: str
    ) -> None:
        pending = list(rows_by_id)
        rows = [replace(row, number=number) for number, row in enumerate(rows_by_id.values())]
        known = list_known_tools([variant.agent])
        if rows:
            # Load the model before the clock starts, or the first variant would look slow.
            variant.agent.connect().model.load()
        setup = self._variants[variant.label].setup
        last_finished_at = time.monotonic()

        def on_finished(row: Row, result: Result, conversation: Conversation) -> None:
            nonlocal last_finished_at
            attempt = Attempt.from_result(pending[row.number], setup, row, result, conversation, self._mask)
            attempt.recorded_stubs = mask_json(faults.record_real_calls(conversation, known), self._mask)
            attempt.waited = round(time.monotonic() - last_finished_at, 4)
            last_finished_at = time.monotonic()
            self._save(attempt)
            self._journals.mark_written(attempt.attempt_id, attempt.is_settled)

        def find_journal(number: int) -> Path | None:
            return self._journals.journal_path(pending[number])

        self._run_batch(variant.agent, name, rows, len(rows), schema, on_finished, find_journal)

    def _save(self, attempt: Attempt) -> None:
        self._attempts[attempt.attempt_id] = attempt
        if self._file:
            self._file.add(attempt)

    def _run_judge(self, judge: Agent, unjudged: list[tuple[Attempt, str]]) -> None:
        rows = [
            Row(number, "", f"{attempt.id}'s judge", format_judge_question(attempt, rubric), {})
            for number, (attempt, rubric) in enumerate(unjudged)
        ]

        def on_finished(row: Row, result: Result, _conversation: Conversation) -> None:
            attempt, rubric = unjudged[row.number]
            if result.answer is not None:
                attempt.judge = parse_judgement(result, rubric)
                attempt.judge.reason = self._mask(attempt.judge.reason)
                apply_judgement(attempt)
            elif not isinstance(result.failure, CostError):
                attempt.verdict = "error"
                attempt.fault = f"the judge failed: {result.error}"
            self._save(attempt)

        self._run_batch(judge, "judge", rows, len(rows), JUDGEMENT_SCHEMA, on_finished, lambda number: None)

    def build_scores(self) -> list[Score]:
        names = shorten_labels(self.labels)
        return [
            Score(
                label,
                names[label],
                info.model,
                self._list_attempts(label),
                len(self._cases) * info.repeats,
                self._build_fault_scores(label) if self._injects_faults else None,
            )
            for label, info in self._variants.items()
        ]

    def _build_fault_scores(self, label: str) -> list[faults.FaultScore]:
        ids_by_tool: dict[str, list[AttemptId]] = {}
        for _, key, repeat in self._list_rerun_ids(label):
            _, tool = split_rerun_key(key)
            ids_by_tool.setdefault(tool, []).append((label, key, repeat))
        return [
            faults.FaultScore(tool, self._find_attempts(ids), len(ids)) for tool, ids in ids_by_tool.items()
        ]


def _capture_error(action: Callable[[], None]) -> BaseException | None:
    """Call `action`, and return the reactcli error or interruption that stopped it, or None."""
    try:
        with unwrap_signals():
            action()
    except (ReactError, KeyboardInterrupt, Terminated) as error:
        return error
    return None
