"""Fits the rules of a file, of flags and of the prompt to the tools that there are."""

from collections.abc import Collection, Iterable, Iterator

from reactcli.core.errors import UsageError, suggest
from reactcli.guard.rules import Rule
from reactcli.guard.wildcards import matches
from reactcli.tools.tool import Tool


def rules_of_table(table: str, patterns: Iterable[str], tools: list[Tool]) -> Iterator[Rule]:
    """A table's `allow` or `deny`. Where its tools take no patterns, these pick among them by name."""
    for pattern in patterns:
        if not pattern.strip():
            raise UsageError("has an empty pattern.")
        if tools and tools[0].about:
            yield _checked(Rule(tools[0].name, pattern.strip()), tools[0])
            continue
        picked = rules_by_name(table, [pattern], tools)
        if tools and not picked:
            hint = suggest(pattern, (tool.name for tool in tools))
            raise UsageError(f"has {pattern!r}, which names none of its tools. {hint}")
        yield from picked


def rules_by_name(table: str, patterns: list[str], tools: list[Tool]) -> list[Rule]:
    forms = [*patterns, *(f"{table}_{pattern}" for pattern in patterns)]
    return [Rule(tool.name) for tool in tools if any(matches(tool.name, form) for form in forms)]


def check_rule(rule: Rule, tools: Collection[Tool], unavailable: Collection[str]) -> None:
    """Raise if the rule could never apply. A table that is not available might have had its tool."""
    named = [tool for tool in tools if rule.is_for(tool.name)]
    if not named:
        tables = [name.rpartition("/")[2] for name in unavailable]
        if any(rule.is_for(table) or rule.tool.startswith(f"{table}_") for table in tables):
            return
        raise UsageError(f"names no tool. {suggest(rule.tool, (tool.name for tool in tools))}")
    if rule.pattern is None:
        return
    if not any(tool.about for tool in named):
        raise UsageError(f"has a pattern, and {named[0].name} takes none. Write {rule.tool} alone.")
    for tool in named:
        _checked(rule, tool)


def _checked(rule: Rule, tool: Tool) -> Rule:
    try:
        if tool.about and rule.pattern:
            tool.about.check(rule.pattern)
    except ValueError as fault:
        raise UsageError(f"cannot use {rule.pattern!r}: {str(fault).lower()}.") from None
    return rule
