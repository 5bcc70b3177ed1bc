"""The one path that every tool call takes, whether its tool is a function, a sub-agent or `run_code`.

1. The call is checked against the flow, its schema, the mode, the rules and before_call hooks
   (`tools/call_checks.py`).
2. If it needs approval, the user is asked (`tools/approval.py`), or the run pauses (`call_scheduler.py`).
3. If it may write, a snapshot is taken (`tools/snapshots.py`).
4. A Started record is written to the journal.
5. `Tool.execute` runs it.
6. The after_call hooks run, and its Observation is written to the journal.

A stubbed call gets its Observation right after the first step.
"""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from reactcli.core.concurrency import call_on_run_thread, run_concurrently
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, WaitingError
from reactcli.core.events import (
    Delta,
    Result,
    StepEvent,
    ToolCall,
    ToolResult,
    build_tool_result,
    map_events,
    tag_with_parent,
)
from reactcli.core.messages import Call, Observation, Started
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import build_interrupted_result
from reactcli.loop.call_scheduler import ApprovalResponses, CallScheduler, ScheduledCall
from reactcli.loop.steering import Steering
from reactcli.loop.tracing import Span
from reactcli.tools.approval import CheckedCall, Rejection
from reactcli.tools.flow import NextStep
from reactcli.tools.observations import (
    build_observation,
    build_rejected_observation,
    build_stub_observation,
    execute_call,
)
from reactcli.tools.output import MAX_OBSERVATION_CHARS
from reactcli.tools.tool import ToolContext, ToolOutput
from reactcli.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from reactcli.tools.snapshots import SnapshotStep

# Runs the sub-agent of a call, in the call's child conversation. A task of None resumes the last task.
SubAgentRunner = Callable[[Call, str | None, Conversation, Deadline], Generator[StepEvent, None, Result]]


@dataclass(frozen=True)
class RunContext:
    """What all the tool calls of one run share."""

    toolbox: Toolbox
    deadline: Deadline
    # A function, since the limit falls when the model turns out to have a small window.
    get_max_output_chars: Callable[[], int] = lambda: MAX_OBSERVATION_CHARS
    span: Span = field(default_factory=Span)
    steering: Steering = field(default_factory=Steering)
    snapshots: "SnapshotStep | None" = None
    defer_approvals: bool = False
    responses: ApprovalResponses = field(default_factory=dict)  # the user's decisions on waiting calls
    enforces_flow: bool = True
    run_sub_agent: SubAgentRunner | None = None  # None if there is no model


class ToolExecutor:
    """Gives each open call of one conversation its result."""

    def __init__(self, run: RunContext, conversation: Conversation) -> None:
        self._run = run
        self._toolbox = run.toolbox
        self._conversation = conversation
        self._scheduler = CallScheduler(
            run.toolbox, conversation, run.steering, run.defer_approvals, run.deadline
        )

    def resume(self) -> Generator[StepEvent, None, None]:
        """Close the calls that were in flight when an earlier run ended, and apply the user's decisions."""
        for call, rejection in self._scheduler.review_resumed_calls(self._run.responses):
            yield ToolCall(call.id, call.tool, call.arguments)
            yield from self._reject(call, rejection)

    def run_open_calls(self, allowed: NextStep) -> Generator[StepEvent, None, None]:
        """Run until every open call has a result. Raise WaitingError if one has to wait for approval."""
        while self._conversation.unanswered:
            self._run.deadline.check()
            approved = yield from self._approve_all(self._scheduler.select_next(allowed))
            if len(approved) > 1:
                yield from self._run_in_parallel(approved)
            elif approved:
                yield from self._run_call(approved[0], self._run.deadline, is_parallel=False)

    def _approve_all(self, scheduled: list[ScheduledCall]) -> Generator[StepEvent, None, list[CheckedCall]]:
        """Return the calls that may run. None starts until all are decided, so a "no" holds back the rest."""
        approved = []
        for call, checked in scheduled:
            decided = yield from self._approve(call, self._scheduler.find_reason_to_skip(call) or checked)
            if isinstance(decided, Rejection):
                yield from self._reject(call, decided)
            else:
                approved.append(decided)
        runnable = []
        for decided in approved:
            # The user may have sent a message or changed the mode while a question was open.
            rejection = self._scheduler.find_reason_to_skip(decided.call)
            if rejection := rejection or self._toolbox.gate.check_mode(decided):
                yield from self._reject(decided.call, rejection)
            else:
                runnable.append(decided)
        return runnable

    def _approve(
        self, call: Call, checked: CheckedCall | Rejection
    ) -> Generator[StepEvent, None, CheckedCall | Rejection]:
        """Announce the call, and ask the user about it if necessary."""
        if isinstance(checked, Rejection) or checked.approval is None:
            yield ToolCall(call.id, call.tool, call.arguments)
            return checked
        yield ToolCall(call.id, call.tool, call.arguments, preview=checked.approval.preview)
        if self._scheduler.is_approved(call):
            # After a preview, other parallel calls are held back until this one reaches the run's thread.
            call_on_run_thread(lambda: None)
            return checked
        gate = self._toolbox.gate
        return gate.ask_user(checked, checked.approval, self._run.deadline, self._conversation) or checked

    def _run_call(
        self, checked: CheckedCall, deadline: Deadline, is_parallel: bool
    ) -> Generator[StepEvent, None, None]:
        call = checked.call
        if checked.stub:
            max_chars = self._run.get_max_output_chars()
            mask = self._toolbox.secrets.mask
            yield self._record(
                call, build_stub_observation(checked, max_chars, mask, self._conversation.is_program)
            )
            return
        with ExitStack() as cleanup:
            if self._run.snapshots:
                rejection = yield from self._run.snapshots.begin(checked, cleanup, deadline)
                if rejection:
                    yield from self._reject(call, rejection)
                    return
            deadline.check()
            if checked.tool.read_only is False and not checked.is_sandboxed:
                cleanup.enter_context(self._toolbox.workspace.allow_protected_writes())
            context = self._build_context(checked, deadline, is_parallel)
            self._conversation.add(Started((call.id,)))
            self._run.span.for_call(call)
            try:
                observation = yield from execute_call(checked, context)
            except BaseException:
                if not checked.tool.makes_nested_calls:  # such a call stays open, and can be resumed
                    self._record_interruption(call, context.partial_output)
                raise
            try:
                observation, warnings = self._toolbox.hooks.run_after_call(
                    checked, observation, deadline, self._run.get_max_output_chars()
                )
            finally:  # the result is kept even if Ctrl-C stops a hook
                result = self._record(call, observation)
        yield from warnings
        yield result

    def _run_in_parallel(self, calls: list[CheckedCall]) -> Generator[StepEvent, None, None]:
        """Each result is journalled as soon as it exists, but is emitted in the order of the calls."""
        unreported = [checked.call.id for checked in calls]
        results: dict[str, ToolResult] = {}
        with self._run.deadline.cancellable_copy() as deadline:
            branches = [self._run_call(checked, deadline, is_parallel=True) for checked in calls]
            errors: list[BaseException] = []
            with closing(run_concurrently(branches, errors, deadline.cancel, _precedes_prompt)) as events:
                for event in events:
                    if isinstance(event, ToolResult) and not event.agent:
                        results[event.id] = event
                    elif not isinstance(event, Delta):  # interleaved previews could not be read
                        yield event
                    while unreported and unreported[0] in results:
                        yield results.pop(unreported.pop(0))
        yield from (results[call_id] for call_id in unreported if call_id in results)
        if errors:  # a real failure matters more than a pause
            raise next((error for error in errors if not isinstance(error, WaitingError)), errors[0])

    def _build_context(self, checked: CheckedCall, deadline: Deadline, is_parallel: bool) -> ToolContext:
        return ToolContext(
            deadline=deadline,
            secrets=self._toolbox.secrets,
            max_output_chars=self._run.get_max_output_chars(),
            for_code=self._conversation.is_program,
            tools=self._toolbox.tools,
            thread=None if is_parallel else self._toolbox.thread,
            sqlite_connections=self._toolbox.sqlite_connections.get(checked.tool.name, []),
            nested=_NestedWork(self._run, self._conversation, checked.call, deadline),
            sandbox=checked.sandbox,
            restriction=checked.restriction,
        )

    def _reject(self, call: Call, rejection: Rejection) -> Generator[StepEvent, None, None]:
        if stubs := self._toolbox.workspace.stubs:
            stubs.release(call)
        max_chars = self._run.get_max_output_chars()
        observation = build_rejected_observation(call, rejection, max_chars, self._toolbox.secrets.mask)
        result = self._record(call, observation)
        yield from rejection.notices
        yield result

    def _record_interruption(self, call: Call, partial_output: str) -> None:
        if partial_output:
            output = ToolOutput(partial_output)
            max_chars = self._run.get_max_output_chars()
            partial_output = build_observation(call, output, max_chars, self._toolbox.secrets.mask).text
        self._record(call, build_interrupted_result(call, partial_output))

    def _record(self, call: Call, observation: Observation) -> ToolResult:
        self._conversation.add(observation)
        self._run.span.end_call(call, observation)
        return build_tool_result(observation)


def _precedes_prompt(event: StepEvent) -> bool:
    return isinstance(event, ToolCall) and event.preview is not None


class _NestedWork:
    """Lets one call work in its child conversation. The events from there are tagged with the call."""

    def __init__(self, run: RunContext, parent: Conversation, call: Call, deadline: Deadline) -> None:
        self.is_resumed = call.id in parent.calls.with_nested_records
        self._run = run
        self._parent = parent
        self._call = call
        self._deadline = deadline
        self._executor: ToolExecutor | None = None

    @property
    def conversation(self) -> Conversation:
        return self._parent.get_child(self._call.id)

    def run_agent(self, task: str | None) -> Generator[StepEvent, None, Result]:
        if self._run.run_sub_agent is None:
            raise UsageError(
                f"{self._call.tool} is an agent, and so needs a model. Run it with `reactcli ask -a NAME`."
            )
        return map_events(
            self._tag, self._run.run_sub_agent(self._call, task, self.conversation, self._deadline)
        )

    def run_open_calls(self) -> Generator[StepEvent, None, None]:
        if self._executor is None:
            self._executor = ToolExecutor(replace(self._run, deadline=self._deadline), self.conversation)
            yield from map_events(self._tag, self._executor.resume())
        allowed = NextStep()
        if self._run.enforces_flow:
            allowed = self._run.toolbox.get_next_step(self.conversation.run_state.tools_before_reply)
        yield from map_events(self._tag, self._executor.run_open_calls(allowed))

    def _tag(self, event: StepEvent) -> StepEvent:
        return tag_with_parent(event, self._call.tool, self._call.id)
