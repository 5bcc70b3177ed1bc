"""The ReAct loop: Thought, tool call, Observation, until there is an answer."""

from collections.abc import Generator
from dataclasses import replace

from reactcli.core.errors import RefusalError
from reactcli.core.events import Notice, SteeringMessage, Step, StepEvent, Thought
from reactcli.core.messages import REPETITION_WARNING, Observation, Reply, User
from reactcli.history.conversation import Conversation
from reactcli.loop.budget import Budget
from reactcli.loop.config import LoopConfig
from reactcli.loop.mode_notes import ModeNotes
from reactcli.loop.model_requester import ModelRequester
from reactcli.loop.output_validator import Answer, OutputValidator, RetryPrompt
from reactcli.loop.repetition import RepetitionDetector
from reactcli.loop.tool_executor import ToolExecutor
from reactcli.tools.flow import NextStep

_REPETITION_PROMPT = RetryPrompt(REPETITION_WARNING, "The model is repeating itself, and has been warned.")


class ReActLoop:
    """Works on the conversation's latest question. `Run` starts the loop, and builds the Result."""

    def __init__(
        self,
        config: LoopConfig,
        conversation: Conversation,
        budget: Budget,
        requester: ModelRequester,
        executor: ToolExecutor,
        validator: OutputValidator,
    ) -> None:
        self.refused_steps: list[Step] = []  # a refusal is reported, but stays out of the conversation
        self._config = config
        self._toolbox = config.toolbox
        self._conversation = conversation
        self._budget = budget
        self._requester = requester
        self._executor = executor
        self._validator = validator
        self._mode_notes = ModeNotes(conversation, config.toolbox)
        self._repetitions = RepetitionDetector()

    def run(self) -> Generator[StepEvent, None, Answer]:
        resumed_reply = self._conversation.run_state.reply
        while True:
            reply = resumed_reply or (yield from self._request_reply())
            is_resumed = reply is resumed_reply
            resumed_reply = None
            if reply.calls:
                yield from self.run_tools()
                text = self._find_stop_tool_result(reply)
            elif reply.stop == "pause":
                continue
            else:
                text = reply.text
            if text is not None:
                answer = yield from self._validator.validate(text, reply, self._get_allowed(), is_resumed)
                if isinstance(answer, Answer):
                    return answer
                yield self._ask_to_retry(answer)
            elif self._is_repeating():
                yield self._ask_to_retry(_REPETITION_PROMPT)

    def run_tools(self) -> Generator[StepEvent, None, None]:
        """Run the open calls of the latest reply."""
        with self._toolbox.file_versions.defer_reads():
            yield from self._executor.run_open_calls(self._get_allowed(at_latest_reply=True))

    def _request_reply(self) -> Generator[StepEvent, None, Reply]:
        model = self._config.model
        self._budget.start_step()
        self._mode_notes.add_if_needed()
        for message in self._config.steering.drain():
            self._conversation.add(replace(message, kind="steering"))
            self._toolbox.file_versions.mark_seen(message.files)
            yield SteeringMessage(message.text)
        reply = yield from self._requester.request_reply(self._get_allowed())
        charge = model.pricing.charge_reply(reply)
        self._budget.spend(charge)
        if reply.stop == "refusal":
            self.refused_steps.append(Step(reply.display_thought, []))
            self._conversation.add(charge)
            raise RefusalError(f"The model declined to answer. {model.mask(reply.text)[:500]}".strip())
        calls = self._conversation.with_unique_ids(reply.calls)
        reply = replace(reply, calls=calls, records_starts=bool(calls))
        reply = replace(reply, model=charge.model, cost=charge.cost, service_tier=charge.service_tier)
        self._conversation.add(reply)
        if reply.display_thought:
            yield Thought(reply.display_thought)
        return reply

    def _get_allowed(self, at_latest_reply: bool = False) -> NextStep:
        """Return what the flow allows now, or what it allowed when the latest reply was requested."""
        if self._validator.forbids_tools:
            return NextStep(tools=())
        state = self._conversation.run_state
        return self._toolbox.get_next_step(
            state.tools_before_reply if at_latest_reply else state.succeeded_tools
        )

    def _find_stop_tool_result(self, reply: Reply) -> str | None:
        """Return the result of a `stop` tool in the latest step, which is then the answer."""
        for result in reversed(self._conversation.messages[-len(reply.calls) :]):
            if isinstance(result, Observation) and result.ok:
                tool = self._toolbox.tools.get(result.tool)
                if tool and tool.stop:
                    return result.tool_text
        return None

    def _is_repeating(self) -> bool:
        polled = {name for name, tool in self._toolbox.tools.items() if tool.polled}
        calls = [call for call in self._conversation.run_state.steps[-1].calls if call.tool not in polled]
        return bool(calls) and self._repetitions.needs_warning(calls)

    def _ask_to_retry(self, prompt: RetryPrompt) -> Notice:
        self._conversation.add(User(prompt.to_model, "feedback"))
        return Notice(prompt.to_user, "info")
