"""A tool's short result is often a record or a list. These are its parts, and those that a question means."""

import json
import re
from dataclasses import dataclass
from typing import Any

from reactcli.core import numerals
from reactcli.models.text.names import stems, without_codes

_CLAUSE_BREAK = re.compile(r"[,;.]? and |[,;.] |\n")


@dataclass(frozen=True)
class Field:
    label: str
    value: str

    @property
    def text(self) -> str:
        return self.label if self.value in self.label else f"{self.label.replace('_', ' ')} {self.value}"

    def is_meant_by(self, question: str) -> bool:
        """A unit such as km has too few letters for a stem."""
        units = set(re.findall(r"\b(?:[kmgtc][bglmw]|[glm])\b", self.label.lower().replace("_", " ")))
        return bool(stems(self.label) & stems(question) or units & set(re.findall(r"\w+", question.lower())))


def fields_of(text: str) -> list[Field]:
    """A JSON object's values under their keys, or each number of a sentence under the words of its clause."""
    if isinstance(record := _parsed(text), dict):
        return [Field(key, str(value)) for key, value in record.items()]
    clauses = _CLAUSE_BREAK.split(without_codes(text))
    return [Field(clause, number) for clause in clauses for number in numerals.numerals(clause)]


def items_of(text: str) -> list[str]:
    """The names in a JSON list."""
    items = _parsed(text)
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else []


def lines_of(text: str) -> list[str]:
    """The names in a listing of one to a line."""
    lines = text.splitlines()
    is_listing = len(lines) > 1 and all(re.fullmatch(r"[\w./-]*[^\W\d][\w./-]*", line) for line in lines)
    return lines if is_listing else []


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None
