"""Matches an answer against an expected text."""

import re
import unicodedata

from reactcli.runs.evaluation.tokenizer import DIGIT_GROUP_SPACES, Number, Token, tokenize

_BARE_LIST = re.compile(r"\[[-\d.,]+\]")  # [100,200] may be two numbers.
_SPACE_IN_NUMBER = re.compile(rf"(?<=\d)[ {DIGIT_GROUP_SPACES}](?=\d{{3}}(?!\d))")
_UNIT = re.compile(
    r"[%°]|percent|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|(dollar|euro|pound|cent|rupee|mile|hour|second)s?"
    r"|[mk]?g|lbs?|oz|[mck]?m|m?l|m?s|[kmgt]b"
)
_WORD_BEFORE_VALUE = re.compile(
    r"is|are|was|were|be|of|about|around|approximately|exactly|equals|gives?|gets?|pays?|owes?|costs?|total"
    r"|to|at|for|by|[\W\d]"
)
_WORD_BEFORE_VERSION = re.compile(r"(version|release|section|chapter|clause)s?")


def contains(answer: str, expect: str) -> bool:
    """Return whether `expect` occurs in the answer, on word and number boundaries.

    Case, Markdown emphasis and digit grouping are ignored.
    """
    if not tokenize(expect):
        return expect.strip() in answer
    with_spaced_lists = _BARE_LIST.sub(lambda match: match[0].replace(",", ", "), answer)
    pairs = {(answer, expect), (with_spaced_lists, expect)}
    if _SPACE_IN_NUMBER.search(expect):
        # A plain space may also separate two numbers, so it groups digits only if `expect` groups them.
        pairs.add((_SPACE_IN_NUMBER.sub("\u00a0", answer), _SPACE_IN_NUMBER.sub("\u00a0", expect)))
    return any(_has_sequence(tokenize(actual), tokenize(expected)) for actual, expected in pairs)


def _has_sequence(tokens: list[Token], expected: list[Token]) -> bool:
    for start in range(len(tokens) - len(expected) + 1):
        if all(_token_matches(tokens, start + offset, token) for offset, token in enumerate(expected)):
            return True
    return False


def _token_matches(tokens: list[Token], position: int, expected: Token) -> bool:
    token = tokens[position]
    if token == expected:
        return True
    if not (isinstance(token, Number) and isinstance(expected, Number)):
        return False
    if token.whole != expected.whole or token.fraction.rstrip("0") != expected.fraction.rstrip("0"):
        return False
    if not token.fraction.rstrip("0"):  # 57 equals 57.0.
        return True
    # Only trailing zeros differ, so the context decides: $12.50 is 12.5, but version 3.10 is not 3.1.
    before = [item if isinstance(item, str) else "0" for item in tokens[max(position - 5, 0) : position]]
    after = [item for item in tokens[position + 1 : position + 2] if isinstance(item, str)]
    if any(map(_is_unit, before[-1:] + after)):
        return True
    if len(expected.fraction) > len(token.fraction):  # The zero in an expected 3.10 is deliberate.
        return False
    if any(map(_WORD_BEFORE_VERSION.fullmatch, before)):
        return False
    return not before or bool(_WORD_BEFORE_VALUE.fullmatch(before[-1]))


def _is_unit(word: str) -> bool:
    is_currency_sign = unicodedata.category(word[0]) == "Sc"
    return is_currency_sign or bool(_UNIT.fullmatch(word))
