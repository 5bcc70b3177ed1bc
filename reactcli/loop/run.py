"""One run of a question: starts or resumes the ReAct loop, and turns the way it ends into a Result."""

import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace

from reactcli.core import numerals
from reactcli.core.deadline import Deadline
from reactcli.core.errors import (
    ContextError,
    InterruptError,
    LimitError,
    ReactError,
    RefusalError,
    Terminated,
    UnapprovedError,
    UsageError,
    WaitingError,
    unwrap_signals,
)
from reactcli.core.events import Event, Question, Result, StepEvent, map_events
from reactcli.core.messages import Call, User
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import abandon_open_calls
from reactcli.history.records import End, Permitted, Undo, charges_in
from reactcli.history.run_state import RunState
from reactcli.loop import unapproved
from reactcli.loop.budget import Budget
from reactcli.loop.call_scheduler import ApprovalResponses
from reactcli.loop.config import LoopConfig
from reactcli.loop.model_requester import ModelRequester
from reactcli.loop.output_validator import Answer, OutputValidator
from reactcli.loop.react_loop import ReActLoop
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.seen_files import restore_seen_files
from reactcli.loop.steering import SubAgentSteering
from reactcli.loop.tool_executor import RunContext, ToolExecutor
from reactcli.loop.tracing import Span


@dataclass(frozen=True)
class ResumePoint:
    """A question that is already in the conversation. The run continues from its last step."""

    position: int  # the question's index in the conversation's records
    responses: ApprovalResponses = field(default_factory=dict)


class Run:
    """Answers one question. A sub-agent has a Run of its own, inside its parent's budget."""

    def __init__(
        self,
        question: User | ResumePoint,
        config: LoopConfig,
        conversation: Conversation,
        schema: AnswerSchema | None,
        deadline: Deadline | None,
        span: Span,
        parent_budget: Budget | None = None,
    ) -> None:
        self._question = question
        self._config = config
        self._conversation = conversation
        self._schema = schema
        self._is_sub_agent = parent_budget is not None
        self._responses = question.responses if isinstance(question, ResumePoint) else {}
        self._started_at = time.monotonic()
        self._state = RunState()  # replaced by the conversation's, once the question is in it
        self._budget = Budget(config.limits, deadline, parent_budget, config.steering.confirm_more_steps)
        self._span = span.for_agent(config.name, conversation.id)
        self._requester = ModelRequester(config, conversation, schema, self._budget, self._span)
        run_context = RunContext(
            config.toolbox,
            self._budget.deadline,
            get_max_output_chars=lambda: config.model.max_observation_chars,
            span=self._span,
            steering=config.steering,
            snapshots=config.snapshots,
            defer_approvals=config.defer_approvals,
            responses=self._responses,
            run_sub_agent=self._run_sub_agent,
        )
        self._executor = ToolExecutor(run_context, conversation)
        hooks = config.toolbox.hooks.with_hooks(config.checks)
        self._validator = OutputValidator(schema, self._budget, hooks, config.model.max_observation_chars)
        self._loop = ReActLoop(
            config, conversation, self._budget, self._requester, self._executor, self._validator
        )

    def events(self) -> Generator[Event, None, None]:
        """Run the question, and yield its events. The last one is the Result."""
        for toolbox in self._config.toolbox.walk():
            toolbox.file_versions.clear()
        result = yield from map_events(self._add_conversation_id, self._run())
        yield result

    def watch(self, on_event: Callable[[Event], object]) -> Result:
        """Run the question, and pass each event to `on_event`. Ctrl-C and SIGTERM give a Result too."""
        try:
            with unwrap_signals(), closing(self.events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    on_event(event)
        except KeyboardInterrupt:
            event = self._end(failure=InterruptError())
        except Terminated as signal:
            event = self._end(failure=signal.as_error())
        assert isinstance(event, Result)
        on_event(event)
        return event

    def _add_conversation_id(self, event: StepEvent) -> StepEvent:
        return replace(event, conversation=self._conversation.id)

    def _run(self) -> Generator[StepEvent, None, Result]:
        decidable: list[unapproved.DecidableCall] = []
        if isinstance(self._question, User):
            position = self._add_question(self._question)
        else:
            position = self._question.position
            self._restore(position)
            if position == self._conversation.unfinished and not self._is_sub_agent:
                decidable = unapproved.find_decidable(
                    self._conversation.unapproved, self._config, self._budget.deadline
                )
            if stored_result := self._find_stored_result(has_decidable_calls=bool(decidable)):
                return stored_result
        restore_seen_files(self._conversation.records, self._config.toolbox)
        self._span.open()
        try:
            try:
                answer = yield from self._find_answer(position, decidable)
            except ReactError as error:
                if isinstance(error, WaitingError):
                    yield from self._config.toolbox.hooks.run_on_wait(
                        self._conversation.id, self._conversation.pending, self._budget.deadline
                    )
                return self._end(failure=error)
            return self._end(answer, self._build_unapproved_error())
        finally:
            self._span.close()

    def _add_question(self, question: User) -> int:
        abandon_open_calls(self._conversation)
        position = len(self._conversation.records)
        self._conversation.add(question)
        self._state = self._conversation.run_states[position]
        return position

    def _restore(self, position: int) -> None:
        """Take over the progress and the spending of the question's earlier runs."""
        self._state = self._conversation.run_states[position]
        records = self._conversation.get_question_records(position)
        self._budget.restore(charges_in(records, self._config.model.name), self._state.step_count)
        if self._state.end:
            self._started_at -= self._state.end.seconds
        self._requester.builder.build_input()  # an open call may need the attachment tool

    def _find_stored_result(self, has_decidable_calls: bool) -> Result | None:
        """Return the earlier answer or pause, if resuming could not get any further."""
        end = self._state.end
        if end is None:
            return None
        if end.answer is None:
            if self._conversation.is_paused_despite(self._responses):
                return self._build_result(None, WaitingError(), end.seconds)
            return None
        failure = self._build_unapproved_error() if end.status == "unapproved" else None
        if failure and has_decidable_calls:
            return None
        answer = Answer(end.answer)
        if self._schema:
            with suppress(ValueError):  # the question was asked with another schema
                answer = Answer(*self._schema.validate(end.answer))
        return self._build_result(answer, failure, end.seconds)

    def _find_answer(
        self, position: int, decidable: list[unapproved.DecidableCall]
    ) -> Generator[StepEvent, None, Answer]:
        question = self._conversation.records[position]
        assert isinstance(question, User)
        yield Question(question.text)
        with self._record_for_undo(question, position):
            yield from self._executor.resume()
            if decidable:
                yield from self._loop.run_tools()
                self._conversation.add(User(unapproved.build_permission_note(decidable), "feedback"))
                self._conversation.add(Permitted(tuple(item.unapproved.call for item in decidable)))
            return (yield from self._loop.run())

    def _record_for_undo(self, question: User, position: int) -> AbstractContextManager[None]:
        if self._is_sub_agent or not (self._config.snapshots and self._conversation.id):
            return nullcontext()
        title = self._config.model.mask(question.text).strip().partition("\n")[0][:200]
        return self._config.snapshots.record_question(self._conversation.id, title, position)

    def _run_sub_agent(
        self, call: Call, task: str | None, conversation: Conversation, deadline: Deadline
    ) -> Generator[StepEvent, None, Result]:
        question = User(task) if task else ResumePoint(max(conversation.run_states), self._responses)
        config = replace(
            self._config.sub_agents[call.tool],
            defer_approvals=self._config.defer_approvals,
            steering=SubAgentSteering(self._config.steering),
            snapshots=self._config.snapshots,
        )
        with ExitStack() as cleanup:
            if self._config.toolbox.tools[call.tool].parallel:  # its calls must not share any tool state
                config = config.with_toolbox(cleanup.enter_context(closing(config.toolbox.copy())))
            span = self._span.for_call(call)
            run = Run(question, config, conversation, config.schema, deadline, span, self._budget)
            result = yield from run._run()
        if isinstance(result.failure, LimitError | InterruptError):
            deadline.check()
            self._budget.check()  # if one of this run's limits stopped the sub-agent, this run ends too
        return result

    def _build_unapproved_error(self) -> UnapprovedError | None:
        """A sub-agent's unapproved calls are reported by the main agent's run."""
        if self._is_sub_agent or not self._conversation.unapproved:
            return None
        return unapproved.build_unapproved_error(self._conversation.unapproved, self._config)

    def _end(self, answer: Answer | None = None, failure: ReactError | None = None) -> Result:
        result = self._build_result(answer, failure, round(time.monotonic() - self._started_at, 3))
        try:
            self._conversation.add(End(result.status, result.answer, result.error, result.seconds))
        except UsageError as error:  # the recording could not be written
            message = f"{error}\n{result.error}" if result.error else str(error)
            result = replace(result, failure=UsageError(message))
        self._span.close(result)
        # Such a question would make every later one fail too, so it is removed unless it has had effects.
        has_effects = self._conversation.unanswered or any(step.calls for step in result.steps)
        if isinstance(failure, RefusalError | ContextError) and not has_effects:
            self._conversation.add(Undo())
        return result

    def _build_result(self, answer: Answer | None, failure: ReactError | None, seconds: float) -> Result:
        model = self._config.model
        pending = [] if answer else self._conversation.pending
        if isinstance(failure, WaitingError):
            tools = ", ".join(dict.fromkeys(call.tool for call in pending))
            failure = WaitingError(f"Waiting for approval of {tools}.")
        elif failure:
            message = str(failure)
            if isinstance(failure, LimitError):
                message += f" ({self._budget.usage.total} tokens used)"
                if self._validator.last_objection:
                    message += f"\n{self._validator.last_objection}"
            failure.args = (model.mask(message),)
        return Result(
            answer=answer.text if answer else None,
            value=answer.value if answer else None,
            has_schema=self._schema is not None,
            failure=failure,
            steps=[*self._state.steps, *self._loop.refused_steps],
            denied=list(dict.fromkeys(self._state.denied_tools)),
            pending=pending,
            ungrounded=self._find_ungrounded(answer.text) if answer else [],
            usage=self._budget.usage,
            charges=self._budget.charges,
            model=model.name,
            conversation=self._conversation.id,
            seconds=seconds,
        )

    def _find_ungrounded(self, answer: str) -> list[str]:
        """Return the numbers in the answer that came from neither the user nor a tool."""
        if not numerals.find_numerals(answer):
            return []
        sources = self._requester.builder.context_builder.collect_source_texts(self._conversation.messages)
        if sources is None:
            return []
        # The model was also told today's date, in the first sentence of the environment prompt.
        date = User(self._config.environment_prompt.partition(".")[0], "note")
        return numerals.find_ungrounded(answer, numerals.collect_known_values([date, *sources]))
