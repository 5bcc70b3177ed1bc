"""The agent never overwrites what it has not seen, and hears the user before its next call runs."""

from pathlib import Path

import pytest

from reactcli import Agent, action
from tests.support.command import run, write
from tests.support.model import Say, call, results_in
from tests.support.shop import TOOLS, effects, notify, open_shop, refund

READ = call("read_file", path="a.py")
WRITE = call("write_file", path="a.py", content="a = 2\n")
SAVED = "a = 1\nmine = 1\n"


def after_saving(reply):
    """The user saves a line while the model writes this reply."""
    return lambda _: write("a.py", SAVED) and reply


@pytest.fixture
def editor(agent):
    write("a.py", "a = 1\n")
    return agent("read_file", "write_file", "edit_file", allow="*")


@pytest.mark.parametrize("first", [READ, WRITE, call("edit_file", path="a.py", old="1", new="3")])
def test_a_file_that_has_changed_is_written_only_after_it_is_read_again(editor, model, first):
    model.script(first, after_saving(WRITE), "Over.")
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
        [Say(calls=[*READ.calls, *WRITE.calls])],
        [call("write_file", path="link.py", content="")],
    ],
    ids=["an edit", "a range", "a read in the same reply", "another name"],
)
def test_these_do_not_show_the_model_the_users_line(editor, model, replies):
    Path("link.py").symlink_to("a.py")
    model.script(READ, after_saving(replies[0]), *replies[1:], "Over.")
    editor("go")
    assert "mine = 1" in Path("a.py").read_text()


def test_a_file_that_it_has_not_seen_or_that_was_only_touched_is_written(editor, model):
    model.script(WRITE, lambda _: Path("a.py").touch() or WRITE, "Over.")
    assert all(step.calls[0].ok for step in editor("go").steps[:2])


@pytest.mark.parametrize("way", ["read", "attached"])
def test_it_holds_in_a_later_process(model, way):
    write("a.py", "a = 1\n")
    model.script(*([READ] if way == "read" else []), "Seen.", WRITE, "Over.")
    run("ask", *(["-f", "a.py"] if way == "attached" else []), "Look")
    write("a.py", SAVED)
    run("ask", "-c", "-y", "Change it")
    assert Path("a.py").read_text() == SAVED


def test_it_holds_between_an_agent_and_its_sub_agent(model):
    write("a.py", "a = 1\n")
    write("helper.toml", "[tools.write_file]")
    write("boss.toml", '[tools.read_file]\n[tools.helper]\nagent = "helper.toml"')
    model.script(READ, call("helper", task="Change it"), after_saving(WRITE), "Refused.", "Over.")
    run("ask", "-t", "boss.toml", "-y", "go")
    assert Path("a.py").read_text() == SAVED


def test_a_line_that_is_saved_while_the_user_reads_the_diff_stays(agent, model):
    write("a.py", "a = 1\n")
    model.script(WRITE, "Over.")
    agent("write_file", approve=lambda *_: bool(write("a.py", SAVED)))("go")
    assert Path("a.py").read_text() == SAVED


def test_a_recording_holds_no_path_of_this_machine(model, folder):
    write("a.py", "a = 1\n")
    model.script(READ, "Over.")
    run("ask", "--record", "run.jsonl", "-f", "a.py", "go")
    assert str(folder) not in Path("run.jsonl").read_text()


@pytest.mark.parametrize("answer", ["no, stop", False])
def test_after_a_no_the_other_calls_wait_until_the_model_has_heard_it(model, wire, agent, answer):
    open_shop()
    model.script(Say(calls=[refund(7), notify("a"), refund(8)]), Say(calls=[notify("b")]), "Over.")
    asked = []
    result = agent(Path("tools.toml"), approve=lambda tool, _: asked.append(tool) or answer)("go")
    assert effects() == ["notify b"] and asked == ["refund"] and result.status == "answered"
    assert all("has just denied" in text for text in results_in(model.requests[1])[1:])


def test_that_holds_for_calls_that_would_run_side_by_side(model, agent):
    ran = []

    @action(parallel=True)
    def free():
        ran.append("free")

    @action(parallel=True, approve="ask")
    def guarded():
        ran.append("guarded")

    model.script(Say(calls=[("free", {}), ("guarded", {}), ("free", {})]), "Over.")
    agent(free, guarded, approve=lambda *_: "stop")("go")
    assert not ran


def test_code_cannot_catch_a_no_and_go_on(model, agent):
    open_shop(tables="[tools.run_code]")
    code = "try:\n    refund(7)\nexcept PermissionError:\n    notify('a')"
    model.script(Say(calls=[("run_code", {"code": code}), notify("b")]), "Over.")
    agent(Path("tools.toml"), approve=lambda *_: "no, stop")("go")
    assert not effects() and "no, stop" in model.last


def test_a_deferred_no_holds_back_the_calls_behind_it(model):
    open_shop()
    model.script(Say(calls=[refund(7), notify("Refunded")]), "Over.")
    run("ask", *TOOLS, "--defer", "go", code=6)
    run("deny", "--reason", "Stop")
    assert not effects()


class Steered(Agent):
    """The user types while `work` runs."""

    deleted = False

    @action
    def work(self):
        self.steer("do not delete anything")

    @action
    def delete(self):
        self.deleted = True


def test_a_line_that_is_typed_during_a_call_holds_back_the_next(model):
    model.script(Say(calls=[("work", {}), ("delete", {})]), "Over.")
    with Steered() as agent:
        agent("go")
    assert not agent.deleted and model.requests[-1]["messages"][-1]["content"] == "do not delete anything"


def test_a_sub_agent_hears_it_at_once_and_so_does_its_caller(model, agent):
    open_shop()
    write("boss.toml", '[tools.clerk]\nagent = "tools.toml"')
    boss = agent(Path("boss.toml"))
    model.script(
        Say(calls=[("clerk", {"task": "one"}), ("clerk", {"task": "two"})]),
        lambda _: boss.steer("send nothing") or Say(calls=[notify("a")]),
        "Stopped.",
        "Over.",
    )
    assert boss("go").answer == "Over." and not effects()
    assert all(request["messages"][-1]["content"] == "send nothing" for request in model.requests[2:])
