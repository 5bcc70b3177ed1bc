"""Whether an answer, or a call's arguments, are the expected ones."""

import re
import unicodedata

from reactcli.core.messages import parse_json, to_json
from reactcli.runs.evaluation.tokens import GROUP_SPACES, Number, Token, folded, tokens_of
from reactcli.runs.numbers import number_text

_BARE_LIST = re.compile(r"\[[-\d.,]+\]")  # [100,200] may be two numbers
_SPACE_IN_NUMBER = re.compile(rf"(?<=\d)[ {GROUP_SPACES}](?=\d{{3}}(?!\d))")
_UNIT = re.compile(
    r"[%°]|percent|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|(dollar|euro|pound|cent|rupee|mile|hour|second)s?"
    r"|[mk]?g|lbs?|oz|[mck]?m|m?l|m?s|[kmgt]b"
)
_BEFORE_A_VALUE = re.compile(
    r"is|are|was|were|be|of|about|around|approximately|exactly|equals|gives?|gets?|pays?|owes?|costs?|total"
    r"|to|at|for|by|[\W\d]"
)
_BEFORE_A_VERSION = re.compile(r"(version|release|section|chapter|clause)s?")


def contains(answer: str, expect: str) -> bool:
    """Match on word and number boundaries, ignoring case, emphasis and how digits are grouped."""
    if not tokens_of(expect):
        return expect.strip() in answer
    as_list = _BARE_LIST.sub(lambda found: found[0].replace(",", ", "), answer)
    readings = {(answer, expect), (as_list, expect)}
    if _SPACE_IN_NUMBER.search(expect):
        # A plain space may also stand between two numbers, so it groups digits only if `expect` does so.
        readings.add((_SPACE_IN_NUMBER.sub("\u00a0", answer), _SPACE_IN_NUMBER.sub("\u00a0", expect)))
    return any(_has_sequence(tokens_of(given), tokens_of(wanted)) for given, wanted in readings)


def _has_sequence(given: list[Token], wanted: list[Token]) -> bool:
    for start in range(len(given) - len(wanted) + 1):
        if all(_is_match(given, start + offset, token) for offset, token in enumerate(wanted)):
            return True
    return False


def _is_match(given: list[Token], position: int, wanted: Token) -> bool:
    token = given[position]
    if token == wanted:
        return True
    if not (isinstance(token, Number) and isinstance(wanted, Number)):
        return False
    if token.whole != wanted.whole or token.fraction.rstrip("0") != wanted.fraction.rstrip("0"):
        return False
    if not token.fraction.rstrip("0"):  # 57 and 57.0
        return True
    # Only trailing zeros differ. $12.50 is 12.5, but version 3.10 is not 3.1.
    before = [each if isinstance(each, str) else "0" for each in given[max(position - 5, 0) : position]]
    after = [each for each in given[position + 1 : position + 2] if isinstance(each, str)]
    if any(map(_is_unit, before[-1:] + after)):
        return True
    if len(wanted.fraction) > len(token.fraction):  # whoever expects 3.10 wrote the zero on purpose
        return False
    if any(map(_BEFORE_A_VERSION.fullmatch, before)):
        return False
    return not before or bool(_BEFORE_A_VALUE.fullmatch(before[-1]))


def _is_unit(word: str) -> bool:
    is_currency_sign = unicodedata.category(word[0]) == "Sc"
    return is_currency_sign or bool(_UNIT.fullmatch(word))


def fits(given: object, wanted: object) -> bool:
    """Whether an argument is the expected one. An object may have more keys, and 7 is also "7"."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            name in given and fits(given[name], value) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(fits, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str):
        return folded(given).strip() == folded(wanted).strip()
    if isinstance(given, str):
        return _text_fits(given.strip(), wanted)
    if isinstance(wanted, str):
        return to_json(given) == wanted.strip()
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


def _text_fits(given: str, wanted: object) -> bool:
    """A text is converted as a tool would convert it, except that "3.10" may be a version and is not 3.1."""
    if isinstance(wanted, float) and not wanted.is_integer() and re.fullmatch(r"-?\d+\.\d+", given):
        return given == number_text(wanted)
    try:
        value = parse_json(given.lower())
    except ValueError:
        return False
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)
