"""Checks that the right things are looked up, with the right tools."""

from dataclasses import replace

from reactcli.core.messages import Call, Reply, ToolSpec
from reactcli.models.text import names
from reactcli.models.text.entry import asks_for_amount, inputs_of, name_in
from reactcli.models.text.grammar import Rules
from reactcli.models.text.review.step import NO_TOOL, WHAT_IS_ASKED, Step, must_call, pinned


def forgotten_item(step: Step, draft: Reply) -> Rules | None:
    """For a draft that moves on from a lookup, though the question's list, or a tool's, goes on."""
    ledger, last = step.ledger, step.ledger.last
    if not (last and last.found):
        return None
    if any(call.tool == last.call.tool and not ledger.has_called(call) for call in draft.calls):
        return None
    same_tool = [tool for tool in step.roles.lookups if tool.name == last.call.tool]
    for tool in same_tool:
        for parameter, schema in tool.properties.items():
            for choice in names.named_in(ledger.question, map(str, schema.get("enum", []))):
                if not ledger.has_given(choice):
                    return must_call([pinned(tool, parameter, choice)], f"I still need {choice}.")
    return must_call(same_tool, f"I still need {ledger.next_item}.") if ledger.next_item else None


def dropped_lead(step: Step, draft: Reply) -> Rules | None:
    """For a draft that stops at a name, though the question wants an amount and a tool takes that name."""
    ledger, roles, last, tool = step.ledger, step.roles, step.ledger.last, step.tool_of(draft)
    source = roles.by_name.get(last.call.tool) if last else None
    if not (last and source) or last.meant or last.count or (tool in roles.lookups and tool != source):
        return None
    if tool not in roles.calculators and not asks_for_amount(ledger.question):
        return None
    for lead in last.leads:
        takers = roles.takers(lead.label or f"{source.name} {source.description}")
        takers = [each for each in takers if each in roles.related and not ledger.has_learned_from(each.name)]
        if takers := [each for each in takers if not ledger.has_tried(each, lead.value)]:
            takers = [pinned(each, each.bare_parameter, lead.value) for each in takers]
            return must_call(takers, f"Now I look up {lead.value}.")
    return None


def wrong_name(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """For a lookup of a parameter's own name, of a miscopied code, or of what the same tool has just said."""
    ledger, last, name = step.ledger, step.ledger.last, name_in(call)
    if tool not in step.roles.lookups:
        return None
    # Unlike `ledger.heard`, this has the misses too: one may list the right codes.
    heard = " ".join([*(turn.text for turn in ledger.dialogue), *(e.result.text for e in ledger.entries)])
    if (name in tool.properties or names.codes(name) == [name]) and not names.occurs(name, heard):
        left = [code for code in names.codes(ledger.question) if not ledger.has_given(code)]
        return must_call([tool], f"I still need {left[0]}.") if left else step.another_lookup(tool)
    is_fed_back = name and last and last.call.tool == tool.name and last.text == name
    # "The manager of my manager" does need the same tool twice.
    if is_fed_back and all(ledger.question.lower().count(stem) < 2 for stem in names.stems(tool.name)):
        return step.without([tool], f"I have that already: it is {name}.")
    return None


def repeated_call(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    ledger, last = step.ledger, step.ledger.last
    if not (last and ledger.has_called(call)) or last.is_offline:
        return None
    if last.count and len(ledger.unused) == 1:
        return step.only_answer(f"I have that already: there are {last.count[0]}.")
    if another := step.try_another_tool():
        return another
    if step.has_calculated and len(ledger.unused) > 1 and not ledger.next_item:
        return step.rework() or step.only_answer("I have that already.")
    sums = step.roles.calculators if len(ledger.unused) > 1 and tool not in step.roles.calculators else []
    can_go_on = step.untried or step.is_off_topic or (sums and not ledger.next_item)
    if last.is_unknown_name and not can_go_on:
        return step.give_up()
    return replace(step.rules, tools=step.untried + sums, thought="I have that already.")


def unasked_change(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """Once it has read a file, the model is apt to write one."""
    last = step.ledger.last
    if not (last and step.roles.is_unasked_change(tool)):
        return None
    if last.missed:
        return step.give_up()
    return replace(step.rules, tools=step.untried + step.roles.calculators, thought="I have what I need.")


def wrong_tool(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    ledger, roles = step.ledger, step.roles
    if ledger.last and ledger.last.is_offline and (tool not in roles.mentioned or ledger.has_called(call)):
        return step.only_answer("That is offline, so I answer from what I know.")
    if step.untried_lookups and not ledger.last and tool in roles.calculators:
        return step.look_up()
    if tool not in roles.lookups:
        return None
    if step.untried_lookups and not roles.is_relevant(tool):
        return must_call(step.untried_lookups, WHAT_IS_ASKED)
    sought = names.stems(inputs_of(call))
    is_made_up = sought and sought.isdisjoint(names.stems(ledger.question))
    return step.only_answer(NO_TOOL) if step.is_off_topic and is_made_up and not ledger.last else None


def idle_lookup(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """Once it has been told what it asked, the model is apt to try whichever tool needs no input."""
    last = step.ledger.last
    idle = [each for each in step.roles.lookups if not (each.required or step.roles.is_relevant(each))]
    if not last and tool in idle and len(step.ledger.asked) > 1 and not step.roles.mentioned:
        return step.without(idle)
    # A number may still need another that the question does not name, such as today's date.
    is_told = last and not last.missed and (last.count or not last.found)
    return step.without(idle, "I have what I need.") if is_told and tool in idle else None
