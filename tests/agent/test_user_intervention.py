"""The agent never overwrites changes it has not seen, and gets the user's input before its next call runs."""

from pathlib import Path

import pytest

from reactcli import Agent, action
from tests.support.command import run, write
from tests.support.model import FakeReply, call, results_in
from tests.support.shop import TOOLS, effects, notify, refund, write_shop

READ = call("read_file", path="a.py")
WRITE = call("write_file", path="a.py", content="a = 2\n")
SAVED = "a = 1\nmine = 1\n"


def reply_after_user_saves(reply):
    """Return a scripted reply during which the user saves a new line to a.py."""

    def respond(_body):
        write("a.py", SAVED)
        return reply

    return respond


@pytest.fixture
def editor(agent):
    write("a.py", "a = 1\n")
    return agent("read_file", "write_file", "edit_file", allow="*")


@pytest.mark.parametrize("first", [READ, WRITE, call("edit_file", path="a.py", old="1", new="3")])
def test_a_file_that_has_changed_is_written_only_after_it_is_read_again(editor, model, first):
    model.script(first, reply_after_user_saves(WRITE), "Over.")
    editor("go")
    assert "has changed since" in results_in(model.requests[-1])[-1] and Path("a.py").read_text() == SAVED
    model.script(READ, WRITE, WRITE, "Over.")
    assert (
        all(step.calls[0].ok for step in editor("again").steps[:3]) and Path("a.py").read_text() == "a = 2\n"
    )


@pytest.mark.parametrize(
    "replies",
    [
        [call("edit_file", path="a.py", old="a = 1", new="a = 1 "), WRITE],
        [call("read_file", path="a.py", end_line=1), WRITE],
        [FakeReply(calls=[*READ.calls, *WRITE.calls])],
        [call("write_file", path="link.py", content="")],
    ],
    ids=["an edit", "a range", "a read in the same reply", "another name"],
)
def test_the_users_line_survives_calls_that_do_not_show_it_to_the_model(editor, model, replies):
    Path("link.py").symlink_to("a.py")
    model.script(READ, reply_after_user_saves(replies[0]), *replies[1:], "Over.")
    editor("go")
    assert "mine = 1" in Path("a.py").read_text()


def test_an_unseen_or_merely_touched_file_is_written(editor, model):
    model.script(WRITE, lambda _: Path("a.py").touch() or WRITE, "Over.")
    assert all(step.calls[0].ok for step in editor("go").steps[:2])


@pytest.mark.parametrize("source", ["read", "attached"])
def test_a_changed_file_is_protected_in_a_later_process(model, source):
    write("a.py", "a = 1\n")
    model.script(*([READ] if source == "read" else []), "Seen.", WRITE, "Over.")
    run("ask", *(["-f", "a.py"] if source == "attached" else []), "Look")
    write("a.py", SAVED)
    run("ask", "-c", "-y", "Change it")
    assert Path("a.py").read_text() == SAVED


def test_a_file_seen_by_the_parent_is_protected_from_its_sub_agent(model):
    write("a.py", "a = 1\n")
    write("helper.toml", "[tools.write_file]")
    write("boss.toml", '[tools.read_file]\n[tools.helper]\nagent = "helper.toml"')
    model.script(READ, call("helper", task="Change it"), reply_after_user_saves(WRITE), "Refused.", "Over.")
    run("ask", "-t", "boss.toml", "-y", "go")
    assert Path("a.py").read_text() == SAVED


def test_a_line_saved_while_the_user_reviews_the_diff_is_kept(agent, model):
    write("a.py", "a = 1\n")
    model.script(WRITE, "Over.")
    agent("write_file", approve=lambda *_: bool(write("a.py", SAVED)))("go")
    assert Path("a.py").read_text() == SAVED


def test_a_recording_contains_no_local_path(model, workdir):
    write("a.py", "a = 1\n")
    model.script(READ, "Over.")
    run("ask", "--record", "run.jsonl", "-f", "a.py", "go")
    assert str(workdir) not in Path("run.jsonl").read_text()


@pytest.mark.parametrize("answer", ["no, stop", False])
def test_a_denial_skips_the_remaining_calls_of_the_reply(model, wire, agent, answer):
    write_shop()
    model.script(
        FakeReply(calls=[refund(7), notify("a"), refund(8)]), FakeReply(calls=[notify("b")]), "Over."
    )
    asked = []
    result = agent(Path("tools.toml"), approve=lambda tool, _: asked.append(tool) or answer)("go")
    assert effects() == ["notify b"] and asked == ["refund"] and result.status == "answered"
    assert all("has just denied" in text for text in results_in(model.requests[1])[1:])


def test_a_denial_also_skips_parallel_calls(model, agent):
    ran = []

    @action(parallel=True)
    def free():
        ran.append("free")

    @action(parallel=True, approve="ask")
    def guarded():
        ran.append("guarded")

    model.script(FakeReply(calls=[("free", {}), ("guarded", {}), ("free", {})]), "Over.")
    agent(free, guarded, approve=lambda *_: "stop")("go")
    assert not ran


def test_code_cannot_catch_a_denial_and_continue(model, agent):
    write_shop(tables="[tools.run_code]")
    code = "try:\n    refund(7)\nexcept PermissionError:\n    notify('a')"
    model.script(FakeReply(calls=[("run_code", {"code": code}), notify("b")]), "Over.")
    agent(Path("tools.toml"), approve=lambda *_: "no, stop")("go")
    assert not effects() and "no, stop" in model.last


def test_a_deferred_denial_skips_the_later_calls(model):
    write_shop()
    model.script(FakeReply(calls=[refund(7), notify("Refunded")]), "Over.")
    run("ask", *TOOLS, "--defer", "go", code=6)
    run("deny", "--reason", "Stop")
    assert not effects()


class Steered(Agent):
    """An agent whose user types a line while `work` runs."""

    deleted = False

    @action
    def work(self):
        self.steer("do not delete anything")

    @action
    def delete(self):
        self.deleted = True


def test_steering_during_a_call_skips_the_next_call(model):
    model.script(FakeReply(calls=[("work", {}), ("delete", {})]), "Over.")
    with Steered() as agent:
        agent("go")
    assert not agent.deleted and model.requests[-1]["messages"][-1]["content"] == "do not delete anything"


def test_steering_reaches_a_sub_agent_at_once_and_also_its_parent(model, agent):
    write_shop()
    write("boss.toml", '[tools.clerk]\nagent = "tools.toml"')
    parent = agent(Path("boss.toml"))
    model.script(
        FakeReply(calls=[("clerk", {"task": "one"}), ("clerk", {"task": "two"})]),
        lambda _: parent.steer("send nothing") or FakeReply(calls=[notify("a")]),
        "Stopped.",
        "Over.",
    )
    assert parent("go").answer == "Over." and not effects()
    assert all(request["messages"][-1]["content"] == "send nothing" for request in model.requests[2:])
