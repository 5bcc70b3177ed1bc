"""Which calls run without asking, and which never run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from reactcli.core.errors import UsageError
from reactcli.guard.subjects import Subject
from reactcli.guard.wildcards import matches


@dataclass(frozen=True)
class Rule:
    tool: str  # a name, which may have wildcards
    pattern: str | None = None  # None is every call

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([\w*-]+)(?:\s*\(\s*(\S.*?)\s*\))?", text.strip(), re.DOTALL)
        if not found:
            raise UsageError(f"{text!r} is not a rule. Write TOOL or TOOL(PATTERN), as in 'shell(pytest *)'.")
        return cls(found[1], found[2])

    def is_for(self, tool: str) -> bool:
        return matches(tool, self.tool)

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


class Rules:
    """Those of one agent in one conversation. A call's subject is None if its tool takes no patterns."""

    def __init__(self, allow: Iterable[Rule] = (), deny: Iterable[Rule] = ()) -> None:
        self.allow, self.deny = list(allow), list(deny)
        self._lent: list[tuple[list[Rule], Rule]] = []

    def lend(self, allow: Iterable[Rule], deny: Iterable[Rule]) -> None:
        """Add rules that hold until the next call of this."""
        while self._lent:
            rules, rule = self._lent.pop()
            rules.remove(rule)
        for rules, added in ((self.allow, allow), (self.deny, deny)):
            for rule in added:
                rules.append(rule)
                self._lent.append((rules, rule))

    def denying(self, tool: str, subject: Subject | None) -> Rule | None:
        for rule in self.deny:
            if rule.is_for(tool) and (
                rule.pattern is None or (subject and subject.is_denied_by(rule.pattern))
            ):
                return rule
        return None

    def might_deny(self, tool: str, subject: Subject | None) -> Rule | None:
        """A deny that may or may not be about the call. Then only a person can let it run."""
        for pattern in _patterns(self.deny, tool):
            if subject and subject.is_denied_by(pattern) is None:
                return Rule(tool, pattern)
        return None

    def denies_every_call(self, tool: str) -> bool:
        return any(rule.is_for(tool) and rule.pattern in (None, "*") for rule in self.deny)

    def allows_every_call(self, tool: str) -> bool:
        return any(rule.is_for(tool) and rule.pattern is None for rule in self.allow)

    def allows(self, tool: str, subject: Subject | None) -> bool:
        if self.allows_every_call(tool):
            return True
        patterns = _patterns(self.allow, tool)
        return bool(subject and patterns and subject.is_allowed_by(patterns))

    def offer(self, tool: str, subject: Subject | None) -> tuple[Rule, ...]:
        """The rules that "always" would add. There are none for a call that no pattern can cover."""
        if subject is None:
            return (Rule(tool),)
        return tuple(Rule(tool, pattern) for pattern in subject.offer(_patterns(self.allow, tool)))


def _patterns(rules: list[Rule], tool: str) -> list[str]:
    return [rule.pattern for rule in rules if rule.pattern is not None and rule.is_for(tool)]
