"""What each offered tool is to the question, going by its parameters' types and the words they share."""

import re
from collections.abc import Sequence

from reactcli.messages import ToolSpec
from reactcli.text.grammar import is_calculator
from reactcli.text.names import stems

_CHANGING_VERB = re.compile(
    r"(add|append|book|buy|cancel|clear|close|create|delete|drop|edit|execute|insert|kill|make|move|order|pay"
    r"|post|put|remove|rename|replace|reset|run|save|sell|send|set|start|stop|update|write)s?\b",
    re.IGNORECASE,
)
_UNITS = re.compile(r"(\w+) (?:in)?to (\w+(?: \w+)?)")
_ASKS_FOR_A_UNIT = re.compile(r"\b(how many|in|into|as|convert)\b", re.IGNORECASE)


class Roles:
    def __init__(self, tools: Sequence[ToolSpec], question: str) -> None:
        asked, others = stems(question), [tool for tool in tools if not is_calculator(tool)]
        self.by_name = {tool.name: tool for tool in tools}
        self.calculators = list(filter(is_calculator, tools))
        self.need_no_number = [tool for tool in others if not amounts(tool)]
        # Only these are ever pressed on the model, or tried with another name.
        self.lookups = [tool for tool in self.need_no_number if not _CHANGING_VERB.match(tool.description)]
        self.mentioned = [tool for tool in others if asked & stems(tool.name)]
        self.related = [tool for tool in others if asked & stems(f"{tool.name} {tool.description}")]
        self.unasked_conversions = [
            tool
            for tool in others
            if _is_unasked_conversion(tool, [each for each in others if each is not tool], question)
        ]


def _is_unasked_conversion(tool: ToolSpec, others: Sequence[ToolSpec], question: str) -> bool:
    """Whether the tool converts to a unit that neither the question nor another tool wants."""
    described = tool.description if "convert" in tool.description.lower() else ""
    units = _UNITS.findall(f"{tool.name.replace('_', ' ')}. {described}")
    if not units or _CHANGING_VERB.match(tool.description):
        return False
    sources, targets = (" ".join(side) for side in zip(*units, strict=True))
    inputs = [f"{other.description} {amounts(other)}" for other in others if amounts(other)]
    if _names_any(f"{question} {inputs}", targets):
        return False
    return _names_any(question, sources) or not _ASKS_FOR_A_UNIT.search(question)


def _names_any(text: str, words: str) -> bool:
    return any(re.search(rf"(?<![a-z]){word[:4]}", text, re.IGNORECASE) for word in words.split())


def amounts(tool: ToolSpec) -> list[str]:
    """The required parameters that take a number, or arithmetic."""
    kinds = {name: tool.properties.get(name, {}).get("type") for name in tool.required}
    return [name for name, kind in kinds.items() if kind in ("number", "integer") or is_calculator(tool)]
