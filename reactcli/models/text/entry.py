"""One call and its result, read for what they tell the question."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from reactcli.core import numerals
from reactcli.core.messages import Call, Observation
from reactcli.models.text import names
from reactcli.models.text.fields import Field, fields_of, items_of, lines_of

_DENIAL = re.compile(
    r"\b(unknown|not \w+|\w+n't \w+|no \w+|unavailable|invalid|error|cannot|missing|sold out|out of stock)\b",
    re.IGNORECASE,
)
_ASKS_FOR_AN_AMOUNT = re.compile(
    r"\b(how (much|many|long|high|far|old)|price|cost|pay|total|percentage|average|add up)\b", re.IGNORECASE
)
_ASKS_FOR_A_COUNT = re.compile(r"\b(how many|number of|count)\b", re.IGNORECASE)
_UNKNOWN_NAME = re.compile(
    r"know|found|find|no such|listed|regist|not an? |no \w+ (called|named|of)|KeyError|not [io]n (the|our)"
    r"|n[o']t (sell|sold|carry|offer)",
    re.IGNORECASE,
)
_NOT_TO_BE_HAD = re.compile(r"available|stock|sold out|invalid|exist|record|^\W*error\W?:", re.IGNORECASE)
_SHORT = 200  # a longer Observation is a text to read, not one fact


def asks_for_amount(question: str) -> bool:
    return bool(_ASKS_FOR_AN_AMOUNT.search(question))


def inputs_of(call: Call) -> str:
    return " ".join(map(str, call.arguments.values()))


def name_in(call: Call) -> str:
    return str(next(iter(call.arguments.values()), ""))


@dataclass(frozen=True)
class Entry:
    call: Call
    result: Observation
    question: str
    plan: str

    @property
    def given(self) -> str:
        return inputs_of(self.call)

    @property
    def name(self) -> str:
        return name_in(self.call)

    @property
    def text(self) -> str:
        """The result, if it is short enough to be one fact."""
        return self.result.text if self.result.ok and len(self.result.text) <= _SHORT else ""

    @property
    def count(self) -> list[str]:
        """The length of a list, if the question may want it."""
        items = items_of(self.text) or lines_of(self.text)
        return [str(len(items))] if items and _ASKS_FOR_A_COUNT.search(self.question) else []

    @cached_property
    def found(self) -> list[str]:
        """The result's numbers, other than those that only echo the call."""
        written, echoed = numerals.numerals(names.without_codes(self.text)), self.taken
        new = [each for each in written if numerals.value_of(each) not in echoed]
        return self.count or new or [each for each in written if each == self.text]

    @property
    def taken(self) -> set[Decimal]:
        return numerals.values_in(names.without_codes(self.given))

    @cached_property
    def meant(self) -> list[str]:
        """Those of the numbers found whose labels the question names, or else the plan."""
        return self._named_in(self.question) or self.planned

    @cached_property
    def planned(self) -> list[str]:
        return self._named_in(self.plan)

    def _named_in(self, text: str) -> list[str]:
        topic = re.sub(re.escape(self.given), "", text, flags=re.IGNORECASE)
        return [f.value for f in fields_of(self.text) if f.value in self.found and f.is_meant_by(topic)]

    @property
    def wanted(self) -> list[str]:
        return self.meant or self.found

    @cached_property
    def leads(self) -> list[Field]:
        """The names in the result, which another tool may take."""
        if self.missed:
            return []
        bare = [self.text] if re.fullmatch(r"[^\W\d][\w'-]*( [\w'-]+){0,2}", self.text) else []
        listed = [Field("", item) for item in items_of(self.text) or bare]
        return listed or [field for field in fields_of(self.text) if field.value[:1].isalpha()]

    @property
    def offered(self) -> list[str]:
        """The names that a miss lists in place of the unknown one."""
        listing = re.search(r"[\w-]+(, [\w -]+)+", self.result.text[:_SHORT]) if self.missed else None
        return re.split(r",? or |,? and |, ", listing[0]) if listing else []

    @property
    def denial(self) -> str:
        """The negative words of a short result that gives no number."""
        words = not self.found and _DENIAL.search(self.text)
        return words[0] if words else ""

    @property
    def is_negative(self) -> bool:
        return not self.result.ok or bool(self.denial)

    @property
    def missed(self) -> bool:
        """Many tools say in ordinary text that they found nothing. But "no rain today" is a finding."""
        says_so = _UNKNOWN_NAME.search(self.text) or _NOT_TO_BE_HAD.search(self.text)
        return not self.result.ok or bool(self.denial and (says_so or asks_for_amount(self.question)))

    @property
    def is_unknown_name(self) -> bool:
        return self.missed and not self.is_offline and bool(_UNKNOWN_NAME.search(self.result.text))

    @property
    def is_offline(self) -> bool:
        return not self.result.ok and "offline" in self.result.text
