"""`Agent.dump()` and `restore=`."""

import asyncio
import json
import os
from contextlib import chdir
from pathlib import Path

import pytest

from reactcli import Agent, ReactError, action
from reactcli.testing import ScriptedModel, call
from tests.support import model as server
from tests.support.command import run, saved_files, write
from tests.support.documents import make_image
from tests.support.shop import effects, write_shop
from tests.support.tools import observations

REFUND = call("refund", usd=40.0, order=7)


@action(approve="ask")
def refund(order: int, usd: int) -> str:
    with open("effects", "a") as log:
        print(order, file=log)
    return "paid"


def through_database(agent):
    """A database may reorder the keys, and drop the fraction of a whole number."""
    return json.loads(json.dumps(agent.dump(), sort_keys=True, allow_nan=False).replace("40.0", "40"))


def dump_waiting(**options):
    agent = Agent(ScriptedModel([REFUND]), [refund], defer=True, save=False, **options)
    make_image("a.png")
    assert agent("Refund 7", files="a.png").status == "waiting"
    return through_database(agent)


def test_a_waiting_call_is_approved_elsewhere_with_no_writable_disk(model, wire, monkeypatch, caplog):
    monkeypatch.setenv("REACTCLI_HOME", str(write("not-a-directory", "").absolute()))
    model.script(server.call("refund", order=7, usd=40), server.call("refund", order=8, usd=1), "Done.")
    make_image("a.png")
    with Agent(tools=[refund], defer=True, save=False) as agent:
        result = agent("Refund 7", files="a.png")
        state = through_database(agent)
    image = server.media_in(model.requests[0])
    os.remove("a.png")
    Path("elsewhere").mkdir()
    with chdir("elsewhere"), Agent(tools=[refund], restore=state) as agent:
        assert [pending.id for pending in agent.carry_on().pending] == [result.pending[0].id]
        assert agent.approve(result.pending).status == "waiting" and effects() == ["7"]
        restored = Agent(tools=[refund], restore=through_database(agent))
        assert asyncio.run(restored.adeny()).answer == "Done." and effects() == ["7"]
        with pytest.raises(ReactError, match="Nothing is waiting"):
            Agent(tools=[refund], restore=restored.dump()).approve()
    assert image and server.media_in(model.requests[-1]) == image
    assert caplog.text.count("reactcli usage") == 1


def test_an_agent_file_with_nested_and_built_in_calls_restores_in_a_copy_of_its_project(workdir):
    for directory in ("first", "second"):
        Path(directory).mkdir()
        with chdir(directory):
            write_shop(tables="[tools.write_file]")
            write("team.toml", '[tools.clerk]\nagent = "./tools.toml"')
    calls = [call("refund", order=7), call("write_file", path="a.txt", content="a")]
    model = ScriptedModel([call("clerk", task="Go"), calls, "Paid.", "Done."])
    with chdir("first"), Agent.load("team.toml", model=model, defer=True, save=False) as agent:
        assert len(agent("Go").pending) == 2
        state = through_database(agent)
    with chdir("second"), Agent.load("team.toml", model=model, restore=state) as agent:
        assert agent.approve().answer == "Done."
        assert effects() == ["refund 7"] and Path("a.txt").read_text() == "a"
    assert not Path("first/a.txt").exists() and str(workdir) not in json.dumps(state)
    assert model.requests[-2].system.count("second") == 1


def test_a_dump_holds_no_key_url_or_traceback(model, workdir):
    key = "sk-" + "Zq8w" * 8

    def leak() -> str:
        raise KeyError(key)

    model.script(server.call("leak"), "Done.")
    with Agent(server.CHAT, [leak], base_url=f"{model.url}/v1", api_key=key) as agent:
        agent(f"My key is {key}")
        text = json.dumps(agent.dump())
    assert all(private not in text for private in (key, model.url, __file__, str(workdir)))


def test_a_dump_keeps_restrictions_and_grants_nothing():
    state = dump_waiting(max_steps=2)
    setup = next(record for record in state["records"] if record["type"] == "setup")
    setup["job"] |= {"yes": True, "allow": ["refund"]}
    setup["mode"] = "auto"
    agent = Agent(ScriptedModel([REFUND]), [refund], restore=state)
    assert agent.approve().status == "waiting" and agent.get_mode() == "ask"
    assert agent.approve().status == "limit"
    agent.set_mode("plan")
    for mode, expected in ((None, "the mode is plan"), ("ask", "paid")):
        model = ScriptedModel([REFUND, "Done."])
        restored = Agent(model, [refund], restore=agent.dump(), mode=mode, allow=["refund"])
        assert expected in observations(restored("Again"))[0]


def test_an_unfinished_question_needs_its_check_and_hooks_again():
    state = dump_waiting(check="test -f effects", hooks={"before_call": lambda: None})
    with pytest.raises(ReactError, match="has the check `test -f effects`"):
        Agent(ScriptedModel([]), [refund], restore=state)
    with pytest.raises(ReactError, match="before_call hooks"):
        Agent(ScriptedModel([]), [refund], restore=state, check="test -f effects").approve()


def test_a_call_that_was_changed_in_the_dump_does_not_run():
    state = dump_waiting()
    next(record for record in state["records"] if record["type"] == "reply")["calls"][0]["arguments"][
        "usd"
    ] = 400
    assert Agent(ScriptedModel(["No."]), [refund], restore=state).approve().denied == ["refund"]
    assert not effects()


def test_cleared_messages_do_not_come_back():
    agent = Agent(ScriptedModel(["One.", "Two."]))
    messages = agent.messages
    agent("A private matter")
    messages.clear()
    assert Agent(ScriptedModel([]), restore=agent.dump()).messages == []
    agent("Another customer")
    assert "private" not in json.dumps(agent.dump()) and len(messages) == 2
    del messages[0]
    with pytest.raises(ReactError, match="have been edited"):
        agent.dump()


def test_a_restored_conversation_can_be_saved_in_history():
    with Agent(ScriptedModel(["Done."]), [refund], restore=dump_waiting(), save=True) as agent:
        conversation = agent.approve().conversation
    exported = run("history", "export", conversation, "--format", "json").json
    assert len(exported["files"]) == 1 and exported["records"][-1]["answer"] == "Done."


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (json.dumps, "json.loads"),
        (lambda state: {}, "not an agent dump"),
        (lambda state: [state], "not an agent dump"),
        (lambda state: state | {"format": 2}, "newer than 1. Upgrade"),
        (lambda state: state | {"journal_format": 99}, "Upgrade"),
        (lambda state: state | {"format": "1"}, "format is missing or wrong"),
        (lambda state: state | {"records": None}, "records are missing"),
        (lambda state: state | {"records": [7]}, "record 1 cannot be used"),
        (lambda state: state | {"records": state["records"][1:]}, "no setup"),
        (lambda state: state | {"records": state["records"][::-1]}, "record 2 cannot be used"),
        (lambda state: state | {"records": [state["records"][0] | {"job": {"deny": 7}}]}, "job are wrong"),
        (lambda state: state | {"files": {}}, "a.png is missing"),
        (lambda state: state | {"files": dict.fromkeys(state["files"], "AAAA")}, "a.png has changed"),
    ],
)
def test_an_unusable_dump_raises_a_clear_error(damage, message):
    with pytest.raises(ReactError, match=message):
        Agent(ScriptedModel([]), [refund], restore=damage(dump_waiting()))


def test_only_an_agent_without_restore_saves_its_waiting_call_in_history():
    for options, is_saved in (({"restore": None}, False), ({}, True)):
        with Agent(ScriptedModel([REFUND]), [refund], defer=True, **options) as agent:
            assert agent("Refund 7").pending == agent.list_pending()
            agent.dump()
        assert bool(saved_files()) == is_saved


@pytest.mark.parametrize("tools", ["tools.toml", "team.toml"])
def test_a_dumped_call_cannot_be_approved_in_history_too(model, tools):
    write_shop()
    write("team.toml", '[tools.clerk]\nagent = "./tools.toml"')
    delegation = [server.call("clerk", task="Refund")] if tools == "team.toml" else []
    model.script(*delegation, server.call("refund", order=7), "Done.")
    with Agent.load(tools, model=server.WIRES[0], defer=True, key="order-7") as agent:
        assert agent("Refund 7").status == "waiting"
        state = agent.dump()
        assert agent.dump() == state
    with Agent.load(tools, model=server.WIRES[0], restore=state, save=True) as agent:
        assert agent.approve().answer == "Done."
    assert "went into an agent dump" in run("approve", "order-7", code=2).stderr
    assert "went into an agent dump" in run("history", "show", "order-7").stdout
    with Agent.load(tools, model=server.WIRES[0], defer=True, key="order-7", allow=["refund"]) as agent:
        assert agent("Refund 7").status == "waiting"
    run("deny", "order-7")
    assert effects() == ["refund 7"]


def test_an_agent_can_approve_a_call_that_it_has_dumped():
    with Agent(ScriptedModel([REFUND, "Done."]), [refund], defer=True) as agent:
        agent("Refund 7")
        agent.dump()
        assert agent.approve().answer == "Done." and effects() == ["7"]


def test_claudes_thinking_stays_valid_when_the_directory_changes(model):
    model.script(server.call("write_file", path="a", content="a"), "Done.")
    with Agent(server.WIRES[0], ["write_file"], defer=True, restore=None) as agent:
        agent("Go")
    Path("elsewhere").mkdir()
    with chdir("elsewhere"):
        assert Agent(server.WIRES[0], ["write_file"], restore=agent.dump()).approve().answer == "Done."


def test_restoring_does_not_make_a_dump_grow():
    state = None
    for _ in range(3):
        agent = Agent(ScriptedModel(["Hello."]), restore=state, options={"effort": "low"})
        agent("Hi")
        state = agent.dump()
    assert [record["type"] for record in state["records"]] == ["setup", *["user", "reply", "end"] * 3]


def test_restore_excludes_a_key():
    with pytest.raises(ReactError, match="cannot be combined"):
        Agent(ScriptedModel([]), restore=dump_waiting(), key="a")
