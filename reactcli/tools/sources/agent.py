"""Another agent as a tool. The loop does the work, since a sub-agent's steps are the loop's own."""

from reactcli.core.messages import Json, ToolSpec
from reactcli.tools.schemas import converted
from reactcli.tools.tool import Tool, bad_arguments

_TASK = "What it is to do, with all that it needs to know. It sees nothing else of this conversation."


def agent_tool(name: str, description: str) -> Tool:
    parameters = {
        "type": "object",
        "properties": {"task": {"type": "string", "description": _TASK}},
        "required": ["task"],
        "additionalProperties": False,
    }
    spec = ToolSpec(name, description or f"Give a task to the agent {name}.", parameters)

    def check(arguments: Json) -> Json:
        arguments = converted(arguments, spec)
        task = arguments.get("task")
        if list(arguments) != ["task"] or not isinstance(task, str) or not task.strip():
            raise bad_arguments(spec, ["it takes one task, as text"])
        return arguments

    return Tool(spec, check, run=dict, kind="agent", preview=lambda checked: checked["task"])
