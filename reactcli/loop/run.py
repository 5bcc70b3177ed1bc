"""One question: Thought, tool call, Observation, until an answer."""

import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from reactcli.core import numerals
from reactcli.core.deadline import Deadline
from reactcli.core.errors import (
    AccountError,
    ContextError,
    InterruptError,
    LimitError,
    ProviderError,
    ReactError,
    RefusalError,
    Terminated,
    ToolError,
    UnapprovedError,
    UsageError,
    WaitingError,
    unwrap_signals,
)
from reactcli.core.events import (
    Event,
    Notice,
    Question,
    Result,
    SteeringMessage,
    Step,
    StepCall,
    StepEvent,
    Thought,
)
from reactcli.core.messages import Reply, User
from reactcli.history.conversation import Conversation, UnapprovedCall
from reactcli.history.records import Delegated, End, Permitted, Record, Undo, charges_in
from reactcli.loop import repetition, unapproved
from reactcli.loop.budget import Budget
from reactcli.loop.coding import Coding
from reactcli.loop.config import LoopConfig
from reactcli.loop.model_requester import ModelRequester
from reactcli.loop.output_validator import Answer, OutputValidator, RetryPrompt
from reactcli.loop.run_state import RunState
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.seen_files import recall_seen_files
from reactcli.loop.steering import SubAgentSteering
from reactcli.loop.tool_executor import ToolExecutor, Verdicts
from reactcli.loop.tracing import Span
from reactcli.tools.output import get_observation_limit

_REPEATING = RetryPrompt(repetition.WARNING, "The model is repeating itself, and has been warned.")


@dataclass(frozen=True)
class ResumePoint:
    """A question that the conversation holds already. It goes on from its last step, if it can."""

    position: int  # among the records
    verdicts: Verdicts = field(default_factory=dict)


class Run:
    """Answers one question. `within` is the calling agent's budget, or a deadline that may be cancelled."""

    def __init__(
        self,
        question: User | ResumePoint,
        role: LoopConfig,
        conversation: Conversation,
        schema: AnswerSchema | None,
        within: Budget | Deadline | None,
        span: Span,
    ) -> None:
        self._question, self._role, self._conversation, self._schema = question, role, conversation, schema
        self._model, self._toolbox = role.model, role.toolbox
        self._started = time.monotonic()
        self._budget = Budget(role.limits, within, role.steering.confirm_more_steps)
        self._trail = RunState(role.toolbox)
        self._examiner = OutputValidator(schema, self._trail, self._budget)
        self._span = span.for_agent(role.name, conversation.id)
        self._acting = ToolExecutor(role, conversation, self._trail, self._budget.deadline, self._span)
        self._asking = ModelRequester(role, conversation, schema, self._budget, self._span)
        self._verdicts: Verdicts = {}
        self._is_sub_agent = conversation.root is not conversation

    def watch(self, show: Callable[[Event], object]) -> Result:
        """Run to the end, passing each event to `show`. A signal, wherever it lands, gives a result too."""
        try:
            with unwrap_signals(), closing(self.events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    show(event)
        except KeyboardInterrupt:
            event = self._end(failure=InterruptError())
        except Terminated as signal:
            event = self._end(failure=signal.as_error())
        assert isinstance(event, Result)
        show(event)
        return event

    def events(self) -> Generator[Event, None, None]:
        """The last event is the Result."""
        self._toolbox.limit = get_observation_limit(self._model.window)
        if isinstance(self._question, User):
            self._conversation.close_calls()
            position = len(self._conversation.records)
            self._conversation.add(self._question)
        else:
            position, self._verdicts = self._question.position, self._question.verdicts
            self._asking.look()  # an open call may be to the reader
            if standing := self._recall(position):
                yield standing
                return
        if not self._is_sub_agent:
            recall_seen_files(self._conversation.records, self._toolbox)
        try:
            with closing(self._work(position)) as events:
                while True:
                    yield replace(next(events), conversation=self._conversation.id)
        except StopIteration as end:
            result = self._end(end.value, self._unapproved_error())
        except ReactError as error:
            result = self._end(failure=error)
        finally:
            self._acting.stop()
            self._span.close()
        yield result

    def _recall(self, position: int) -> Result | None:
        """Take on what earlier runs did. Gives the result if it stands: an answer, or a pause."""
        records = self._conversation.exchange(position)
        for record in records:
            self._trail.add(record)
        self._budget.recall(charges_in(records, self._model.name), self._trail.replies)
        end = self._trail.end or End("unfinished")
        self._started -= end.seconds
        if end.answer is not None:
            failure = self._unapproved_error() if end.status == "unapproved" else None
            if failure and self._now_decidable():
                return None
            answer = Answer(end.answer)
            with suppress(ValueError):  # it was asked with another schema
                answer = Answer(*self._schema.validate(end.answer)) if self._schema else answer
            return self._result(answer, failure, end.seconds)
        if self._conversation.pending and not self._verdicts:
            return self._result(None, WaitingError(), end.seconds)
        return None

    def _unapproved_error(self) -> UnapprovedError | None:
        """A sub-agent's calls count against the question that it serves."""
        if self._is_sub_agent or not self._conversation.unapproved:
            return None
        return unapproved.unapproved_error(self._conversation.unapproved, self._role)

    def _now_decidable(self) -> list[UnapprovedCall]:
        if self._is_sub_agent or not self._conversation.unapproved:
            return []
        return unapproved.now_decidable(self._conversation.unapproved, self._role)

    def _work(self, position: int) -> Generator[StepEvent, None, Answer]:
        question = self._conversation.records[position]
        assert isinstance(question, User)
        self._span.open()
        yield Question(question.text)
        with self._recording(question.text, position):
            yield from self._acting.take_up(self._verdicts)
            if calls := self._now_decidable():
                yield from self._acting.settle(partial(self._delegate, self._conversation))
                self._add(User(unapproved.permission_note(calls, self._role), "feedback"))
                self._add(Permitted(tuple(each.call for each in calls)))
            return (yield from self._loop())

    def _recording(self, question: str, position: int) -> AbstractContextManager[None]:
        if not (self._role.recorder and self._conversation.id):
            return nullcontext()
        title = self._model.mask(question).strip().partition("\n")[0][:200]
        return self._role.recorder.question(self._conversation.id, title, position)

    def _loop(self) -> Generator[StepEvent, None, Answer]:
        circles, earlier = repetition.RepetitionDetector(), self._trail.reply
        while True:
            reply = earlier or (yield from self._ask())
            is_earlier, earlier = reply is earlier, None
            if reply.calls:
                yield from self._acting.settle(partial(self._delegate, self._conversation))
                text = self._trail.tools_answer
            elif reply.stop == "pause":
                continue
            else:
                text = reply.text
            if text is None:
                watched = [call for call in self._trail.steps[-1].calls if not self._is_polled(call)]
                if watched and circles.needs_warning(watched):
                    yield self._send_back(_REPEATING)
            elif isinstance(verdict := self._examiner.examine(text, reply, is_earlier), RetryPrompt):
                yield self._send_back(verdict)
            else:
                return verdict

    def _is_polled(self, call: StepCall) -> bool:
        return call.tool in self._toolbox.tools and self._toolbox.tools[call.tool].polled

    def _ask(self) -> Generator[StepEvent, None, Reply]:
        """The model's next reply, once there is room for it."""
        self._budget.check()
        for line in self._role.steering.drain():
            self._add(replace(line, kind="steering"))
            self._toolbox.file_versions.mark_seen(line.files)
            yield SteeringMessage(line.text)
        reply = yield from self._asking.reply(self._trail.next)
        charge = self._model.pricing.charge(reply.usage)
        self._budget.spend(charge, steps=1)
        if reply.stop == "refusal":
            self._trail.steps.append(Step(reply.display_thought, []))
            self._add(charge)
            raise RefusalError(f"The model declined to answer. {self._model.mask(reply.text)[:500]}".strip())
        reply = replace(self._acting.with_own_ids(reply), model=charge.model, cost=charge.cost)
        self._add(reply)
        if reply.display_thought:
            yield Thought(reply.display_thought)
        return reply

    def _delegate(self, outer: Conversation, tool: str, task: str) -> Generator[StepEvent, None, str]:
        """Have code or a sub-agent work on the open call, in a conversation of its own inside `outer`."""
        if self._toolbox.is_code(tool):
            return self._run_code(outer.inner(), tool, task)
        return self._run_agent(outer, tool, task)

    def _run_code(self, inner: Conversation, tool: str, code: str) -> Generator[StepEvent, None, str]:
        coding = Coding(self._role, inner, partial(self._delegate, inner), self._budget.deadline, self._span)
        known = len(inner.records)
        try:
            # It is saved with its keys masked, and has to run the same way when it is read back.
            return (yield from coding.run(self._model.mask(code), self._verdicts if inner.pending else {}))
        finally:
            for record in inner.records[known:]:
                self._trail.add(Delegated(tool, record))

    def _run_agent(self, outer: Conversation, tool: str, task: str) -> Generator[StepEvent, None, str]:
        inner, span = outer.inner(), self._span.for_call(outer.unanswered[0])
        question: User | ResumePoint = User(task)
        if outer.is_delegating:
            if isinstance(inner.records[-1], Undo):  # it had declined, or the task did not fit
                raise ToolError("The agent gave no answer.")
            question = ResumePoint(inner.questions()[-1], self._verdicts if inner.pending else {})
        role = replace(self._role.sub_agents[tool], steering=SubAgentSteering(self._role.steering))
        run = Run(question, role, inner, None, self._budget, span)
        with closing(run.events()) as events:
            for event in events:
                if isinstance(event, Result):
                    break
                yield event
        assert isinstance(event, Result)
        self._trail.denied += event.denied
        if event.answer is not None:
            return event.answer
        if isinstance(event.failure, AccountError | UsageError | WaitingError):
            raise event.failure  # no other try would do better
        if isinstance(event.failure, ProviderError) and self._conversation.is_job:
            raise event.failure  # a retry goes on from its last step, where a new call would start afresh
        self._budget.check()  # it may have been this agent's limit that stopped it
        raise ToolError(f"The agent gave no answer. {event.error}")

    def _send_back(self, objection: RetryPrompt) -> Notice:
        self._add(User(objection.to_model, "feedback"))
        return Notice(objection.to_user, "info")

    def _add(self, record: Record) -> None:
        self._conversation.add(record)
        self._trail.add(record)

    def _end(self, answer: Answer | None = None, failure: ReactError | None = None) -> Result:
        self._acting.stop()
        result = self._result(answer, failure, round(time.monotonic() - self._started, 3))
        try:
            self._conversation.add(End(result.status, result.answer, result.error, result.seconds))
        except UsageError as error:  # the recording could not be written
            errors = [str(error), *filter(None, [result.error])]
            result = replace(result, failure=UsageError("\n".join(errors)))
        self._span.close(result)
        # Left in, such a question would sink every later one. One that has had effects must stay.
        has_acted = self._conversation.unanswered or any(step.calls for step in result.steps)
        if isinstance(failure, RefusalError | ContextError) and not has_acted:
            self._conversation.add(Undo())
        return result

    def _result(self, answer: Answer | None, failure: ReactError | None, seconds: float) -> Result:
        pending = self._conversation.pending
        if isinstance(failure, WaitingError):
            failure = WaitingError(
                f"Waiting for approval of {', '.join(dict.fromkeys(call.tool for call in pending))}."
            )
        elif failure:
            spent = f" ({self._budget.usage.total} tokens used)" if isinstance(failure, LimitError) else ""
            failure.args = (self._model.mask(f"{failure}{spent}"),)
        ungrounded = []
        if answer and numerals.find_numerals(answer.text):
            ungrounded = self._ungrounded(answer.text)
        return Result(
            answer=answer.text if answer else None,
            value=answer.value if answer else None,
            failure=failure,
            steps=self._trail.steps,
            denied=list(dict.fromkeys(self._trail.denied)),
            pending=[] if answer else pending,
            ungrounded=ungrounded,
            usage=self._budget.usage,
            charges=self._budget.charges,
            model=self._model.name,
            conversation=self._conversation.id,
            seconds=seconds,
        )

    def _ungrounded(self, answer: str) -> list[str]:
        sources = self._asking.view.collect_source_texts(self._conversation.messages)
        if sources is None:
            return []
        given = [User(self._role.environment_prompt.partition(".")[0], "note"), *sources]
        return numerals.find_ungrounded(answer, numerals.collect_known_values(given))
