"""A small model looks things up by the question's own words. These are the plainer names to try."""

import re
from collections.abc import Sequence

from reactcli.messages import Call, ToolSpec

_SEPARATOR = re.compile(r",? and |, | \+ ")
_NESTED = re.compile(r'(\w+)(?:: | ?= ?|\()"?([^"()]+)"?\)?')
_LISTED_ITEM = r"an?( [a-z]+){1,2}|[A-Z][a-z]+( [A-Z][a-z]+)*"
_FILLER = re.compile(r"^((an?|the|one|\d+) )?(\w+ of )?", re.IGNORECASE)
_COMMON_WORDS = (
    "get give check list read write search find look tell say current edit number name the for and from "
    "with that what how many much one two are has have does"
)
_COMMON = {word[:4] for word in _COMMON_WORDS.split()}
_PLURALS = (("(?<!s)s$", ""), ("ies$", "y"), ("es$", ""))


def stems(text: str) -> set[str]:
    """The start of each telling word, in prose or in an identifier."""
    words = re.findall("[A-Za-z][a-z]{2,}", text.replace("cost", "price"))
    return {word.lower()[:4] for word in words} - _COMMON


def innermost_call(call: Call, lookups: Sequence[ToolSpec]) -> Call:
    """Reads an input such as `other_tool: "x"` as that call, and `parameter: "x"` as x."""
    parameters = {tool.name: tool.bare_parameter for tool in lookups if tool.bare_parameter}
    key = parameters.get(call.tool, "")
    if not (nested := _NESTED.fullmatch(str(call.arguments.get(key, "")))):
        return call
    if nested[1] in parameters:
        return innermost_call(Call(nested[1], {parameters[nested[1]]: nested[2]}), lookups)
    return Call(call.tool, call.arguments | {key: nested[2]}) if nested[1] == key else call


def packed_items(argument: str, question: str) -> list[str]:
    """The items, if the model has joined several that stand apart in the question."""
    items, question = _SEPARATOR.split(argument), question.casefold()
    is_packed = (
        argument
        and argument.casefold() not in question
        and all(item.casefold() in question for item in items)
    )
    return items if is_packed else []


def next_in_list(question: str, done: Sequence[str]) -> str:
    """The item that the question lists straight after one of those `done`, and that is still to do."""
    for name in done:
        pattern = rf"(?i:{re.escape(name)})s?(?:{_SEPARATOR.pattern})({_LISTED_ITEM})"
        item = re.search(pattern, question)
        if item and stems(item[1]).isdisjoint(stems(" ".join(done)) - stems(name)):
            return item[1]
    return ""


def simpler_names(name: str, tool: ToolSpec) -> list[str]:
    """The first of several items, without a count, a container or the tool's own words, then singular."""
    own_words = stems(f"{tool.name} {tool.bare_parameter}")
    first = _FILLER.sub("", _SEPARATOR.split(name)[0].strip())
    short = " ".join(word for word in first.split() if not stems(word) & own_words)
    forms = [short, *(re.sub(plural, singular, short) for plural, singular in _PLURALS)]
    return [form for form in dict.fromkeys(forms) if form and form != name]
