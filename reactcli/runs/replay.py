"""Plays a conversation's recorded replies against today's tools, with no model."""

from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import unified_diff

from reactcli.core.messages import Call, Observation, Reply, to_json
from reactcli.history.conversation import End, Record, Setup, Summary, Undo, is_question
from reactcli.tools.flow import Next
from reactcli.tools.output import observation_limit
from reactcli.tools.toolbox import Toolbox


@dataclass
class Replayed:
    records: list[Record] = field(default_factory=list)  # with today's results in place of the recorded ones
    compared: int = 0
    differences: list[str] = field(default_factory=list)
    needs_model: bool = False  # today's tools lead somewhere that the recorded replies do not go


def replay(records: list[Record], toolbox: Toolbox, ignored: Collection[str], to_the_end: bool) -> Replayed:
    """Stops at the first difference unless `to_the_end`: later calls were chosen for the old results."""
    replayed = Replayed()
    allowed = following = toolbox.flow.start
    calls: list[Call] = []
    reply, step, has_stopped = Reply(), 0, False
    for record in records:
        if isinstance(record, Setup):
            toolbox.limit = observation_limit(record.context)
        elif is_question(record):
            following, has_stopped = toolbox.flow.start, False
        elif isinstance(record, Reply):
            reply, calls, allowed, step = record, list(record.calls), following, step + 1
        elif isinstance(record, Observation):
            call = calls.pop(0)
            # An interrupted call has no result to compare, and must not run again in silence.
            is_skipped = record.outcome == "interrupted" or (
                call.tool in ignored and allowed.allows(call.tool)
            )
            if not is_skipped:
                today = next(each for each in toolbox.run([call], allowed) if isinstance(each, Observation))
                replayed.compared += 1
                both_denied = today.outcome == record.outcome == "denied"
                if (today.text, today.ok) != (record.text, record.ok) and not both_denied:
                    replayed.differences.append(_difference(step, call, record, today))
                    replayed.needs_model |= today.outcome == "denied"
                    record = today
            if record.ok:
                following = toolbox.flow.following(call.tool)
                has_stopped = call.tool in toolbox.tools and toolbox.tools[call.tool].stop
        elif isinstance(record, End):
            is_answer = record.status == "answered" and not has_stopped
            if is_answer and (obstacle := _obstacle_to_answer(reply, following)):
                replayed.differences.append(f"step {step}: the recording answers here, but {obstacle}")
                replayed.needs_model = True
        replayed.records.append(record)
        if replayed.differences and not to_the_end:
            break
    if not (replayed.differences or (step and isinstance(records[-1], End | Undo | Summary | Setup))):
        replayed.differences.append("the recording is unfinished" if step else "the recording holds no reply")
        replayed.needs_model = True
    return replayed


def _obstacle_to_answer(last: Reply, following: Next) -> str | None:
    if following.forced:
        return f"the flow now allows {following}"
    return "its last tool no longer ends the run" if last.calls else None


def _difference(step: int, call: Call, recorded: Observation, today: Observation) -> str:
    def lines(observation: Observation) -> list[str]:
        return [*observation.text.split("\n"), *([f"({observation.outcome})"] * (recorded.ok != today.ok))]

    diff = unified_diff(lines(recorded), lines(today), "recorded", "today", lineterm="")
    hint = [f"(--allow {call.tool} lets it run)"] * (today.outcome == "denied")
    return "\n".join([f"step {step}: {call.tool} {to_json(call.arguments)}", *diff, *hint])
