"""Runs a call whose tool is a sub-agent or the model's own code."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace

from reactcli.core.errors import ToolError
from reactcli.core.events import StepEvent, tag_with_sub_agent
from reactcli.core.messages import Call, Observation
from reactcli.tools.running import Running

# Has the sub-agent or the code of a tool do a task. Yields its steps; gives its answer or raises ToolError.
Delegate = Callable[[str, str], Generator[StepEvent, None, str]]


def hand_over(
    call: Call, task: str, delegate: Delegate, running: Running
) -> Iterator[StepEvent | Observation]:
    """The steps of the sub-agent or the code are passed on under its name."""
    began = time.monotonic()
    try:
        with closing(delegate(call.tool, task)) as steps:
            while True:
                yield tag_with_sub_agent(next(steps), call.tool)
    except StopIteration as end:
        observation = running.observe(call, end.value, "ok")
    except ToolError as error:
        observation = running.observe(call, str(error))
    yield replace(observation, seconds=round(time.monotonic() - began, 3))
