"""Catches a small model's usual slips in a draft, and narrows the rules so that the next cannot repeat them.

Nothing here knows any tool: it goes by parameters' types, and by where each number came from.
"""

import re
from dataclasses import replace
from decimal import Decimal

from reactcli import numerals
from reactcli.messages import Call, Reply, ToolSpec
from reactcli.providers.base import Request
from reactcli.text import names
from reactcli.text.grammar import Rules, is_calculator
from reactcli.text.ledger import Ledger

_CONSTANTS = {Decimal(number) for number in (0, 1, 2, 7, 12, 24, 60, 100, 365, 1000)}
_ASKS_FOR_NO_AMOUNT = re.compile(r"(^|[.?!] )(which|who|where|when|is|are|do|does|can)\b", re.IGNORECASE)
_SMALL_TALK = re.compile(
    r"(\W*(hello|hi|hey|there|good \w+|thanks|thank you|bye|(how|who) are you|today))+\W*", re.IGNORECASE
)
_UNKNOWN_NAME = re.compile("know|found|find|no such|listed", re.IGNORECASE)


class Review:
    def __init__(self, request: Request) -> None:
        self._ledger = Ledger(request.messages)
        self._tools = {tool.name: tool for tool in request.offered}
        self._calculators = list(filter(is_calculator, request.offered))
        self._asked = names.stems(self._ledger.question)
        others = [tool for tool in request.offered if tool not in self._calculators]
        self._mentioned = [tool for tool in others if self._asked & names.stems(tool.name)]
        self._related = [
            tool for tool in others if self._asked & names.stems(f"{tool.name} {tool.description}")
        ]
        self._is_off_topic = not (self._related or self._ledger.is_follow_up or self._ledger.known)
        self._lookups = [tool for tool in others if not _amounts(tool)]
        self._unasked = [  # lookups that the question points to, and that have not been made
            tool for tool in self._lookups if tool in self._mentioned and not self._ledger.has_used(tool)
        ]
        self.rules = Rules(request.offered, not request.must_call, request.schema)
        if self.rules.may_answer and _SMALL_TALK.fullmatch(self._ledger.question):
            self.rules = replace(self.rules, tools=(), thought="I need no tool for this.")
        elif self._lookups and not self._ledger.known:  # there is nothing to work with yet
            self.rules = replace(self.rules, tools=self._lookups)

    def obvious_step(self) -> Reply | None:
        """After a name that a tool did not know, its simpler forms are tried before giving up."""
        last = self._ledger.last
        if (
            last
            and last.missed
            and _UNKNOWN_NAME.search(last.result.text)
            and (name := self._name(last.call))
        ):
            if call := self._first_untried(last.call, names.simpler_names(name, self._tools[last.call.tool])):
                return Reply(thought="I try one plain name at a time.", calls=(call,))
        return None

    def unpacked(self, draft: Reply) -> Reply:
        """A lookup of several items, or with another lookup inside it, becomes a lookup of one thing."""
        if not draft.calls:
            return draft
        call = names.innermost_call(draft.calls[0], self._lookups)
        items = names.packed_items(self._name(call) or "", self._ledger.question)
        return replace(draft, calls=((items and self._first_untried(call, items)) or call,))

    def objection(self, draft: Reply) -> Rules | None:
        """The rules for another draft, or None if this one stands."""
        if not self.rules.may_answer:  # the flow has already decided
            return None
        if draft.calls:
            return self._to_call(draft.calls[0])
        return self._to_answer(draft.text) if self._ledger.last else self._to_answer_without_tools(draft.text)

    def _to_call(self, call: Call) -> Rules | None:
        ledger = self._ledger
        if (tool := self._tools.get(call.tool)) is None:
            return None
        if ledger.last and ledger.last.is_offline and tool not in self._mentioned:
            return replace(self.rules, tools=(), thought="That is offline, so I answer from what I know.")
        if ledger.has_called(call):
            left = [each for each in self._mentioned if not ledger.has_used(each)]
            left += self._calculators if len(ledger.unused) > 1 and tool not in self._calculators else []
            return replace(self.rules, tools=left, thought="I have that already.")
        if self._unasked and not ledger.last and tool in self._calculators:
            return self._look_up()
        if self._unasked and tool in self._lookups and tool not in self._related:
            return _must_call(self._unasked, "I look up what the question asks about.")
        sought = names.stems(" ".join(map(str, call.arguments.values())))
        if (
            self._is_off_topic
            and tool in self._lookups
            and not ledger.last
            and sought
            and not sought & self._asked
        ):
            return replace(self.rules, tools=(), thought="That is common knowledge, so I need no tool.")
        amounts = " ".join(str(call.arguments.get(name, "")) for name in _amounts(tool))
        may_use_constants = tool in self._calculators and (ledger.last or not self._mentioned)
        if not numerals.ungrounded(amounts, ledger.known | (_CONSTANTS if may_use_constants else set())):
            return None
        if ledger.last and ledger.last.missed and ledger.last.result.ok:
            return self._give_up()
        if ledger.last and len(ledger.unused) > 1:
            return self._calculate()
        return self._look_up() if self._mentioned or len(ledger.unused) < 2 else None

    def _to_answer_without_tools(self, answer: str) -> Rules | None:
        ledger = self._ledger
        is_invented = numerals.ungrounded(answer, ledger.known)
        if self._mentioned and (is_invented or not ledger.is_follow_up):
            return _must_call(list(self.rules.tools), "I must not guess. I use a tool.")
        return self._calculate() if is_invented and len(ledger.unused) + ledger.is_follow_up > 1 else None

    def _to_answer(self, answer: str) -> Rules | None:
        ledger, last = self._ledger, self._ledger.entries[-1]
        is_invented = numerals.ungrounded(answer, ledger.known)
        if last.is_offline:
            return None
        if last.missed and self._is_off_topic:
            return self._answer_with([], "That is common knowledge, so I need no tool.")
        if last.missed:
            hides_the_miss = last.result.ok and last.miss.casefold() not in answer.casefold()
            return self._find_the_name(last.call) or (
                self._give_up() if is_invented or hides_the_miss else None
            )
        if len(last.found) != 1:
            return None
        has_calculated = any(map(ledger.has_used, self._calculators))
        wants_amount = not _ASKS_FOR_NO_AMOUNT.search(ledger.question)
        if len(ledger.unused) > 1 and (is_invented or (wants_amount and not has_calculated)):
            return self._calculate()
        written = numerals.numerals(answer)
        lacks_result = len(set(written)) == len(
            numerals.ungrounded(answer, numerals.values_in(last.found[0]))
        )
        if is_invented or (wants_amount and has_calculated and lacks_result):
            return self._answer_with(last.found, f"The result is {last.found[0]}, so I say {last.found[0]}.")
        return None

    def _find_the_name(self, missed: Call) -> Rules | None:
        """A tool that wants an owner may have been given the thing owned. Another may tell the owner."""
        wanted = self._tools[missed.tool].bare_parameter if missed.tool in self._tools else None
        sources = [
            tool
            for tool in self._lookups
            if wanted and wanted not in tool.properties and names.stems(wanted) & names.stems(tool.name)
        ]
        untried = [tool for tool in sources if not self._ledger.has_used(tool)]
        return _must_call(untried, f"I need to find the {wanted} first.")

    def _look_up(self) -> Rules | None:
        return _must_call(self._unasked or self._lookups, "I must not guess a number. I look it up.")

    def _calculate(self) -> Rules | None:
        operands = [f"{value:f}" for value in sorted(self._ledger.known)]
        rules = _must_call(self._calculators, "I have the numbers. Now I work it out.")
        return rules and replace(rules, numbers=operands if len(operands) <= 20 else None)

    def _give_up(self) -> Rules:
        said = " ".join(self._ledger.entries[-1].result.text.split())[:120]
        return self._answer_with([], f'I cannot go on. I say what the tool said: "{said}"')

    def _answer_with(self, results: list[str], thought: str) -> Rules:
        numbers = [*results, *numerals.numerals(self._ledger.question)[:20]]
        return replace(self.rules, tools=(), thought=thought, numbers=numbers)

    def _name(self, call: Call) -> str | None:
        """The short text that a call looks up, if it is a lookup."""
        tool = self._tools.get(call.tool)
        value = call.arguments.get(tool.bare_parameter or "") if tool in self._lookups and tool else None
        return value if isinstance(value, str) and re.fullmatch(r"[\w ,+'-]{1,80}", value) else None

    def _first_untried(self, call: Call, values: list[str]) -> Call | None:
        key = self._tools[call.tool].bare_parameter or ""
        calls = (Call(call.tool, call.arguments | {key: value}) for value in values)
        return next((each for each in calls if not self._ledger.has_called(each)), None)


def _must_call(tools: list[ToolSpec], thought: str) -> Rules | None:
    return Rules(tools, may_answer=False, thought=thought) if tools else None


def _amounts(tool: ToolSpec) -> list[str]:
    """The required parameters that take a number, or arithmetic."""
    kinds = {name: tool.properties.get(name, {}).get("type") for name in tool.required}
    return [name for name, kind in kinds.items() if kind in ("number", "integer") or is_calculator(tool)]
