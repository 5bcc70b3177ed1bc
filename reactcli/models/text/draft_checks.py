"""Checks that decide whether a small model must rewrite a draft of its reply.

The checks compare only calls and numbers. They never interpret wording, or depend on what a tool does.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from reactcli.core import numerals
from reactcli.core.messages import REPETITION_WARNING, Call, Message, Observation, Reply, ToolSpec, User

# Counts and conversion factors, which a model may use without being told them.
_COMMON_NUMBERS = {Decimal(number) for number in (*range(13), 24, 60, 100, 365, 1000, 3600, 0.5, 0.25)}
_LETTER = re.compile(r"[^\W\d]")


@dataclass(frozen=True)
class Correction:
    """Constraints on the model's next draft."""

    # The forced start of the Thought. A small model follows its own words better than an instruction.
    thought_prefix: str = ""
    blocked_tools: frozenset[str] = frozenset()


def check_repeated_calls(
    draft: Reply, messages: Sequence[Message], tools: Sequence[ToolSpec]
) -> Correction | None:
    """Return a correction if the draft repeats a call that was already made for the current question."""
    earlier_calls = _list_calls_for_current_question(messages)
    earlier_successes = [succeeded for call, succeeded in earlier_calls if _has_call(draft, call)]
    if not earlier_successes:
        return None
    if messages[-1] == User(REPETITION_WARNING, "feedback"):  # the loop would stop the run with no answer
        return force_answer(tools)
    if any(earlier_successes):
        return Correction("I have made that call before. What the question still needs is")
    prefix = "That call has failed already. Another tool may help, or else I say what is not known."
    if len(earlier_successes) <= len(draft.calls):  # the failure may be transient, so allow one more try
        return Correction(prefix)
    last_call_succeeded = {call.tool: succeeded for call, succeeded in earlier_calls}
    failing_tools = frozenset(tool for tool, succeeded in last_call_succeeded.items() if not succeeded)
    return Correction(prefix, failing_tools)


def check_ungrounded_numbers(
    draft: Reply, messages: Sequence[Message], source_text: str
) -> Correction | None:
    """Return a correction if the draft's answer contains a number that does not come from `source_text`."""
    numbers = numerals.find_ungrounded(draft.text, numerals.parse_possible_values(source_text))
    if not numbers:
        return None
    prefix = f"No tool has given {', '.join(numbers[:5])}"
    if _list_calls_for_current_question(messages):
        return Correction(f"{prefix}, and I do no sums in my head.")
    return Correction(f"{prefix}. If none is made for this very thing, I answer from what I know.")


def check_invented_arguments(draft: Reply, get_known_values: Callable[[], set[Decimal]]) -> Correction | None:
    """Return a correction if the draft passes a tool a number that is neither known nor common."""
    numeric_arguments = [text for call in draft.calls for text in _iter_numeric_values(call.arguments)]
    if not numeric_arguments:
        return None
    known_values = get_known_values()
    allowed = known_values | _COMMON_NUMBERS
    for percent in known_values:
        if percent < 100:
            allowed |= {percent / 100, 1 - percent / 100, 1 + percent / 100}
    numbers = numerals.find_ungrounded(" ".join(numeric_arguments), allowed)
    if not numbers:
        return None
    listed = ", ".join(numbers[:5])
    return Correction(f"Nothing has given {listed}. If a tool can give it, I call that first.")


def _iter_numeric_values(value: object) -> Iterator[str]:
    """Yield the text of each value that has no letters. Prose, names and code are not checked."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _iter_numeric_values(item)
    elif not _LETTER.search(str(value)):
        yield str(value)


def check_early_answer(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Correction | None:
    """Return a correction for an answer that gives up at the question's first failure, with tools untried."""
    outcomes = []  # of the last step's calls, from last to first
    for message in reversed(messages):
        if not isinstance(message, Observation):
            break
        outcomes.append(message.outcome)
    if outcomes[:1] != ["failed"] or "denied" in outcomes:  # a denied call is not worked around
        return None
    calls = _list_calls_for_current_question(messages)
    has_failed_before = not all(succeeded for _, succeeded in calls[: -len(outcomes)])
    called_names = {call.tool for call, _ in calls}
    if has_failed_before or all(tool.name in called_names for tool in tools):
        return None
    return Correction("That failed. I check whether another tool can give me the right argument first.")


def is_accidental_repeat(first: Reply, second: Reply, messages: Sequence[Message]) -> bool:
    """Return whether the second draft repeats an earlier call that the first draft did not repeat.

    A call that appears in both drafts is taken to be repeated on purpose.
    """
    earlier_calls = _list_calls_for_current_question(messages)
    return any(_has_call(second, call) and not _has_call(first, call) for call, _ in earlier_calls)


def force_answer(tools: Sequence[ToolSpec]) -> Correction:
    """Return a correction that blocks every tool, so that the model has to answer."""
    prefix = "I have no new call to make, so I say what the tools gave and what they did not."
    return Correction(prefix, frozenset(tool.name for tool in tools))


def _has_call(draft: Reply, call: Call) -> bool:
    return any((drafted.tool, drafted.arguments) == (call.tool, call.arguments) for drafted in draft.calls)


def _list_calls_for_current_question(messages: Sequence[Message]) -> list[tuple[Call, bool]]:
    """Return each call made since the latest question, paired with whether it succeeded."""
    calls: list[Call] = []
    succeeded = {}
    for message in messages:
        if isinstance(message, User) and message.kind == "question":
            calls = []
        elif isinstance(message, Reply):
            calls += message.calls
        elif isinstance(message, Observation):
            succeeded[message.call_id] = message.outcome == "ok"
    return [(call, succeeded.get(call.id, False)) for call in calls]
