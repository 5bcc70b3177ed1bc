"""Arithmetic in exact fractions. The expression is parsed and walked, never evaluated as code."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from reactcli.core.errors import ToolError
from reactcli.tools.actions import action
from reactcli.tools.results import Worded

MAX_LENGTH, MAX_DIGITS = 2000, 4000
_MAX_BITS = int(MAX_DIGITS / math.log10(2))
_SIGNS = str.maketrans(
    {"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**", "π": "pi", "\n": " "} | dict.fromkeys("$€£")
)
_GROUPED = re.compile(r"(?<![\d.])[1-9]\d{0,2}(,\d{3})+(?!\d)")
_MONEY = re.compile(rf"(?<=[$€£]){_GROUPED.pattern}")
_LIST_OF_ONE = re.compile(r"(min|max|sum|gcd|lcm|hypot)\s*\(\[?[-\d.]+\]?\)")

Number = Fraction | float


@action(parallel=True)
def calculate(expression: str) -> Worded[float]:
    """Work out arithmetic exactly, such as (12 + 3) * 4.5 or sqrt(2)."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is over the limit of {MAX_LENGTH} characters.")
    try:
        shown = _show(_value_with_commas(_normalise(expression)))
        return Worded(shown, int(shown) if shown.lstrip("-").isdecimal() else float(shown))
    except ZeroDivisionError:
        raise ToolError("Cannot divide by zero.") from None
    except OverflowError:
        raise ToolError(f"The result is too large: the limit is {MAX_DIGITS} digits.") from None
    except (RecursionError, MemoryError):
        raise ToolError("The expression is nested too deeply.") from None
    except SyntaxError:
        raise ToolError(f"Cannot read {expression!r}. Write only numbers and + - * / ** ( ).") from None
    except (TypeError, ValueError) as error:
        raise ToolError(f"Cannot work out {expression!r}: {error}.") from None


def _normalise(expression: str) -> str:
    """From the way people write sums to the way Python does."""
    text = _MONEY.sub(_ungroup, expression).translate(_SIGNS).strip().rstrip("= ?")
    return re.sub(r"(?<=[\d)])\s+x\s+(?=[\d(])", "*", text)


def _ungroup(number: re.Match[str]) -> str:
    return number[0].replace(",", "")


def _value_with_commas(text: str) -> Number:
    """A comma between digits may group thousands or part arguments. Only one reading may make sense."""
    if not re.search(r"\d,\d", text):
        return _evaluate(text)
    as_thousands = _GROUPED.sub(_ungroup, text)
    readings = [as_thousands, text]
    if _LIST_OF_ONE.search(as_thousands):
        readings = [text]
    elif re.search(r"\d,0\d", text):  # no argument begins with 0, so every comma here must group thousands
        readings = [] if re.search(r"\d,\d", as_thousands) else [as_thousands]
    values = []
    for reading in dict.fromkeys(readings):
        if not _has_mixed_commas(reading):
            with suppress(SyntaxError, TypeError):
                values.append(_evaluate(reading))
    if len(set(values)) == 1:
        return values[0]
    raise ValueError(
        "a comma between digits is unclear. Write numbers without commas, as in 1200.5, "
        "and put a space after a comma between arguments"
    )


def _has_mixed_commas(text: str) -> bool:
    """Whether one list has `1,5` beside `, `, so that the two kinds of comma cannot mean the same."""
    return bool(re.search(r"\d,\d[^()]*,\s|,\s[^()]*\d,\d", text))


def _evaluate(text: str) -> Number:
    source = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    source = re.sub(r"([\d.]+)\s*%\s*of\b", r"(\1/100)*", source)
    source = re.sub(r"([\d.]+)%(?=\s*($|[-+*/)]))", r"(\1/100)", source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source, mode="eval")
    return _value(tree.body, source)


def _value(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return Fraction(value)
        case ast.Constant(value=float()):
            written = Decimal(ast.get_source_segment(source, node) or "")
            if abs(written.adjusted()) > MAX_DIGITS:
                raise OverflowError
            return Fraction(written)
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_value(operand, source) if isinstance(sign, ast.USub) else _value(operand, source)
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            chain = []  # a long sum is a deep tree, so walk its left edge in a loop
            while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
                chain.append(node)
                node = node.left
            total = _value(node, source)
            for link in reversed(chain):
                total = _bounded(_OPERATORS[type(link.op)](total, _value(link.right, source)))
            return total
        case ast.Call(
            func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="math"), attr=name), keywords=[]
        ):
            if name in _FUNCTIONS:
                listed = [
                    each for arg in node.args for each in (arg.elts if isinstance(arg, ast.List) else [arg])
                ]
                return _bounded(_FUNCTIONS[name](*(_value(each, source) for each in listed)))
            raise ValueError(f"there is no function {name}; there are {', '.join(_FUNCTIONS)}")
        case ast.Name(id=name):
            raise ValueError(f"{name} is not a number. Find its value first, then write the number")
    raise SyntaxError


def _bounded(value: Number | int | complex) -> Number:
    if isinstance(value, complex):
        raise ValueError("the result is not a real number")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    exact = Fraction(value)
    return (
        float(exact)
        if max(exact.numerator.bit_length(), exact.denominator.bit_length()) > _MAX_BITS
        else exact
    )


def _power(base: Number, exponent: Number) -> Number | complex:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = math.log2(max(abs(base.numerator), base.denominator))
        if bits * abs(exponent) <= _MAX_BITS:
            return base ** int(exponent)
    result: float | complex = float(base) ** float(exponent)
    return result


def _sqrt(value: Number) -> Number:
    if isinstance(value, Fraction) and value >= 0:
        root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
        if root * root == value:
            return root
    return math.sqrt(value)


def _whole(value: Number, largest: float = math.inf) -> int:
    if value != int(value):
        raise ValueError("it needs whole numbers")
    if abs(int(value)) > largest:
        raise OverflowError
    return int(value)


def _round(value: Number, places: Number = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on paper."""
    scale = Fraction(10) ** _whole(places, MAX_DIGITS)
    return math.floor(abs(Fraction(value)) * scale + Fraction(1, 2)) / scale * (1 if value >= 0 else -1)


def _show(value: Number) -> str:
    """Exact where a decimal can be, and otherwise to 15 significant digits."""
    if isinstance(value, float):
        return f"{value + 0.0:.15g}"
    if value.denominator == 1:
        return str(value.numerator)
    ends = 10**30 % value.denominator == 0
    digits = MAX_DIGITS + 30 if ends else max(15, len(str(abs(int(value)))) + 2)
    quotient = Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator))
    return f"{quotient:f}" if quotient.adjusted() > -20 else f"{quotient:e}"


_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_REAL = (
    "exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh cbrt hypot radians degrees floor ceil"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _REAL.split()},
    "ln": math.log,
    "sqrt": _sqrt,
    "pow": _power,
    "abs": abs,
    "round": _round,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values),
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": lambda *values: math.lcm(*map(_whole, values)),
    "factorial": lambda n: math.factorial(_whole(n, 1500)),
    "comb": lambda n, k: math.comb(_whole(n, 10**9), _whole(min(k, n - k) if k <= n else k, 10_000)),
    "perm": lambda n, k: math.perm(_whole(n, 10**9), _whole(k, 1500)),
}
