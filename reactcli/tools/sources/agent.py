"""Another agent as a tool. The loop does the work, since a sub-agent's steps are the loop's own."""

from reactcli.core.messages import ToolSpec
from reactcli.tools.tool import Tool, check_of_one_text

_TASK = "What it is to do, with all that it needs to know. It sees nothing else of this conversation."


def agent_tool(name: str, description: str) -> Tool:
    parameters = {
        "type": "object",
        "properties": {"task": {"type": "string", "description": _TASK}},
        "required": ["task"],
        "additionalProperties": False,
    }
    spec = ToolSpec(name, description or f"Give a task to the agent {name}.", parameters)
    return Tool(
        spec, check_of_one_text(spec), run=dict, kind="agent", preview=lambda checked: checked["task"]
    )
