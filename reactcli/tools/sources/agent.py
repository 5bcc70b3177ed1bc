"""A sub-agent as a tool."""

from collections.abc import Generator
from dataclasses import dataclass

from reactcli.core.errors import AccountError, ProviderError, ToolError, UsageError, WaitingError
from reactcli.core.events import StepEvent
from reactcli.core.messages import Json
from reactcli.history.records import Undo
from reactcli.tools.tool import Tool, ToolContext, ToolOutput, build_text_interface

_TASK = "What it is to do, with all that it needs to know. It sees nothing else of this conversation."


@dataclass(frozen=True)
class SubAgentTool(Tool):
    makes_nested_calls = True

    def execute(self, arguments: Json, context: ToolContext) -> Generator[StepEvent, None, ToolOutput]:
        nested = context.nested
        if not nested.is_resumed:
            result = yield from nested.run_agent(arguments["task"])
        elif isinstance(nested.conversation.records[-1], Undo):  # it had refused, or the task was too long
            raise ToolError("The agent gave no answer.")
        else:
            result = yield from nested.run_agent(None)
        if result.answer is not None:
            return ToolOutput(result.answer)
        if isinstance(result.failure, AccountError | UsageError | WaitingError):
            raise result.failure  # calling the sub-agent again would not help
        if isinstance(result.failure, ProviderError) and nested.conversation.is_job:
            raise result.failure  # retrying the job resumes the sub-agent, where a new call would restart it
        raise ToolError(f"The agent gave no answer. {result.error}")


def build_sub_agent_tool(name: str, description: str) -> Tool:
    description = description or f"Give a task to the agent {name}."
    spec, validate = build_text_interface(name, description, "task", _TASK)
    return SubAgentTool(
        spec, validate, kind="agent", side_effects=False, preview=lambda arguments: arguments["task"]
    )
