"""Matches a call's arguments against the values that a stub or an expectation gives."""

import re

from reactcli.core.json_numbers import format_number
from reactcli.core.messages import parse_json, to_json
from reactcli.core.text_encoding import fold_case


def argument_matches(actual: object, expected: object) -> bool:
    """Return whether an argument has the expected value. An object may have extra keys, and 7 matches "7"."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            name in actual and argument_matches(actual[name], value) for name, value in expected.items()
        )
    if isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            return False
        return all(map(argument_matches, actual, expected))
    if isinstance(actual, str) and isinstance(expected, str):
        return fold_case(actual).strip() == fold_case(expected).strip()
    if isinstance(actual, str):
        return _string_matches(actual.strip(), expected)
    if isinstance(expected, str):
        return to_json(actual) == expected.strip()
    return actual == expected and isinstance(actual, bool) == isinstance(expected, bool)


def _string_matches(actual: str, expected: object) -> bool:
    """Return whether a string has the expected value after the conversion that a tool would apply.

    The exception is that "3.10" does not match 3.1, since it may be a version number.
    """
    if isinstance(expected, float) and not expected.is_integer() and re.fullmatch(r"-?\d+\.\d+", actual):
        return actual == format_number(expected)
    try:
        value = parse_json(actual.lower())
    except ValueError:
        return False
    return value == expected and isinstance(value, bool) == isinstance(expected, bool)
