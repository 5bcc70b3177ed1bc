"""The `calculate` tool, which uses exact fractions. It walks the parsed expression and never runs it."""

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
from reactcli.tools.results import StructuredResult

MAX_LENGTH = 2000
MAX_DIGITS = 4000
_MAX_BITS = int(MAX_DIGITS / math.log10(2))
_SYMBOL_REPLACEMENTS = str.maketrans(
    {"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**", "π": "pi", "\n": " "} | dict.fromkeys("$€£")
)
_GROUPED_NUMBER = re.compile(r"(?<![\d.])[1-9]\d{0,2}(,\d{3})+(?!\d)")
_MONEY = re.compile(rf"(?<=[$€£]){_GROUPED_NUMBER.pattern}")
_SINGLE_ARGUMENT_AGGREGATE = re.compile(r"(min|max|sum|gcd|lcm|hypot)\s*\(\[?[-\d.]+\]?\)")

Number = Fraction | float


@action(parallel=True)
def calculate(expression: str) -> StructuredResult[float]:
    """Work out arithmetic exactly, such as (12 + 3) * 4.5 or sqrt(2)."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is over the limit of {MAX_LENGTH} characters.")
    try:
        text = _format_number(_evaluate_with_commas(_normalize(expression)))
        return StructuredResult(text, int(text) if text.lstrip("-").isdecimal() else float(text))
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


def _normalize(expression: str) -> str:
    """Rewrite everyday notation, such as currency signs and `^`, in Python's syntax."""
    text = _MONEY.sub(_remove_commas, expression).translate(_SYMBOL_REPLACEMENTS).strip().rstrip("= ?")
    return re.sub(r"(?<=[\d)])\s+x\s+(?=[\d(])", "*", text)


def _remove_commas(number: re.Match[str]) -> str:
    return number[0].replace(",", "")


def _evaluate_with_commas(text: str) -> Number:
    """Evaluate an expression in which a comma between digits may separate thousands or arguments.

    Raise ValueError unless the valid interpretations agree on one value.
    """
    if not re.search(r"\d,\d", text):
        return _evaluate(text)
    as_thousands = _GROUPED_NUMBER.sub(_remove_commas, text)
    interpretations = [as_thousands, text]
    if _SINGLE_ARGUMENT_AGGREGATE.search(as_thousands):
        interpretations = [text]
    elif re.search(r"\d,0\d", text):
        # No argument begins with 0, so every comma between digits must separate thousands.
        interpretations = [] if re.search(r"\d,\d", as_thousands) else [as_thousands]
    values = []
    for interpretation in dict.fromkeys(interpretations):
        if not _has_mixed_commas(interpretation):
            with suppress(SyntaxError, TypeError):
                values.append(_evaluate(interpretation))
    if len(set(values)) == 1:
        return values[0]
    raise ValueError(
        "a comma between digits is unclear. Write numbers without commas, as in 1200.5, "
        "and put a space after a comma between arguments"
    )


def _has_mixed_commas(text: str) -> bool:
    """Return whether one argument list has both `1,5` and `, `, which cannot both separate arguments."""
    return bool(re.search(r"\d,\d[^()]*,\s|,\s[^()]*\d,\d", text))


def _evaluate(text: str) -> Number:
    source = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    source = re.sub(r"([\d.]+)\s*%\s*of\b", r"(\1/100)*", source)
    source = re.sub(r"([\d.]+)%(?=\s*($|[-+*/)]))", r"(\1/100)", source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source, mode="eval")
    return _evaluate_node(tree.body, source)


def _evaluate_node(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return Fraction(value)
        case ast.Constant(value=float()):
            literal = Decimal(ast.get_source_segment(source, node) or "")
            if abs(literal.adjusted()) > MAX_DIGITS:
                raise OverflowError
            return Fraction(literal)
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            number = _evaluate_node(operand, source)
            return -number if isinstance(sign, ast.USub) else number
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            # A long sum is a deep tree, so walk its left edge in a loop to avoid the recursion limit.
            operations = []
            while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
                operations.append(node)
                node = node.left
            total = _evaluate_node(node, source)
            for operation in reversed(operations):
                right = _evaluate_node(operation.right, source)
                total = _check_result(_OPERATORS[type(operation.op)](total, right))
            return total
        case ast.Call(
            func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="math"), attr=name), keywords=[]
        ):
            if name in _FUNCTIONS:
                arguments: list[ast.expr] = []
                for argument in node.args:
                    arguments += argument.elts if isinstance(argument, ast.List) else [argument]
                values = [_evaluate_node(argument, source) for argument in arguments]
                return _check_result(_FUNCTIONS[name](*values))
            raise ValueError(f"there is no function {name}; there are {', '.join(_FUNCTIONS)}")
        case ast.Name(id=name):
            raise ValueError(f"{name} is not a number. Find its value first, then write the number")
    raise SyntaxError


def _check_result(value: Number | int | complex) -> Number:
    """Reject a complex or infinite result, and convert a fraction with too many digits to a float."""
    if isinstance(value, complex):
        raise ValueError("the result is not a real number")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    exact = Fraction(value)
    if max(exact.numerator.bit_length(), exact.denominator.bit_length()) > _MAX_BITS:
        return float(exact)
    return exact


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


def _to_integer(value: Number, max_magnitude: float = math.inf) -> int:
    if value != int(value):
        raise ValueError("it needs whole numbers")
    if abs(int(value)) > max_magnitude:
        raise OverflowError
    return int(value)


def _round(value: Number, places: Number = Fraction(0)) -> Fraction:
    """Round halves away from zero, unlike Python's `round`, which rounds them to even."""
    scale = Fraction(10) ** _to_integer(places, MAX_DIGITS)
    magnitude = math.floor(abs(Fraction(value)) * scale + Fraction(1, 2)) / scale
    return magnitude if value >= 0 else -magnitude


def _format_number(value: Number) -> str:
    """Format a number exactly if its decimal expansion terminates, and otherwise to 15 significant digits."""
    if isinstance(value, float):
        return f"{value + 0.0:.15g}"  # Adding 0.0 turns -0.0 into 0.0.
    if value.denominator == 1:
        return str(value.numerator)
    terminates = 10**30 % value.denominator == 0
    digits = MAX_DIGITS + 30 if terminates else max(15, len(str(abs(int(value)))) + 2)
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
_MATH_FUNCTION_NAMES = (
    "exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh cbrt hypot radians degrees floor ceil"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _MATH_FUNCTION_NAMES.split()},
    "ln": math.log,
    "sqrt": _sqrt,
    "pow": _power,
    "abs": abs,
    "round": _round,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values),
    "gcd": lambda *values: math.gcd(*map(_to_integer, values)),
    "lcm": lambda *values: math.lcm(*map(_to_integer, values)),
    "factorial": lambda n: math.factorial(_to_integer(n, 1500)),
    "comb": lambda n, k: math.comb(
        _to_integer(n, 10**9), _to_integer(min(k, n - k) if k <= n else k, 10_000)
    ),
    "perm": lambda n, k: math.perm(_to_integer(n, 10**9), _to_integer(k, 1500)),
}
