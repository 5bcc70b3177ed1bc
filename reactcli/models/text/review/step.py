"""What the checks know of a step, and the narrower rules that they can set for its next draft."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from reactcli.core import numerals
from reactcli.core.messages import Reply, ToolSpec
from reactcli.models.text.entry import asks_for_amount
from reactcli.models.text.grammar import Rules
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.names import in_context, occurs, stems
from reactcli.models.text.roles import Roles, changes_things

NO_TOOL = "That is common knowledge, so I need no tool."
WHAT_IS_ASKED = "I look up what the question asks about."
_FILE = re.compile(r"\w\.[a-z]{2,4}\b")
_MOST_NUMBERS = 20  # that a grammar lists


@dataclass
class Step:
    rules: Rules
    ledger: Ledger
    roles: Roles

    @property
    def is_off_topic(self) -> bool:
        ledger = self.ledger
        return not (
            self.roles.related or ledger.is_follow_up or ledger.known or _FILE.search(ledger.question)
        )

    @property
    def has_calculated(self) -> bool:
        return any(map(self.ledger.has_used, self.roles.calculators))

    @property
    def untried(self) -> list[ToolSpec]:
        """The harmless tools that the question names. Once list_files has worked, "files" names no other."""
        ledger = self.ledger
        served = stems(" ".join(entry.call.tool for entry in ledger.entries if not entry.missed))
        left = [tool for tool in self.roles.mentioned if not (changes_things(tool) or ledger.has_used(tool))]
        shared = (stems(tool.name) & stems(ledger.question) for tool in left)
        return [tool for tool, words in zip(left, shared, strict=True) if not words or words - served]

    @property
    def untried_lookups(self) -> list[ToolSpec]:
        return [tool for tool in self.untried if tool in self.roles.lookups]

    def tool_of(self, draft: Reply) -> ToolSpec | None:
        return self.roles.by_name.get(draft.calls[0].tool) if draft.calls else None

    def without(self, tools: Sequence[ToolSpec], thought: str | None = None) -> Rules:
        """They stay out of this step's later drafts too."""
        self.rules = replace(self.rules, tools=[tool for tool in self.rules.tools if tool not in tools])
        return replace(self.rules, thought=thought)

    def another_lookup(self, tool: ToolSpec) -> Rules:
        """In place of a tool that the question has no name for."""
        rules = self.without([tool])
        others = [] if self.ledger.last else [each for each in self.untried_lookups if each != tool]
        return must_call(others, WHAT_IS_ASKED) or rules

    def look_up(self) -> Rules | None:
        tools = self.untried_lookups or self.roles.lookups
        return must_call(tools, "I must not guess a number. I look it up.")

    def try_another_tool(self) -> Rules | None:
        """A name that one tool does not know may be meant for another, such as one that tells its owner."""
        ledger, roles, last = self.ledger, self.roles, self.ledger.last
        if not (last and last.is_unknown_name):
            return None
        is_right_tool = ledger.has_learned_from(last.call.tool)
        if is_right_tool and not any(lead.value == last.name for e in ledger.entries for lead in e.leads):
            return None
        left = [tool for tool in roles.lookups if roles.is_relevant(tool) and not ledger.has_used(tool)]
        name = ledger.unknown_name
        if not (name and occurs(name, ledger.heard)):
            return must_call(left, "I try another tool.")
        kind = " ".join(in_context(name, ledger.question)).replace(name, "")  # "plan" of "the basic plan"
        left = [tool for tool in left if tool in roles.takers(kind)] or left
        left = [pinned(tool, tool.bare_parameter, name) for tool in left]
        return must_call(left, f"I try another tool for {name}.")

    def rework(self) -> Rules | None:
        """All the arithmetic, afresh and in one sum. Once is enough."""
        if self.ledger.is_reworked or not self.roles.calculators or len(self.ledger.unused) > _MOST_NUMBERS:
            return None
        return Rules(self.roles.calculators, may_answer=False, is_rework=True)

    def give_up(self) -> Rules:
        """The answer quotes the miss that began the trouble. Left to itself, the model drops the reason."""
        if rework := self.is_only_arithmetic and self.rework():
            return rework
        misses = [entry for entry in self.ledger.entries if entry.is_negative]
        latest = list(takewhile(lambda entry: entry.is_negative, reversed(self.ledger.entries)))
        miss = latest[-1] if latest else misses[0]
        said = f"The tool said: {' '.join(miss.result.text.split())[:120]}"
        may_be_the_answer = miss.result.ok and not asks_for_amount(self.ledger.question)  # "No errors found"
        rules = self.only_answer("I cannot go on.", results=[])
        return replace(rules, answer=said if may_be_the_answer else f"I cannot answer. {said}")

    @property
    def is_only_arithmetic(self) -> bool:
        """Whether the question gives the amounts, and each miss was of something that it does not ask for."""
        ledger, roles = self.ledger, self.roles
        idle = [tool.name for tool in roles.lookups if not roles.is_relevant(tool)]
        is_needed = (
            not e.missed or (e.call.tool not in idle and ledger.has_heard(e.name)) for e in ledger.entries
        )
        return len(ledger.asked) > 1 and not any(is_needed)

    def only_answer(self, thought: str, results: list[str] | None = None) -> Rules:
        """Given `results`, the answer may hold no numbers but those and the question's."""
        asked = re.findall(numerals.DIGITS, self.ledger.question)[:_MOST_NUMBERS]
        numbers = None if results is None else results + asked
        return replace(self.rules, tools=(), thought=thought, numbers=numbers)


def pinned(tool: ToolSpec, parameter: str | None, value: str) -> ToolSpec:
    """The tool with no other input for this parameter. The model may ignore what its own Thought says."""
    schema = tool.properties.get(parameter or "", {})
    if schema.get("type") != "string" or value not in schema.get("enum", [value]) or not value.isprintable():
        return tool
    properties = tool.properties | {parameter: schema | {"enum": [value]}}
    return replace(tool, parameters=tool.parameters | {"properties": properties})


def must_call(tools: Sequence[ToolSpec], thought: str) -> Rules | None:
    return Rules(tools, may_answer=False, thought=thought) if tools else None
