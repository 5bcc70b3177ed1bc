"""The `run_code` tool.

The interpreter's state is never saved. To resume after a pause or a crash, the program runs again from its
start, and the calls that it had finished get their recorded results.
"""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.util import find_spec

from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent
from reactcli.core.install import format_extra_command
from reactcli.core.messages import CODE_TOOL, Call, Json, Observation, ToolSpec
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import describe_finished_calls
from reactcli.history.records import Called, Program
from reactcli.spec.config import CodeToolConfig
from reactcli.tools.builtin import Unavailable
from reactcli.tools.code.functions import Function, build_functions
from reactcli.tools.tool import NestedWork, Tool, ToolContext, ToolOutput, build_text_interface

DEFAULT_CODE_TIMEOUT = 30.0
DIVERGED_MESSAGE = "Stopped: run again, the code does not make the calls that it made before."

_DESCRIPTION = (
    "Run Python that calls your other tools as plain functions, with no await. Use it for many calls, "
    "loops, filtering and sums. You see only what it prints and the value of its last line. A call that "
    "fails raises RuntimeError, and one that is denied PermissionError. Call them in statements and "
    "comprehensions, not in a `key=` or `map`. It is a subset of Python with no files, network or packages; "
    "json, re, math, datetime and csv can be imported. Nothing is kept from one run to the next."
)


@dataclass(frozen=True)
class CodeTool(Tool):
    config: CodeToolConfig

    makes_nested_calls = True

    def describe_with(self, tools: Iterable[Tool]) -> ToolSpec:
        """Return the spec, with the signatures of these tools added to its description."""
        signatures = [f"def {function.signature}" for function in _build_callable_functions(tools).values()]
        listed = "\n".join(signatures) or "(none)"
        return replace(self.spec, description=f"{self.spec.description}\nThe functions:\n{listed}")

    def execute(self, arguments: Json, context: ToolContext) -> Generator[StepEvent, None, ToolOutput]:
        from reactcli.tools.code.interpreter import Interpreter

        conversation = context.nested.conversation
        if not conversation.records:
            conversation.add(Program(datetime.now().astimezone().isoformat()))
        program = conversation.records[0]
        assert isinstance(program, Program)
        functions = _build_callable_functions(context.tools.values())
        interpreter = Interpreter(functions, self.timeout, self.config.max_memory, self.config.max_calls)
        # The code is saved with its secrets masked, and must behave the same when it is read back.
        code = context.secrets.mask(arguments["code"])
        try:
            yield from context.nested.run_open_calls()  # those that an earlier run left open
            calls = _ProgramCalls(context.nested)
            started_at = datetime.fromisoformat(program.began)
            text = yield from interpreter.run(code, started_at, calls.make, context.deadline)
        except ToolError as error:
            message = "\n".join([str(error), *describe_finished_calls(conversation)])
            raise ToolError(_add_hook_output(message, conversation)) from None
        return ToolOutput(_add_hook_output(text, conversation))


class _ProgramCalls:
    """Serves a program's calls: first from the recorded results, and then by running them."""

    def __init__(self, nested: NestedWork) -> None:
        self._nested = nested
        self._recorded = deque(nested.conversation.list_finished_calls())

    def make(self, call: Call) -> Generator[StepEvent, None, Observation]:
        if self._recorded:
            recorded_call, recorded_result = self._recorded.popleft()
            if (recorded_call.tool, recorded_call.arguments) != (call.tool, call.arguments):
                raise ToolError(DIVERGED_MESSAGE)
            return recorded_result
        conversation = self._nested.conversation
        conversation.add(Called(call, records_starts=True))
        yield from self._nested.run_open_calls()
        result = conversation.records[-1]
        assert isinstance(result, Observation)
        return result


def _add_hook_output(text: str, conversation: Conversation) -> str:
    """What after_call hooks said about a program's calls is meant for the model, not for the program."""
    notes = [
        f"After the call to {call.tool}: {result.hook_output}"
        for call, result in conversation.list_finished_calls()
        if result.hook_output
    ]
    return "\n\n".join([text, *dict.fromkeys(notes)]).lstrip("\n") if notes else text


def _build_callable_functions(tools: Iterable[Tool]) -> dict[str, Function]:
    return build_functions(tool for tool in tools if not tool.stop and not isinstance(tool, CodeTool))


def build_code_tool(config: CodeToolConfig) -> Tool:
    if not find_spec("pydantic_monty"):
        raise Unavailable(f"needs the extra `code`: {format_extra_command('code')}")
    spec, validate = build_text_interface(CODE_TOOL, _DESCRIPTION, "code")
    return CodeTool(
        spec,
        validate,
        config,
        kind="code",
        side_effects=False,
        preview=lambda arguments: arguments["code"],
        timeout=DEFAULT_CODE_TIMEOUT,
    )
