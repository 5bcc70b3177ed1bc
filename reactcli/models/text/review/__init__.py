"""Catches a small model's usual slips in a draft, and narrows the rules so that the next cannot repeat them.

Nothing here knows any tool: it goes by their roles, and by where each name and number came from.
"""

import re
from dataclasses import replace
from itertools import chain

from reactcli.core.messages import Call, Reply
from reactcli.models.base import Request
from reactcli.models.text import names
from reactcli.models.text.grammar import Rules
from reactcli.models.text.ledger import Ledger, plan_in
from reactcli.models.text.review import answers, arithmetic, inventions, lookups
from reactcli.models.text.review.step import Step
from reactcli.models.text.roles import Roles

# The first check that objects decides.
_DRAFT_CHECKS = (lookups.forgotten_item, lookups.dropped_lead, answers.comparison)
_CALL_CHECKS = (
    lookups.unasked_change,
    lookups.wrong_name,
    inventions.after_a_miss,
    lookups.repeated_call,
    lookups.wrong_tool,
    inventions.first_name,
    lookups.idle_lookup,
    arithmetic.needless_sum,
    arithmetic.needless_conversion,
    arithmetic.guessed_amount,
)
_ANSWER_CHECKS = (answers.guess, answers.hidden_miss, answers.wrong_result)

_MOST_MISSES = 5  # in one question; after that the model only wanders
_SMALL_TALK = re.compile(
    r"(\W*(hello|hi|hey|there|good \w+|thanks|thank you|bye|(how|who) are you|today))+\W*", re.IGNORECASE
)


class Review:
    """Of one step. `rules` are those for its first draft."""

    def __init__(self, request: Request, ledger: Ledger, roles: Roles) -> None:
        self._ledger, self._roles = ledger, roles
        self.rules = Rules(request.offered, not request.must_call, request.schema)
        self._step = step = Step(self.rules, ledger, roles.with_plan(ledger.plan))
        if self.rules.may_answer and _SMALL_TALK.fullmatch(ledger.question):
            self.rules = step.only_answer("I need no tool for this.")
        elif self.rules.may_answer and sum(entry.missed for entry in ledger.entries) >= _MOST_MISSES:
            self.rules = step.give_up()
        elif self.rules.may_answer and arithmetic.is_upside_down(step):
            self.rules = step.rework() or self.rules
        elif roles.need_no_number and not ledger.known:
            self.rules = replace(self.rules, tools=roles.need_no_number)
        step.rules = self.rules

    def obvious_step(self) -> Reply | None:
        """After a name that a tool did not know, its other forms are tried before giving up."""
        last = self._ledger.last
        if not (self.rules.tools and last and last.is_unknown_name):
            return None
        name = self._name_in(last.call)
        if not name:
            return None
        forms = names.simpler_names(name, self._roles.by_name[last.call.tool])
        fuller = names.in_context(name, self._ledger.question)
        forms += [f for f in fuller if names.occurs(f, self._ledger.thought) and not self._roles.takers(f)]
        call = self._first_new(last.call, forms)
        return Reply(thought="I try one plain name at a time.", calls=(call,)) if call else None

    def unpacked(self, draft: Reply) -> Reply:
        """A lookup of several items, or with another lookup inside it, becomes a lookup of one thing."""
        if not draft.calls:
            return draft
        call = names.innermost_call(draft.calls[0], self._roles.lookups)
        call = inventions.without_made_up_paths(call, self._roles.by_name.get(call.tool), self._ledger)
        items = names.packed_items(self._name_in(call), self._ledger.question)
        return replace(draft, calls=(self._first_new(call, items) or call,))

    def objection(self, draft: Reply) -> Rules | None:
        """The rules for another draft, or None if this one stands."""
        step = self._step
        if not self.rules.may_answer or self.rules.numbers is not None:  # the step is already decided
            return None
        if not self._ledger.entries and step.tool_of(draft) not in step.roles.lookups:  # or it excuses itself
            step.roles = step.roles.with_plan(plan_in(draft.thought))
        if not draft.calls:
            by_kind = (check(step, draft.text) for check in _ANSWER_CHECKS)
        elif tool := step.tool_of(draft):
            by_kind = (check(step, draft.calls[0], tool) for check in _CALL_CHECKS)
        else:
            return None
        return next(filter(None, chain((check(step, draft) for check in _DRAFT_CHECKS), by_kind)), None)

    def _name_in(self, call: Call) -> str:
        """The short text that a call looks up, if it is a lookup."""
        keys = [tool.bare_parameter for tool in self._roles.lookups if tool.name == call.tool]
        value = call.arguments.get(keys[0] or "") if keys else None
        return value if isinstance(value, str) and re.fullmatch(r"[\w ,:+'-]{1,80}", value) else ""

    def _first_new(self, call: Call, values: list[str]) -> Call | None:
        for value in values:
            key = self._roles.by_name[call.tool].bare_parameter or ""
            if not self._ledger.has_called(other := Call(call.tool, call.arguments | {key: value})):
                return other
        return None
