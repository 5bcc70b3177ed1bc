"""Settles the calls of a reply: runs each once, or leaves it waiting for a person."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import takewhile

from reactcli.core.deadline import Deadline
from reactcli.core.errors import WaitingError
from reactcli.core.events import Notice, StepEvent, ToolCall, ToolResult
from reactcli.core.files import hash_text
from reactcli.core.messages import Call, Observation, PendingCall, Reply, Started, to_json
from reactcli.guard.approvals import ApprovalResponse
from reactcli.guard.secrets import MASK_PLACEHOLDER
from reactcli.history.conversation import Conversation
from reactcli.history.records import Waiting, innermost
from reactcli.loop.config import LoopConfig
from reactcli.loop.run_state import RunState
from reactcli.loop.tracing import Span
from reactcli.tools.approval import Denial
from reactcli.tools.delegation import Delegate
from reactcli.tools.toolbox import SKIPPED_AFTER_DENIAL

CHANGED = "its tool or its target has changed since the preview"
MASKED = "its arguments held a key, and keys are not saved"
SKIPPED_FOR_MESSAGE = (
    "Not run: the user has just sent a message. Read it, and call this again if it is still wanted."
)

Verdicts = Mapping[str, ApprovalResponse]  # by the id of the waiting call


class ToolExecutor:
    def __init__(
        self, role: LoopConfig, conversation: Conversation, trail: RunState, deadline: Deadline, span: Span
    ) -> None:
        self._toolbox, self._defers = role.toolbox, role.defer_approvals
        self._steering = role.steering
        self._conversation, self._trail, self._deadline, self._span = conversation, trail, deadline, span
        self._approved: set[str] = set()

    def with_own_ids(self, reply: Reply) -> Reply:
        """Some servers use an id twice. In a job it has to name one call, since people approve by it."""
        used: set[str] = set()
        records = self._conversation.root.records
        if self._conversation.is_job:
            replies = (each for each in map(innermost, records) if isinstance(each, Reply))
            used = {call.id for earlier in replies for call in earlier.calls}
        calls: list[Call] = []
        for call in reply.calls:
            if call.id in used:
                call = replace(call, id=hash_text(f"{len(records)} {len(calls)}")[:9])
            calls.append(call)
            used.add(call.id)
        return replace(reply, calls=tuple(calls))

    def take_up(self, verdicts: Verdicts) -> Iterator[StepEvent]:
        """Before an earlier run's reply goes on: close what was in flight, and apply what a person said."""
        calls = {call.id: call for call in self._conversation.unanswered}
        for result in self._conversation.cut_short():
            yield Notice(f"The earlier call to {result.tool} was interrupted and may have partly run.")
            yield from self._answer(calls[result.call_id], result)
        if self._conversation.is_delegating:
            self._approved.add(self._conversation.unanswered[0].id)
            if self._conversation.inner().pending:
                return
        for call in list(self._conversation.unanswered):
            if call.id not in self._approved and MASK_PLACEHOLDER in to_json(call.arguments):
                yield Notice(f"{call.tool} was not run: {MASKED}.")
                yield from self._deny(call, f"Not run: {MASKED}.")
        # All are compared now, since one approved call may change the file of the next.
        for pending in list(self._conversation.calls.waiting.values()):
            call, verdict = calls[pending.id], verdicts.get(pending.id)
            if verdict is None:
                continue
            if not verdict.approved:
                yield from self._deny(call, Denial.by_user(verdict.reason).to_model)
            elif pending.seal and pending.seal == self._toolbox.seal(call):
                self._approved.add(call.id)
            else:
                yield Notice(f"{call.tool} was not run: {CHANGED}.")
                yield from self._deny(call, f"Not run: {CHANGED}. Look again before you ask for it anew.")

    def settle(self, delegate: Delegate) -> Generator[StepEvent, None, None]:
        """Give every open call its result, or raise WaitingError."""
        is_reply = not self._conversation.is_program
        with self._toolbox.file_versions.defer_reads() if is_reply else nullcontext():
            yield from self._run_open_calls(delegate)
        self._approved.clear()

    def _run_open_calls(self, delegate: Delegate) -> Iterator[StepEvent]:
        while self._conversation.unanswered:
            calls = self._ready()
            run = self._toolbox.run(
                calls,
                self._trail.allowed,
                self._deadline,
                delegate,
                self._approved,
                in_order=not self._conversation.is_job,
                for_code=self._conversation.is_program,
                reason_to_skip=self._reason_to_skip,
            )
            with closing(run) as events:
                for event in events:
                    if isinstance(event, Started):
                        self._start(event, calls)
                    elif isinstance(event, Observation):
                        yield self._observe(next(call for call in calls if call.id == event.call_id), event)
                    else:
                        yield event

    def _reason_to_skip(self, call: Call) -> str:
        """The model hears the user before another call begins, unless a person has approved that call."""
        if call.id in self._approved or call.id in self._conversation.calls.waiting:
            return ""
        if self._conversation.has_unheard_denial:
            return SKIPPED_AFTER_DENIAL
        return SKIPPED_FOR_MESSAGE if self._steering.has_unread_messages else ""

    def _ready(self) -> list[Call]:
        """The calls to run now. A free one never passes one that waits, since it may depend on it."""
        unanswered = self._conversation.unanswered
        if not self._conversation.is_job:
            return list(unanswered)
        self._deadline.check()
        if self._conversation.is_delegating:
            return unanswered[:1]
        ready = list(takewhile(lambda call: not self._waits(call), self._toolbox.groups(unanswered)[0]))
        if ready := ready or [call for call in unanswered if call.id in self._approved][:1]:
            return ready
        if found := tuple(filter(None, map(self._newly_pending, unanswered))):
            self._conversation.add(Waiting(found))
        if not self._conversation.pending:  # the folder has changed in this moment
            return unanswered[:1]
        raise WaitingError

    def _waits(self, call: Call) -> bool:
        if call.id in self._approved:
            return False
        return call.id in self._conversation.calls.waiting or self._newly_pending(call) is not None

    def _newly_pending(self, call: Call) -> PendingCall | None:
        """A call that waits already keeps the preview that people may have seen."""
        if not self._defers or call.id in self._conversation.calls.waiting or self._reason_to_skip(call):
            return None
        return self._toolbox.pending(call, self._trail.allowed)

    def _start(self, started: Started, calls: list[Call]) -> None:
        if self._conversation.is_job:
            self._conversation.add(started)
        for call in calls:
            if call.id in started.calls:
                self._span.for_call(call)

    def _deny(self, call: Call, text: str) -> Iterator[StepEvent]:
        yield from self._answer(call, Observation(call.id, call.tool, text, "denied"))

    def _answer(self, call: Call, result: Observation) -> Iterator[StepEvent]:
        yield ToolCall(call.id, call.tool, call.arguments)
        yield self._observe(call, result)

    def _observe(self, call: Call, result: Observation) -> ToolResult:
        self._conversation.add(result)
        self._trail.add(result)
        self._span.end_call(call, result)
        return ToolResult(result.call_id, result.tool, result.text, result.ok, result.seconds)

    def stop(self) -> None:
        """Close the calls of a run that has ended. A job leaves open those that a later run can take up."""
        printed = self._toolbox.printed
        if self._conversation.is_job:
            closed = self._conversation.cut_short(printed)
            for result in closed:
                self._conversation.add(result)
        else:
            closed = self._conversation.close_calls(printed)
        for result in closed:
            if result.call_id in printed:  # a command that was stopped keeps what it had printed
                self._trail.add(result)
