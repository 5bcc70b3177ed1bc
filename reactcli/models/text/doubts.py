"""When a small model's draft is written again. Nothing here reads words, or knows what a tool is for."""

from collections.abc import Sequence
from dataclasses import dataclass

from reactcli.core import numerals
from reactcli.core.messages import Call, Message, Observation, Reply, ToolSpec, User


@dataclass(frozen=True)
class Doubt:
    opening: str = ""  # of the next draft's Thought: the model heeds its own words more than an instruction
    spent: frozenset[str] = frozenset()  # tools that the next draft may not call


def about_calls(draft: Reply, messages: Sequence[Message]) -> Doubt | None:
    """A doubt, if the draft repeats a call that was made for this question."""
    made = _calls_for_this_question(messages)
    earlier = [worked for call, worked in made if _writes(draft, call)]
    if not earlier:
        return None
    if any(earlier):
        return Doubt("I have made that call before. What the question still needs is")
    opening = "That call has failed already. Another tool may help, or else I say what is not known."
    if len(earlier) <= len(draft.calls):  # a fault may pass, so one more try is possible
        return Doubt(opening)
    latest = {call.tool: worked for call, worked in made}
    return Doubt(opening, frozenset(tool for tool, worked in latest.items() if not worked))


def about_answer(draft: Reply, messages: Sequence[Message], given: str) -> Doubt | None:
    """A doubt, if the answer has a number that is nowhere in what the model was `given`."""
    if not (numbers := numerals.ungrounded(draft.text, numerals.written_values(given))):
        return None
    fact = f"No tool has given {', '.join(numbers[:5])}"
    if _calls_for_this_question(messages):
        return Doubt(f"{fact}, and I do no sums in my head.")
    return Doubt(f"{fact}. If none is made for this very thing, I answer from what I know.")


def is_stray_repeat(first: Reply, second: Reply, messages: Sequence[Message]) -> bool:
    """Whether the second draft repeats a call without meaning to. A call that both drafts have is meant."""
    made = _calls_for_this_question(messages)
    return any(_writes(second, call) and not _writes(first, call) for call, _ in made)


def out_of_ideas(tools: Sequence[ToolSpec]) -> Doubt:
    opening = "I have no new call to make, so I say what the tools gave and what they did not."
    return Doubt(opening, frozenset(tool.name for tool in tools))


def _writes(draft: Reply, call: Call) -> bool:
    return any((own.tool, own.arguments) == (call.tool, call.arguments) for own in draft.calls)


def _calls_for_this_question(messages: Sequence[Message]) -> list[tuple[Call, bool]]:
    """Each call, and whether it worked."""
    calls: list[Call] = []
    worked = {}
    for message in messages:
        if isinstance(message, User) and message.kind == "question":
            calls = []
        elif isinstance(message, Reply):
            calls += message.calls
        elif isinstance(message, Observation):
            worked[message.call_id] = message.outcome == "ok"
    return [(call, worked.get(call.id, False)) for call in calls]
