"""What each offered tool is to the question, going by its parameters' types and the words they share."""

import re
from collections.abc import Sequence

from reactcli.core.messages import ToolSpec
from reactcli.models.text.grammar import is_calculator
from reactcli.models.text.names import stems

_CHANGING_VERB = re.compile(
    r"(add|append|book|buy|cancel|clear|close|create|delete|drop|edit|execute|insert|kill|make|move|order|pay"
    r"|post|put|remove|rename|replace|reset|run|save|sell|send|set|start|stop|update|write)s?\b",
    re.IGNORECASE,
)
_ALTERING_VERB = re.compile(
    r"(append|change|create|delete|edit|remove|rename|replace|save|write)s?\b", re.IGNORECASE
)
_ONLY_ASKS = re.compile(
    r"(what|which|who|when|where|how (many|much|long))\b([^.?!\n]|\.\w)*\??\s*", re.IGNORECASE
)
_UNITS = re.compile(r"(\w+) (?:in)?to (\w+(?: (?!per\b)\w+)?)")
_ASKED_UNIT = re.compile(r"\b(?:how many|in|into|as|convert) (\S+)", re.IGNORECASE)


class Roles:
    def __init__(self, tools: Sequence[ToolSpec], question: str, plan: str = "") -> None:
        asked, others = stems(question), [tool for tool in tools if not is_calculator(tool)]
        self.by_name = {tool.name: tool for tool in tools}
        self.calculators = list(filter(is_calculator, tools))
        self.searches = [tool for tool in tools if "search" in tool.name]
        self.need_no_number = [tool for tool in others if not amounts(tool)]
        # Only these are ever pressed on the model, or tried with another name.
        self.lookups = [tool for tool in self.need_no_number if not changes_things(tool)]
        self.mentioned = [
            tool
            for tool in others
            if asked & stems(f"{tool.name} {_choices(tool)}")
            or len(asked & stems(tool.description)) > 2
            or stems(plan) & stems(tool.name)
        ]
        self.related = [tool for tool in others if tool in self.mentioned or asked & stems(tool.description)]
        self._question, self._others = question, others

    def with_plan(self, plan: str) -> "Roles":
        return Roles(list(self.by_name.values()), self._question, plan) if plan else self

    def takers(self, label: str) -> list[ToolSpec]:
        """The lookups that take a thing of this kind."""
        return [tool for tool in self.lookups if stems(" ".join(tool.required)) & stems(label)]

    def is_relevant(self, tool: ToolSpec) -> bool:
        """Whether it is related to the question, or finds the name that a related tool takes."""
        fed = self.takers(f"{tool.name} {tool.description}")
        feeds_related = any(each in self.related and each.required != tool.required for each in fed)
        return tool in self.related or feeds_related

    def is_unasked_change(self, tool: ToolSpec) -> bool:
        """Whether it writes or removes something, though the question only asks for a fact."""
        asks_for_one = any(map(_CHANGING_VERB.match, self._question.split()))
        return bool(
            _ALTERING_VERB.match(tool.description)
            and _ONLY_ASKS.fullmatch(self._question)
            and not asks_for_one
        )

    def is_unasked_conversion(self, tool: ToolSpec) -> bool:
        """Whether the tool converts to a unit that neither the question nor another tool wants."""
        described = tool.description if "convert" in tool.description.lower() else ""
        units = _UNITS.findall(f"{tool.name.replace('_', ' ')}. {described}")
        if not units or changes_things(tool):
            return False
        sources, targets = (" ".join(side) for side in zip(*units, strict=True))
        inputs = [
            f"{each.description} {amounts(each)}" for each in self._others if each != tool and amounts(each)
        ]
        if _names_any(f"{self._question} {inputs}", targets):
            return False
        given = stems(" ".join(f"{each.name} {each.description}" for each in self.lookups))
        asked = [unit for unit in _ASKED_UNIT.findall(self._question) if not stems(unit) & given]
        return _names_any(self._question, sources) or not asked


def _choices(tool: ToolSpec) -> str:
    return " ".join(str(choice) for schema in tool.properties.values() for choice in schema.get("enum", []))


def _names_any(text: str, words: str) -> bool:
    return any(re.search(rf"(?<![a-z]){word[:4]}", text, re.IGNORECASE) for word in words.split())


def changes_things(tool: ToolSpec) -> bool:
    return bool(_CHANGING_VERB.match(tool.description))


def amounts(tool: ToolSpec) -> list[str]:
    """The required parameters that take a number, or arithmetic."""
    kinds = {name: tool.properties.get(name, {}).get("type") for name in tool.required}
    return [name for name, kind in kinds.items() if kind in ("number", "integer") or is_calculator(tool)]
