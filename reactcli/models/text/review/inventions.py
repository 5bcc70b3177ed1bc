"""Checks that the names which are looked up come from the user or from a tool."""

import re
from dataclasses import replace

from reactcli.core.messages import Call, ToolSpec
from reactcli.models.text import names
from reactcli.models.text.entry import Entry, name_in
from reactcli.models.text.grammar import Rules
from reactcli.models.text.ledger import Ledger
from reactcli.models.text.review.step import Step, must_call, pinned
from reactcli.models.text.roles import changes_things

_EXAMPLE = re.compile(r"e\.g\.|such as|for example")


def first_name(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """For a first lookup of the tool's own example, or of some name though the question is only a sum."""
    ledger, name = step.ledger, name_in(call)
    if ledger.last or tool not in step.roles.lookups or not _is_made_up(call, tool, ledger):
        return None
    described, *examples = _EXAMPLE.split(tool.description)
    if len(tool.required) > 1 or names.occurs(name, f"{described} {tool.parameters}"):
        return None
    if len(ledger.asked) > 1 and (rework := step.rework()):
        return rework
    return step.another_lookup(tool) if names.occurs(name, " ".join(examples)) else None


def after_a_miss(step: Step, call: Call, tool: ToolSpec) -> Rules | None:
    """For a lookup that tries its luck with another name, after one that was not known."""
    ledger, last = step.ledger, step.ledger.last
    if not (last and last.is_unknown_name) or tool not in step.roles.lookups or ledger.has_called(call):
        return None
    is_same_tool = tool.name == last.call.tool
    meant = [each for each in names.named_in(ledger.question, last.offered) if not ledger.has_given(each)]
    if not _is_made_up(call, tool, ledger):
        return step.try_another_tool() if is_same_tool and not meant else None
    if ledger.looked_up and not ledger.has_heard(last.name):  # the miss was the model's own doing
        return step.without([tool])
    if is_same_tool and meant:
        return must_call([pinned(tool, _refused_parameter(last), meant[0])], f"I still need {meant[0]}.")
    return step.try_another_tool() or step.give_up()


def without_made_up_paths(call: Call, tool: ToolSpec | None, ledger: Ledger) -> Call:
    """For "this folder", the model writes one such as /home/user, where the default would do."""
    if tool is None or changes_things(tool):
        return call
    paths = [key for key, value in call.arguments.items() if str(value).startswith("/")]
    made_up = [key for key in paths if key not in tool.required and call.arguments[key] not in ledger.heard]
    return replace(
        call, arguments={key: value for key, value in call.arguments.items() if key not in made_up}
    )


def _is_made_up(call: Call, tool: ToolSpec, ledger: Ledger) -> bool:
    free = [key for key in tool.required if "enum" not in tool.properties.get(key, {})]
    return not all(ledger.has_heard(call.arguments.get(key)) for key in free)


def _refused_parameter(miss: Entry) -> str | None:
    return next((key for key, value in miss.call.arguments.items() if str(value) in miss.result.text), None)
