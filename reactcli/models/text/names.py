"""The names in a question: which are still to be looked up, and their plainer forms."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from reactcli.core.messages import Call, ToolSpec

_SEPARATOR = re.compile(r",? and |, (?:\w+: )?| \+ | plus ")
_NESTED = re.compile(r'(\w+)(?:: | ?= ?|\()"?([^"()]+)"?\)?')
_LISTED_ITEM = r"an?( [a-z]+){1,2}|[A-Z][a-z]+( [A-Z][a-z]+)*"
_COUNT = r"(?i:\d+|one|two|three|four|five|six|seven|eight|nine|ten)"
_FILLER = re.compile(r"^((an?|the|one|\d+) )?(\w+ of )?", re.IGNORECASE)
_COMMON_WORDS = (
    "get give check list read write search find look tell say current edit number name the for and from "
    "with that what how many much one two are has have does need then each their"
)
_SYNONYMS = {  # a question says "how long" where a tool says "length"
    "price": "cost|fees?$|fares?$|worth$|value",
    "height": "high|tall",
    "length": "long",
    "weight": "heav",
    "depth": "deep",
    "width": "wide",
    "speed": "fast",
    "distance": "far$",
    "age": "old",
}
_CODE = re.compile(r"\b[A-Za-z]+-?\d+\b(?!\.\d)")
_PLURALS = (("(?<!s)s$", ""), ("ies$", "y"), ("es$", ""))


def stems(text: str) -> set[str]:
    """The start of each telling word, in prose or in an identifier."""
    return {_stem(word.lower()) for word in re.findall("[A-Za-z][a-z]{2,}|[A-Za-z]{3,}", text)} - _COMMON


@lru_cache(4096)
def _stem(word: str) -> str:
    word = next((usual for usual, others in _SYNONYMS.items() if re.match(others, word)), word)
    return re.sub(r"(?<=\w{3})(ing|ed|es?|(?<!s)s)$", "", word)[:4]


_COMMON = set(map(_stem, _COMMON_WORDS.split()))


def codes(text: str) -> list[str]:
    """Names such as B7 and web-3, whose digits are no amounts."""
    return _CODE.findall(text)


def without_codes(text: str) -> str:
    return _CODE.sub("", text)


def occurs(name: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\d)", text, re.IGNORECASE))


def named_in(question: str, options: Iterable[str]) -> list[str]:
    """The options that the question has as whole words. One such as "in" could be any word."""
    telling = filter(stems, options)
    return [each for each in telling if re.search(rf"\b{re.escape(each)}\b", question, re.IGNORECASE)]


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
    """The item that the question lists after one of those `done`, and that is still to do.

    A list is "an oak and an elm", "Bo's age and Al's age", "2 jars of jam and 3 jars of oil", or any codes.
    """
    for name in done:
        this = f"(?i:{re.escape(name)})"
        for pattern in (
            rf"{this}s?(?:{_SEPARATOR.pattern}| or )(?P<item>{_LISTED_ITEM})",
            rf"{_COUNT} {this}s?(?:{_SEPARATOR.pattern}){_COUNT} (?P<item>[a-z]+)",
            rf"{this} for \w+ \w+(?:{_SEPARATOR.pattern})an? (?P<item>[a-z -]+?) for",
            rf"{this} (?:instead of|rather than) (?:the )?(?P<item>[A-Za-z][\w-]+)",
            rf"{this}'s \w+ (?:and|or) (?P<item>[A-Z]\w+)'s",
            rf"\w+ (\w+?)s? (of|at|with|to|for) {this}(?:{_SEPARATOR.pattern})\w+ \1s? \2 (?P<item>[\w-]+)",
        ):
            found = re.search(pattern, question)
            if found and not _is_among(found["item"], [each for each in done if each != name]):
                return found["item"]
    if any(map(codes, done)):
        return next((code for code in codes(question) if not occurs(code, " ".join(done))), "")
    return ""


def _is_among(item: str, done: Sequence[str]) -> bool:
    return any(occurs(name, item) or stems(name) & stems(item) for name in done)


def in_context(name: str, text: str) -> list[str]:
    """The name with the word after it, and with the word before it, if that is a telling word."""
    this = re.escape(name)
    found = (re.search(pattern, text, re.IGNORECASE) for pattern in (rf"\b{this} \w+", rf"\w+ {this}\b"))
    return [each[0] for each in found if each and stems(each[0]) > stems(name)]


def simpler_names(name: str, tool: ToolSpec) -> list[str]:
    """The first of several items, without a count, a container or the tool's own words, then singular."""
    own_words = stems(f"{tool.name} {tool.bare_parameter}")
    first = _FILLER.sub("", _SEPARATOR.split(name)[0].strip())
    short = " ".join(word for word in first.split() if not stems(word) & own_words)
    forms = [short, *(re.sub(plural, singular, short) for plural, singular in _PLURALS)]
    return [form for form in dict.fromkeys(forms) if form and form != name]
