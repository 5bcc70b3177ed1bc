"""One question: Thought, tool call, Observation, until an answer."""

import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any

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
    UsageError,
)
from reactcli.core.events import (
    Event,
    Notice,
    Question,
    Result,
    Steered,
    Step,
    StepCall,
    StepEvent,
    Thought,
    ToolResult,
    from_sub_agent,
)
from reactcli.core.messages import Observation, Reply, User, estimate_tokens
from reactcli.history.conversation import Conversation, End, Undo
from reactcli.loop import compaction, repeats
from reactcli.loop.budget import Budget
from reactcli.loop.role import Role
from reactcli.loop.schema import AnswerSchema
from reactcli.models.base import Request
from reactcli.tools.output import observation_limit

SCHEMA_CORRECTIONS = 2


class Run:
    """Answers one question. `within` is the calling agent's budget, or a deadline that may be cancelled."""

    def __init__(
        self,
        question: str,
        role: Role,
        conversation: Conversation,
        schema: AnswerSchema | None = None,
        within: Budget | Deadline | None = None,
    ) -> None:
        self._question, self._role, self._conversation, self._schema = question, role, conversation, schema
        self._model, self._toolbox = role.model, role.toolbox
        self._started = time.monotonic()
        self._budget = Budget(role.limits, within, role.steering.go_on)
        self._steps: list[Step] = []
        self._denied: list[str] = []
        self._value: Any = None
        self._next = role.toolbox.flow.start
        self._empty_replies = self._schema_misses = 0

    def watch(self, show: Callable[[Event], object]) -> Result:
        """Run to the end, passing each event to `show`. A signal, wherever it lands, gives a result too."""
        try:
            with closing(self.events()) as events:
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
        self._toolbox.limit = observation_limit(self._model.window)
        self._conversation.close_calls()
        position = len(self._conversation.records)
        self._conversation.add(User(self._question))
        try:
            yield Question(self._question)
            with self._recording(position):
                answer = yield from self._loop()
            result = self._end(answer)
        except ReactError as error:
            result = self._end(failure=error)
        finally:
            self._close_calls()
        yield result

    def _recording(self, position: int) -> AbstractContextManager[None]:
        if not (self._role.recorder and self._conversation.id):
            return nullcontext()
        title = self._model.mask(self._question).strip().partition("\n")[0][:200]
        return self._role.recorder.question(self._conversation.id, title, position)

    def _close_calls(self) -> None:
        """A command that was stopped keeps what it had printed."""
        calls = list(self._conversation.unanswered)
        for call, closed in zip(calls, self._conversation.close_calls(self._toolbox.printed), strict=True):
            if call.id in self._toolbox.printed:
                self._steps[-1].calls.append(StepCall(call.tool, call.arguments, closed.text, closed.ok))

    def _loop(self) -> Generator[StepEvent, None, str]:
        circles = repeats.Repeats()
        while True:
            reply = yield from self._ask()
            if reply.shown_thought:
                yield Thought(reply.shown_thought)
            if reply.calls:
                answer = yield from self._act(reply)
            elif reply.stop == "pause":
                continue
            else:
                answer = reply.text
            if answer is None:
                watched = [call for call in self._steps[-1].calls if not self._is_polled(call)]
                if watched and circles.needs_warning(watched):
                    yield self._send_back(
                        repeats.WARNING, "The model is repeating itself, and has been warned."
                    )
            elif objection := self._objection(answer, reply):
                yield objection
            elif self._schema is None:
                return answer
            else:
                try:
                    answer, self._value = self._schema.read(answer)
                    return answer
                except ValueError as fault:
                    yield self._correction(fault)

    def _is_polled(self, call: StepCall) -> bool:
        return call.tool in self._toolbox.tools and self._toolbox.tools[call.tool].polled

    def _ask(self) -> Generator[StepEvent, None, Reply]:
        """The model's next reply, once there is room for it."""
        self._budget.check()
        for line in self._role.steering.drain():
            self._conversation.add(User(line, "steering"))
            yield Steered(line)
        window = self._model.window
        if window and compaction.context_in_use(self._conversation) > window * compaction.FULL_AT:
            yield from self._compact(window)
        try:
            reply = yield from self._model.provider.reply(self._request())
        except ContextError as error:
            if not (yield from self._compact(estimate_tokens(self._conversation.messages))):
                raise ContextError(
                    f"{error}\nThat is more than the model's context holds: send less."
                ) from None
            reply = yield from self._model.provider.reply(self._request())
        self._budget.spend(self._model.name, reply.usage, steps=1)
        self._steps.append(Step(reply.shown_thought, []))
        if reply.stop == "refusal":
            raise RefusalError(f"The model declined to answer. {self._model.mask(reply.text)[:500]}".strip())
        self._conversation.add(reply)
        return reply

    def _request(self) -> Request:
        self._budget.check()
        notes = [self._role.system]
        if order := self._toolbox.flow.describe():
            heading = "The tools have an order. Any tool not named here leads back to the start."
            notes.append("\n".join([heading, *order]))
        if self._schema:
            notes.append(self._schema.instruction)
        return Request(
            system="\n\n".join(filter(None, [*notes, self._role.situation])),
            situation=self._role.situation,
            messages=self._conversation.messages,
            tools=self._toolbox.specs,
            allowed=self._next.tools,
            must_call=self._next.forced,
            schema=self._schema.json if self._schema else None,
            max_tokens=self._budget.tokens_left,
            deadline=self._budget.deadline,
        )

    def _compact(self, window: int) -> Generator[StepEvent, None, bool]:
        """Summarise the older turns. False if there are none."""
        self._budget.check()
        usage = yield from compaction.compact(
            self._conversation, self._model.plain, window, self._budget.deadline
        )
        if usage is None:
            return False
        self._budget.spend(self._model.name, usage)
        return True

    def _act(self, reply: Reply) -> Generator[StepEvent, None, str | None]:
        """Run a reply's calls. Gives the answer if a `stop` tool has given one."""
        answer = None
        made = self._steps[-1].calls
        with closing(
            self._toolbox.run(reply.calls, self._next, self._budget.deadline, self._delegate)
        ) as events:
            for event in events:
                if not isinstance(event, Observation):
                    yield event
                    continue
                self._conversation.add(event)
                made.append(StepCall(event.tool, reply.calls[len(made)].arguments, event.text, event.ok))
                if event.outcome == "denied":
                    self._denied.append(event.tool)
                if event.ok:
                    self._next = self._toolbox.flow.following(event.tool)
                    if self._toolbox.tools[event.tool].stop:
                        answer = event.text
                yield ToolResult(event.call_id, event.tool, event.text, event.ok)
        return answer

    def _delegate(self, tool: str, task: str) -> Generator[StepEvent, None, str]:
        """Have a sub-agent work on a task, in a conversation of its own inside this one."""
        run = Run(task, self._role.sub_agents[tool], self._conversation.inner(), within=self._budget)
        with closing(run.events()) as events:
            for event in events:
                if isinstance(event, Result):
                    break
                yield from_sub_agent(event, tool)
        assert isinstance(event, Result)
        self._denied += event.denied
        if event.answer is not None:
            return event.answer
        if isinstance(event.failure, AccountError | UsageError):  # no other try could do better
            raise event.failure
        self._budget.check()  # it may have been this agent's limit that stopped it
        raise ToolError(f"The agent gave no answer. {event.error}")

    def _objection(self, answer: str, reply: Reply) -> Notice | None:
        """Why this is not yet the answer. The model is told, while corrections are left."""
        if reply.stop == "length" and not reply.calls:
            self._budget.check_tokens()
            raise LimitError(
                "The answer was cut off at the output limit; raise it with -o max_output_tokens=N."
            )
        if not answer.strip():
            self._empty_replies += 1
            if self._empty_replies > 1:
                raise ProviderError("The model's reply was empty, twice. Try again, or another model.")
            return self._send_back(
                "You gave no answer. Give it now, or use a tool.", "The reply held no answer."
            )
        if self._next.forced and not reply.calls:
            return self._send_back(
                f"Do not answer yet. Allowed now: {self._next}.", f"The flow allows {self._next}."
            )
        return None

    def _correction(self, fault: ValueError) -> Notice:
        self._schema_misses += 1
        mismatch = f"The answer does not match the schema: {fault}."
        if self._schema_misses > SCHEMA_CORRECTIONS:
            raise ProviderError(f"{mismatch}\nGave up after {SCHEMA_CORRECTIONS} corrections.") from None
        if self._schema_misses == SCHEMA_CORRECTIONS:  # with no tools, servers can enforce the schema
            self._next = replace(self._next, tools=(), forced=False)
        return self._send_back(f"{mismatch} Reply with only the corrected JSON.", mismatch)

    def _send_back(self, feedback: str, notice: str) -> Notice:
        self._conversation.add(User(feedback, "feedback"))
        return Notice(notice, "info")

    def _end(self, answer: str | None = None, failure: ReactError | None = None) -> Result:
        self._close_calls()
        if failure:
            spent = f" ({self._budget.usage.total} tokens used)" if isinstance(failure, LimitError) else ""
            failure.args = (self._model.mask(f"{failure}{spent}"),)
        ungrounded = []
        if answer and numerals.numerals(answer):
            given = [User(self._role.situation.partition(".")[0], "note"), *self._conversation.messages]
            ungrounded = numerals.ungrounded(answer, numerals.known_values(given))
        result = Result(
            answer=answer,
            failure=failure,
            steps=self._steps,
            denied=list(dict.fromkeys(self._denied)),
            ungrounded=ungrounded,
            usage=self._budget.usage,
            model=self._model.name,
            conversation=self._conversation.id,
            seconds=time.monotonic() - self._started,
            value=self._value,
            usage_by_model=self._budget.usage_by_model,
        )
        self._conversation.add(End(result.status, answer, result.error))
        # Left in, such a question would sink every later one. One that has had effects must stay.
        if isinstance(failure, RefusalError | ContextError) and not any(step.calls for step in self._steps):
            self._conversation.add(Undo())
        return result
