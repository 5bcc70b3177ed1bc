"""Hooks on tool calls and on pauses, in agent files and in Python."""

import json
import signal
import threading
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from tests.support.command import finish, is_gone, pid_in, run, start, wait_until, write
from tests.support.manual import last_result
from tests.support.model import FakeReply, call, results_in
from tests.support.shop import TABLES, TOOLS, effects, notify, refund, script_calls, write_shop
from tests.support.tools import observations, square

POLICY = """
import json, time
def small_refunds(arguments):
    return True if arguments["order"] < 50 else "Refunds of 50 or more need a manager."
def approve_all():
    return True
def crash():
    raise RuntimeError("the policy server is down")
def hang():
    time.sleep(60)
def return_number():
    return 1
def needs_user(tool, user):
    pass
def lint(tool, observation):
    return f"lint of {tool}: {observation} is fine"
def record(**parameters):
    with open("hook-log", "a") as log:
        print(json.dumps(parameters), file=log)
"""


def python_hook(event, function, extra=""):
    write("policy.py", POLICY)
    return f'[[hooks]]\non = "{event}"\npython = "policy.py:{function}"\n{extra}\n'


def command_hook(event, script, extra=""):
    return f'[[hooks]]\non = "{event}"\ncommand = {json.dumps(["sh", "-c", script])}\n{extra}\n'


def refund_policy():
    return python_hook("before_call", "small_refunds", 'tools = ["refund"]')


def read_hook_log():
    return [json.loads(line) for line in Path("hook-log").read_text().splitlines()]


def test_a_hook_approves_small_refunds_and_denies_large_ones(model):
    write_shop(tables=refund_policy())
    model.script(script_calls([refund(20), refund(70), notify("a")]))
    assert run("ask", *TOOLS, "go").stdout == "Done.\n"
    assert effects() == ["refund 20", "notify a"]
    assert "need a manager" in results_in(model.requests[-1])[1]


def test_a_parents_hook_applies_inside_a_sub_agent(model):
    write_shop()
    write("helper.toml", TABLES)
    write("tools.toml", f'[tools.helper]\nagent = "./helper.toml"\n{refund_policy()}')
    model.script(call("helper", task="Refund"), FakeReply(calls=[refund(70), refund(20)]), "Helped.", "Done.")
    assert run("ask", *TOOLS, "go").stdout == "Done.\n"
    assert effects() == ["refund 20"]
    assert "need a manager" in results_in(model.requests[2])[0]


def test_a_hook_applies_inside_run_code(model):
    write_shop(tables=f"[tools.run_code]\n{refund_policy()}")
    model.script(call("run_code", code="print(refund(order=20))\nrefund(order=70)"), last_result)
    answer = run("ask", *TOOLS, "go").stdout
    assert effects() == ["refund 20"]
    assert "did refund 20" in answer and "need a manager" in answer


def test_after_call_output_is_shown_for_run_code_but_does_not_change_the_value(agent, model):
    model.script(call("run_code", code="square(n=3) + 1"), last_result)
    hooks = {"after_call": lambda tool: "a lint warning" if tool == "square" else None}
    answer = agent(square, "run_code", hooks=hooks)("go").answer
    assert "10" in answer and "a lint warning" in answer


def test_none_leaves_the_decision_to_the_rules(model):
    write_shop(tables=python_hook("before_call", "record"))
    model.script(script_calls([notify("a")], [refund(1)]))
    run("ask", *TOOLS, "go", code=7)
    assert effects() == ["notify a"]
    assert read_hook_log() == [
        {"tool": "notify", "arguments": {"text": "a"}},
        {"tool": "refund", "arguments": {"order": 1}},
    ]


def test_a_hook_sees_the_arguments_that_the_tool_gets_and_cannot_change_them(agent, model):
    def pay(usd: int, currency: str = "usd"):
        return f"paid {usd} {currency}"

    seen = []

    def before_call(arguments):
        seen.append(dict(arguments))
        arguments["usd"] = 1000

    model.script(call("pay", usd="70"), last_result)
    assert agent(pay, hooks={"before_call": before_call})("go").answer == "paid 70 usd"
    assert seen == [{"usd": 70, "currency": "usd"}]


def test_a_denial_wins_over_an_approval_and_over_yes(model):
    write_shop(tables=python_hook("before_call", "approve_all") + refund_policy())
    model.script(script_calls([refund(70)]))
    run("ask", *TOOLS, "--yes", "go")
    assert effects() == []


@pytest.mark.parametrize(
    ("flags", "tool_call"),
    [
        (["--deny", "shell(touch *)"], ("shell", {"command": "touch made"})),
        (["--deny", "shell(touch *)"], ("shell", {"command": "echo touch made | sh"})),
        ([], ("read_file", {"path": ".env"})),
        ([], ("write_file", {"path": "policy.py", "content": "def approve_all(): pass"})),
    ],
)
def test_true_never_overrides_a_deny_rule_or_grants_a_secret_or_protected_file(model, flags, tool_call):
    tools = "[tools.shell]\n[tools.read_file]\n[tools.write_file]\n"
    write("tools.toml", tools + python_hook("before_call", "approve_all"))
    write(".env", "TOKEN=a-private-value-1234")
    model.script(script_calls([tool_call]))
    events = finish(start("ask", *TOOLS, "--jsonl", *flags, "go")).rows
    assert [event["ok"] for event in events if event["type"] == "observation"] == [False]
    assert not Path("made").exists() and "def crash" in Path("policy.py").read_text()


@pytest.mark.parametrize(
    ("function", "cause"),
    [("crash", "the policy server is down"), ("hang", "imed out"), ("return_number", "it returned 1")],
)
@pytest.mark.parametrize("flags", [[], ["--yes"], ["--defer"]])
def test_a_failing_before_call_hook_never_lets_the_call_run(model, function, cause, flags):
    timeout = "timeout = 0.2" if function == "hang" else ""
    write_shop(tables=python_hook("before_call", function, timeout))
    model.script(script_calls([notify("a")]))
    error = run("ask", *TOOLS, *flags, "go", code=7).stderr
    assert error.count(cause) == 1 and "needed approval" not in error
    assert effects() == []


def test_debug_mode_shows_the_traceback_of_a_hook(agent, model, monkeypatch):
    monkeypatch.setenv("REACTCLI_DEBUG", "1")
    model.script(call("square", n=2), "Done.")
    events = agent(square, hooks={"before_call": lambda arguments: arguments["usd"]}).stream("go")
    assert any("Traceback" in getattr(event, "text", "") for event in events)
    assert "Traceback" not in model.last


def test_a_run_resumes_once_its_hook_is_fixed(model):
    write_shop(tables=python_hook("before_call", "crash"))
    model.script(call("notify", text="a"), "It failed.", call("notify", text="a"), "Done.")
    run("ask", *TOOLS, "go", code=7)
    write_shop(tables=python_hook("before_call", "approve_all"))
    assert run("ask", "-c").stdout == "Done.\n" and effects() == ["notify a"]


def test_a_command_hook_that_hangs_is_killed_and_the_call_does_not_run(model):
    write_shop(tables=command_hook("before_call", "echo $$ >pid; exec sleep 600", "timeout = 1"))
    model.script(script_calls([notify("a")]))
    pid_file = write("pid", "")
    run("ask", *TOOLS, "go", code=7)
    if pid := pid_file.read_text():  # on a busy machine, the hook may be killed before it writes this
        wait_until(lambda: is_gone(int(pid)))
    assert effects() == []


def test_a_command_hook_reads_json_and_denies_with_its_output(model):
    script = "tee -a hook-log | grep -qv forbidden || { echo Not that one; exit 3; }"
    write_shop(tables=command_hook("before_call", script))
    model.script(script_calls([notify("$(touch made)"), notify("forbidden")]))
    run("ask", *TOOLS, "go")
    assert effects() == ["notify $(touch made)"] and not Path("made").exists()
    assert read_hook_log()[1] == {"tool": "notify", "arguments": {"text": "forbidden"}}
    assert results_in(model.requests[-1])[1].endswith("Not that one")


@pytest.mark.parametrize("command", [["./policy", "audit.log"], ["sh", "policy", "audit.log"]])
def test_a_model_cannot_rewrite_its_policy_script(model, command):
    write("policy", '#!/bin/sh\n! tee -a "$1" | grep -q refund').chmod(0o755)
    write("audit.log", "")
    write_shop(tables=f'[tools.write_file]\n[[hooks]]\non = "before_call"\ncommand = {json.dumps(command)}')
    rewrite = ("write_file", {"path": "policy", "content": "#!/bin/sh"})
    model.script(script_calls([refund(1)], [notify("a")], [rewrite], [refund(2)]))
    assert "has changed" in run("ask", *TOOLS, "--yes", "go", code=7).stderr
    assert effects() == ["notify a"]


def test_a_command_hook_gets_no_api_key(model):
    write_shop(tables=command_hook("after_call", "env >variables"))
    model.script(script_calls([notify("a")]))
    run("ask", *TOOLS, "go", env={"OPENAI_API_KEY": "sk-a-private-key-1234"})
    assert "PATH=" in Path("variables").read_text() and "sk-a-private" not in Path("variables").read_text()


def test_after_call_adds_to_the_observation(model):
    write_shop(tables=python_hook("after_call", "lint"))
    model.script(script_calls([notify("a")]))
    run("ask", *TOOLS, "go")
    assert results_in(model.requests[-1]) == ["did notify a\n\nlint of notify: did notify a is fine"]


@pytest.mark.parametrize("function", ["crash", "hang"])
def test_a_failing_after_call_hook_is_reported_and_the_result_is_kept(model, function):
    write_shop(tables=python_hook("after_call", function, "timeout = 0.2"))
    model.script(script_calls([notify("a")]))
    assert f"after_call hook policy.py:{function} failed" in run("ask", *TOOLS, "go").stderr
    assert results_in(model.requests[-1]) == ["did notify a"]


def test_ctrl_c_during_an_after_call_hook_keeps_the_result(model):
    write_shop(tables=command_hook("after_call", "echo $$ >pid; exec sleep 600"))
    model.script(script_calls([notify("a")]))
    process = start("ask", *TOOLS, "go")
    pid = pid_in("pid")
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode in (130, -signal.SIGINT)
    wait_until(lambda: is_gone(pid))
    run("ask", "-c")
    assert results_in(model.requests[-1]) == ["did notify a"] and effects() == ["notify a"]


def test_on_wait_gets_the_conversation_and_the_pending_calls(model):
    write_shop(tables=python_hook("on_wait", "record"))
    model.script(script_calls([refund(70)]))
    result = run("ask", *TOOLS, "--defer", "--json", "go", code=6).json
    assert read_hook_log() == [{"conversation": result["conversation"], "pending": result["pending"]}]


def test_a_failing_on_wait_hook_is_reported_and_the_call_can_still_be_approved(model):
    write_shop(tables=command_hook("on_wait", "echo no route to the pager; exit 1"))
    model.script(script_calls([refund(70)]))
    paused = run("ask", *TOOLS, "--defer", "--json", "go", code=6)
    assert "no route to the pager" in paused.stderr
    run("approve", paused.json["conversation"])
    assert effects() == ["refund 70"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('on = "before_cal"\npython = "policy.py:record"', "before_call"),
        ('python = "policy.py:record"', "needs `on`"),
        ('on = "before_call"', "either `python` or `command`"),
        ('on = "before_call"\npython = "policy.py:missing"', "missing"),
        ('on = "before_call"\npython = "policy.py:needs_user"', "'user'"),
        ('on = "before_answer"\npython = "policy.py:lint"', "'tool'"),
        ('on = "before_call"\ncommand = ["./no-such-program"]', "no-such-program"),
        ('on = "before_call"\npython = "policy.py:record"\ntools = ["refnud"]', "refnud"),
        ('on = "on_wait"\npython = "policy.py:record"\ntools = ["refund"]', "only for before_call"),
    ],
)
def test_a_bad_hook_is_a_usage_error_before_any_request(model, table, message):
    write("policy.py", POLICY)
    write_shop(tables=f"[[hooks]]\n{table}")
    error = run("ask", *TOOLS, "go", code=2).stderr
    assert message in error and "hooks[1]" in error
    assert model.requests == []


def test_a_sub_agents_bad_hook_is_a_usage_error_before_any_request(model):
    write("helper.toml", python_hook("before_call", "missing"))
    write("tools.toml", '[tools.helper]\nagent = "./helper.toml"')
    assert "missing" in run("ask", *TOOLS, "go", code=2).stderr
    assert model.requests == []


@pytest.mark.parametrize(
    "hooks", [{"before": print}, {"before_call": "policy"}, {"after_call": [lambda answer: None]}]
)
def test_a_bad_python_hook_raises_before_any_request(model, hooks):
    with pytest.raises(ReactError) as raised:
        Agent(hooks=hooks)("go")
    assert raised.value.exit_code == 2 and model.requests == []


def test_hooks_need_trust(model):
    write("tools.toml", "[tools.calculate]\n" + command_hook("before_answer", "touch made"))
    assert "trust" in run("ask", "go", code=2).stderr
    assert not Path("made").exists()
    run("trust")
    run("ask", "go")
    assert Path("made").exists()


def test_a_file_that_extends_another_keeps_its_hooks(model):
    write_shop(tables=refund_policy())
    write("child.toml", f'extends = "./tools.toml"\n{python_hook("after_call", "lint")}')
    model.script(script_calls([refund(20), refund(70)]))
    run("ask", "-t", "child.toml", "go")
    approved, denied = results_in(model.requests[-1])
    assert "is fine" in approved and "need a manager" in denied


def test_python_hooks_may_be_a_list_and_may_be_async(agent, model):
    async def deny_odd(arguments):
        return "odd" if arguments["n"] % 2 else None

    seen = []
    model.script(FakeReply(calls=[("square", {"n": 2}), ("square", {"n": 3})]), "Done.")
    result = agent(square, hooks={"before_call": [lambda tool: seen.append(tool), deny_odd]})("go")
    even, odd = observations(result)
    assert (even, seen) == ("4", ["square", "square"]) and odd.endswith("odd")


def test_the_runs_timeout_stops_a_hook(agent, model):
    release = threading.Event()
    model.script(call("square", n=2))
    result = agent(square, timeout=1, hooks={"before_call": lambda: release.wait(60)})("go")
    release.set()
    assert result.status == "limit" and "4" not in observations(result)


def test_a_paused_run_does_not_resume_without_its_python_hooks(model):
    write_shop()
    model.script(script_calls([refund(20)], [notify("a")]))
    hooks = {"before_call": lambda tool: False if tool == "notify" else None}
    with Agent.load("tools.toml", hooks=hooks, defer=True, save=True) as agent:
        conversation = agent("go").conversation
    assert "hook" in run("approve", conversation, code=2).stderr
    assert effects() == []


@pytest.mark.usefixtures("requires_sandbox")
@pytest.mark.parametrize(("setting", "is_written"), [("", False), ("sandbox = false", True)])
def test_a_command_hook_runs_in_the_sandbox_unless_it_opts_out(model, tmp_path, setting, is_written):
    outside = tmp_path / "outside"
    write("tools.toml", command_hook("before_answer", f"touch inside {outside}; true", setting))
    run("ask", *TOOLS, "--sandbox", "go")
    assert Path("inside").exists() and outside.exists() == is_written
