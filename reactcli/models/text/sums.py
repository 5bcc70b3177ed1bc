"""The sums written out in prose, such as `9 eggs * $2 = $18`. One that could be misread is passed over."""

import re
from dataclasses import dataclass

from reactcli.core import numerals

_NUMBER = rf"(?:{numerals.DIGITS}|\.\d+)"
_MONEY = "[$€£]"
_WORD = r"(?!(?:and|or|of|is|than|times|plus|minus|squared)\b)[a-z]{2,}"
_UNIT = rf"(?:[ /]{_WORD}){{1,3}}"
_NOTE = r" \([A-Za-z ]+\)"
_SIGN = r"(?: ?[-+*/×÷] ?| x )"
_TERM = rf"\(*{_MONEY}?{_NUMBER}(?:{_UNIT})?(?:{_NOTE})?\)*"
_SUM = re.compile(
    r"(?P<label>^[^\n=]{1,80}= )?"  # which may come again before the result, on the next line
    rf"(?P<expression>{_TERM}(?:{_SIGN}{_TERM}){{1,30}})"
    rf"(?: ?= ?|\n *= |\n(?P=label))(?P<minus>-?){_MONEY}?(?P<claim>{_NUMBER})"
    rf"(?![\w^]|[.,: ]\d|(?:{_UNIT})?(?:{_NOTE})?{_SIGN}\(*{_MONEY}?\d)",
    re.MULTILINE,
)
_UNFINISHED = re.compile(rf"(\w|[\w)%]{_SIGN}|[\^)]|\d[:,. ]|(%|\d|half|third|quarter) of )\Z")


@dataclass(frozen=True)
class Sum:
    expression: str  # as a calculator reads it
    claim: str  # the result as written, without its sign
    lead: str  # all the text before the result

    def agrees_with(self, result: str) -> bool:
        """Rounding is no slip."""
        return not numerals.ungrounded(self.claim, numerals.values_in(result))


def sums_in(text: str) -> list[Sum]:
    found = []
    for match in _SUM.finditer(text):
        start, written = match.start("expression"), re.sub(_NOTE, "", match["expression"])
        if not _UNFINISHED.search(text, max(0, start - 20), start) and _is_plain(written):
            lead = text[: match.start("minus" if match["minus"] else "claim")]
            found.append(Sum(_arithmetic(written), match["claim"], lead))
    return found


def _is_plain(written: str) -> bool:
    """`2 feet + 6 inches` is not 8."""
    units = {unit.split()[-1].rstrip("s") for unit in re.findall(f"{_MONEY}|{_UNIT}", written)}
    adds_unlike_things = len(units) > 1 and re.search("[-+]", written)
    return written.count("(") == written.count(")") and not adds_unlike_things


def _arithmetic(written: str) -> str:
    bare = re.sub(f"{_MONEY}|{_UNIT}|,", "", written)
    bare = bare.replace(" x ", " * ").replace("×", "*").replace("÷", "/")
    return re.sub(r"(?<= / )\d+/\d+", r"(\g<0>)", bare)  # dividing by a fraction
