"""Checks that an answer says what the tools found."""

import re

from reactcli.core import numerals
from reactcli.core.messages import Reply
from reactcli.models.text.entry import Entry
from reactcli.models.text.grammar import Rules
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.review.step import NO_TOOL, Step, must_call

_ASKS_FOR_NO_AMOUNT = re.compile(r"(^|[.?!] )(which|who|where|when|is|are|do|does|can)\b", re.IGNORECASE)
_CHOICE = re.compile(r"(^|[.?!,] )(which|who|is)\b[^.?]*", re.IGNORECASE)
# Words such as "faster" and "more affordable" are left out: their winner may have either number.
_MORE = re.compile(
    r"\b((\w{2,}s|can \w+) (the )?(more|most)|(more|most) expensive"
    r"|(high|long|tall|larg|bigg|heavi|great|farth|furth|deep|wid|busi|dear)(er|est))\b",
    re.IGNORECASE,
)
_LESS = re.compile(r"\b(less|least|(few|low|cheap|small|short|light|near|clos)(er|est))\b", re.IGNORECASE)


def comparison(step: Step, draft: Reply) -> Rules | None:
    """The model cannot tell which of two numbers is the greater, so its Thought says it."""
    choice = _CHOICE.search(step.ledger.question)
    if not choice or (draft.calls and step.tool_of(draft) not in step.roles.calculators):
        return None
    wants_more, wants_less = bool(_MORE.search(choice[0])), bool(_LESS.search(choice[0]))
    if wants_more == wants_less or not (ranked := _ranked(step.ledger)):
        return None
    best, worst, than = (ranked[-1], ranked[0], "more") if wants_more else (ranked[0], ranked[-1], "less")
    return step.only_answer(f"{best.wanted[0]} is {than} than {worst.wanted[0]}, so it is {best.given}.")


def _ranked(ledger: Ledger) -> list[Entry]:
    """The results from least to greatest, if one tool gave each a different positive number."""
    entries = ledger.entries
    plain = [each for each in entries if len(each.wanted) == 1 and f"-{each.wanted[0]}" not in each.text]
    by_value = {numerals.value_of(each.wanted[0]): each for each in plain}
    is_ranked = len(by_value) == len(entries) == len(ledger.unused) > 1
    is_one_tool = len({each.call.tool for each in entries}) == 1
    return [by_value[value] for value in sorted(by_value)] if is_ranked and is_one_tool else []


def guess(step: Step, answer: str) -> Rules | None:
    """For an answer that comes before any call."""
    ledger = step.ledger
    if ledger.last:
        return None
    is_invented = numerals.ungrounded(answer, ledger.known)
    if step.roles.mentioned and (is_invented or not ledger.is_follow_up):
        return must_call(step.rules.tools, "I must not guess. I use a tool.")
    return step.rework() if is_invented and len(ledger.unused) + ledger.is_follow_up > 1 else None


def hidden_miss(step: Step, answer: str) -> Rules | None:
    last = step.ledger.last
    if not (last and last.is_negative) or last.is_offline:
        return None
    if step.is_off_topic:
        return step.only_answer(NO_TOOL, results=[])
    is_hidden = last.missed and last.denial.casefold() not in answer.casefold()
    is_wrong = (
        is_hidden
        or (last.is_unknown_name and step.is_only_arithmetic)
        or numerals.ungrounded(answer, step.ledger.known)
    )
    return step.try_another_tool() or (step.give_up() if is_wrong else None)


def wrong_result(step: Step, answer: str) -> Rules | None:
    ledger, last = step.ledger, step.ledger.last
    if not last or len(last.wanted) != 1:
        return None
    (result,) = last.wanted
    is_invented = numerals.ungrounded(answer, ledger.known | ledger.amounts)
    has_calculated = step.has_calculated
    wants_amount = not _ASKS_FOR_NO_AMOUNT.search(ledger.question)
    is_unfinished = wants_amount and (not has_calculated or ledger.asked.intersection(ledger.unused[:-1]))
    is_undivided = ledger.wants_average and has_calculated and not any("/" in e.given for e in ledger.entries)
    needs_rework = is_undivided or (len(ledger.unused) > 1 and (is_invented or is_unfinished))
    if needs_rework and (rework := step.rework()):
        return rework
    others = numerals.ungrounded(answer, numerals.values_in(result))
    lacks_result = set(numerals.numerals(answer)) == set(others)
    if is_invented or (wants_amount and has_calculated and lacks_result):
        return step.only_answer(f"The result is {result}, so I say {result}.", [result])
    return None
