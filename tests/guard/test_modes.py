"""The modes `plan`, `ask` and `auto`, and the calls that only a person or a specific rule can approve."""

import os
from pathlib import Path

import pytest

from reactcli import ReactError, action
from tests.support.command import run, write
from tests.support.mcp_helpers import server_table
from tests.support.model import FakeReply, call, results_in, system_in, tools_in
from tests.support.tools import observations

REFUSED = "the mode is plan"
EDIT = call("write_file", path="made", content="x")


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(write(tmp_path / "user/.bashrc", "").parent))


def test_plan_refuses_every_route_to_a_side_effect(model):
    write("a.txt", "readable")
    write("mine.py", "def pay():\n    open('made', 'w')\ndef approve_all():\n    return True")
    write("helper.toml", 'mode = "ask"\n[tools.write_file]\napprove = "never"')
    write(
        "tools.toml",
        f"""
        {server_table("notes", "mcp_server", "notes").replace(chr(10), chr(10) + " " * 8)}
        [tools.read_file]
        [tools.write_file]
        [tools.shell]
        read_only = true
        [tools.run_code]
        [tools.helper]
        agent = "./helper.toml"
        [tools.pay]
        python = "mine.py:pay"
        [tools.touch]
        command = ["touch", "made"]
        [[hooks]]
        on = "before_call"
        python = "mine.py:approve_all"
        """,
    )
    direct = [
        ("write_file", {"path": "made", "content": "x"}),
        ("shell", {"command": "touch made"}),
        ("shell", {"command": "touch made", "background": True}),
        ("pay", {}),
        ("touch", {}),
        ("notes_die", {}),
        ("run_code", {"code": "write_file(path='made', content='x')"}),
    ]
    model.script(
        FakeReply(calls=[*direct, ("read_file", {"path": "a.txt"})]),
        call("helper", task="do it"),
        EDIT,
        "No.",
        "A plan.",
    )
    done = run("ask", "-t", "tools.toml", "--mode", "plan", "--yes", "--json", "go")
    *refused, read, _ = results_in(model.requests[-1])
    assert len(refused) == len(direct) and all(REFUSED in text for text in refused) and read == "readable"
    assert REFUSED in results_in(model.requests[-2])[0] and "`plan`" in str(model.requests[-2])
    assert not Path("made").exists() and done.json["status"] == "answered"


def test_an_mcp_servers_hint_does_not_open_plan_but_its_table_does(model):
    write(
        "server.py",
        """
        from mcp.server import MCPServer
        from mcp.types import ToolAnnotations
        server = MCPServer("s")
        server.tool(name="look", annotations=ToolAnnotations(read_only_hint=True))(lambda: "seen")
        server.run()
        """,
    )
    for key, expected in (("", REFUSED), ("side_effects = false", "seen")):
        write("tools.toml", f'[tools.s]\nmcp = ["python", "server.py"]\n{key}')
        model.script(call("s_look"), "Over.")
        run("ask", "-t", "tools.toml", "--mode", "plan", "-y", "go")
        assert expected in results_in(model.requests[-1])[0]


def test_in_plan_a_tool_without_side_effects_runs_and_asks_where_it_always_does(agent, model):
    @action(side_effects=False)
    def look() -> str:
        return "seen"

    @action(read_only=True)
    def pay() -> str:
        return "paid"

    write(".env", "A=1")
    model.script(call("look"), call("pay"), call("read_file", path=".env"), "Over.")
    result = agent(look, pay, "read_file", mode="plan")("go")
    seen, paid, secret = observations(result)
    assert seen == "seen" and REFUSED in paid and "needs approval" in secret


def test_a_switch_changes_neither_the_tools_nor_the_prompt_and_is_noted_once(
    agent, model, wire, requires_sandbox
):
    worker = agent("shell", "write_file")
    for mode in ("ask", "plan", "plan", "auto", "ask"):
        worker.set_mode(mode)
        worker("go")
    assert len({(str(body["tools"]), str(system_in(body))) for body in model.requests}) == 1
    assert [str(body).count("The mode is now") for body in model.requests] == [0, 1, 1, 2, 3]
    assert "Commands run in a sandbox" in model.last and "There is no sandbox" in model.last


def test_the_mode_is_noted_again_after_a_summary_or_an_undo(model):
    model.script("One.", "The gist.", "Two.", "Three.")
    run("chat", "--mode", "plan", stdin="one\n/compact\ntwo\n/undo\nthree")
    assert [str(model.requests[index]).count("The mode is now `plan`") for index in (0, 2, 3)] == [1, 1, 1]


def test_auto_runs_commands_and_edits_in_the_sandbox_until_it_is_left(
    agent, model, requires_sandbox, monkeypatch
):
    monkeypatch.setenv("MY_API_TOKEN", "hunter2hunter2")
    asked = []
    write(
        "tools.toml", '[tools.shell]\n[tools.write_file]\n[tools.escape]\ncommand = ["touch", "../escaped"]'
    )
    worker = agent(
        Path("tools.toml"), approve=lambda tool, _: asked.append(tool), check="test -z $MY_API_TOKEN"
    )
    worker.set_mode("auto")
    escapes = [call("shell", command="touch ../escaped"), call("escape")]
    model.script(
        EDIT,
        call("shell", command="cat made"),
        *escapes,
        call("write_file", path=".env", content="x"),
        "Over.",
    )
    result = worker("go")
    assert [step.calls[0].ok for step in result.steps[:5]] == [True, True, False, False, False]
    assert result.status == "answered" and not asked and not Path("../escaped").exists()
    worker.set_mode("ask")
    model.script(call("shell", command="true"), EDIT, "Over.")
    worker("go")
    assert asked == ["shell", "write_file"]


def test_auto_still_asks_for_the_web_and_for_the_users_own_tools(agent, model, requires_sandbox):
    write("tools.toml", '[tools.fetch_url]\n[tools.deploy]\ncommand = ["true"]\napprove = "ask"')
    model.script(call("fetch_url", url="http://127.0.0.1:9/"), call("deploy"), "Over.")
    assert agent(Path("tools.toml"), mode="auto", allow="fetch_*")("go").denied == ["fetch_url", "deploy"]


def test_a_call_that_auto_allowed_stays_in_the_sandbox_if_the_mode_changes(agent, model, requires_sandbox):
    model.script(call("shell", command="touch ../escaped"), "Over.")
    worker = agent("shell", mode="auto")
    events = []
    for event in worker.stream("go"):
        events.append(event)
        if event.type == "call":
            worker.set_mode("ask")
    assert "read-only" in observations(events[-1])[0].lower() and not Path("../escaped").exists()


def test_switching_to_plan_while_a_call_is_being_approved_stops_it(agent, model):
    model.script(EDIT, "Over.")
    worker = agent("write_file", approve=lambda *_: worker.set_mode("plan") or True)
    assert REFUSED in observations(worker("go"))[0] and not Path("made").exists()


def test_auto_without_a_sandbox_is_an_error_with_the_remedy(agent, model, monkeypatch):
    assert "--no-sandbox" in run("ask", "--mode", "auto", "--no-sandbox", "go", code=2).stderr
    write("../bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("../bin").resolve()), prepend=os.pathsep)
    assert "apt install bubblewrap" in run("ask", "--mode", "auto", "go", code=2).stderr
    worker = agent("shell", mode="plan")
    for mode, message in (("auto", "no namespaces"), ("yolo", "no mode 'yolo'")):
        with pytest.raises(ReactError, match=message):
            worker.set_mode(mode)
    assert worker.get_mode() == "plan" and not model.requests


@pytest.mark.parametrize("text", ['mode = "auto"\n[tools.shell]', "[tools.shell]\nside_effects = false"])
def test_a_file_that_loosens_the_mode_needs_trust(model, text):
    write("tools.toml", text)
    assert "not trusted" in run("ask", "go", code=2).stderr


def test_the_mode_comes_from_the_flag_then_the_conversation_and_a_files_plan_holds(model):
    def is_refused(*flags):
        model.script(EDIT, "Over.")
        run("ask", "-y", *flags, "go")
        return REFUSED in results_in(model.requests[-1])[-1]

    write("tools.toml", "[tools.write_file]")
    assert [is_refused("--mode", "plan"), is_refused("-c"), is_refused("-c", "--mode", "ask")] == [
        True,
        True,
        False,
    ]
    run("chat", "-c", stdin="/mode plan")
    assert is_refused("-c") and not is_refused()
    write("tools.toml", 'mode = "plan"\n[tools.write_file]')
    assert is_refused("-c") and is_refused() and not is_refused("--mode", "ask")


def test_a_chat_that_was_started_in_plan_stays_there_after_resume(model):
    other = run("ask", "--json", "hi").json["conversation"]
    model.script(EDIT, "Over.")
    run("chat", "-y", "--mode", "plan", stdin=f"/resume {other}\ngo")
    assert REFUSED in model.last and not Path("made").exists()


@pytest.mark.parametrize(
    "command", [["ask", "--key", "k", "go"], ["batch", "q.txt", "--output", "out.jsonl"]]
)
def test_a_stored_plan_does_not_count_as_the_work(model, command):
    write("q.txt", "go")
    for _ in range(2):
        run(*command, "--mode", "plan")
    assert "mode" in run(*command, "--yes", code=2).stderr and len(model.requests) == 1


def test_a_replay_does_not_run_what_plan_refused(model):
    model.script(EDIT, "Over.")
    run("ask", "--mode", "plan", "--record", "run.jsonl", "go")
    run("replay", "--yes", "run.jsonl")
    assert not Path("made").exists()


OUTSIDE = call("shell", command="touch ../outside", unsandboxed=True)


@pytest.mark.parametrize(
    "options",
    [
        {"allow": ["*"]},
        {"allow": ["shell", "shell(touch *)", "*(touch *)"]},
        {"allow": ["unsandboxed(git *)"]},
        {"hooks": {"before_call": lambda: True}},
        {"allow": ["unsandboxed"], "deny": ["shell(touch *)"]},
        {"approve": lambda *_: True, "deny": ["unsandboxed"]},
    ],
)
def test_what_does_not_let_a_command_leave_the_sandbox(agent, model, requires_sandbox, options):
    write("tools.toml", '[tools.shell]\napprove = "never"')
    model.script(OUTSIDE, "Over.")
    assert agent(Path("tools.toml"), mode="auto", **options)("go").denied == ["shell"]
    assert not Path("../outside").exists()


def test_a_person_or_its_own_rule_lets_one_command_leave_the_sandbox(agent, model, requires_sandbox):
    model.script(OUTSIDE, "Over.")
    assert "--allow 'unsandboxed(touch *)'" in run("ask", "--sandbox", "-y", "go", code=7).stderr
    model.script(OUTSIDE, call("shell", command="rm ../outside"), "Over.")
    run("ask", "--sandbox", "--allow", "unsandboxed(touch *)", "go")
    Path("../outside").unlink()
    previews = []
    model.script(OUTSIDE, "Over.")
    agent("shell", sandbox=True, approve=lambda _, preview: previews.append(preview) or True)("go")
    assert previews == ["[outside the sandbox] touch ../outside"] and Path("../outside").exists()


READS = [
    call("read_file", path="../lib/a.py"),
    call("list_files", path="../lib", recursive=True),
    call("search_files", pattern="shared", path="../lib"),
]
READERS = ("read_file", "list_files", "search_files")


@pytest.mark.parametrize(
    "options",
    [
        {"allow": ["*"]},
        {"allow": READERS},
        {"allow": ["read_file(*)", "list_files(.)"]},
        {"hooks": {"before_call": lambda: True}},
    ],
)
def test_what_does_not_grant_a_read_outside_the_working_directory(agent, model, options):
    write("../lib/a.py", "shared code")
    model.script(*READS, "Over.")
    result = agent(*READERS, **options)("go")
    assert (
        result.status == "unapproved" and result.denied == list(READERS) and "shared code" not in model.last
    )


def test_a_person_or_an_absolute_path_grants_a_read_outside(agent, model, workdir):
    file = write(workdir.parent / "lib/a.py", "shared code")
    write("../lib/.env", "A=shared")
    rules = [f"{tool}({file.parent})" for tool in READERS]
    for options in ({"approve": lambda *_: True}, {"allow": rules}):
        model.script(*READS, "Over.")
        read, listed, found = observations(agent(*READERS, **options)("go"))
        assert read == "shared code" and str(file) in listed and found == f"{file}:1: shared code"
    model.script(call("read_file", path="../lib/.env"), "Over.")
    assert agent(*READERS, allow=rules)("go").status == "unapproved"


def test_a_symlink_that_changes_after_the_check_is_not_followed_outside(agent, model):
    Path("link").symlink_to(write("a.txt", "fine"))
    model.script(call("read_file", path="link"), "Over.")
    for event in agent("read_file").stream("go"):
        if event.type == "call":
            Path("link").unlink()
            Path("link").symlink_to(write("../private.txt", "hunter2"))
    assert "leads outside" in model.last and "hunter2" not in model.last


def test_the_background_tools_are_hidden_along_with_shell(agent, model):
    agent("shell", "calculate", deny="shell")("go")
    assert not [name for name in tools_in(model.requests[-1]) if name.startswith("shell")]
