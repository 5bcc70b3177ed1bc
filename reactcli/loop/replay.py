"""Replays a conversation's recorded replies against the current tools, without a model."""

import re
from collections import Counter
from collections.abc import Collection, Generator
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from functools import partial

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError
from reactcli.core.events import Result, StepEvent, run_to_end
from reactcli.core.messages import (
    ATTACHMENT_TOOL,
    NO_APPROVER_MESSAGE,
    Call,
    Observation,
    Reply,
    User,
    to_json,
)
from reactcli.core.prices import Charge
from reactcli.guard.secrets import no_mask
from reactcli.history.conversation import Conversation
from reactcli.history.records import Called, Delegated, End, Program, Record, Setup, Summary, Undo
from reactcli.loop.context_builder import find_readable_attachments
from reactcli.tools.approval import CheckedCall, Rejection
from reactcli.tools.call_checks import CallChecker
from reactcli.tools.code.tool import DIVERGED_MESSAGE
from reactcli.tools.observations import build_rejected_observation, execute_call
from reactcli.tools.output import MAX_OBSERVATION_CHARS, get_observation_limit, split_hint
from reactcli.tools.tool import ToolContext
from reactcli.tools.toolbox import Toolbox


@dataclass
class ReplayResult:
    records: list[Record] = field(default_factory=list)  # with the current results in place of recorded ones
    compared: int = 0
    differences: list[str] = field(default_factory=list)
    needs_model: bool = False  # the current tools lead somewhere that the recorded replies do not cover

    def add_divergence(self, difference: str) -> None:
        self.differences.append(difference)
        self.needs_model = True


@dataclass(frozen=True)
class _Scope:
    """The agent or program that a record belongs to."""

    conversation: Conversation  # rebuilt with the current results
    toolbox: Toolbox
    agent_conversation: Conversation  # the one whose attachments can be read. Code reads its agent's
    label: str = ""  # such as "editor, checker, "


def replay(
    records: list[Record], toolbox: Toolbox, ignored: Collection[str], to_the_end: bool
) -> ReplayResult:
    """Stop at the first difference unless `to_the_end`, since later calls were based on the old results."""
    replayer = _Replayer(ignored)
    result = replayer.result
    conversation = Conversation()
    own_mode = toolbox.workspace.mode
    for record in records:
        # What `plan` refused must not run now. A recording cannot loosen the mode, though.
        if isinstance(record, Setup):
            toolbox.workspace.mode = "plan" if record.mode == "plan" else own_mode
        current = replayer.play(record, _Scope(conversation, toolbox, conversation))
        conversation.add(current)
        result.records.append(current)
        if result.differences and not to_the_end:
            break
    toolbox.workspace.mode = own_mode
    if result.differences:
        return result
    if not any(isinstance(record, Reply) for record in records):
        result.add_divergence("the recording holds no reply")
    elif not _is_between_questions(records[-1]):
        result.add_divergence("the recording is unfinished")
    return result


class _Replayer:
    def __init__(self, ignored: Collection[str]) -> None:
        self.result = ReplayResult()
        self._ignored = ignored
        self._max_output_chars = MAX_OBSERVATION_CHARS
        self._steps: Counter[str] = Counter()  # by label
        self._decisions: dict[tuple[Conversation, str], CheckedCall | Rejection] = {}  # for the open calls
        self._parallel_toolboxes: dict[tuple[Conversation, str], Toolbox] = {}

    def play(self, record: Record, scope: _Scope) -> Record:
        """Return the record as it would be with the current tools."""
        match record:
            case Setup():
                self._max_output_chars = get_observation_limit(record.context)
            case Program():
                self._steps[scope.label] = 0
            case Reply() | Called():
                self._steps[scope.label] += 1
            case Delegated():
                if child_scope := self._enter_call(scope.conversation.calls.calls[record.call_id], scope):
                    return replace(record, record=self.play(record.record, child_scope))
            case Observation():
                current = self._play_call(scope.conversation.calls.calls[record.call_id], record, scope)
                self._decisions.pop((scope.conversation, record.call_id), None)
                if toolbox := self._parallel_toolboxes.pop((scope.conversation, record.call_id), None):
                    toolbox.close()
                return current
            case End("answered"):
                if problem := _find_problem_with_answer(scope):
                    self.result.add_divergence(
                        f"{self._locate(scope)}: the recording answers here, but {problem}"
                    )
        return record

    def _enter_call(self, call: Call, scope: _Scope) -> _Scope | None:
        """Return the scope of a sub-agent or program, or None if its records are not to be replayed."""
        toolbox = scope.toolbox.for_agent(call.tool)
        if toolbox is None or call.tool in self._ignored or isinstance(self._decide(call, scope), Rejection):
            return None
        child = scope.conversation.get_child(call.id)
        agent_conversation = scope.agent_conversation if toolbox is scope.toolbox else child
        if toolbox is not scope.toolbox and scope.toolbox.tools[call.tool].parallel:
            key = (scope.conversation, call.id)
            if key not in self._parallel_toolboxes:  # as in a live run, each call has its own tool state
                self._parallel_toolboxes[key] = toolbox.copy()
            toolbox = self._parallel_toolboxes[key]
        return _Scope(child, toolbox, agent_conversation, f"{scope.label}{call.tool}, ")

    def _decide(self, call: Call, scope: _Scope) -> CheckedCall | Rejection:
        """Apply the current flow, rules, hooks and approvals to a call, once."""
        key = (scope.conversation, call.id)
        if key not in self._decisions:
            allowed = scope.toolbox.get_next_step(scope.conversation.run_state.tools_before_reply)
            checked = CallChecker(scope.toolbox, Deadline()).check(call, allowed)
            if isinstance(checked, CheckedCall) and checked.approval:
                checked = scope.toolbox.gate.ask_user(checked, checked.approval, Deadline()) or checked
            self._decisions[key] = checked
        return self._decisions[key]

    def _play_call(self, call: Call, recorded: Observation, scope: _Scope) -> Observation:
        allowed = scope.toolbox.get_next_step(scope.conversation.run_state.tools_before_reply)
        is_ignored = call.tool in self._ignored and allowed.allows(call.tool)
        # An interrupted or stubbed call has no real result to compare, and must not silently run now.
        if is_ignored or recorded.outcome == "interrupted" or recorded.stubbed:
            return recorded
        _offer_attachment_tool(call, recorded, scope)
        current = self._run(call, recorded, scope)
        self.result.compared += 1
        if _comparable(current) == _comparable(recorded) or current.outcome == recorded.outcome == "denied":
            return recorded
        self.result.differences.append(_format_difference(self._locate(scope), call, recorded, current))
        if current.outcome == "denied" or DIVERGED_MESSAGE in current.text:
            self.result.needs_model = True
        return current

    def _run(self, call: Call, recorded: Observation, scope: _Scope) -> Observation:
        toolbox = scope.toolbox
        checked = self._decide(call, scope)
        if isinstance(checked, Rejection):
            return build_rejected_observation(call, checked, self._max_output_chars, toolbox.secrets.mask)
        nested = _RecordedWork(scope.conversation.get_child(call.id))
        if checked.tool.makes_nested_calls and not nested.conversation.is_program:
            return recorded  # a sub-agent's answer comes from a model
        context = ToolContext(
            deadline=Deadline(),
            secrets=toolbox.secrets,
            max_output_chars=self._max_output_chars,
            for_code=scope.conversation.is_program,
            tools=toolbox.tools,
            thread=toolbox.thread,
            sqlite_connections=toolbox.sqlite_connections.get(call.tool, []),
            nested=nested,
            sandbox=checked.sandbox,
            restriction=checked.restriction,
        )
        observation = run_to_end(execute_call(checked, context))
        return toolbox.hooks.run_after_call(checked, observation, Deadline(), self._max_output_chars)[0]

    def _locate(self, scope: _Scope) -> str:
        return f"{scope.label}step {self._steps[scope.label]}"


@dataclass(frozen=True)
class _RecordedWork:
    """Lets a program run again with the results that its calls have just had. It may make no other call."""

    conversation: Conversation
    is_resumed: bool = True

    def run_agent(self, task: str | None) -> Generator[StepEvent, None, Result]:
        raise AssertionError("A replay takes a sub-agent's answer from the recording.")

    def run_open_calls(self) -> Generator[StepEvent, None, None]:
        if self.conversation.unanswered:
            raise ToolError(DIVERGED_MESSAGE)
        yield from ()


def _offer_attachment_tool(call: Call, recorded: Observation, scope: _Scope) -> None:
    """Offer the attachment tool if the recording shows that it was offered for this call."""
    finished = [(call, recorded), *scope.conversation.get_child(call.id).list_finished_calls()]
    get_attachments = None
    if any(
        made.tool == ATTACHMENT_TOOL and not result.text.startswith("Unknown tool")
        for made, result in finished
    ):
        get_attachments = partial(find_readable_attachments, scope.agent_conversation.records, no_mask)
    scope.toolbox.offer_attachment_tool(get_attachments)


def _is_between_questions(record: Record) -> bool:
    is_note = isinstance(record, User) and record.kind == "note"
    return is_note or isinstance(record, End | Undo | Summary | Setup | Charge)


def _find_problem_with_answer(scope: _Scope) -> str | None:
    """Return why the run could not end here with the current tools and flow, or None if it could."""
    state = scope.conversation.run_state
    last_calls = state.steps[-1].calls if state.steps else []
    stop_tools = {name for name, tool in scope.toolbox.tools.items() if tool.stop}
    if any(call.ok and call.tool in stop_tools for call in last_calls):
        return None
    allowed = scope.toolbox.get_next_step(state.succeeded_tools)
    if allowed.forced:
        return f"the flow now allows {allowed}"
    return "its last tool no longer ends the run" if last_calls else None


def _comparable(observation: Observation) -> tuple[str, bool, list[str]]:
    """Leave out the hints for the model, which change when a tool gains a hint or an optional parameter."""
    text = split_hint(observation.text)[0]
    if not observation.ok:
        text = re.sub(r"(?s)^(Bad arguments for .*) Call it again with .*", r"\1", text)
    return text, observation.ok, _describe_media(observation)


def _describe_media(observation: Observation) -> list[str]:
    return [f"({file.name} has the id {file.id})" for file in observation.attachments if not file.is_text]


def _format_difference(location: str, call: Call, recorded: Observation, current: Observation) -> str:
    def to_lines(observation: Observation) -> list[str]:
        lines = [*observation.text.split("\n"), *_describe_media(observation)]
        if recorded.ok != current.ok:
            lines.append(f"({observation.outcome})")
        return lines

    lines = [f"{location}: {call.tool} {to_json(call.arguments)}"]
    lines += unified_diff(to_lines(recorded), to_lines(current), "recorded", "today", lineterm="")
    if current.text == NO_APPROVER_MESSAGE:  # a longer message says why such a rule would not be enough
        lines.append(f"(--allow {call.tool} lets it run)")
    return "\n".join(lines)
