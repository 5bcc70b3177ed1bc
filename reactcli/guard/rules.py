"""Allow and deny rules: which calls run without approval, and which never run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from reactcli.core.errors import UsageError
from reactcli.guard.subjects import Subject
from reactcli.guard.wildcards import matches

UNSANDBOXED = "unsandboxed"  # in a rule, this stands for a `shell` call that leaves the sandbox


@dataclass(frozen=True)
class Rule:
    tool: str  # a tool name, which may contain wildcards
    pattern: str | None = None  # None matches every call

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([\w*-]+)(?:\s*\(\s*(\S.*?)\s*\))?", text.strip(), re.DOTALL)
        if not match:
            raise UsageError(f"{text!r} is not a rule. Write TOOL or TOOL(PATTERN), as in 'shell(pytest *)'.")
        return cls(match[1], match[2])

    def applies_to(self, tool: str) -> bool:
        return matches(tool, self.tool)

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


@dataclass(frozen=True)
class Restriction:
    """Marks a call that --yes, wildcards and hooks cannot approve. Only a person or a specific rule can."""

    reason: str
    rule_name: str  # the name that such a rule must have
    needs_pattern: bool = False  # the name alone is not enough


class Rules:
    """The rules of one agent in one conversation.

    In each method, `subject` is None if the tool does not support patterns.
    """

    def __init__(self, allow: Iterable[Rule] = (), deny: Iterable[Rule] = ()) -> None:
        self.allow = list(allow)
        self.deny = list(deny)
        self._temporary: list[tuple[list[Rule], Rule]] = []  # each temporary rule, with the list it is in

    def set_temporary(self, allow: Iterable[Rule], deny: Iterable[Rule]) -> None:
        """Add temporary rules, replacing the rules that the previous call to this method added."""
        while self._temporary:
            rules, rule = self._temporary.pop()
            rules.remove(rule)
        for rules, added in ((self.allow, allow), (self.deny, deny)):
            for rule in added:
                rules.append(rule)
                self._temporary.append((rules, rule))

    def find_deny_rule(self, tool: str, subject: Subject | None) -> Rule | None:
        """Return the first deny rule that definitely matches the call, or None."""
        for rule in self.deny:
            if not rule.applies_to(tool):
                continue
            if rule.pattern is None or (subject and subject.is_denied_by(rule.pattern)):
                return rule
        return None

    def find_possible_deny_rule(self, tool: str, subject: Subject | None) -> Rule | None:
        """Return a deny rule that may or may not match the call, or None. Such a call needs approval."""
        for pattern in _collect_patterns(self.deny, tool):
            if subject and subject.is_denied_by(pattern) is None:
                return Rule(tool, pattern)
        return None

    def denies_every_call(self, tool: str) -> bool:
        return any(rule.applies_to(tool) and rule.pattern in (None, "*") for rule in self.deny)

    def allows_every_call(self, tool: str) -> bool:
        return any(rule.applies_to(tool) and rule.pattern is None for rule in self.allow)

    def for_restriction(self, restriction: Restriction) -> "Rules":
        """Return the rules without the allow rules that are too general for a restricted call."""
        allow = [rule for rule in self.allow if rule.tool == restriction.rule_name]
        if restriction.needs_pattern:
            allow = [rule for rule in allow if rule.pattern]
        return Rules(allow, self.deny)

    def allows(self, tool: str, subject: Subject | None) -> bool:
        if self.allows_every_call(tool):
            return True
        patterns = _collect_patterns(self.allow, tool)
        if subject is None or not patterns:
            return False
        return subject.is_allowed_by(patterns)

    def suggest_rules(self, tool: str, subject: Subject | None) -> tuple[Rule, ...]:
        """Return the rules that answering "always" would add. Empty if no pattern can cover the call."""
        if subject is None:
            return (Rule(tool),)
        patterns = subject.suggest_patterns(_collect_patterns(self.allow, tool))
        return tuple(Rule(tool, pattern) for pattern in patterns)


def _collect_patterns(rules: list[Rule], tool: str) -> list[str]:
    return [rule.pattern for rule in rules if rule.pattern is not None and rule.applies_to(tool)]
