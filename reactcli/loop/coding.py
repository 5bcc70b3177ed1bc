"""Runs the model's code inside a conversation, so that each of its calls is settled and saved like any other.

Nothing of the interpreter is saved. To go on after a pause or a kill, the code runs again from its start, and
the calls that it has made get their recorded results.
"""

from collections.abc import Generator
from datetime import datetime

from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent
from reactcli.core.messages import Call, Observation
from reactcli.history.conversation import Conversation, describe_calls
from reactcli.history.records import Called, Program
from reactcli.loop.config import LoopConfig
from reactcli.loop.run_state import RunState
from reactcli.loop.tool_executor import ToolExecutor, Verdicts
from reactcli.loop.tracing import Span
from reactcli.tools.delegation import Delegate

OTHER_CALLS = "Stopped: run again, the code does not make the calls that it made before."


class Coding:
    """`conversation` is the program's own, and `delegate` serves the sub-agents that it calls."""

    def __init__(
        self, role: LoopConfig, conversation: Conversation, delegate: Delegate, deadline: Deadline, span: Span
    ) -> None:
        self._toolbox, self._conversation, self._delegate = role.toolbox, conversation, delegate
        self._deadline, self._trail = deadline, RunState(role.toolbox)
        self._acting = ToolExecutor(role, conversation, self._trail, deadline, span)
        self._earlier: list[tuple[Call, Observation]] = []  # the latest first

    def run(self, code: str, verdicts: Verdicts) -> Generator[StepEvent, None, str]:
        conversation = self._conversation
        if not conversation.records:
            conversation.add(Program(datetime.now().astimezone().isoformat()))
        for record in conversation.records:
            self._trail.add(record)
        program = conversation.records[0]
        assert isinstance(program, Program)
        try:
            yield from self._acting.take_up(verdicts)
            yield from self._acting.settle(self._delegate)
            self._earlier = conversation.calls_made()[::-1]
            began = datetime.fromisoformat(program.began)
            return (yield from self._toolbox.run_code(code, began, self._make, self._deadline))
        except ToolError as error:
            raise ToolError("\n".join([str(error), *describe_calls(conversation.calls_made())])) from None
        finally:
            self._acting.stop()

    def _make(self, call: Call) -> Generator[StepEvent, None, Observation]:
        if self._earlier:
            return recorded_result(call, self._earlier)
        self._conversation.add(called := Called(call))
        self._trail.add(called)
        yield from self._acting.settle(self._delegate)
        result = self._conversation.records[-1]
        assert isinstance(result, Observation)
        return result


def recorded_result(call: Call, earlier: list[tuple[Call, Observation]]) -> Observation:
    """Of the last of `earlier`, which is taken off. Raises ToolError unless that is the same call."""
    if not earlier or (earlier[-1][0].tool, earlier[-1][0].arguments) != (call.tool, call.arguments):
        raise ToolError(OTHER_CALLS)
    return earlier.pop()[1]
