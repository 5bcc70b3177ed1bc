"""Pausing for approval with --defer, and the `approve` and `deny` commands."""

import json
import os
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from tests.support.command import finish, run, saved_files, shell, start, wait_until, write
from tests.support.model import FakeReply, call, delta, failure, results_in, sse
from tests.support.shop import TABLES, TOOLS, effects, notify, refund, script_calls, write_shop


@pytest.fixture(autouse=True)
def shop(workdir, model):
    write_shop()
    model.script(script_calls([refund(7)]))


def run_until_paused(*flags):
    """Run a question until it waits for approval, and return its result."""
    return run("ask", "--defer", "--json", *TOOLS, *flags, "go", code=6).json


def test_the_call_that_was_shown_runs_once(model, wire):
    model.script(script_calls([notify("a")], [refund(7)]))
    paused = run_until_paused()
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


def test_the_user_is_shown_the_call_and_the_approve_command():
    done = run("ask", "--defer", *TOOLS, "go", code=6)
    assert done.stdout == "" and '{"order": 7}' in done.stderr
    assert f"reactcli approve {saved_files()[0].stem}" in done.stderr
    for command in (["list", "--waiting"], ["show"]):
        assert "Waiting: refund" in run("history", *command).stdout


def test_deny_tells_the_model_why(model):
    run_until_paused()
    done = run("deny", "--reason", "Too much", "--json").json
    assert (done["denied"], effects()) == (["refund"], []) and "They said: Too much" in model.last


def test_deciding_a_call_that_is_not_waiting_fails_and_changes_nothing():
    assert "Nothing is waiting" in run("approve", code=2).stderr
    run_until_paused()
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


def test_a_conversation_must_be_named_if_several_are_waiting():
    first, _ = run_until_paused(), run_until_paused()
    assert "Several" in run("approve", code=2).stderr
    run("deny", first["conversation"])
    assert run("approve").stdout == "Done.\n"


def test_calls_that_need_no_approval_keep_their_order_among_pending_calls(model, wire):
    model.script(script_calls([notify("before"), refund(1), notify("between"), refund(2), refund(3)]))
    one, two, three = (item["id"] for item in run_until_paused()["pending"])
    assert effects() == ["notify before"]
    assert [item["id"] for item in run("approve", "--call", three, "--json", code=6).json["pending"]] == [
        one,
        two,
    ]
    run("deny", "--call", two, code=6)
    assert effects() == ["notify before", "refund 3"] and len(model.requests) == 1
    run("approve")
    assert effects() == ["notify before", "refund 3", "refund 1"]  # the denial skipped "between"
    results = results_in(model.requests[-1])
    assert [text[:12] for text in results] == [
        *("did notify b", "did refund 1", "Not run: the", "Not run: the", "did refund 3"),
    ]
    assert "1 observation" in run("replay", saved_files()[0].stem, "--ignore", "refund").stdout


def test_a_call_id_reused_by_the_server_does_not_approve_another_call(model):
    def reply_with_same_id(order):
        function = {"name": "refund", "arguments": json.dumps({"order": order})}
        return sse(delta("tool_calls", tool_calls=[{"index": 0, "id": "call_0", "function": function}]))

    model.script(reply_with_same_id(1), reply_with_same_id(2), "Done.")
    run_until_paused()
    run("approve", "--call", "call_0", code=6)
    run("approve", "--call", "call_0", code=2)
    assert effects() == ["refund 1"]


def test_a_call_id_is_not_reused_by_another_run_of_a_sub_agent(model):
    write("inner.md", "You are inner.")
    write("inner.toml", f'system = "inner.md"\n{TABLES}')
    write("tools.toml", '[tools.inner]\nagent = "./inner.toml"')

    def reply(body):
        if "You are inner" not in json.dumps(body):
            return call("inner", task="a")
        function = {"name": "refund", "arguments": '{"order": 1}'}
        response = sse(delta("tool_calls", tool_calls=[{"index": 0, "id": "call_0", "function": function}]))
        return "Done." if results_in(body) else response

    model.script(reply)
    run_until_paused()
    run("approve", "--call", "call_0", code=6)
    run("approve", "--call", "call_0", code=2)
    assert effects() == ["refund 1"]


def test_a_saved_call_whose_arguments_held_an_api_key_is_not_run(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-in-an-argument-1234567890")
    write_shop(tables='[tools.send]\npython = "shop.py:notify"\napprove = "ask"')
    model.script(script_calls([refund(1), notify(key), ("send", {"text": key})]))
    assert key not in json.dumps(run_until_paused()["pending"])
    assert "held a key" in run("approve").stderr and effects() == ["refund 1"]


def test_a_jobs_rules_apply_only_to_its_question_in_python_too(model):
    write_shop(tables="[tools.shell]")
    model.script(failure(529))
    run("ask", "--defer", *TOOLS, "--deny", "notify", "--allow", "shell", "--retries", "0", "go", code=3)
    command = ("shell", {"command": "echo shell >>effects"})
    model.script(
        FakeReply(calls=[notify("a"), command, refund(1)]),
        "Done.",
        FakeReply(calls=[notify("b"), command]),
        "Done.",
    )
    with Agent(resume=saved_files()[0].stem) as agent:
        assert agent.carry_on().status == "waiting" and agent.deny().denied == ["notify", "refund"]
        assert agent("Another").denied == ["shell"] and effects() == ["shell", "notify b"]


def test_a_recording_cannot_replace_saving_the_conversation():
    with (
        Agent(resume=run_until_paused()["conversation"], save=False, record="run.jsonl") as agent,
        pytest.raises(ReactError, match="unsaved"),
    ):
        agent.approve()
    assert effects() == []


def test_the_run_resumes_with_its_own_flags_and_working_directory(model, workdir, tmp_path):
    write("schema.json", '{"type": "integer"}')
    write_shop(tables="[tools.shell]\n[tools.write_file]")
    later = [("shell", {"command": "echo hi"}), ("write_file", {"path": "x", "content": ""})]
    model.script(script_calls([refund(1)], later, [refund(2)], answer="```json\n7\n```"))
    paused = run_until_paused(
        "--allow", "shell", "--deny", "write_file", "--schema", "schema.json", "--max-steps", "3"
    )
    run("approve", paused["conversation"], cwd=tmp_path, code=6)
    assert results_in(model.requests[-1])[1] == "hi" and "rule write_file denies" in model.last
    assert "limit of 3 steps" in run("approve", code=4).stderr
    assert run("ask", "-r", paused["conversation"], cwd=tmp_path).stdout == "7\n"
    assert effects() == ["refund 1", "refund 2"]


@pytest.mark.parametrize("changed", ["shop.py", "tools.toml"])
def test_a_call_whose_tool_has_changed_is_not_run(model, changed):
    run_until_paused()
    Path(changed).write_text(Path(changed).read_text().replace('"ask"', '"ask"\nenv = ["X"]') + "\n# new\n")
    done = run("approve", "--json")
    assert "has changed since the preview" in done.stderr and "has changed" in model.last
    assert (done.json["denied"], effects()) == (["refund"], [])


def test_another_tools_table_may_change():
    run_until_paused()
    write_shop(tables="[tools.calculate]")
    run("approve")
    assert effects() == ["refund 7"]


@pytest.mark.parametrize(
    "change_command", ["echo more >>a.txt", "rm a.txt", "mv a.txt b.txt; ln -s b.txt a.txt"]
)
def test_a_call_whose_file_has_changed_is_not_run_even_after_a_retry(model, change_command):
    write("tools.toml", "[tools.write_file]")
    write("a.txt", "old\n")
    model.script(script_calls([("write_file", {"path": "a.txt", "content": "new\n"})]))
    assert "+new" in run_until_paused("--key", "k")["pending"][0]["preview"]
    shell(change_command)
    run_until_paused("--key", "k")
    assert run("approve", "--json").json["denied"] == ["write_file"]
    assert "new" not in shell("cat *.txt").stdout


def test_two_approved_edits_of_one_file_both_run_and_can_be_undone(model):
    write("tools.toml", "[tools.edit_file]")
    write("a.txt", "one two\n")
    edits = [("edit_file", {"path": "a.txt", "old": word, "new": word.upper()}) for word in ("one", "two")]
    model.script(script_calls(edits))
    run_until_paused()
    run("approve")
    assert Path("a.txt").read_text() == "ONE TWO\n"
    run("undo")
    assert Path("a.txt").read_text() == "one two\n"


def test_only_one_concurrent_approval_succeeds(model):
    model.script(script_calls([refund(1)], [refund(2)]))
    conversation = run_until_paused()["conversation"]
    write("hold", "")  # so that the second refund starts to wait only after the other approvers have ended
    approvers = [start("approve", conversation) for _ in range(6)]
    wait_until(lambda: sum(process.poll() is not None for process in approvers) >= 5)
    os.remove("hold")
    assert sorted(finish(process).returncode for process in approvers) == [2] * 5 + [6]
    assert effects() == ["refund 1"]


def test_an_approval_that_started_before_the_pause_does_not_apply_to_it():
    # The command notes its start time when it imports `lifetime`.
    write(
        "slow_start.py",
        """
        import subprocess
        from reactcli.__main__ import main
        from reactcli.cli import lifetime
        subprocess.run(["reactcli", "ask", "--defer", "-t", "tools.toml", "go"])
        main()
        """,
    )
    done = shell("python slow_start.py approve")
    assert done.returncode == 2 and "cannot have seen it" in done.stderr and effects() == []


@pytest.mark.parametrize("stop_method", ["kill", "terminate"])
def test_a_killed_approval_is_resumed_and_its_call_is_not_repeated(model, stop_method):
    model.script(script_calls([refund(7), notify("after")]))
    run_until_paused()
    write("hold", "")
    approver = start("approve")
    wait_until(effects)
    getattr(approver, stop_method)()
    finish(approver)
    os.remove("hold")
    run("deny", code=2)
    assert run("approve").stdout == "Done.\n" and effects() == ["refund 7", "notify after"]
    assert "may have partly run" in results_in(model.requests[-1])[0]


def test_a_call_whose_start_cannot_be_saved_does_not_run():
    run_until_paused()
    size = saved_files()[0].stat().st_size
    limited = f"import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}));"
    done = shell(f"python -B -c \"{limited} os.execvp('reactcli', ['reactcli', 'approve'])\"")
    assert done.returncode == 2 and "cannot continue unsaved" in done.stderr and effects() == []
    run("approve")
    assert effects() == ["refund 7"]


def test_an_approved_run_that_fails_is_resumed_by_ask(model):
    run_until_paused()
    model.script(failure(529), "Done.")
    run("approve", "--retries", "0", code=3)
    assert "ask -r" in run("approve", code=2).stderr
    assert "unsaved" in run("ask", "-c", "--no-save", code=2).stderr
    assert run("ask", "-c").stdout == "Done.\n" and effects() == ["refund 7"]


def set_up_sub_agents(model, tool=""):
    """Set up an agent with the sub-agent `middle`, which has its own sub-agent `inner`."""
    write("inner.md", "You are inner.")
    write("inner.toml", f'system = "inner.md"\n{TABLES}')
    write("middle.md", "You are middle.")
    write("middle.toml", 'system = "middle.md"\n[tools.inner]\nagent = "./inner.toml"')
    write_shop(tables=f'[tools.middle]\nagent = "./middle.toml"\n{tool}')
    plans = {
        "You are inner.": script_calls([notify("inner")], [refund(1)], answer="Inner is done."),
        "You are middle.": script_calls([("inner", {"task": "a"})], answer="Middle is done."),
        "": script_calls([("middle", {"task": "b"}), notify("outer"), refund(2)]),
    }
    model.script(lambda body: next(plans[prompt] for prompt in plans if prompt in json.dumps(body))(body))


def test_a_sub_agent_pauses_and_resumes_from_its_last_step(model, wire):
    set_up_sub_agents(model)
    (waiting,) = run_until_paused()["pending"]
    assert (waiting["agent"], waiting["arguments"]) == ("middle/inner", {"order": 1})
    (waiting,) = run("approve", "--json", code=6).json["pending"]
    assert waiting["arguments"] == {"order": 2} and effects() == ["notify inner", "refund 1", "notify outer"]
    done = run("approve", "--json").json
    assert len(model.requests) == 7 and done["usage"]["input_tokens"] == 700
    assert results_in(model.requests[-1]) == ["Middle is done.", "did notify outer", "did refund 2"]


def test_a_sub_agent_that_needs_approval_itself_is_asked_about_once(model):
    set_up_sub_agents(model, 'approve = "ask"')
    middle, _ = run_until_paused()["pending"]
    assert (
        run("approve", "--call", middle["id"], "--json", code=6).json["pending"][0]["agent"] == "middle/inner"
    )
    assert run("deny", "--json", code=6).json["pending"][0]["arguments"] == {"order": 2}
    assert run("approve", "--json").json["denied"] == ["refund"]
    assert effects() == ["notify inner", "refund 2"]  # the denial skipped "notify outer"


def test_chat_prompts_for_the_pending_approvals(model, chat):
    model.script(script_calls([refund(1), refund(2)], [refund(3)]))
    screen = chat(f"-r {run_until_paused()['conversation']}")
    for count, answer in enumerate(["y", "not that one", "y"], 1):
        screen.expect("Run refund?", count)
        screen.send(f"{answer}\r")
    screen.expect("Done.")
    assert effects() == ["refund 1", "refund 3"] and "not that one" in model.last


def test_a_piped_chat_cannot_approve():
    run_until_paused()
    done = shell("echo y | reactcli chat -c")
    assert done.returncode == 2 and "waiting for approval" in done.stderr and effects() == []
