"""`reactcli.testing`."""

import asyncio
import os
import socket
from datetime import date

import pytest

from reactcli import Agent
from reactcli.testing import Observation, ScriptedModel, ScriptError, call
from tests.support.command import write
from tests.support.tools import observations, square


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*_):
        raise RuntimeError("A scripted model needs no connection.")

    monkeypatch.setattr(socket.socket, "connect", refuse)


def test_a_script_runs_real_tools_and_keeps_what_it_was_sent():
    model = ScriptedModel([["Both at once.", call("square", n=3), call("square", n=4)], "25", "Unused"])
    result = Agent(model, [square], system="Be brief.", instructions="In digits.", max_cost=0.01)("Sum?")
    assert (result.answer, result.cost, result.steps[0].thought) == ("25", 0, "Both at once.")
    first, second = model.requests
    assert first.system == "Be brief.\n\nIn digits." and "square" in [tool.name for tool in first.tools]
    assert [message.text for message in first.messages] == ["Sum?"]
    assert [message.text for message in second.messages if isinstance(message, Observation)] == ["9", "16"]
    assert model.remaining == 1 and not os.path.exists(os.environ["REACTCLI_HOME"])


def test_a_function_of_the_messages_is_a_script_or_one_reply():
    def reply(messages):
        return messages[-1].text if isinstance(messages[-1], Observation) else call("square", n=5)

    agent = Agent(ScriptedModel(reply), [square])
    assert [agent(question).answer for question in ("One", "Two")] == ["25", "25"]
    assert Agent(ScriptedModel([call("square", n=2), reply]), [square])("Go").answer == "4"


def test_arguments_and_answers_are_json():
    def weekday(day: date) -> str:
        return f"{day:%A}"

    model = ScriptedModel([call("weekday", day=date(2027, 1, 1)), {"day": "x"}, {"day": 5}])
    result = Agent(model, [weekday])("Go", schema=dict[str, int])
    assert observations(result) == ["Friday"] and result.value == result.to_dict()["value"] == {"day": 5}
    assert model.requests[0].schema["type"] == "object"


def write_team():
    write("clerk.toml", 'model = "claude-haiku-4-5"\n[tools.calculate]')
    write("team.toml", '[tools.run_code]\n[tools.clerk]\nagent = "./clerk.toml"\nparallel = true')


def test_a_sub_agent_uses_the_script_whichever_model_it_names():
    write_team()
    model = ScriptedModel([call("clerk", task="Add"), call("calculate", expression="1 + 1"), "Two.", "2"])
    with Agent.load("team.toml", model=model) as agent:
        assert observations(agent("Go")) == ["Two."]


@pytest.mark.parametrize(
    "reply",
    [
        call("no_such_tool"),
        call("clerk", task="Add"),
        [call("clerk", task="a"), call("clerk", task="b")],
        call("run_code", code="try:\n    clerk('Add')\nexcept Exception:\n    pass"),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_script_that_runs_out_fails_the_test(reply, is_async):
    write_team()
    agent = Agent.load("team.toml", model=ScriptedModel([reply]))
    with agent, pytest.raises(ScriptError, match="run out of replies: it has 1, and the agent made request"):
        asyncio.run(agent.acall("Go")) if is_async else agent("Go")


@pytest.mark.parametrize("script", [[7], lambda messages: None, [[["nested"]]]])
def test_an_unusable_reply_fails_the_test(script):
    with pytest.raises(AssertionError, match="A scripted reply is"):
        Agent(ScriptedModel(script))("Go")
