"""The verdicts of an earlier eval, read from its `--output` file or its `--json` report."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.text_encoding import decode, read_file
from reactcli.runs.evaluation.attempts import read_attempts
from reactcli.runs.evaluation.cases import Case, CaseKeyGenerator
from reactcli.runs.evaluation.scores import Comparison, PassRates, Score, compute_pass_rates

MAX_BASELINE_BYTES = 1_000_000_000


@dataclass(frozen=True)
class _SavedVerdict:
    variant: str
    key: str
    id: str
    passed: bool


class Baseline:
    """An earlier eval's pass rates. They are matched to the current variants and cases before any is run."""

    def __init__(self, path: Path, cases: list[Case], labels: list[str]) -> None:
        self._path = path
        saved = _compute_rates_by_variant(_read_verdicts(path), cases)
        self._pass_rates: dict[str, PassRates] = {}
        for label in labels:
            if len(saved) > 1 and label not in saved:
                raise UsageError(
                    f"{path} has several variants, and none is {label!r}: {', '.join(map(repr, saved))}. "
                    "Compare the same variants, or use a baseline that has only one."
                )
            # A baseline with a single variant applies to every current variant.
            self._pass_rates[label] = saved.get(label, next(iter(saved.values()), {}))
            if cases and not self._pass_rates[label]:
                raise UsageError(
                    f"{path} has no verdict on any of these questions, so it cannot be a baseline."
                )

    def compare(self, scores: list[Score]) -> list[Comparison]:
        return [
            Comparison.from_score(score, self._path.name, self._pass_rates[score.label], len(scores))
            for score in scores
        ]


def _compute_rates_by_variant(verdicts: list[_SavedVerdict], cases: list[Case]) -> dict[str, PassRates]:
    """Return each saved variant's pass rates, under the keys of the current cases.

    A reworded question has a new key, so it is matched by the id in its row.
    """
    current_keys = {case.key for case in cases}
    saved_keys = {verdict.key for verdict in verdicts}
    # A default id is only the row's position, which does not identify a question.
    cases_with_id = [case for case in cases if case.row.id != case.row.number]
    reworded_keys = {str(case.row.id): case.key for case in cases_with_id if case.key not in saved_keys}
    by_variant: dict[str, list[tuple[str, bool]]] = {verdict.variant: [] for verdict in verdicts}
    for verdict in verdicts:
        if verdict.key in current_keys:
            by_variant[verdict.variant].append((verdict.key, verdict.passed))
        elif verdict.id in reworded_keys:
            by_variant[verdict.variant].append((reworded_keys[verdict.id], verdict.passed))
    return {label: compute_pass_rates(outcomes) for label, outcomes in by_variant.items()}


def _read_verdicts(path: Path) -> list[_SavedVerdict]:
    text = decode(read_file(path, MAX_BASELINE_BYTES), str(path)).lstrip()
    try:
        first_object, _ = json.JSONDecoder().raw_decode(text)
        return list(_parse_output(text) if "eval" in first_object else _parse_report(text))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path} is damaged, or is neither eval's --output nor its --json report.") from None


def _parse_output(text: str) -> Iterator[_SavedVerdict]:
    attempts, _ = read_attempts(text.encode().splitlines(keepends=True))
    for attempt in attempts.values():
        # A failure caused by a provider outage must not lower the baseline.
        if attempt.is_settled and not attempt.failing_tool and attempt.verdict in ("passed", "failed"):
            yield _SavedVerdict(attempt.variant, attempt.key, str(attempt.id), attempt.verdict == "passed")


def _parse_report(text: str) -> Iterator[_SavedVerdict]:
    for score in json.loads(text)["models"]:
        key_generator = CaseKeyGenerator()  # A report from version 0.1 has no case keys.
        for case in score["cases"]:
            key = case.get("key") or key_generator.next_key(case["question"])
            if isinstance(case["passed"], bool) and case.get("status") != "error":
                variant = score.get("variant") or score["model"]
                yield _SavedVerdict(str(variant), str(key), str(case["id"]), case["passed"])
