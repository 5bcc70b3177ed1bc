"""The same loop in smolagents, with its display off."""

import sys
import time

from smolagents import OpenAIServerModel, ToolCallingAgent, tool


@tool
def add(a: int, b: int) -> str:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return f"sum={a + b}"


@tool
def wait(n: int) -> str:
    """Wait for a second.

    Args:
        n: Any number.
    """
    time.sleep(1)
    return f"sum={n}"


agent = ToolCallingAgent([add, wait], OpenAIServerModel("test"), max_steps=100, verbosity_level=-1)
print(agent.run(sys.argv[1]))
