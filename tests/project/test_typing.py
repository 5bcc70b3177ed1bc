"""What a type checker says of programs that use the library."""

import os
import re
import subprocess
import sys

from tests.support.command import ROOT, write

PROGRAM = """
from typing import assert_type
from reactcli import Agent, Agnet, action, events  # error
from reactcli.testing import ScriptedModel, call

class Support(Agent):
    def __init__(self, agent: str | None = None, shop: str = "") -> None:
        super().__init__(agent=agent)

model = ScriptedModel([call("refund", id=7), [call("a"), call("b")], {"prio": 2}, "Refunded."])
ScriptedModel(lambda messages: messages[-1].text)
agent = Agent.load("x", model=model, max_steps=5, restore=Agent().dump())
assert_type(Support.load("x", shop="a"), Support)
Agent.load("x", max_step=5)  # error
Agent.load("x", max_steps="5")  # error
Agent(mode="yolo")  # error
Agent(instruction="Be brief")  # error
action(aprove="ask")  # error
agent("Hi", file=[b""])  # error
print(agent("Hi", files=[b""]).status == "answerd")  # error
for event in agent.stream("Hi"):
    print(event.tool)  # error
    if event.type == "call":
        assert_type(event, events.ToolCall)
    elif event.type == "result":
        assert_type(event, events.Result)
    match event.type:
        case "observation":
            assert_type(event.ok, bool)
"""


def test_strict_mypy_accepts_the_examples_and_rejects_only_the_mistakes():
    program = write("program.py", PROGRAM).absolute()
    command = [sys.executable, "-m", "mypy", "--explicit-package-bases", "examples", program]
    environment = os.environ | {"MYPYPATH": f"{ROOT}/examples/support:{program.parent}"}
    output = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout
    reported = set(re.findall(r"(\w+\.py):(\d+): error", output))
    lines = enumerate(program.read_text().splitlines(), 1)
    assert reported == {("program.py", str(number)) for number, line in lines if "# error" in line}, output
