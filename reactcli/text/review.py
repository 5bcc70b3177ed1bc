"""Catches a small model's usual slips in a draft, and narrows the rules so that the next cannot repeat them.

Nothing here knows any tool: it goes by their roles, and by where each number came from.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from reactcli import numerals
from reactcli.messages import Call, Reply, ToolSpec
from reactcli.providers.base import Request
from reactcli.text import names
from reactcli.text.grammar import Rules
from reactcli.text.ledger import Entry, Ledger, inputs_of
from reactcli.text.roles import Roles, amounts

_CONSTANTS = {Decimal(number) for number in (0, 1, 2, 7, 12, 24, 60, 100, 365, 1000)}
_MOST_MISSES = 5  # in one question; after that the model only wanders
_MOST_NUMBERS = 20  # that a grammar lists
_ASKS_FOR_NO_AMOUNT = re.compile(r"(^|[.?!] )(which|who|where|when|is|are|do|does|can)\b", re.IGNORECASE)
_SMALL_TALK = re.compile(
    r"(\W*(hello|hi|hey|there|good \w+|thanks|thank you|bye|(how|who) are you|today))+\W*", re.IGNORECASE
)
_UNKNOWN_NAME = re.compile("know|found|find|no such|listed", re.IGNORECASE)
_NO_TOOL = "That is common knowledge, so I need no tool."


class Review:
    """Of one step. `rules` are those for its first draft."""

    def __init__(self, request: Request) -> None:
        self._ledger = ledger = Ledger(request.messages)
        self._roles = roles = Roles(request.offered, ledger.question)
        self._is_off_topic = not (roles.related or ledger.is_follow_up or ledger.known)
        self._untried = [tool for tool in roles.mentioned if not ledger.has_used(tool)]
        self._untried_lookups = [tool for tool in self._untried if tool in roles.lookups]
        self.rules = Rules(request.offered, not request.must_call, request.schema)
        if self.rules.may_answer and _SMALL_TALK.fullmatch(ledger.question):
            self.rules = self._only_answer("I need no tool for this.")
        elif self.rules.may_answer and len(misses := [e for e in ledger.entries if e.missed]) >= _MOST_MISSES:
            self.rules = self._give_up(misses[0])
        elif roles.need_no_number and not ledger.known:
            self.rules = replace(self.rules, tools=roles.need_no_number)

    def obvious_step(self) -> Reply | None:
        """After a name that a tool did not know, its simpler forms are tried before giving up."""
        last = self._ledger.last
        if not (self.rules.tools and last and last.missed and _UNKNOWN_NAME.search(last.result.text)):
            return None
        name = self._name_in(last.call)
        forms = names.simpler_names(name, self._roles.by_name[last.call.tool]) if name else []
        call = self._first_new(last.call, forms)
        return Reply(thought="I try one plain name at a time.", calls=(call,)) if call else None

    def unpacked(self, draft: Reply) -> Reply:
        """A lookup of several items, or with another lookup inside it, becomes a lookup of one thing."""
        if not draft.calls:
            return draft
        call = names.innermost_call(draft.calls[0], self._roles.lookups)
        items = names.packed_items(self._name_in(call), self._ledger.question)
        return replace(draft, calls=(self._first_new(call, items) or call,))

    def objection(self, draft: Reply) -> Rules | None:
        """The rules for another draft, or None if this one stands."""
        last = self._ledger.last
        if not self.rules.may_answer or self.rules.numbers is not None:  # the step is already decided
            return None
        if forgotten := self._forgotten_item(draft):
            return forgotten
        if draft.calls:
            call = draft.calls[0]
            if not (tool := self._roles.by_name.get(call.tool)):
                return None
            return (
                self._wrong_tool(call, tool)
                or self._needless_conversion(call, tool)
                or self._guessed_amount(call, tool)
            )
        if last is None:
            return self._guessed_answer(draft.text)
        return self._hidden_miss(draft.text, last) if last.missed else self._wrong_result(draft.text, last)

    def _wrong_tool(self, call: Call, tool: ToolSpec) -> Rules | None:
        ledger, roles = self._ledger, self._roles
        if ledger.last and ledger.last.is_offline and tool not in roles.mentioned:
            return self._only_answer("That is offline, so I answer from what I know.")
        if ledger.has_called(call):
            sums = roles.calculators if len(ledger.unused) > 1 and tool not in roles.calculators else []
            return replace(self.rules, tools=self._untried + sums, thought="I have that already.")
        if self._untried_lookups and not ledger.last and tool in roles.calculators:
            return self._look_up()
        if tool not in roles.lookups:
            return None
        if self._untried_lookups and tool not in roles.related:
            return _must_call(self._untried_lookups, "I look up what the question asks about.")
        sought = names.stems(inputs_of(call))
        is_made_up = sought and sought.isdisjoint(names.stems(ledger.question))
        return self._only_answer(_NO_TOOL) if self._is_off_topic and is_made_up and not ledger.last else None

    def _forgotten_item(self, draft: Reply) -> Rules | None:
        """For a draft that moves on from a lookup, though the question's list goes on."""
        ledger, last = self._ledger, self._ledger.last
        if not (last and last.found) or any(call.tool == last.call.tool for call in draft.calls):
            return None
        item = names.next_in_list(ledger.question, ledger.looked_up)
        same_tool = [tool for tool in self._roles.lookups if tool.name == last.call.tool]
        return _must_call(same_tool, f"I still need {item}.") if item else None

    def _needless_conversion(self, call: Call, tool: ToolSpec) -> Rules | None:
        ledger, last = self._ledger, self._ledger.last
        if not (last and last.found and amounts(tool)) or tool in self._roles.calculators:
            return None
        if not (ledger.feeds_back(call) or tool in self._roles.unasked_conversions):
            return None
        others = [each for each in self.rules.tools if each != tool]
        return replace(
            self.rules, tools=others, thought="That is already in the unit that the question asks for."
        )

    def _guessed_amount(self, call: Call, tool: ToolSpec) -> Rules | None:
        ledger, roles = self._ledger, self._roles
        given = " ".join(str(call.arguments.get(name, "")) for name in amounts(tool))
        may_use_constants = tool in roles.calculators and (ledger.last or not roles.mentioned)
        if not numerals.ungrounded(given, ledger.known | (_CONSTANTS if may_use_constants else set())):
            return None
        if ledger.last and ledger.last.missed and ledger.last.result.ok:
            return self._give_up(ledger.last)
        if ledger.last and len(ledger.unused) > 1:
            return self._calculate()
        return self._look_up() if roles.mentioned or len(ledger.unused) < 2 else None

    def _guessed_answer(self, answer: str) -> Rules | None:
        """For an answer that comes before any call."""
        ledger = self._ledger
        is_invented = numerals.ungrounded(answer, ledger.known)
        if self._roles.mentioned and (is_invented or not ledger.is_follow_up):
            return _must_call(self.rules.tools, "I must not guess. I use a tool.")
        return self._calculate() if is_invented and len(ledger.unused) + ledger.is_follow_up > 1 else None

    def _hidden_miss(self, answer: str, last: Entry) -> Rules | None:
        if last.is_offline:
            return None
        if self._is_off_topic:
            return self._only_answer(_NO_TOOL, results=[])
        is_hidden = last.result.ok and last.miss.casefold() not in answer.casefold()
        is_wrong = is_hidden or numerals.ungrounded(answer, self._ledger.known)
        return self._find_the_name(last.call) or (self._give_up(last) if is_wrong else None)

    def _wrong_result(self, answer: str, last: Entry) -> Rules | None:
        ledger = self._ledger
        if len(last.found) != 1:
            return None
        (result,) = last.found
        is_invented = numerals.ungrounded(answer, ledger.known)
        has_calculated = any(map(ledger.has_used, self._roles.calculators))
        wants_amount = not _ASKS_FOR_NO_AMOUNT.search(ledger.question)
        if len(ledger.unused) > 1 and (is_invented or (wants_amount and not has_calculated)):
            return self._calculate()
        others = numerals.ungrounded(answer, numerals.values_in(result))
        lacks_result = set(numerals.numerals(answer)) == set(others)
        if is_invented or (wants_amount and has_calculated and lacks_result):
            return self._only_answer(f"The result is {result}, so I say {result}.", [result])
        return None

    def _find_the_name(self, missed: Call) -> Rules | None:
        """A tool that wants an owner may have been given the thing owned. Another may tell the owner."""
        tool = self._roles.by_name.get(missed.tool)
        wanted = (tool and tool.bare_parameter) or ""
        sources = [each for each in self._roles.lookups if names.stems(wanted) & names.stems(each.name)]
        left = [each for each in sources if wanted not in each.properties and not self._ledger.has_used(each)]
        return _must_call(left, f"I need to find the {wanted} first.")

    def _look_up(self) -> Rules | None:
        tools = self._untried_lookups or self._roles.lookups
        return _must_call(tools, "I must not guess a number. I look it up.")

    def _calculate(self) -> Rules | None:
        known = [f"{value:f}" for value in sorted(self._ledger.known)]
        rules = _must_call(self._roles.calculators, "I have the numbers. Now I work it out.")
        return rules and replace(rules, numbers=known if len(known) <= _MOST_NUMBERS else None)

    def _give_up(self, miss: Entry) -> Rules:
        said = " ".join(miss.result.text.split())[:120]
        return self._only_answer(f'I cannot go on. I say what the tool said: "{said}"', results=[])

    def _only_answer(self, thought: str, results: list[str] | None = None) -> Rules:
        """Given `results`, the answer may hold no numbers but those and the question's."""
        asked = numerals.numerals(self._ledger.question)[:_MOST_NUMBERS]
        numbers = None if results is None else results + asked
        return replace(self.rules, tools=(), thought=thought, numbers=numbers)

    def _name_in(self, call: Call) -> str:
        """The short text that a call looks up, if it is a lookup."""
        keys = [tool.bare_parameter for tool in self._roles.lookups if tool.name == call.tool]
        value = call.arguments.get(keys[0] or "") if keys else None
        return value if isinstance(value, str) and re.fullmatch(r"[\w ,+'-]{1,80}", value) else ""

    def _first_new(self, call: Call, values: list[str]) -> Call | None:
        for value in values:
            key = self._roles.by_name[call.tool].bare_parameter or ""
            if not self._ledger.has_called(other := Call(call.tool, call.arguments | {key: value})):
                return other
        return None


def _must_call(tools: Sequence[ToolSpec], thought: str) -> Rules | None:
    return Rules(tools, may_answer=False, thought=thought) if tools else None
