"""Plays a conversation's recorded replies against today's tools, with no model."""

import re
from collections.abc import Collection, Generator
from dataclasses import dataclass, field
from datetime import datetime
from difflib import unified_diff
from functools import partial

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent
from reactcli.core.messages import CODE_TOOL, Call, Observation, Reply, User, to_json
from reactcli.core.prices import Charge
from reactcli.history.conversation import describe_calls
from reactcli.history.records import Called, Delegated, End, Program, Record, Setup, Summary, Undo
from reactcli.loop.coding import recorded_result
from reactcli.loop.context_builder import find_readable_attachments
from reactcli.tools.delegation import Delegate
from reactcli.tools.flow import NextStep
from reactcli.tools.output import get_observation_limit, split_hint
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL
from reactcli.tools.toolbox import Toolbox


@dataclass
class Replayed:
    records: list[Record] = field(default_factory=list)  # with today's results in place of the recorded ones
    compared: int = 0
    differences: list[str] = field(default_factory=list)
    needs_model: bool = False  # today's tools lead somewhere that the recorded replies do not go

    def diverge(self, difference: str) -> None:
        self.differences.append(difference)
        self.needs_model = True


def replay(records: list[Record], toolbox: Toolbox, ignored: Collection[str], to_the_end: bool) -> Replayed:
    """Stops at the first difference unless `to_the_end`: later calls were chosen for the old results."""
    replayed = Replayed()
    player = _Player(toolbox, ignored, replayed)
    for record in records:
        replayed.records.append(player.play(record))
        if replayed.differences and not to_the_end:
            break
    if not replayed.differences:
        if not player.step:
            replayed.diverge("the recording holds no reply")
        elif not (isinstance(records[-1], End | Undo | Summary | Setup | Charge) or _is_note(records[-1])):
            replayed.diverge("the recording is unfinished")
    return replayed


class _Player:
    """Plays one agent's records. `name` is empty for the agent that was asked."""

    def __init__(
        self, toolbox: Toolbox, ignored: Collection[str], replayed: Replayed, name: str = ""
    ) -> None:
        self._toolbox, self._ignored, self._replayed, self._name = toolbox, ignored, replayed, name
        self._allowed = self._following = toolbox.flow.start
        self._calls: list[Call] = []
        self._reply, self._has_stopped = Reply(), False
        self._inner: dict[str, _Player] = {}
        self._program: Program | None = None  # if these are the records of code
        self._made: list[tuple[Call, Observation]] = []  # its calls, with today's results
        self._played: list[Record] = []
        self._history = self._played  # the records whose attachments can be read. Code reads its agent's
        self._admissions: dict[str, Observation] = {}  # by the id of such a call of the latest reply
        self.step = 0

    def play(self, record: Record) -> Record:
        """The record as it would be today."""
        self._played.append(today := self._play(record))
        return today

    def _play(self, record: Record) -> Record:
        match record:
            case Setup():
                for toolbox in self._toolbox.walk():
                    toolbox.limit = get_observation_limit(record.context)
            case User(_, "question"):
                self._following, self._has_stopped = self._toolbox.flow.start, False
            case Program():
                self._program, self._following = record, self._toolbox.flow.get_next_step(CODE_TOOL)
            case Called():
                self._play(Reply(calls=record.calls))
            case Reply():
                self._reply, self._calls, self._allowed = record, list(record.calls), self._following
                self._admissions.clear()
                self.step += 1
            case Observation():
                call = next(call for call in self._calls if call.id == record.call_id)
                self._calls.remove(call)
                was_offered = call.tool == ATTACHMENT_TOOL and not record.text.startswith("Unknown tool")
                if code := self._inner.get(call.tool):
                    was_offered = any(made.tool == ATTACHMENT_TOOL for made, _ in code._made)
                self._toolbox.offer_reader(
                    partial(find_readable_attachments, self._history, str) if was_offered else None
                )
                return self._observe(call, record)
            case Delegated(tool, inner) if (own := self._toolbox.for_agent(tool)) and self._is_let_in(tool):
                if tool not in self._inner or isinstance(inner, Program):
                    self._inner[tool] = _Player(own, self._ignored, self._replayed, f"{self._name}{tool}, ")
                    if isinstance(inner, Program):
                        self._inner[tool]._history = self._history
                return Delegated(tool, self._inner[tool].play(inner))
            case End("answered") if not self._has_stopped:
                if obstacle := _obstacle_to_answer(self._reply, self._following):
                    self._replayed.diverge(f"{self._place}: the recording answers here, but {obstacle}")
        return record

    def _is_let_in(self, tool: str) -> bool:
        """Whether today's rules and flow let the open call of code or a sub-agent begin its own calls."""
        call = next((call for call in self._calls if call.tool == tool), None)
        if call is None or tool in self._ignored:
            return False
        if call.id not in self._admissions:
            self._admissions[call.id] = self._try(call, partial(_answer_as, Observation(call.id, tool, "")))
        return self._admissions[call.id].ok

    def _try(self, call: Call, delegate: Delegate) -> Observation:
        events = self._toolbox.run(
            [call], self._allowed, delegate=delegate, approved=self._admissions, for_code=bool(self._program)
        )
        return next(each for each in events if isinstance(each, Observation))

    @property
    def _place(self) -> str:
        return f"{self._name}step {self.step}"

    def _observe(self, call: Call, recorded: Observation) -> Observation:
        is_ignored = call.tool in self._ignored and self._allowed.allows(call.tool)
        # An interrupted call has no result to compare, and must not run again in silence.
        today = recorded if is_ignored or recorded.outcome == "interrupted" else self._run(call, recorded)
        self._made.append((call, today))
        code = self._inner.pop(call.tool, None) if self._toolbox.is_code(call.tool) else None
        if code and any(result.ok for _, result in code._made):
            self._following = code._following
        elif today.ok and not self._toolbox.is_reader(call.tool):
            self._following = self._toolbox.flow.get_next_step(call.tool)
            self._has_stopped = call.tool in self._toolbox.tools and self._toolbox.tools[call.tool].stop
        return today

    def _run(self, call: Call, recorded: Observation) -> Observation:
        delegate: Delegate = partial(_answer_as, recorded)
        if (code := self._inner.get(call.tool)) and code._program:
            delegate = code._run_again
        today = self._admissions.get(call.id)
        if today is None or today.ok:
            today = self._try(call, delegate)
        self._replayed.compared += 1
        if _gist(today) == _gist(recorded) or today.outcome == recorded.outcome == "denied":
            return recorded
        self._replayed.differences.append(_difference(self._place, call, recorded, today))
        self._replayed.needs_model |= today.outcome == "denied"
        return today

    def _run_again(self, _tool: str, code: str) -> Generator[StepEvent, None, str]:
        """The code with the results that its calls have had today. None of them runs a second time."""
        assert self._program
        earlier = self._made[::-1]

        def make_call(call: Call) -> Generator[StepEvent, None, Observation]:
            yield from ()
            try:
                return recorded_result(call, earlier)
            except ToolError:
                self._replayed.needs_model = True
                raise

        began = datetime.fromisoformat(self._program.began)
        try:
            return (yield from self._toolbox.run_code(code, began, make_call, Deadline()))
        except ToolError as error:
            raise ToolError("\n".join([str(error), *describe_calls(self._made)])) from None


def _answer_as(recorded: Observation, _tool: str, _task: str) -> Generator[StepEvent, None, str]:
    """A sub-agent's answer is a model's words, and is taken from the recording."""
    yield from ()
    if not recorded.ok:
        raise ToolError(recorded.text)
    return recorded.text


def _is_note(record: Record) -> bool:
    return isinstance(record, User) and record.kind == "note"


def _gist(observation: Observation) -> tuple[str, bool, list[str]]:
    """Without the advice to the model, which changes when a tool gains a hint or an optional parameter."""
    text = split_hint(observation.text)[0]
    if not observation.ok:
        text = re.sub(r"(?s)^(Bad arguments for .*) Call it again with .*", r"\1", text)
    return text, observation.ok, _media(observation)


def _media(observation: Observation) -> list[str]:
    return [f"({file.name} has the id {file.id})" for file in observation.attachments if not file.is_text]


def _obstacle_to_answer(last: Reply, following: NextStep) -> str | None:
    if following.forced:
        return f"the flow now allows {following}"
    return "its last tool no longer ends the run" if last.calls else None


def _difference(place: str, call: Call, recorded: Observation, today: Observation) -> str:
    def lines(observation: Observation) -> list[str]:
        outcome = [f"({observation.outcome})"] * (recorded.ok != today.ok)
        return [*observation.text.split("\n"), *_media(observation), *outcome]

    diff = unified_diff(lines(recorded), lines(today), "recorded", "today", lineterm="")
    hint = [f"(--allow {call.tool} lets it run)"] * (today.outcome == "denied")
    return "\n".join([f"{place}: {call.tool} {to_json(call.arguments)}", *diff, *hint])
