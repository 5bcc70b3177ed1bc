"""The verdicts of an earlier eval, from its `--output` or its `--json` report."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.decoding import decode, read_file
from reactcli.core.errors import UsageError
from reactcli.runs.evaluation.attempts import read_attempts
from reactcli.runs.evaluation.cases import Case, Keys
from reactcli.runs.evaluation.scores import Comparison, Rates, Score, rates_of

MAX_BASELINE_BYTES = 1_000_000_000


@dataclass(frozen=True)
class _Verdict:
    variant: str
    key: str
    id: str
    passed: bool


class Baseline:
    """It is checked against today's variants and questions before any is asked."""

    def __init__(self, path: Path, cases: list[Case], labels: list[str]) -> None:
        self._path = path
        saved = _rates(_read(path), cases)
        self._rates: dict[str, Rates] = {}
        for name in labels:
            if len(saved) > 1 and name not in saved:
                raise UsageError(
                    f"{path} has several variants, and none is {name!r}: {', '.join(map(repr, saved))}. "
                    "Compare the same ones, or give a baseline that has only one."
                )
            self._rates[name] = saved.get(name, next(iter(saved.values()), {}))
            if cases and not self._rates[name]:
                raise UsageError(f"{path} has no verdict on any of these questions, so it is no baseline.")

    def compare(self, scores: list[Score]) -> list[Comparison]:
        return [Comparison.of(each, self._path.name, self._rates[each.label], len(scores)) for each in scores]


def _rates(verdicts: list[_Verdict], cases: list[Case]) -> dict[str, Rates]:
    """For each variant, by today's keys. A reworded question is found by the id that it was given."""
    keys, known = {case.key for case in cases}, {verdict.key for verdict in verdicts}
    named = [case for case in cases if case.row.id != case.row.number]  # a mere place says nothing
    reworded = {str(case.row.id): case.key for case in named if case.key not in known}
    by_variant: dict[str, list[tuple[str, bool]]] = {verdict.variant: [] for verdict in verdicts}
    for verdict in verdicts:
        if verdict.key in keys:
            by_variant[verdict.variant].append((verdict.key, verdict.passed))
        elif verdict.id in reworded:
            by_variant[verdict.variant].append((reworded[verdict.id], verdict.passed))
    return {name: rates_of(own) for name, own in by_variant.items()}


def _read(path: Path) -> list[_Verdict]:
    text = decode(read_file(path, MAX_BASELINE_BYTES), str(path)).lstrip()
    try:
        first, _ = json.JSONDecoder().raw_decode(text)
        return list(_in_output(text) if "eval" in first else _in_report(text))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path} is damaged, or is neither eval's --output nor its --json report.") from None


def _in_output(text: str) -> Iterator[_Verdict]:
    attempts, _ = read_attempts(text.encode().splitlines(keepends=True))
    for attempt in attempts.values():
        if attempt.is_settled and attempt.verdict in ("passed", "failed"):  # an outage sets no bar
            yield _Verdict(attempt.variant, attempt.key, str(attempt.id), attempt.verdict == "passed")


def _in_report(text: str) -> Iterator[_Verdict]:
    for score in json.loads(text)["models"]:
        keys = Keys()  # for a report of version 0.1, which has none
        for case in score["cases"]:
            key = case.get("key") or keys.next(case["question"])
            if isinstance(case["passed"], bool) and case.get("status") != "error":
                yield _Verdict(
                    str(score.get("variant") or score["model"]), str(key), str(case["id"]), case["passed"]
                )
