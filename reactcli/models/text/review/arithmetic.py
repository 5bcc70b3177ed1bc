"""Checks on the calls that take numbers: sums and conversions."""

import re

from reactcli.core import numerals
from reactcli.core.messages import Call, ToolSpec
from reactcli.models.text.entry import asks_for_amount, inputs_of
from reactcli.models.text.grammar import Rules
from reactcli.models.text.ledger import CONSTANTS
from reactcli.models.text.review.step import Step
from reactcli.models.text.roles import amounts

_ASKS_FOR_A_SHARE = re.compile(r"\bwhat per ?cent(age)? (of|is)\b", re.IGNORECASE)


def is_upside_down(step: Step) -> bool:
    """Whether a sum of looked-up amounts has given less than none, or a share of more than all."""
    ledger, last = step.ledger, step.ledger.last
    is_sum = last and any(tool.name == last.call.tool for tool in step.roles.calculators)
    if not (last and is_sum and last.found and ledger.looked_up):
        return False
    is_over = _ASKS_FOR_A_SHARE.search(ledger.question) and numerals.value_of(last.found[0]) > 100
    return bool(is_over or (last.text.startswith("-") and asks_for_amount(ledger.question)))


def needless_sum(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """For a sum of one number, of the wrong fields of a record, or that goes on when all is worked out."""
    ledger, roles, last, expression = step.ledger, step.roles, step.ledger.last, inputs_of(call)
    if tool not in roles.calculators or not last:
        return None
    is_idle = re.fullmatch(r"-?[\d.]+|([\d.]+) - \1", expression) or ledger.beside_the_point(expression)
    is_own = numerals.values_in(expression) == numerals.values_in(last.text)  # such as 45 * 45
    is_again = len(ledger.unused) < 2 and (is_own or _operations(expression) & _operations(last.given))
    if not (is_idle or (last.call.tool == tool.name and (is_again or ledger.is_reworked))):
        return None
    rework = step.rework() if len(ledger.unused) > 1 else None
    done = [
        each for each in step.rules.tools if each.name == last.call.tool or roles.is_unasked_conversion(each)
    ]
    needless = [tool, *roles.lookups, *done]
    return rework or step.without(needless, "That needs no more arithmetic.")


def _operations(expression: str) -> set[str]:
    """Such as the `* 12` at its end, or the `50 -` at its start."""
    return set(re.findall(r"^[\d.]+ -|[-+*/] [\d.]+$", expression))


def needless_conversion(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    last = step.ledger.last
    if not (last and last.found and amounts(tool)) or tool in step.roles.calculators:
        return None
    if not (step.ledger.feeds_back(call) or step.roles.is_unasked_conversion(tool)):
        return None
    return step.without([tool], "That is already in the unit that the question asks for.")


def guessed_amount(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    ledger, roles, last = step.ledger, step.roles, step.ledger.last
    given = " ".join(str(call.arguments.get(name, "")) for name in amounts(tool))
    may_use_constants = tool in roles.calculators and (last or not roles.mentioned)
    if not numerals.ungrounded(given, ledger.amounts | (CONSTANTS if may_use_constants else set())):
        return None
    if last and last.denial:
        return step.try_another_tool() or step.give_up()
    if last and len(ledger.unused) > 1:
        return step.rework()
    return step.look_up() if roles.mentioned or len(ledger.unused) < 2 else None
