"""Another agent as a tool. The loop does the work, since a sub-agent's steps are the loop's own."""

from reactcli.tools.tool import Tool, tool_of_one_text

_TASK = "What it is to do, with all that it needs to know. It sees nothing else of this conversation."


def agent_tool(name: str, description: str) -> Tool:
    description = description or f"Give a task to the agent {name}."
    return tool_of_one_text(name, description, "task", _TASK, run=dict, kind="agent")
