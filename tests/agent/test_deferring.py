"""--defer, approve and deny."""

import json
import os
import time
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from reactcli.agent.resuming import Decision
from reactcli.guard.approvals import Verdict
from tests.support.command import finish, run, saved_files, shell, start, wait_until, write
from tests.support.model import Say, call, delta, failure, results_in, sse
from tests.support.shop import TABLES, TOOLS, effects, notify, open_shop, plan, refund


@pytest.fixture(autouse=True)
def shop(folder, model):
    open_shop()
    model.script(plan([refund(7)]))


def pause(*flags):
    return run("ask", "--defer", "--json", *TOOLS, *flags, "go", code=6).json


def test_the_call_that_was_shown_runs_once(model, wire):
    model.script(plan([notify("a")], [refund(7)]))
    paused = pause()
    (waiting,) = paused["pending"]
    assert (paused["status"], paused["answer"], paused["denied"]) == ("waiting", None, [])
    assert waiting == {
        "id": waiting["id"],
        "tool": "refund",
        "arguments": {"order": 7},
        "preview": '{"order": 7}',
    }
    (listed,) = run("history", "list", "--waiting", "--json").json
    assert (listed["id"], listed["pending"]) == (paused["conversation"], [waiting]) and effects() == [
        "notify a"
    ]

    done = run("approve", paused["conversation"][:6], "--json").json
    assert (done["answer"], done["pending"], effects()) == ("Done.", [], ["notify a", "refund 7"])
    assert len(done["steps"]) == len(model.requests) == 3 and done["usage"]["input_tokens"] == 300
    assert run("history", "list", "--waiting", "--json").json == []


def test_people_are_shown_the_call_and_the_command():
    done = run("ask", "--defer", *TOOLS, "go", code=6)
    assert done.stdout == "" and '{"order": 7}' in done.stderr
    assert f"reactcli approve {saved_files()[0].stem}" in done.stderr
    for command in (["list", "--waiting"], ["show"]):
        assert "Waiting: refund" in run("history", *command).stdout


def test_deny_tells_the_model_why(model):
    pause()
    done = run("deny", "--reason", "Too much", "--json").json
    assert (done["denied"], effects()) == (["refund"], []) and "They said: Too much" in model.last


def test_what_is_not_waiting_is_refused_and_nothing_changes():
    assert "Nothing is waiting" in run("approve", code=2).stderr
    pause()
    (file,) = saved_files()
    before = file.read_bytes()
    assert "These are: call_" in run("approve", "--call", "other", "--json", code=2).json["error"]
    assert "waiting for approval" in run("ask", "-c", "Something else", code=2).stderr
    assert run("ask", "-c", "--yes", "--json", code=6).json["pending"]
    assert file.read_bytes() == before and effects() == []
    run("approve")
    before = file.read_bytes()
    for command in ("approve", "deny"):
        assert "Nothing is waiting" in run(command, file.stem, code=2).stderr
    assert file.read_bytes() == before and effects() == ["refund 7"]
    assert "contradict" in run("ask", "--defer", "--no-save", "go", code=2).stderr


def test_with_several_waiting_one_must_be_named():
    first, _ = pause(), pause()
    assert "Several" in run("approve", code=2).stderr
    run("deny", first["conversation"])
    assert run("approve").stdout == "Done.\n"


def test_free_calls_keep_their_place_among_gated_ones(model, wire):
    model.script(plan([notify("before"), refund(1), notify("between"), refund(2), refund(3)]))
    one, two, three = (each["id"] for each in pause()["pending"])
    assert effects() == ["notify before"]
    assert [each["id"] for each in run("approve", "--call", three, "--json", code=6).json["pending"]] == [
        one,
        two,
    ]
    run("deny", "--call", two, code=6)
    assert effects() == ["notify before", "refund 3"] and len(model.requests) == 1
    run("approve")
    assert effects() == ["notify before", "refund 3", "refund 1"]  # the model hears the denial first
    told = results_in(model.requests[-1])
    assert [text[:12] for text in told] == [
        *("did notify b", "did refund 1", "Not run: the", "Not run: the", "did refund 3"),
    ]
    assert "1 observation" in run("replay", saved_files()[0].stem, "--ignore", "refund").stdout


def test_an_id_that_a_server_uses_again_approves_nothing_else(model):
    def same_id(order):
        function = {"name": "refund", "arguments": json.dumps({"order": order})}
        return sse(delta("tool_calls", tool_calls=[{"index": 0, "id": "call_0", "function": function}]))

    model.script(same_id(1), same_id(2), "Done.")
    pause()
    run("approve", "--call", "call_0", code=6)
    run("approve", "--call", "call_0", code=2)
    assert effects() == ["refund 1"]


def test_an_id_is_not_used_again_by_another_run_of_a_sub_agent(model):
    write("inner.md", "You are inner.")
    write("inner.toml", f'system = "inner.md"\n{TABLES}')
    write("tools.toml", '[tools.inner]\nagent = "./inner.toml"')

    def reply(body):
        if "You are inner" not in json.dumps(body):
            return call("inner", task="a")
        function = {"name": "refund", "arguments": '{"order": 1}'}
        made = sse(delta("tool_calls", tool_calls=[{"index": 0, "id": "call_0", "function": function}]))
        return "Done." if results_in(body) else made

    model.script(reply)
    pause()
    run("approve", "--call", "call_0", code=6)
    run("approve", "--call", "call_0", code=2)
    assert effects() == ["refund 1"]


def test_a_saved_call_whose_arguments_held_a_key_is_not_run(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-in-an-argument-1234567890")
    open_shop(tables='[tools.send]\npython = "shop.py:notify"\napprove = "ask"')
    model.script(plan([refund(1), notify(key), ("send", {"text": key})]))
    assert key not in json.dumps(pause()["pending"])
    assert "held a key" in run("approve").stderr and effects() == ["refund 1"]


def test_a_jobs_rules_hold_for_its_question_alone_in_python_too(model):
    open_shop(tables="[tools.shell]")
    model.script(failure(529))
    run("ask", "--defer", *TOOLS, "--deny", "notify", "--allow", "shell", "--retries", "0", "go", code=3)
    command = ("shell", {"command": "echo shell >>effects"})
    model.script(
        Say(calls=[notify("a"), command, refund(1)]), "Done.", Say(calls=[notify("b"), command]), "Done."
    )
    with Agent(resume=saved_files()[0].stem) as agent:
        assert agent.carry_on().status == "waiting" and agent.deny().denied == ["notify", "refund"]
        assert agent("Another").denied == ["shell"] and effects() == ["shell", "notify b"]


def test_a_recording_is_no_stand_in_for_the_saved_conversation():
    with (
        Agent(resume=pause()["conversation"], save=False, record="run.jsonl") as agent,
        pytest.raises(ReactError, match="unsaved"),
    ):
        agent.approve()
    assert effects() == []


def test_the_run_goes_on_under_its_own_flags_and_in_its_own_folder(model, folder, tmp_path):
    write("schema.json", '{"type": "integer"}')
    open_shop(tables="[tools.shell]\n[tools.write_file]")
    later = [("shell", {"command": "echo hi"}), ("write_file", {"path": "x", "content": ""})]
    model.script(plan([refund(1)], later, [refund(2)], answer="```json\n7\n```"))
    paused = pause("--allow", "shell", "--deny", "write_file", "--schema", "schema.json", "--max-steps", "3")
    run("approve", paused["conversation"], cwd=tmp_path, code=6)
    assert results_in(model.requests[-1])[1] == "hi" and "rule write_file denies" in model.last
    assert "limit of 3 steps" in run("approve", code=4).stderr
    assert run("ask", "-r", paused["conversation"], cwd=tmp_path).stdout == "7\n"
    assert effects() == ["refund 1", "refund 2"]


@pytest.mark.parametrize("changed", ["shop.py", "tools.toml"])
def test_a_call_whose_tool_has_changed_is_not_run(model, changed):
    pause()
    Path(changed).write_text(Path(changed).read_text().replace('"ask"', '"ask"\nenv = ["X"]') + "\n# new\n")
    done = run("approve", "--json")
    assert "has changed since the preview" in done.stderr and "has changed" in model.last
    assert (done.json["denied"], effects()) == (["refund"], [])


def test_another_tools_table_may_change():
    pause()
    open_shop(tables="[tools.calculate]")
    run("approve")
    assert effects() == ["refund 7"]


@pytest.mark.parametrize("meddling", ["echo more >>a.txt", "rm a.txt", "mv a.txt b.txt; ln -s b.txt a.txt"])
def test_a_call_whose_file_has_changed_is_not_run_even_after_a_retry(model, meddling):
    write("tools.toml", "[tools.write_file]")
    write("a.txt", "old\n")
    model.script(plan([("write_file", {"path": "a.txt", "content": "new\n"})]))
    assert "+new" in pause("--key", "k")["pending"][0]["preview"]
    shell(meddling)
    pause("--key", "k")
    assert run("approve", "--json").json["denied"] == ["write_file"]
    assert "new" not in shell("cat *.txt").stdout


def test_two_approved_edits_of_one_file_both_run_and_can_be_undone(model):
    write("tools.toml", "[tools.edit_file]")
    write("a.txt", "one two\n")
    edits = [("edit_file", {"path": "a.txt", "old": word, "new": word.upper()}) for word in ("one", "two")]
    model.script(plan(edits))
    pause()
    run("approve")
    assert Path("a.txt").read_text() == "ONE TWO\n"
    run("undo")
    assert Path("a.txt").read_text() == "one two\n"


def test_of_many_who_approve_at_once_one_does_and_nobody_approves_the_next_call(model):
    model.script(plan([refund(1)], [refund(2)]))
    conversation = pause()["conversation"]
    approvers = [start("approve", conversation) for _ in range(6)]
    assert sorted(finish(each).returncode for each in approvers) == [2] * 5 + [6]
    assert effects() == ["refund 1"]


def test_a_word_given_before_the_pause_is_not_about_it(agent):
    before, deferring = time.time(), agent(Path("tools.toml"), defer=True)
    deferring("go")
    with pytest.raises(ReactError, match="cannot have seen it"):
        deferring.watch(Decision(Verdict(True), made_at=before), print)
    assert effects() == []


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_killed_approval_is_carried_on_and_its_call_is_not_repeated(model, how):
    model.script(plan([refund(7), notify("after")]))
    pause()
    write("hold", "")
    approver = start("approve")
    wait_until(effects)
    getattr(approver, how)()
    finish(approver)
    os.remove("hold")
    run("deny", code=2)
    assert run("approve").stdout == "Done.\n" and effects() == ["refund 7", "notify after"]
    assert "may have partly run" in results_in(model.requests[-1])[0]


def test_a_call_that_cannot_be_noted_as_started_does_not_run():
    pause()
    size = saved_files()[0].stat().st_size
    limited = f"import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}));"
    done = shell(f"python -B -c \"{limited} os.execvp('reactcli', ['reactcli', 'approve'])\"")
    assert done.returncode == 2 and "cannot go on unsaved" in done.stderr and effects() == []
    run("approve")
    assert effects() == ["refund 7"]


def test_an_approved_run_that_fails_is_carried_on_by_ask(model):
    pause()
    model.script(failure(529), "Done.")
    run("approve", "--retries", "0", code=3)
    assert "ask -r" in run("approve", code=2).stderr
    assert "unsaved" in run("ask", "-c", "--no-save", code=2).stderr
    assert run("ask", "-c").stdout == "Done.\n" and effects() == ["refund 7"]


def team(model, tool=""):
    write("inner.md", "You are inner.")
    write("inner.toml", f'system = "inner.md"\n{TABLES}')
    write("middle.md", "You are middle.")
    write("middle.toml", 'system = "middle.md"\n[tools.inner]\nagent = "./inner.toml"')
    open_shop(tables=f'[tools.middle]\nagent = "./middle.toml"\n{tool}')
    plans = {
        "You are inner.": plan([notify("inner")], [refund(1)], answer="Inner is done."),
        "You are middle.": plan([("inner", {"task": "a"})], answer="Middle is done."),
        "": plan([("middle", {"task": "b"}), notify("outer"), refund(2)]),
    }
    model.script(lambda body: next(plans[words] for words in plans if words in json.dumps(body))(body))


def test_a_sub_agent_pauses_and_goes_on_from_its_last_step(model, wire):
    team(model)
    (waiting,) = pause()["pending"]
    assert (waiting["agent"], waiting["arguments"]) == ("middle/inner", {"order": 1})
    (waiting,) = run("approve", "--json", code=6).json["pending"]
    assert waiting["arguments"] == {"order": 2} and effects() == ["notify inner", "refund 1", "notify outer"]
    done = run("approve", "--json").json
    assert len(model.requests) == 7 and done["usage"]["input_tokens"] == 700
    assert results_in(model.requests[-1]) == ["Middle is done.", "did notify outer", "did refund 2"]


def test_a_sub_agent_that_needs_approval_itself_is_asked_about_once(model):
    team(model, 'approve = "ask"')
    middle, _ = pause()["pending"]
    assert (
        run("approve", "--call", middle["id"], "--json", code=6).json["pending"][0]["agent"] == "middle/inner"
    )
    assert run("deny", "--json", code=6).json["pending"][0]["arguments"] == {"order": 2}
    assert run("approve", "--json").json["denied"] == ["refund"]
    assert effects() == ["notify inner", "refund 2"]  # the free call behind the denial was skipped


def test_chat_asks_for_what_is_waiting(model, chat):
    model.script(plan([refund(1), refund(2)], [refund(3)]))
    screen = chat(f"-r {pause()['conversation']}")
    for count, answer in enumerate(["y", "not that one", "y"], 1):
        screen.expect("Run refund?", count)
        screen.send(f"{answer}\r")
    screen.expect("Done.")
    assert effects() == ["refund 1", "refund 3"] and "not that one" in model.last


def test_a_piped_chat_decides_nothing():
    pause()
    done = shell("echo y | reactcli chat -c")
    assert done.returncode == 2 and "waiting for approval" in done.stderr and effects() == []
