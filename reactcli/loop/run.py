"""One question: Thought, tool call, Observation, until an answer."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field, replace

from reactcli.core import numerals
from reactcli.core.deadline import Deadline
from reactcli.core.errors import (
    ContextError,
    InterruptError,
    LimitError,
    ProviderError,
    ReactError,
    RefusalError,
)
from reactcli.core.events import Event, Notice, Question, Result, Step, StepCall, Thought, ToolResult
from reactcli.core.messages import Json, Observation, Reply, Usage, User, estimate_tokens
from reactcli.history.conversation import Conversation, End, Undo
from reactcli.loop import compaction, repeats, schema
from reactcli.models.base import Provider, Request
from reactcli.tools.output import observation_limit
from reactcli.tools.toolbox import Toolbox

SCHEMA_CORRECTIONS = 2


@dataclass(frozen=True)
class Model:
    name: str
    provider: Provider  # takes tools, by either protocol
    plain: Provider  # the same model without a protocol, for summaries
    window: int | None = None  # tokens of context, where known
    load: Callable[[], object] = object  # does the slow part of starting ahead of time
    mask: Callable[[str], str] = str  # hides keys


@dataclass(frozen=True)
class Limits:
    steps: int = 15
    tokens: int | None = None
    seconds: float | None = None


@dataclass
class Run:
    question: str
    model: Model
    toolbox: Toolbox
    conversation: Conversation
    system: str = ""
    limits: Limits = Limits()
    answer_schema: Json | None = None
    steps: list[Step] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    usage: Usage = Usage()

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self._deadline = Deadline(self.limits.seconds)
        self._next = self.toolbox.flow.start
        self._empty_replies = self._schema_misses = 0
        self.toolbox.limit = observation_limit(self.model.window)

    def watch(self, show: Callable[[Event], object]) -> Result:
        """Run to the end, passing each event to `show`. Ctrl-C, wherever it lands, gives a result too."""
        try:
            with closing(self.events()) as events:
                for event in events:
                    if isinstance(event, Result):
                        break
                    show(event)
        except KeyboardInterrupt:
            event = self._end(failure=InterruptError("Interrupted."))
        assert isinstance(event, Result)
        show(event)
        return event

    def events(self) -> Generator[Event, None, None]:
        """The last event is the Result."""
        self.conversation.close_calls()
        self.conversation.add(User(self.question))
        try:
            yield Question(self.question)
            result = self._end((yield from self._loop()))
        except ReactError as error:
            result = self._end(failure=error)
        finally:
            self.conversation.close_calls()
        yield result

    def _loop(self) -> Generator[Event, None, str]:
        circles = repeats.Repeats()
        for _ in range(self.limits.steps):
            reply = yield from self._ask()
            if reply.shown_thought:
                yield Thought(reply.shown_thought)
            if reply.stop == "pause" and not reply.calls:
                continue
            answer = (yield from self._act(reply)) if reply.calls else reply.text
            if answer is None:
                if circles.needs_warning(self.steps[-1].calls):
                    yield self._send_back(
                        repeats.WARNING, "The model is repeating itself, and has been warned."
                    )
            elif objection := self._objection(answer, reply):
                yield objection
            else:
                return answer if self.answer_schema is None else schema.conforming(answer, self.answer_schema)
        self._deadline.check()
        raise LimitError(f"Stopped at the limit of {self.limits.steps} steps; raise it with --max-steps.")

    def _ask(self) -> Generator[Event, None, Reply]:
        """The model's next reply, once there is room for it."""
        window = self.model.window
        if window and compaction.context_in_use(self.conversation) > window * compaction.FULL_AT:
            yield from self._compact(window)
        try:
            reply = yield from self.model.provider.reply(self._request())
        except ContextError as error:
            if not (yield from self._compact(estimate_tokens(self.conversation.messages))):
                raise ContextError(
                    f"{error}\nThat is more than the model's context holds: send less."
                ) from None
            reply = yield from self.model.provider.reply(self._request())
        self.usage += reply.usage
        self.steps.append(Step(reply.shown_thought, []))
        if reply.stop == "refusal":
            raise RefusalError(f"The model declined to answer. {reply.text[:500]}".strip())
        self.conversation.add(reply)
        return reply

    def _request(self) -> Request:
        self._deadline.check()
        left = None if self.limits.tokens is None else self.limits.tokens - self.usage.total
        if left is not None and left <= 0:
            raise self._over_budget()
        notes = [self.system]
        if order := self.toolbox.flow.describe():
            heading = "The tools have an order. Any tool not named here leads back to the start."
            notes.append("\n".join([heading, *order]))
        if self.answer_schema is not None:
            notes.append(schema.instruction(self.answer_schema))
        return Request(
            system="\n\n".join(filter(None, notes)),
            messages=self.conversation.messages,
            tools=self.toolbox.specs,
            allowed=self._next.tools,
            must_call=self._next.forced,
            schema=self.answer_schema,
            max_tokens=left,
            deadline=self._deadline,
        )

    def _over_budget(self) -> LimitError:
        return LimitError(
            f"Stopped at the budget of {self.limits.tokens} tokens; raise it with --token-budget."
        )

    def _compact(self, window: int) -> Generator[Event, None, bool]:
        self._request()  # a summary is bound by the same limits
        usage = yield from compaction.compact(self.conversation, self.model.plain, window, self._deadline)
        self.usage += usage or Usage()
        return usage is not None

    def _act(self, reply: Reply) -> Generator[Event, None, str | None]:
        """Run a reply's calls. Gives the answer if a `stop` tool has given one."""
        answer = None
        made = self.steps[-1].calls
        for event in self.toolbox.run(reply.calls, self._next, self._deadline):
            if isinstance(event, Observation):
                self.conversation.add(event)
                made.append(StepCall(event.tool, reply.calls[len(made)].arguments, event.text, event.ok))
                if event.outcome == "denied" and event.tool not in self.denied:
                    self.denied.append(event.tool)
                if event.ok:
                    self._next = self.toolbox.flow.following(event.tool)
                    answer = event.text if self.toolbox.tools[event.tool].stop else answer
                yield ToolResult(event.call_id, event.tool, event.text, event.ok)
            else:
                yield event
        return answer

    def _objection(self, answer: str, reply: Reply) -> Notice | None:
        """Why this is not yet the answer. The model is told, while corrections are left."""
        if reply.stop == "length" and not reply.calls:
            if self.limits.tokens is not None and self.usage.total >= self.limits.tokens:
                raise self._over_budget()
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
        if self.answer_schema is not None:
            try:
                schema.conforming(answer, self.answer_schema)
            except ValueError as fault:
                self._schema_misses += 1
                mismatch = f"The answer does not match the schema: {fault}."
                if self._schema_misses > SCHEMA_CORRECTIONS:
                    raise ProviderError(
                        f"{mismatch}\nGave up after {SCHEMA_CORRECTIONS} corrections."
                    ) from None
                if self._schema_misses == SCHEMA_CORRECTIONS:  # with no tools, servers can enforce the schema
                    self._next = replace(self._next, tools=(), forced=False)
                return self._send_back(f"{mismatch} Reply with only the corrected JSON.", mismatch)
        return None

    def _send_back(self, feedback: str, notice: str) -> Notice:
        self.conversation.add(User(feedback, "feedback"))
        return Notice(notice, "info")

    def _end(self, answer: str | None = None, failure: ReactError | None = None) -> Result:
        self.conversation.close_calls()
        if failure:
            spent = f" ({self.usage.total} tokens used)" if isinstance(failure, LimitError) else ""
            failure.args = (self.model.mask(f"{failure}{spent}"),)
        ungrounded = []
        if answer and numerals.numerals(answer):
            ungrounded = numerals.ungrounded(answer, numerals.known_values(self.conversation.messages))
        result = Result(
            answer=answer,
            failure=failure,
            steps=self.steps,
            denied=self.denied,
            ungrounded=ungrounded,
            usage=self.usage,
            model=self.model.name,
            conversation=self.conversation.id,
            seconds=time.monotonic() - self._started,
        )
        self.conversation.add(End(result.status, answer, result.error))
        # Left in, such a question would sink every later one. One that has had effects must stay.
        if isinstance(failure, RefusalError | ContextError) and not any(step.calls for step in self.steps):
            self.conversation.add(Undo())
        return result
