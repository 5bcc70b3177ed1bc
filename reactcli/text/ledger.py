"""What the current question has learned so far, and which of its numbers are still to be used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from reactcli import numerals
from reactcli.messages import Call, Message, Observation, Reply, ToolSpec, User

_MISS = re.compile(
    r"\b(unknown|not \w+|no \w+|unavailable|invalid|error|cannot|missing|sold out|out of stock)\b",
    re.IGNORECASE,
)
_SHORT = 200  # a longer Observation is a text to read, not one fact


def inputs_of(call: Call) -> str:
    return " ".join(map(str, call.arguments.values()))


@dataclass(frozen=True)
class Entry:
    call: Call
    result: Observation

    @property
    def given(self) -> str:
        return inputs_of(self.call)

    @property
    def found(self) -> list[str]:
        """The numbers of a short result, other than those that only echo the call."""
        if not self.result.ok or len(self.result.text) > _SHORT:
            return []
        written, echoed = numerals.numerals(self.result.text), numerals.values_in(self.given)
        new = [each for each in written if numerals.value_of(each) not in echoed]
        return new or [each for each in written if each == self.result.text]

    @property
    def miss(self) -> str:
        """Many tools say that they found nothing in ordinary text. These are the words that say so."""
        words = len(self.result.text) <= _SHORT and not self.found and _MISS.search(self.result.text)
        return words[0] if words else ""

    @property
    def missed(self) -> bool:
        return not self.result.ok or bool(self.miss)

    @property
    def is_offline(self) -> bool:
        return not self.result.ok and "offline" in self.result.text


class Ledger:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.known = numerals.known_values(messages)
        self.question = ""
        self.entries: list[Entry] = []
        self.is_follow_up = False
        calls: list[Call] = []
        for message in messages:
            if isinstance(message, User) and message.kind == "question":
                self.is_follow_up = bool(self.question)
                self.question, self.entries = message.text, []
            elif isinstance(message, Reply):
                calls = list(message.calls)
            elif isinstance(message, Observation):
                self.entries.append(Entry(calls.pop(0), message))

    @property
    def last(self) -> Entry | None:
        return self.entries[-1] if self.entries else None

    def has_used(self, tool: ToolSpec) -> bool:
        return any(entry.call.tool == tool.name for entry in self.entries)

    def has_called(self, call: Call) -> bool:
        def plain(made: Call) -> str:
            return f"{made.tool} {made.arguments}".casefold()

        return any(plain(entry.call) == plain(call) for entry in self.entries)

    def feeds_back(self, call: Call) -> bool:
        """Whether a call hands a tool the number that the same tool has just given."""
        if not self.last or self.last.call.tool != call.tool or len(call.arguments) != 1:
            return False
        return bool(numerals.values_in(" ".join(self.last.found)) & numerals.values_in(inputs_of(call)))

    @property
    def looked_up(self) -> list[str]:
        """The names that have given a number."""
        return [entry.given for entry in self.entries if entry.found and not numerals.values_in(entry.given)]

    @property
    def _head_count(self) -> set[Decimal]:
        """The 2 of "2 trees, an oak and an elm" only counts what is looked up. That of "2 oaks" does not."""
        names = self.looked_up
        before = [re.search(rf"(\S+ ){{1,3}}{re.escape(n[:4])}", self.question, re.IGNORECASE) for n in names]
        phrases = [User(re.split("[,:.]", found[0])[-1]) for found in before if found]
        return {Decimal(len(names))} - numerals.known_values(phrases) if names else set()

    @property
    def unused(self) -> list[Decimal]:
        """The question's and the results' numbers that no later call has taken."""
        waiting = sorted(numerals.known_values([User(self.question)]) - {Decimal(1)} - self._head_count)
        for entry in self.entries:
            if entry.result.ok:
                taken = numerals.values_in(entry.given)
                waiting = [value for value in waiting if value not in taken]
                waiting += map(numerals.value_of, entry.found[:1])
        return waiting
