"""A word problem is worked out in prose, and the calculator then checks each sum in it.

One short Thought before each call leaves a small model no room to reason. The working is a step's Thought,
and its sums are that step's calls. From the first wrong sum on, it is written again with the right result.
"""

import json
import re
from dataclasses import replace

from reactcli.core import numerals
from reactcli.core.messages import Call, Reply, User
from reactcli.models.base import Provider, ReplyStream, Request
from reactcli.models.text.entry import inputs_of
from reactcli.models.text.ledger import CONSTANTS, Ledger
from reactcli.models.text.protocol import alternating, written
from reactcli.models.text.roles import Roles
from reactcli.models.text.sums import sums_in

_SENTENCE_BREAK = re.compile(r"(?<=[.?!]) +(?=[A-Z\d$])|\n+")
_HEADING = re.compile(r"^(#+ |(Step \d+|Answer): )+")
_LONGEST_PROBLEM = 2000  # characters; anything longer is a text to read


class Working:
    """Of one step."""

    def __init__(self, engine: Provider, request: Request, ledger: Ledger, roles: Roles) -> None:
        self._engine, self._request = engine, request
        self._ledger, self._roles = ledger, roles

    def would_improve(self, draft: Reply) -> bool:
        """Whether a story's first step is a sum, or a search though the story gives the amounts."""
        if self._ledger.entries or not draft.calls or not self._is_word_problem:
            return False
        call = draft.calls[0]
        tool = self._roles.by_name.get(call.tool)
        has_its_facts = (
            len(self._ledger.asked) > 2 or numerals.values_in(inputs_of(call)) & self._ledger.known
        )
        return tool in self._roles.calculators or bool(tool in self._roles.searches and has_its_facts)

    @property
    def is_under_way(self) -> bool:
        return bool(self._ledger.entries and self._is_word_problem and sums_in(self._ledger.thought))

    def begin(self, draft: Reply) -> ReplyStream:
        """The draft stands if the working has no sum to check, or guesses what another tool might know."""
        worked = yield from self._write(grammar=None)
        has_other_tools = len(self._request.offered) > len(self._roles.calculators)
        is_sound = worked.calls and not (has_other_tools and self._guesses(worked.thought))
        return replace(worked if is_sound else draft, usage=draft.usage + worked.usage)

    def go_on(self) -> ReplyStream:
        working = self._ledger.thought
        results = {entry.given: entry.result.text for entry in self._ledger.entries if entry.result.ok}
        for each in sums_in(working):
            result = results.get(each.expression, "")
            if re.fullmatch(rf"-?{numerals.DIGITS}", result) and not each.agrees_with(result):
                opening = json.dumps(each.lead + result)
                reply = yield from self._write(rf"start: {opening} /[^0-9%](.|\n)*/?")
                return reply if reply.calls else replace(reply, text=_conclusion(reply.thought))
        return Reply(_conclusion(working))

    @property
    def _is_word_problem(self) -> bool:
        question, request = self._ledger.question.strip(), self._request
        if request.must_call or request.schema is not None or len(question) > _LONGEST_PROBLEM:
            return False
        is_story = _SENTENCE_BREAK.search(question) and len(numerals.known_values([User(question)])) > 1
        return bool(is_story and self._roles.calculators and not self._roles.mentioned)

    def _write(self, grammar: str | None) -> ReplyStream:
        """The model would copy any step shown to it, and asking for steps only lengthens the working."""
        plain = replace(self._request, messages=alternating(self._ledger.dialogue), grammar=grammar)
        reply = yield from written(self._engine, plain)
        calls = () if reply.stop == "length" else self._checks(reply.text)
        return replace(reply, text="", thought=reply.text.strip(), calls=calls)

    def _guesses(self, working: str) -> list[str]:
        """The numbers, such as a rate or a price, that its sums take from nowhere."""
        sums, known = sums_in(working), self._ledger.known
        shares = {share for value in known for share in (value / 100, 1 + value / 100, 1 - value / 100)}
        results = {numerals.value_of(each.claim) for each in sums}
        operands = " ".join(each.expression for each in sums)
        return numerals.ungrounded(operands, known | shares | results | CONSTANTS)

    def _checks(self, working: str) -> tuple[Call, ...]:
        expressions = dict.fromkeys(each.expression for each in sums_in(working))
        calls = (Call(self._roles.calculators[0].name, {"expression": each}) for each in expressions)
        return tuple(call for call in calls if not self._ledger.has_called(call))


def _conclusion(working: str) -> str:
    """From the last sentence that holds a number."""
    starts = [0, *(found.end() for found in _SENTENCE_BREAK.finditer(working))]
    start = max((start for start in starts if re.search(r"\d", working[start:])), default=0)
    return _HEADING.sub("", working[start:])
