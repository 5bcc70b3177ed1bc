"""The built-in tools `calculate` and `get_current_date`."""

import json
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reactcli.core.errors import ToolError
from reactcli.tools.builtin.calculator import calculate
from reactcli.tools.builtin.clock import get_current_date
from tests.support.command import public_data

RESULTS = {
    "5/11*165": "75",
    "0.1 + 0.2": "0.3",
    "2^10": "1024",
    "2 ** -2": "0.25",
    "2**100": "1267650600228229401496703205376",
    "1/3": "0.333333333333333",
    "sqrt(144) + abs(-1)": "13",
    "round(2.675, 2)": "2.68",
    "1,234 × 2 =": "2468",
    "max(1,234)": "234",
    "sum(1,200, 3,400)": "4600",
    "min($1,200, $950)": "950",
    "max(1,000,000, 5)": "1000000",
    "round(1,234.567, 2)": "1234.57",
    "log(1,000, 10) + 1,000": "1003",
    "sum(100,200,300)": "600",
    "pow(2,100) / 2**99 + max(1, 2)": "4",
    "round(2.675,2)": "2.68",
    "10% of 1,200": "120",
    "15% of $80": "12",
    "17 % 5": "2",
    "007 + .5": "7.5",
    "factorial(5) + log10(1000)": "123",
    "+".join("1" * 900): "900",
}
ERRORS = {
    "9**9**9": "too large",
    "factorial(10**9)": "too large",
    "1e999999999": "too large",
    "comb(10**9, 10**8)": "too large",
    "round(1,200/4)": "comma",
    "sum(1,200,3,400)": "comma",
    "sum(1,5, 2,5)": "comma",
    "sum(1,20,000)": "comma",
    "12,5 * 2": "comma",
    "1/0": "zero",
    "(-8) ** 0.5": "real",
    "price * 2": "price is not a number",
    "__import__('os').getcwd()": "Cannot read",
    "(" * 500 + "1" + ")" * 500: "Cannot read|nested",
    "1+" * 5000: "limit",
    "": "Cannot read",
}


@pytest.mark.parametrize("expression", RESULTS, ids=lambda text: text[:20])
def test_results(expression):
    assert calculate(expression) == RESULTS[expression]


@pytest.mark.parametrize("expression", ERRORS, ids=lambda text: text[:20])
def test_errors(expression):
    with pytest.raises(ToolError, match=ERRORS[expression]):
        calculate(expression)


def combine(parts):
    (left, a), sign, (right, b) = parts
    value = {"+": a + b, "-": a - b, "*": a * b, "/": a / (b or 1)}[sign]
    return f"({left} {sign} {right if b or sign != '/' else 1})", value


NUMBERS = st.decimals(-1000, 1000, places=2).map(lambda number: (f"({number})", Fraction(number)))
EXPRESSIONS = st.recursive(
    NUMBERS, lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner).map(combine), max_leaves=8
)


@given(EXPRESSIONS)
def test_results_match_exact_fraction_arithmetic(case):
    text, value = case
    assert abs(Fraction(calculate(text)) - value) <= abs(value) / 10**14


@given(st.text("0123456789+-*/%^().,ej xsqrt[]", max_size=25))
def test_any_text_returns_a_number_or_raises_tool_error(text):
    with suppress(ToolError):
        assert Fraction(calculate(text)) is not None


def test_all_of_gsm8k():
    cases = [json.loads(line) for line in public_data("gsm8k_calc.jsonl").read_text().splitlines()]
    wrong = [case for case in cases if Fraction(calculate(case["expression"])) != Fraction(case["value"])]
    assert (len(cases), wrong) == (4282, [])


def test_the_date_in_a_time_zone():
    assert get_current_date("tokyo").endswith("JST (UTC+0900)")
    with pytest.raises(ToolError, match="Europe/Lisbon"):
        get_current_date("Europe/Lisbn")
