"""The released arguments of `Agent` and `@action` that no other test covers."""

import logging
import os

import pytest

from reactcli import Agent, ReactError, Result, action
from tests.support.command import saved_files, write
from tests.support.model import WIRES, call
from tests.support.tools import observations, square


def test_the_first_seven_arguments_are_positional(model):
    model.script(call("square", n=2), call("square", n=3))
    url = os.environ.pop("OPENAI_BASE_URL")
    result = Agent("openai-chat:named", [square], "Be brief.", {"square": ["square"]}, "square", url, 2)("go")
    sent = model.requests[0]
    assert sent["model"] == "named" and sent["messages"][0]["content"].startswith("Be brief.")
    assert sent["tool_choice"]["function"] == {"name": "square"}
    assert (result.status, observations(result)) == ("limit", ["4", "9"])


def test_system_is_text_and_may_be_empty(agent, model):
    write("pirate.md", "Be a pirate.")
    agent(system="pirate.md")("go")
    agent(system="")("go")
    assert [request["messages"][0]["content"] for request in model.requests] == ["pirate.md", "go"]


@pytest.mark.parametrize(
    "make_tools", [str, lambda path: path, lambda path: [path, square, "get_current_date"]]
)
def test_tools_may_be_a_file_which_needs_no_trust_and_sets_the_defaults(model, monkeypatch, make_tools):
    monkeypatch.delenv("REACTCLI_MODEL")
    write("in/p.md", "From the file.")
    path = write(
        "in/t.toml", 'model = "openai-chat:f"\nsystem = "p.md"\n[tools.hi]\ncommand = ["echo", "hi"]'
    )
    model.script(call("hi"), "ok")
    with Agent(tools=make_tools(path)) as agent:
        assert observations(agent("go")) == ["hi"]
    assert model.requests[0]["model"] == "f" and "From the file." in model.last


def test_by_default_there_are_no_tools_and_nothing_is_saved(model):
    write("tools.toml", "[tools.calculate]")
    assert Agent()("go").conversation is None and "tools" not in model.requests[0] and not saved_files()


def test_the_api_key_and_the_model_are_found_in_dotenv(model, monkeypatch):
    monkeypatch.delenv("REACTCLI_MODEL")
    write(".env", "REACTCLI_MODEL=openai-chat:found\nOPENAI_API_KEY=sk-found-12345")
    assert Agent()("go").model == "openai-chat:found"
    assert model.received[0].headers["authorization"] == "Bearer sk-found-12345"


@pytest.mark.parametrize("limit", [{"max_steps": 0}, {"token_budget": -5}, {"timeout": 0}, {"max_cost": 0}])
def test_a_limit_of_zero_or_less_is_rejected(agent, limit):
    with pytest.raises(ReactError, match=f"{next(iter(limit))} must be .* above 0"):
        agent(**limit)


def test_allow_takes_any_collection_and_approve_may_deny(agent, model):
    model.script(call("shell", command="echo hi"), call("write_file", path="a", content=""), "ok")
    result = agent("shell", "write_file", allow={"shell"}, approve=lambda tool, preview: False)("go")
    assert (observations(result)[0], result.denied) == ("hi", ["write_file"]) and not os.path.exists("a")


def test_clearing_the_messages_starts_a_new_conversation(agent, model):
    assistant = agent()
    assistant("first")
    assistant.messages.clear()
    assistant("second")
    assert "first" not in model.last and len(assistant.messages) == 2


def test_a_result_has_its_documented_fields(agent, model):
    model.script("42")
    result = agent()("go")
    assert isinstance(result, Result) and (result.error, result.exit_code, result.usage.total) == (
        None,
        0,
        110,
    )
    keys = "status answer error denied ungrounded steps usage model conversation seconds"
    assert set(result.to_dict()) >= set(keys.split()) and result.ungrounded == ["42"]


def test_warnings_go_to_the_logger(agent, caplog):
    with caplog.at_level(logging.WARNING, "reactcli"):
        agent(model=WIRES[0], options={"temperature": 1})("go")
    assert [record.name for record in caplog.records if "temperature" in record.message] == ["reactcli"]


def test_a_subclass_may_use_any_name_of_its_own(model):
    names = "model tools system spec parts context conversation load save undo start files limits"

    class Garage(Agent):
        def __init__(self):
            super().__init__()
            for name in names.split():
                setattr(self, name, "mine")

        @action
        def stream(self) -> str:
            return self.parts

    model.script(call("stream"), "ok")
    assert observations(Garage()("go")) == ["mine"]


def test_an_actions_description_and_approval(agent, model):
    @action(description="Told instead.", approve="ask")
    def wipe():
        """Never shown."""

    model.script(call("wipe"), "ok")
    assert agent(wipe)("go").denied == ["wipe"]
    assert model.requests[0]["tools"][0]["function"]["description"] == "Told instead."
