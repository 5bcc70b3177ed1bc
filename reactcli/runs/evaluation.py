"""Scores a batch against what its rows expect."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from xml.etree import ElementTree

from reactcli.core.errors import UsageError
from reactcli.core.events import Result
from reactcli.core.messages import Json, parse_json, to_json
from reactcli.runs.batch import Tally
from reactcli.runs.questions import Row
from reactcli.runs.records import plain_name
from reactcli.runs.scoring import contains

_COLUMNS = ("expect", "expect_regex", "expect_tools")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d{1,3}(?:\.\d{3})+|\d+),(\d+)(?![.,]?\d)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Expectation:
    texts: list[list[str]]  # each must be in the answer, in one of its readings
    pattern: re.Pattern[str] | None
    tools: list[str]

    @classmethod
    def of(cls, row: Row, source: str) -> "Expectation":
        where = f"{source}, {row.place}"
        texts, pattern, tools = row.get("expect"), row.get("expect_regex"), row.get("expect_tools")
        for name in set(map(plain_name, row.columns)) - set(_COLUMNS):
            for meant in get_close_matches(name, _COLUMNS[1:], n=1, cutoff=0.9):
                raise UsageError(f"{where}: the column {name!r} would be ignored. Did you mean {meant!r}?")
        try:
            expectation = cls(
                [_readings(text, row.has_decimal_commas) for text in _items(texts)],
                re.compile(str(pattern), re.IGNORECASE) if pattern else None,
                re.findall(r"[\w-]+", str(tools or "")),
            )
        except re.error as error:
            raise UsageError(f"{where}: expect_regex is not a regular expression ({error}).") from None
        if not (expectation.texts or expectation.pattern or expectation.tools):
            raise UsageError(f"{where} has no expect, expect_regex or expect_tools.")
        return expectation

    def fault(self, result: Result) -> str | None:
        if result.answer is None:
            return f"{result.status}: {result.error}"
        called = {call.tool for step in result.steps for call in step.calls if call.ok}
        missing = [
            texts[0] for texts in self.texts if not any(contains(result.answer, text) for text in texts)
        ]
        faults = [f"expected {text!r}" for text in missing]
        if self.pattern and not self.pattern.search(result.answer):
            faults.append(f"expected a match for {self.pattern.pattern!r}")
        faults += [f"expected a call to {tool}" for tool in self.tools if tool not in called]
        return "; ".join(faults) or None


def _items(expect: object) -> list[str]:
    if isinstance(expect, str) and re.match(r"\[\s*[^\s\]]", expect):  # a list in a cell
        with suppress(ValueError):
            expect = parse_json(expect)
    listed = expect if isinstance(expect, list) else [expect]
    return [_written(item) for item in listed if item not in (None, "")]


def _readings(text: str, has_decimal_commas: bool) -> list[str]:
    """Where semicolons part the cells, a spreadsheet writes 1234.5 as 1234,5 or 1.234,5."""
    pointed = _DECIMAL_COMMA.sub(lambda number: f"{number[1].replace('.', '')}.{number[2]}", text)
    return [text, pointed] if has_decimal_commas else [text]


def _written(value: object) -> str:
    if isinstance(value, float):
        return f"{Decimal(str(value)):f}"
    return value if isinstance(value, str) else to_json(value)


@dataclass(frozen=True)
class Case:
    row: Row
    answer: str | None
    fault: str | None
    steps: int
    seconds: float


@dataclass
class Score:
    """The results of one of the agents that are compared."""

    name: str  # its model, and what else sets it apart
    model: str
    cases: list[Case] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    seconds: float = 0.0
    unfinished: int = 0  # questions that the cost limit left without a verdict

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases if case.fault]

    @property
    def passed(self) -> int:
        return len(self.cases) - len(self.failures)

    @property
    def accuracy(self) -> float:
        if not self.cases:
            return float(not self.unfinished)  # a shard may be empty
        return self.passed / len(self.cases)

    @property
    def mean_steps(self) -> float:
        return sum(case.steps for case in self.cases) / max(len(self.cases), 1)

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "model": self.model,
            "accuracy": self.accuracy,
            "passed": self.passed,
            "total": len(self.cases),
            "unfinished": self.unfinished,
            "mean_steps": round(self.mean_steps, 2),
            "usage": vars(self.tally.usage),
            "cost": self.tally.cost,
            "seconds": round(self.seconds, 3),
            "cases": [
                {
                    "id": c.row.id,
                    "question": c.row.question,
                    "answer": c.answer,
                    "passed": not c.fault,
                    "fault": c.fault,
                }
                for c in self.cases
            ],
        }


def junit_xml(scores: Sequence[Score]) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
        return ElementTree.SubElement(
            parent, tag, {k: _NOT_XML.sub("\ufffd", str(v)) for k, v in attributes.items()}
        )

    root = ElementTree.Element("testsuites")
    for score in scores:
        errors = int(score.unfinished > 0)
        counts = {"tests": len(score.cases) + errors, "failures": len(score.failures), "errors": errors}
        suite = add(root, "testsuite", name=score.name, time=f"{score.seconds:.3f}", **counts)
        for case in score.cases:
            name = f"{case.row.id}: {case.row.question[:200]}"
            test = add(suite, "testcase", classname=score.name, name=name, time=f"{case.seconds:.3f}")
            if case.fault:
                add(test, "failure", message=case.fault).text = _NOT_XML.sub("\ufffd", case.answer or "")
        if score.unfinished:
            test = add(suite, "testcase", classname=score.name, name="the cost limit")
            add(test, "error", message=f"{score.unfinished} of the questions were not finished.")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
