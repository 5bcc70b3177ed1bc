"""What the current question has learned so far, and which of its numbers are still to be used."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import takewhile

from reactcli.core import numerals
from reactcli.core.messages import Call, Message, Observation, Reply, ToolSpec, User
from reactcli.models.text import names
from reactcli.models.text.entry import Entry
from reactcli.models.text.fields import items_of

# A sum may use these though nobody gave them.
CONSTANTS = {Decimal(number) for number in (0, 1, 2, 7, 12, 24, 60, 100, 365, 1000)}
_PERCENTAGE = re.compile(rf"({numerals.DIGITS}) ?(?:%|per ?cent)")
_DISCOUNT = re.compile(r"(%|per ?cent) (off|discount)\b")
_AVERAGE = re.compile(r"\b(average|mean)\b", re.IGNORECASE)
REWORKING = "I have the numbers. Now I work it out."  # the Thought of a sum written from the bare facts


class Ledger:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.known = numerals.known_values(messages)
        self._messages = messages
        self.question = self.thought = ""  # the latest of each
        self.plan = ""  # of the question's first step
        self.dialogue: list[User | Reply] = []  # the questions and answers, without their steps
        self.entries: list[Entry] = []
        self.is_follow_up = self.is_reworked = False
        calls: list[Call] = []
        for message in messages:
            if isinstance(message, User) and message.kind == "question":
                self.is_follow_up, self.is_reworked = bool(self.question), False
                self.question, self.plan, self.entries = message.text, "", []
                self.dialogue.append(message)
            elif isinstance(message, Reply):
                self.thought, calls = message.thought, list(message.calls)
                self.plan = self.plan if self.entries else plan_in(message.thought)
                self.is_reworked |= message.thought == REWORKING
                self.dialogue += [] if calls else [Reply(message.text)]
            elif isinstance(message, Observation):
                self.entries.append(Entry(calls.pop(0), message, self.question, self.plan))

    @property
    def last(self) -> Entry | None:
        return self.entries[-1] if self.entries else None

    @property
    def unknown_name(self) -> str:
        """As it was first given, before the forms of it that have missed since."""
        misses = [entry.name for entry in takewhile(lambda each: each.missed, reversed(self.entries))]
        forms = (name for name in reversed(misses) if names.stems(name) & names.stems(misses[0]))
        return next(forms, misses[0])

    @cached_property
    def heard(self) -> str:
        """What the user has said, and what the tools have found."""
        found = [entry.result.text for entry in self.entries if not entry.missed]
        return " ".join([*(turn.text for turn in self.dialogue), *found])

    def has_used(self, tool: ToolSpec) -> bool:
        return any(entry.call.tool == tool.name for entry in self.entries)

    def has_learned_from(self, tool_name: str) -> bool:
        return any(entry.call.tool == tool_name and not entry.missed for entry in self.entries)

    def has_tried(self, tool: ToolSpec, name: str) -> bool:
        return any(e.call.tool == tool.name and names.occurs(name, e.given) for e in self.entries)

    def has_called(self, call: Call) -> bool:
        def plain(made: Call) -> str:
            return f"{made.tool} {made.arguments}".casefold()

        return any(plain(entry.call) == plain(call) for entry in self.entries)

    def has_given(self, name: str) -> bool:
        return any(names.occurs(name, entry.given) for entry in self.entries)

    def has_heard(self, name: object) -> bool:
        """Whether the user or a tool has said it. `USD` and `src/` are no words, and always pass."""
        if not isinstance(name, str) or re.fullmatch(r"[^a-z]*|.*/.*", name):
            return True
        return names.occurs(name, self.heard) or bool(names.stems(name) & names.stems(self.heard))

    def feeds_back(self, call: Call) -> bool:
        """Whether a call hands a tool the number that the same tool has just given."""
        if not self.last or self.last.call.tool != call.tool:
            return False
        before, found = self.last.call.arguments, numerals.values_in(" ".join(self.last.found))
        new = [str(value) for key, value in call.arguments.items() if before.get(key) != value]
        return len(new) == 1 and bool(found & numerals.values_in(new[0]))

    @property
    def looked_up(self) -> list[str]:
        """The names that have given a number."""
        return [entry.name for entry in self.entries if entry.name and entry.found and not entry.taken]

    @property
    def asked(self) -> set[Decimal]:
        """The question's own amounts."""
        return _amounts_in([User(self.question)])

    @property
    def wants_average(self) -> bool:
        """Whether the question asks for one that no tool has given."""
        told = " ".join(f"{entry.call.tool.replace('_', ' ')} {entry.text}" for entry in self.entries)
        return bool(_AVERAGE.search(self.question)) and not _AVERAGE.search(told)

    @property
    def implied(self) -> set[Decimal]:
        """Numbers that nobody wrote: how many things an average is of, a list's length, and shares."""
        values = {numerals.value_of(count) for entry in self.entries for count in entry.count}
        if self.wants_average:
            values |= {Decimal(len(self.looked_up)), Decimal(len(self.asked))}
        if re.search("%|per ?cent", self.question):
            values |= {Decimal(1), Decimal(100)}
        if "half" in self.question:
            values.add(Decimal("0.5"))
        values = values.union(*map(_shares, self._percentages))
        raised = {1 + each / 100 for each in self._percentages} if _DISCOUNT.search(self.question) else set()
        return values - {Decimal(0)} - (raised if len(raised) == 1 else set())

    @property
    def amounts(self) -> set[Decimal]:
        """What a sum may take."""
        return _amounts_in(self._messages) | self.implied

    @property
    def _percentages(self) -> set[Decimal]:
        return set(map(numerals.value_of, _PERCENTAGE.findall(self.question)))

    @property
    def _head_count(self) -> set[Decimal]:
        """The 2 of "2 trees, an oak and an elm" only counts what is looked up. That of "2 oaks" does not."""
        done = self.looked_up
        before = [re.search(rf"(\S+ ){{1,3}}{re.escape(n[:4])}", self.question, re.IGNORECASE) for n in done]
        phrases = [User(re.split("[,:.]", found[0])[-1]) for found in before if found]
        is_amount = re.search(rf"(?<![\w.]){len(done)} (?!(\w+ )?\w+s\b)", self.question)  # "2 km"
        return {Decimal(len(done))} - _amounts_in(phrases) if done and not is_amount else set()

    @cached_property
    def next_item(self) -> str:
        """What is still to be looked up, of the question's list or of one that a tool gave."""
        lists = [items_of(entry.text) for entry in self.entries if self.is_followed(entry)]
        left = (item for items in lists for item in items if not self.has_given(item))
        return names.next_in_list(self.question, self.looked_up) or next(left, "")

    def is_followed(self, entry: Entry) -> bool:
        """Whether it only led to another lookup."""
        given = " ".join(each.given for each in self.entries if each is not entry and not each.missed)
        return not entry.meant and any(names.occurs(lead.value, given) for lead in entry.leads)

    @cached_property
    def unused(self) -> list[Decimal]:
        """The question's and the results' numbers that no later call has taken."""
        waiting = sorted(self.asked - {Decimal(1)} - self._head_count)
        for entry in self.entries:
            if entry.result.ok:
                taken = entry.taken
                taken |= {each for each in self._percentages if taken & _shares(each)}
                taken |= {Decimal(2)} if Decimal("0.5") in taken else set()
                waiting = [value for value in waiting if value not in taken]
                waiting += [] if self.is_followed(entry) else map(numerals.value_of, entry.wanted[:1])
        return waiting

    def needed_of(self, entry: Entry) -> list[str]:
        """With nothing else to go with it, a field may be wanted with another that only the plan names."""
        return entry.wanted + (entry.planned if len(self.unused) < 2 else [])

    def beside_the_point(self, expression: str) -> set[Decimal]:
        """The numbers that a sum takes from fields which the question is not about."""
        aside, needed = set(), self.asked
        for entry in self.entries:
            if self.is_followed(entry):
                aside |= set(map(numerals.value_of, entry.found))
                continue
            needed |= set(map(numerals.value_of, self.needed_of(entry)))
            if not re.search("[*/]", expression):  # a price may well be multiplied by another field
                aside |= set(map(numerals.value_of, entry.found))
        return (aside - needed) & numerals.values_in(expression)


def plan_in(thought: str) -> str:
    """What the model says that it needs. That often puts the question into the tools' own words."""
    return thought if re.match(r"I need (?!no\b)", thought) else ""


def _amounts_in(messages: Sequence[Message]) -> set[Decimal]:
    return numerals.known_values(replace(each, text=names.without_codes(each.text)) for each in messages)


def _shares(percentage: Decimal) -> set[Decimal]:
    return {percentage / 100, 1 + percentage / 100, abs(1 - percentage / 100)}
