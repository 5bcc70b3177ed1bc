"""Numbers in running text: finding them, and telling where they came from."""

import re
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

from reactcli.core.messages import Message, Observation, User

DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_NUMBER = re.compile(rf"(?<![\w.])(?:{DIGITS}|\.\d+)")
_LIST_MARKER = re.compile(r"^[ \t#*]{0,12}\d{1,3}[.)]\**[ \t]", re.MULTILINE)
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_SPELLED = {
    **{word: number for number, word in enumerate(_WORDS.split())},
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


def value_of(numeral: str) -> Decimal:
    return Decimal(numeral.replace(",", ""))


def numerals(text: str) -> list[str]:
    """The numbers written in `text`, without their signs. The numbers of a list's items do not count."""
    return _NUMBER.findall(_LIST_MARKER.sub("", text))


def written_values(text: str) -> set[Decimal]:
    """Every reading of the digits in `text`: "1,234" may be one number or two cells, and "v1.2" holds one."""
    patterns = (_NUMBER, DIGITS, r"\d+(?:\.\d+)?")
    return {value_of(found) for pattern in patterns for found in set(re.findall(pattern, text))}


def known_values(messages: Iterable[Message]) -> set[Decimal]:
    """Every number that the user or a tool gave, in digits or, from the user, as an English word."""
    values: set[Decimal] = set()
    for message in messages:
        if isinstance(message, User) and message.kind != "feedback":
            words = re.findall("[a-z]+", message.text.lower())
            values.update(Decimal(_SPELLED[word]) for word in words if word in _SPELLED)
        elif not (isinstance(message, Observation) and message.ok):
            continue
        values |= written_values(message.text)
    return values


def ungrounded(text: str, known: set[Decimal]) -> list[str]:
    """The numbers in `text` that are neither a known value nor one of them rounded."""
    rounded: dict[int, set[Decimal]] = {}
    found = []
    for numeral in dict.fromkeys(numerals(text)):
        if value_of(numeral) in known:
            continue
        places = min(len(numeral.partition(".")[2]), 20)
        if places not in rounded:
            unit, context = Decimal(10) ** -places, Context(prec=80, rounding=ROUND_HALF_UP)
            rounded[places] = {context.quantize(value, unit) for value in known if value.adjusted() < 50}
        if value_of(numeral) not in rounded[places]:
            found.append(numeral)
    return found
