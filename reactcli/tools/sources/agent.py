"""Another agent as a tool. The loop does the work, since a sub-agent's steps are the loop's own."""

from reactcli.tools.tool import Tool, single_text_tool

_TASK = "What it is to do, with all that it needs to know. It sees nothing else of this conversation."


def agent_tool(name: str, description: str) -> Tool:
    description = description or f"Give a task to the agent {name}."
    return single_text_tool(name, description, "task", _TASK, run=dict, kind="agent")
