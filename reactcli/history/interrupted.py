"""The Observations for calls that were interrupted. The texts here are sent to the model."""

import textwrap

from reactcli.core.messages import Call, Observation, to_json
from reactcli.history.conversation import Conversation
from reactcli.history.records import End

INTERRUPTED = "This call was interrupted and may have partly run. Check its effect before running it again."
NOT_STARTED = "Not run: the run was stopped before this call began."
AGENT_INTERRUPTED = (
    "This agent was interrupted before it answered. To have it continue from its last step, call it again "
    "with exactly the same task. It then remembers what it has done."
)
CODE_INTERRUPTED = "This code was interrupted. What its calls have done stands."
MAX_DESCRIBED_CALLS = 20


def build_interrupted_result(call: Call, partial_output: str = "") -> Observation:
    text = INTERRUPTED
    if partial_output:
        text += f" Output so far:\n{partial_output}"
    return Observation(call.id, call.tool, text, "interrupted")


def abandon_open_calls(conversation: Conversation) -> list[Observation]:
    """Add a result for every open call, because no API accepts a call without one. Return those results."""
    results = []
    for call in conversation.unanswered:
        result = _build_abandoned_result(conversation, call)
        conversation.add(result)
        results.append(result)
    return results


def _build_abandoned_result(conversation: Conversation, call: Call) -> Observation:
    if call.id not in conversation.calls.may_have_run:
        return Observation(call.id, call.tool, NOT_STARTED, "interrupted")
    if call.id not in conversation.calls.with_nested_records:
        return build_interrupted_result(call)
    child = conversation.get_child(call.id)
    abandon_open_calls(child)
    match child.records[-1]:
        case End("answered", str(answer)):
            return Observation(call.id, call.tool, answer)
    lines = [CODE_INTERRUPTED if child.is_program else AGENT_INTERRUPTED, *describe_finished_calls(child)]
    return Observation(call.id, call.tool, "\n".join(lines), "interrupted")


def describe_finished_calls(conversation: Conversation) -> list[str]:
    """Return a line for each of the latest calls and its result, so that the model does not repeat them."""
    finished = conversation.list_finished_calls()
    lines = [
        f"It called {call.tool} {_shorten(to_json(call.arguments))}: {_shorten(result.text)}"
        for call, result in finished[-MAX_DESCRIBED_CALLS:]
    ]
    if len(finished) > len(lines):
        lines.insert(0, f"Of its {len(finished):,} calls, these are the last.")
    return lines


def _shorten(text: str) -> str:
    """Truncate between words, so that a secret stays whole and can still be masked."""
    return textwrap.shorten(text, 200, break_on_hyphens=False, break_long_words=False)
