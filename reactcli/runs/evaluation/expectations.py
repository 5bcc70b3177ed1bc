"""What a row's `expect` columns ask of an answer."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache

from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, as_written, to_json
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.matching import contains, fits
from reactcli.runs.evaluation.patterns import Pattern
from reactcli.runs.numbers import number_text, parse_json_keeping_zeros
from reactcli.runs.questions import Row, as_cell
from reactcli.runs.records import plain_name

_COLUMNS = ("expect", "expect_not", "expect_regex", "expect_tools", "expect_args", "expect_judge")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d{1,3}(?:\.\d{3})+|\d+),(\d+)(?![.,]?\d)")
_ARGS_FORM = 'JSON such as {"get_price": {"item": "tea"}}'

Readings = list[str]  # of one text


@dataclass(frozen=True)
class Expectation:
    texts: list[Readings] = field(default_factory=list)
    unwanted: list[Readings] = field(default_factory=list)
    pattern: Pattern | None = None
    calls: list[tuple[str, Json]] = field(default_factory=list)  # a tool, and some of its arguments
    rubric: str = ""

    @classmethod
    def of(cls, row: Row, source: str) -> "Expectation":
        try:
            _check_names(row)
            return cls(
                [_readings(text, row.has_decimal_commas) for text in _items(row.get("expect"))],
                [_readings(text, row.has_decimal_commas) for text in _items(row.get("expect_not"))],
                _pattern(row.get("expect_regex")),
                [*_tools(row.get("expect_tools")), *_calls(row.get("expect_args"))],
                as_cell(row.get("expect_judge")).strip(),
            )
        except UsageError as error:
            raise UsageError(f"{source}, {row.place}: {error}") from None

    def fault(self, attempt: Attempt) -> str | None:
        """What is wrong with the answer, leaving the rubric aside. Raises ScoringError."""
        answer = attempt.answer
        if answer is None:
            return f"{attempt.status}: {attempt.error}"
        faults = [f"expected {text[0]!r}" for text in self.texts if not _holds(answer, text)]
        faults += [f"did not expect {text[0]!r}" for text in self.unwanted if _holds(answer, text)]
        if self.pattern and not self.pattern.is_in(answer):
            faults.append(f"expected a match for {self.pattern.text!r}")
        for tool, wanted in self.calls:
            made = [arguments for name, arguments in attempt.good_calls if name == tool]
            if not made:
                faults.append(f"expected a call to {tool}")
            elif not any(fits(arguments, wanted) for arguments in made):
                faults.append(
                    f"expected a call to {tool} with {to_json(wanted)}, not {to_json(made[-1]):.200}"
                )
        return "; ".join(dict.fromkeys(faults)) or None


def _holds(answer: str, text: Readings) -> bool:
    return any(contains(answer, reading) for reading in text)


def _check_names(row: Row) -> None:
    """An expectation that was ignored would let wrong answers pass."""
    seen = set()
    for name in row.columns:
        plain = plain_name(name)
        if plain in seen:
            raise UsageError(f"Two columns are named {plain!r}. Keep one.")
        if plain in _COLUMNS:
            seen.add(plain)
        elif _looks_like_expectation(name):
            raise UsageError(
                f"The column {name!r} is no expectation that eval knows. {_advice(plain)} "
                "Rename a column of your own, and use --scorer for a check of your own."
            )


def _advice(name: str) -> str:
    if meant := get_close_matches(name, _COLUMNS, n=1, cutoff=0.85):
        return f"Did you mean {meant[0]!r}?"
    return f"It knows {', '.join(_COLUMNS)}."


@cache
def _looks_like_expectation(name: str) -> bool:
    plain = plain_name(name)
    is_camel_case = re.match(r"\s*[eE]xpect[A-Z]", name)
    if is_camel_case or re.match(r"expect[\W_]", plain):
        return True
    return bool(get_close_matches(plain, _COLUMNS, n=1, cutoff=0.9))


def _pattern(cell: object) -> Pattern | None:
    if cell in (None, "", []):
        return None
    return Pattern.of(number_text(cell) if isinstance(cell, float) else str(cell))


def _tools(cell: object) -> list[tuple[str, Json]]:
    text = str(cell or "")
    if "=" in text or ":" in text.partition("{")[2]:
        raise UsageError(f"expect_tools takes names. Arguments go in expect_args, as {_ARGS_FORM}.")
    return [(name, {}) for name in re.findall(r"[\w-]+", text)]


def _calls(cell: object) -> list[tuple[str, Json]]:
    """A tool that is to be called several times has a list."""
    if not (text := as_cell(cell).strip()):
        return []
    try:
        tools = cell if isinstance(cell, dict) else parse_json_keeping_zeros(text)
    except ValueError as error:
        raise UsageError(f"expect_args must be {_ARGS_FORM} ({error}).") from None
    if not isinstance(tools, dict):
        raise UsageError(f"expect_args must be {_ARGS_FORM}.")
    calls = []
    for tool, wanted in tools.items():
        for arguments in wanted if isinstance(wanted, list) and wanted else [wanted]:
            if not isinstance(arguments, dict):
                raise UsageError(f"expect_args must name the tool and then its arguments, as {_ARGS_FORM}.")
            calls.append((tool, arguments))
    return calls


def _items(expect: object) -> list[str]:
    if isinstance(expect, str) and re.match(r"\[\s*[^\s\]]", expect):  # a list in a cell
        with suppress(ValueError):
            expect = parse_json_keeping_zeros(expect)
    listed = expect if isinstance(expect, list) else [expect]
    return [_written(item) for item in listed if item not in (None, "")]


def _readings(text: str, has_decimal_commas: bool) -> Readings:
    """Where semicolons part the cells, a spreadsheet writes 1234.5 as 1234,5 or 1.234,5."""
    pointed = _DECIMAL_COMMA.sub(lambda number: f"{number[1].replace('.', '')}.{number[2]}", text)
    return [text, pointed] if has_decimal_commas else [text]


def _written(value: object) -> str:
    if isinstance(value, float):
        return number_text(value)
    return as_written(value)
