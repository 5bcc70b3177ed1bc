"""Parses a row's `expect` columns, and checks an attempt against them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache

from reactcli.core.argument_matching import argument_matches
from reactcli.core.errors import UsageError
from reactcli.core.json_numbers import format_number, parse_json_keeping_zeros
from reactcli.core.messages import ATTACHMENT_TOOL, TOOL_NAME_PATTERN, Json, to_json, to_text
from reactcli.core.stubs import ANY_TOOL, NO_MATCH
from reactcli.runs.evaluation.attempts import Attempt
from reactcli.runs.evaluation.matchers import contains
from reactcli.runs.evaluation.patterns import Pattern
from reactcli.runs.questions import Row, format_cell
from reactcli.runs.records import normalize_name

_COLUMNS = (
    "expect",
    "expect_not",
    "expect_regex",
    "expect_tools",
    "expect_not_tools",
    "expect_args",
    "expect_judge",
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d{1,3}(?:\.\d{3})+|\d+),(\d+)(?![.,]?\d)")
_ARGS_EXAMPLE = 'JSON such as {"get_price": {"item": "tea"}}'

Spellings = list[str]  # Equivalent forms of one expected text. The first is the form in the file.


@dataclass(frozen=True)
class Expectation:
    required_texts: list[Spellings] = field(default_factory=list)
    forbidden_texts: list[Spellings] = field(default_factory=list)
    pattern: Pattern | None = None
    calls: list[tuple[str, Json]] = field(default_factory=list)  # A tool name and a subset of its arguments.
    forbidden_tools: list[str] = field(default_factory=list)  # "*" forbids every tool.
    rubric: str = ""

    @classmethod
    def from_row(cls, row: Row, source: str) -> "Expectation":
        try:
            _check_column_names(row)
            return cls(
                required_texts=_parse_texts(row.get("expect"), row.has_decimal_commas),
                forbidden_texts=_parse_texts(row.get("expect_not"), row.has_decimal_commas),
                pattern=_parse_pattern(row.get("expect_regex")),
                calls=[*_parse_tools(row.get("expect_tools")), *_parse_calls(row.get("expect_args"))],
                forbidden_tools=_parse_forbidden_tools(row.get("expect_not_tools")),
                rubric=format_cell(row.get("expect_judge")).strip(),
            )
        except UsageError as error:
            raise UsageError(f"{source}, {row.location}: {error}") from None

    def find_failure(self, attempt: Attempt) -> str | None:
        """Return why the attempt fails, or None if it passes. Ignores the rubric. Raises ScoringError."""
        answer = attempt.answer
        if answer is None:
            return f"{attempt.status}: {attempt.error}"
        failures = []
        for spellings in self.required_texts:
            if not _contains_any(answer, spellings):
                failures.append(f"expected {spellings[0]!r}")
        for spellings in self.forbidden_texts:
            if _contains_any(answer, spellings):
                failures.append(f"did not expect {spellings[0]!r}")
        if self.pattern and not self.pattern.is_found_in(answer):
            failures.append(f"expected a match for {self.pattern.text!r}")
        for tool, expected in self.calls:
            actual = [arguments for name, arguments in attempt.successful_calls if name == tool]
            if not actual:
                failures.append(_describe_missing_call(attempt, tool))
            elif not any(argument_matches(arguments, expected) for arguments in actual):
                failures.append(
                    f"expected a call to {tool} with {to_json(expected)}, not {to_json(actual[-1]):.200}"
                )
        for forbidden in self.forbidden_tools:
            for tool in attempt.called_tools:  # Even a call that failed shows what the agent would do.
                if tool == forbidden or (forbidden == ANY_TOOL and tool != ATTACHMENT_TOOL):
                    failures.append(f"did not expect a call to {tool}")
        return "; ".join(dict.fromkeys(failures)) or None


def _describe_missing_call(attempt: Attempt, tool: str) -> str:
    stubbed = [
        (call, result) for call, result in attempt.calls if call["tool"] == tool and result.get("stubbed")
    ]
    if not stubbed:
        return f"expected a call to {tool}"
    call, result = stubbed[-1]
    if result["text"] == NO_MATCH.error:
        return f"expected a call to {tool}, and no stub matches {to_json(call['arguments']):.200}"
    return f"expected a call to {tool} that succeeds"


def _contains_any(answer: str, spellings: Spellings) -> bool:
    return any(contains(answer, spelling) for spelling in spellings)


def _check_column_names(row: Row) -> None:
    """Reject a duplicate or unknown expectation column, since ignoring it would let wrong answers pass."""
    seen = set()
    for name in row.columns:
        normalized = normalize_name(name)
        if normalized in seen:
            raise UsageError(f"Two columns are named {normalized!r}. Keep one.")
        if normalized in _COLUMNS:
            seen.add(normalized)
        elif _looks_like_expectation(name):
            raise UsageError(
                f"The column {name!r} is not an expectation that eval knows. {_suggest_column(normalized)} "
                "If it is your own data, rename it. For a custom check, use --scorer."
            )


def _suggest_column(name: str) -> str:
    if matches := get_close_matches(name, _COLUMNS, n=1, cutoff=0.85):
        return f"Did you mean {matches[0]!r}?"
    return f"It knows {', '.join(_COLUMNS)}."


@cache
def _looks_like_expectation(name: str) -> bool:
    normalized = normalize_name(name)
    is_camel_case = re.match(r"\s*[eE]xpect[A-Z]", name)
    if is_camel_case or re.match(r"expect[\W_]", normalized):
        return True
    return bool(get_close_matches(normalized, _COLUMNS, n=1, cutoff=0.9))


def _parse_pattern(cell: object) -> Pattern | None:
    if cell in (None, "", []):
        return None
    if isinstance(cell, list | dict):  # As text, a list would be a character class that matches most answers.
        raise UsageError("expect_regex takes one pattern, in quotes. Join alternatives with |.")
    return Pattern.compile(format_number(cell) if isinstance(cell, float) else str(cell))


def _parse_tools(cell: object) -> list[tuple[str, Json]]:
    text = str(cell or "")
    if "=" in text or ":" in text.partition("{")[2]:
        raise UsageError(f"expect_tools takes names. Arguments go in expect_args, as {_ARGS_EXAMPLE}.")
    return [(name, {}) for name in re.findall(r"[\w-]+", text)]


def _parse_forbidden_tools(cell: object) -> list[str]:
    text = " ".join(map(str, cell)) if isinstance(cell, list) else format_cell(cell)
    names = re.findall(r"""[^\s,;|'"\[\]]+""", text)
    if not all(name == ANY_TOOL or re.fullmatch(TOOL_NAME_PATTERN, name) for name in names):
        raise UsageError('expect_not_tools takes the names of tools, or "*" for all of them.')
    return names


def _parse_calls(cell: object) -> list[tuple[str, Json]]:
    """Parse `expect_args`, which maps a tool to its arguments, or to a list of them for several calls."""
    text = format_cell(cell).strip()
    if not text:
        return []
    try:
        tools = cell if isinstance(cell, dict) else parse_json_keeping_zeros(text)
    except ValueError as error:
        raise UsageError(f"expect_args must be {_ARGS_EXAMPLE} ({error}).") from None
    if not isinstance(tools, dict):
        raise UsageError(f"expect_args must be {_ARGS_EXAMPLE}.")
    calls = []
    for tool, value in tools.items():
        expected_calls = value if isinstance(value, list) and value else [value]
        for arguments in expected_calls:
            if not isinstance(arguments, dict):
                raise UsageError(
                    f"expect_args must name the tool and then its arguments, as {_ARGS_EXAMPLE}."
                )
            calls.append((tool, arguments))
    return calls


def _parse_texts(cell: object, has_decimal_commas: bool) -> list[Spellings]:
    """Parse `expect` or `expect_not`, which holds one text or a list of texts."""
    if isinstance(cell, str) and re.match(r"\[\s*[^\s\]]", cell):  # The cell may hold a JSON list.
        with suppress(ValueError):
            cell = parse_json_keeping_zeros(cell)
    items = cell if isinstance(cell, list) else [cell]
    texts = [_format_item(item) for item in items if item not in (None, "")]
    return [_list_spellings(text, has_decimal_commas) for text in texts]


def _list_spellings(text: str, has_decimal_commas: bool) -> Spellings:
    """Return the text and, for a file with decimal commas, the same text with decimal points.

    A spreadsheet that separates cells with semicolons writes 1234.5 as 1234,5 or 1.234,5.
    """
    if not has_decimal_commas:
        return [text]
    with_points = _DECIMAL_COMMA.sub(lambda number: f"{number[1].replace('.', '')}.{number[2]}", text)
    return [text, with_points]


def _format_item(value: object) -> str:
    if isinstance(value, float):
        return format_number(value)
    return to_text(value)
