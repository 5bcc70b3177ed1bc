"""Turns the calls of a conversation into stubs that give the same results again."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from reactcli.core.messages import Json, parse_json, to_json, to_text
from reactcli.core.text_encoding import fold_case
from reactcli.history.records import FinishedCall

MAX_RESULT_BYTES = 5_000_000  # of a longer result, a stub has only the part that the model was sent


def build_recorded_stubs(calls: Iterable[FinishedCall]) -> Json:
    """Return a list of stubs for each tool. Calls that never reached their tool are left out."""
    calls_by_tool: defaultdict[str, list[FinishedCall]] = defaultdict(list)
    for finished in calls:
        if not finished.was_rejected or finished.result.is_denied_by_user:
            calls_by_tool[finished.call.tool].append(finished)
    return {tool: _build_tool_stubs(tool_calls) for tool, tool_calls in calls_by_tool.items()}


def _build_tool_stubs(calls: list[FinishedCall]) -> list[Json]:
    """The first stub that matches wins, so a stub must not hide another.

    Stubs with more arguments therefore come first, and `times` steps through the results of a repeated call.
    """
    alike: defaultdict[str, list[FinishedCall]] = defaultdict(list)
    for finished in sorted(calls, key=lambda finished: -_count_keys(finished.call.arguments)):
        alike[to_json(_normalize(finished.call.arguments))].append(finished)
    stubs = []
    for repeated in alike.values():
        for outcome, same in groupby(repeated, _build_outcome):
            first, *others = same
            stubs.append({"arguments": first.call.arguments, **outcome, "times": 1 + len(others)})
        del stubs[-1]["times"]
    return stubs


def _build_outcome(finished: FinishedCall) -> Json:
    result = finished.result
    text = result.tool_text
    for attachment in result.attachments:
        if attachment.is_text and attachment.size <= MAX_RESULT_BYTES and attachment.is_intact():
            text = attachment.read().decode(errors="replace")
    if result.hook_output and not finished.is_from_code:  # after_call hooks do not run for a stub
        text += f"\n\n{result.hook_output}"
    if not result.ok:
        return {"error": text}
    with suppress(ValueError):
        value = parse_json(text)
        is_structured = isinstance(value, dict | list) and to_json(value) == text
        if result.is_json or (is_structured and not finished.is_from_code):
            parse_json(to_json({"stubs": {"tool": [{"result": value}]}}))  # a row has a nesting limit too
            return {"result": value}
    return {"result": text}


def _count_keys(value: Any) -> int:
    if isinstance(value, dict):
        return len(value) + sum(map(_count_keys, value.values()))
    if isinstance(value, list):
        return sum(map(_count_keys, value))
    return 0


def _normalize(value: Any) -> Any:
    """Return a form in which values that match each other are equal, such as 7 and "7"."""
    if isinstance(value, dict):
        return {key: _normalize(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_normalize, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return fold_case(to_text(value)).strip()
