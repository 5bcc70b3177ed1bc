"""Finds the numbers in a text, and checks whether each one came from the user or a tool."""

import re
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

from reactcli.core.messages import Message, Observation, User

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_NUMBER = re.compile(rf"(?<![\w.])(?:{_DIGITS}|\.\d+)")
_LIST_MARKER = re.compile(r"^[ \t#*]{0,12}\d{1,3}[.)]\**[ \t]", re.MULTILINE)
_ZERO_TO_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_NUMBER_WORDS = {
    **{word: number for number, word in enumerate(_ZERO_TO_TWENTY.split())},
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "seventy": 70,
    "eighty": 80,
    "ninety": 90,
    "hundred": 100,
    "thousand": 1000,
    "dozen": 12,
    "triple": 3,
    "thrice": 3,
    "third": 3,
    "quarter": 4,
    **dict.fromkeys(["half", "twice", "double", "pair", "couple", "both"], 2),
}


def _parse_numeral(numeral: str) -> Decimal:
    return Decimal(numeral.replace(",", ""))


def find_numerals(text: str) -> list[str]:
    """Return the numbers written in `text`, without their signs. List markers such as "1." are skipped."""
    return _NUMBER.findall(_LIST_MARKER.sub("", text))


def parse_possible_values(text: str) -> set[Decimal]:
    """Return every value that the digits in `text` could mean.

    For example, "1,234" can be one number or two CSV cells, and "v1.2" contains the number 1.2.
    """
    patterns = (_NUMBER, _DIGITS, r"\d+(?:\.\d+)?")
    return {_parse_numeral(numeral) for pattern in patterns for numeral in set(re.findall(pattern, text))}


def collect_known_values(messages: Iterable[Message]) -> set[Decimal]:
    """Return every number from the user, a successful call or the reason for a denial.

    The user's may be English words. A failed call is left out, since its error often quotes the arguments.
    """
    values: set[Decimal] = set()
    for message in messages:
        if isinstance(message, User) and message.kind != "feedback":
            words = re.findall("[a-z]+", message.text.lower())
            values.update(Decimal(_NUMBER_WORDS[word]) for word in words if word in _NUMBER_WORDS)
            values |= parse_possible_values(message.text)
        elif isinstance(message, Observation) and message.outcome in ("ok", "denied"):
            values |= parse_possible_values(message.text)
    return values


def find_ungrounded(text: str, known: set[Decimal]) -> list[str]:
    """Return the numbers in `text` that match no known value, either exactly or after rounding."""
    rounded_by_places: dict[int, set[Decimal]] = {}
    unmatched = []
    for numeral in dict.fromkeys(find_numerals(text)):
        if _parse_numeral(numeral) in known:
            continue
        places = min(len(numeral.partition(".")[2]), 20)
        if places not in rounded_by_places:
            unit = Decimal(10) ** -places
            context = Context(prec=80, rounding=ROUND_HALF_UP)
            rounded_by_places[places] = {
                context.quantize(value, unit) for value in known if value.adjusted() < 50
            }
        if _parse_numeral(numeral) not in rounded_by_places[places]:
            unmatched.append(numeral)
    return unmatched
