"""Splits text in any script into words, numbers and symbols, so that `expect` matches only whole tokens."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from reactcli.core.text_encoding import fold_case

if TYPE_CHECKING:
    import regex

# No-break, figure, punctuation, thin, hair and narrow no-break spaces.
DIGIT_GROUP_SPACES = "\u00a0\u2007\u2008\u2009\u200a\u202f"

_EQUIVALENT_CHARACTERS = str.maketrans(
    {
        "\u2212": "-",  # minus sign
        "\u2013": "-",  # en dash, which is also used as a minus sign
        "\u2019": "'",
        "\u200b": " ",  # zero-width space
        "\u066b": ".",  # Arabic decimal separator
        "\u066c": ",",  # Arabic thousands separator
    }
)
# These scripts put no spaces between words, so each character with its marks is a token.
_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=Complex_Context}]"
_WORD_CHAR = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED_SCRIPT}]"
_TOKEN = rf"""
    \d++ (?:\.\d++){{2,}}                                       # 1.2.3 or 10.0.0.1
  | (?: (?<!{_WORD_CHAR}|[_)]) (?P<minus>-) (?P<currency>\p{{Sc}})? )?
    (?:
        (?:
            (?P<whole> [1-9]\d{{0,2}} (?:[{DIGIT_GROUP_SPACES}]\d{{3}})+ (?!\d) )
            (?: [.,] (?P<fraction>\d+) )?                       # 1 200,5
          | (?<![\d,(]) (?P<whole>\d++) , (?P<fraction>\d\d?) (?!,?\d)  # 3,5 but not the list 3,5,7
          | (?P<whole>
                [1-9]\d? (?:,\d\d){{1,8}} ,\d{{3}} (?!\d)       # 12,34,567
              | [1-9]\d{{0,2}} (?: (?:,\d{{3}})+ | (?:'\d{{3}})+ ) (?!\d)
              | \d++
            )
            (?: \. (?P<fraction>\d++) )?
        )
      | (?<!{_WORD_CHAR}|\.) \. (?P<fraction>\d++)
    )
    (?!\.\d)
  | {_WORD_CHAR}++ (?: (?<=\d) \.\d++ )*                          # a word, also v1.2
  | (?![\s_*`]) \X                                              # Markdown's emphasis is skipped
"""


@dataclass(frozen=True)
class Number:
    whole: str  # The integer part, with its sign and leading zeros but without separators.
    fraction: str  # The digits after the decimal separator, including trailing zeros.


Token = str | Number


def tokenize(text: str) -> list[Token]:
    tokens: list[Token] = []
    for match in _compile(_TOKEN).finditer(_normalize(text)):
        if match["whole"] is None and match["fraction"] is None:
            tokens.append(match[0])
            continue
        if match["currency"]:
            tokens.append(match["currency"])
        digits = re.sub(r"\D", "", match["whole"] or "0")
        tokens.append(Number((match["minus"] or "") + digits, match["fraction"] or ""))
    return tokens


def _normalize(text: str) -> str:
    text = fold_case(text).translate(_EQUIVALENT_CHARACTERS)
    # Soft hyphens, joiners and direction marks are invisible, and do not end a word.
    text = _compile(r"[\p{Cf}\p{Variation_Selector}]").sub("", text)
    text = _compile(r"[\d--[0-9]]").sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
    return re.sub(r"(?<![\d:.])0(?=\d:\d\d)", "", text)  # The time 09:30 equals 9:30.


@cache
def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    return regex.compile(pattern, regex.VERSION1 | regex.VERBOSE)
