"""Checks allow and deny rules against the loaded tools.

Rules come from an agent file, from flags, or from what the user types at an approval prompt.
"""

from collections.abc import Collection, Iterable, Iterator

from reactcli.core.errors import UsageError, suggest
from reactcli.guard.rules import UNSANDBOXED, Rule
from reactcli.guard.wildcards import matches
from reactcli.tools.tool import Tool


def build_table_rules(table: str, patterns: Iterable[str], tools: list[Tool]) -> Iterator[Rule]:
    """Yield the rules for the `allow` or `deny` list of a tool's table.

    If the table's tools take no patterns for their arguments, the patterns select tools by name.
    """
    for pattern in patterns:
        if not pattern.strip():
            raise UsageError("has an empty pattern.")
        if tools and tools[0].subject_type:
            rule = Rule(tools[0].name, pattern.strip())
            _check_pattern(rule, tools[0])
            yield rule
            continue
        rules = build_rules_by_name(table, [pattern], tools)
        if tools and not rules:
            hint = suggest(pattern, (tool.name for tool in tools))
            raise UsageError(f"has {pattern!r}, which names none of its tools. {hint}")
        yield from rules


def build_rules_by_name(table: str, patterns: list[str], tools: list[Tool]) -> list[Rule]:
    """Return a rule for each tool whose name matches a pattern, with or without the table's prefix."""
    all_patterns = [*patterns, *(f"{table}_{pattern}" for pattern in patterns)]
    return [Rule(tool.name) for tool in tools if any(matches(tool.name, pattern) for pattern in all_patterns)]


def check_rule(rule: Rule, tools: Collection[Tool], unavailable: Collection[str]) -> None:
    """Raise UsageError if the rule could never apply.

    A rule is accepted if it may be for a tool of one of the `unavailable` tables.
    """
    matching_tools = [tool for tool in tools if rule.applies_to(tool.name)]
    if rule.tool == UNSANDBOXED:
        matching_tools += [tool for tool in tools if tool.is_builtin_shell]
    if not matching_tools:
        tables = [name.rpartition("/")[2] for name in unavailable]
        if any(rule.applies_to(table) or rule.tool.startswith(f"{table}_") for table in tables):
            return
        raise UsageError(f"names no tool. {suggest(rule.tool, (tool.name for tool in tools))}")
    if rule.pattern is None:
        return
    if not any(tool.subject_type for tool in matching_tools):
        raise UsageError(f"has a pattern, and {matching_tools[0].name} takes none. Write {rule.tool} alone.")
    for tool in matching_tools:
        _check_pattern(rule, tool)


def _check_pattern(rule: Rule, tool: Tool) -> None:
    """Raise UsageError if the rule's pattern is invalid for the tool's subject (a path, command or host)."""
    try:
        if tool.subject_type and rule.pattern:
            tool.subject_type.check(rule.pattern)
    except ValueError as error:
        raise UsageError(f"cannot use {rule.pattern!r}: {str(error).lower()}.") from None
