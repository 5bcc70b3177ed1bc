"""Catches a small model's usual slips in a draft, and narrows the rules so that the next cannot repeat them.

Nothing here knows any tool: it goes by parameters' types, and by where each number came from.
"""

import re
from dataclasses import replace
from decimal import Decimal

from reactcli import numerals
from reactcli.messages import Call, Reply, ToolSpec
from reactcli.providers.base import Request
from reactcli.text.grammar import Rules
from reactcli.text.ledger import Ledger

_EVERYDAY = {Decimal(number) for number in (0, 1, 2, 3, 4, 7, 12, 24, 60, 100, 365, 1000)}
_GENERAL_WORDS = {"get", "check", "list", "read", "write", "search", "find", "look", "curr", "edit", "tell"}
_ASKS_FOR_NO_AMOUNT = re.compile(r"(^|[.?!] )(which|who|where|when|is|are|do|does|can)\b", re.IGNORECASE)


class Review:
    def __init__(self, request: Request) -> None:
        self._ledger = Ledger(request.messages)
        self._free = Rules(request.offered, not request.must_call, request.schema)
        self._calculators = [tool for tool in request.offered if tool.required == ["expression"]]
        self._lookups = [tool for tool in request.offered if not _amounts(tool)]

    def first_rules(self) -> Rules:
        """After a name that a tool did not know, its simpler forms are tried before giving up."""
        entries = self._ledger.entries
        tool = next((each for each in self._lookups if entries and each.name == entries[-1].call.tool), None)
        if not (tool and tool.bare_parameter and re.search("unknown|found|no such|listed|find|know", entries[-1].result.text, re.I) and entries[-1].missed):
            return self._free
        key, call = tool.bare_parameter, entries[-1].call
        for name in _simpler_names(str(call.arguments.get(key, "")), tool):
            if not self._ledger.has_called(Call(tool.name, call.arguments | {key: name})):
                thought = f"I try one plain name at a time. First {name}."
                return self._must_call([_narrowed(tool, key, [name])], thought) or self._free
        return self._free

    def objection(self, draft: Reply) -> Rules | None:
        """The rules for another draft, or None if this one stands."""
        return self._of_call(draft.calls[0]) if draft.calls else self._of_answer(draft.text)

    def _of_call(self, call: Call) -> Rules | None:
        ledger = self._ledger
        tool = next((each for each in self._free.tools if each.name == call.tool), None)
        if tool is None or not self._free.may_answer:
            return None
        if ledger.has_called(call):
            others = [each for each in self._free.tools if each is not tool]
            return replace(self._free, tools=others, thought="I have that already, so I go on.")
        amounts = " ".join(str(call.arguments.get(name, "")) for name in _amounts(tool))
        everyday = _EVERYDAY if tool in self._calculators and (ledger.entries or not self._is_about_a_tool()) else set()
        if not numerals.ungrounded(amounts, ledger.known | everyday):
            return None
        if ledger.entries and ledger.entries[-1].missed and ledger.entries[-1].result.ok:
            return self._give_up()
        if tool not in self._calculators and len(ledger.unused) > 1:
            return self._calculate()
        if self._lookups and self._is_about_a_tool():
            return self._must_call(self._lookups, "I must not guess a number. I look it up first.")
        return None

    def _of_answer(self, answer: str) -> Rules | None:
        ledger = self._ledger
        invented = numerals.ungrounded(answer, ledger.known)
        if not ledger.entries:
            if self._is_about_a_tool() and (invented or not ledger.is_follow_up):
                return self._must_call(list(self._free.tools), "I must not guess. I use a tool first.")
            return self._calculate() if invented and (len(ledger.unused) > 1 or ledger.is_follow_up and ledger.unused) else None
        last = ledger.entries[-1]
        if last.missed:
            return self._give_up() if invented else None
        if len(last.found) != 1:
            return None
        has_calculated = any(entry.call.tool == tool.name for entry in ledger.entries for tool in self._calculators)
        skipped_the_sum = not has_calculated and not _ASKS_FOR_NO_AMOUNT.search(ledger.question)
        if len(ledger.unused) > 1 and (invented or skipped_the_sum):
            return self._calculate()
        if invented:
            allowed = [*last.found, *numerals.numerals(ledger.question)]
            return Rules((), True, self._free.schema, f"The result is {last.found[0]}.", allowed)
        return None

    def _is_about_a_tool(self) -> bool:
        names = " ".join(tool.name for tool in self._free.tools if tool not in self._calculators)
        return bool(_stems(self._ledger.question) & _stems(names) - _stems(" ".join(_GENERAL_WORDS)))

    def _calculate(self) -> Rules | None:
        return self._must_call(self._calculators, "I have the numbers. Now I work it out.")

    def _give_up(self) -> Rules:
        allowed = numerals.numerals(self._ledger.question)
        return Rules((), True, self._free.schema, "The tool did not give it, so I cannot go on.", allowed)

    def _must_call(self, tools: list[ToolSpec], thought: str) -> Rules | None:
        return Rules(tools, may_answer=False, thought=thought) if tools else None


def _amounts(tool: ToolSpec) -> list[str]:
    """The required parameters that take a number, or arithmetic."""
    kinds = {name: tool.properties.get(name, {}).get("type") for name in tool.required}
    return [name for name, kind in kinds.items() if kind in ("number", "integer") or name == "expression"]


def _narrowed(tool: ToolSpec, parameter: str, choices: list[str]) -> ToolSpec:
    properties = tool.properties | {parameter: {"type": "string", "enum": choices}}
    return replace(tool, parameters=tool.parameters | {"properties": properties})


def _simpler_names(name: str, tool: ToolSpec) -> list[str]:
    """One item of several, then without a count, a container or the tool's own words, then singular."""
    first = re.split(r",| and | \+ | or ", name)[0].strip()
    bare = re.sub(r"^((an?|the|one|\d+) )?(\w+ of )?", "", first, flags=re.IGNORECASE)
    own = _stems(f"{tool.name} {tool.bare_parameter}")
    short = " ".join(word for word in bare.split() if not _stems(word) & own)
    singular = [re.sub(ending, instead, short) for ending, instead in (("(?<!s)s$", ""), ("ies$", "y"), ("es$", ""))]
    return [each for each in dict.fromkeys([short, *singular]) if each and each != name and len(name) < 100]


def _stems(text: str) -> set[str]:
    return {word.lower()[:4] for word in re.findall("[A-Z]?[a-z]{3,}", text)}
