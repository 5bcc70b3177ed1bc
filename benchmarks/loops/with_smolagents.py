"""The same loop in smolagents, with its display off."""

import sys

from smolagents import OpenAIServerModel, ToolCallingAgent, tool


@tool
def add(a: int, b: int) -> str:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return f"sum={a + b}"


print(ToolCallingAgent([add], OpenAIServerModel("test"), max_steps=100, verbosity_level=-1).run(sys.argv[1]))
