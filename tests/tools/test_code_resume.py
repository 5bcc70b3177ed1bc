"""Code that is paused, killed or replayed runs none of its calls twice."""

import signal
from pathlib import Path

import pytest

from tests.support.code_shop import SHOP, last_result, shipped
from tests.support.command import finish, run, start, wait_until, write
from tests.support.model import call


def test_after_each_pause_no_call_runs_twice(model, shop):
    shop(
        "import random, time\nn = random.randint(1, 10**9) + int(time.time() * 1000)\n"
        "print(ship(n) == f'shipped {n}')\nrefund(1)\nship(2)\n"
        "try: refund(3)\nexcept PermissionError as e: print(e)"
    )
    (pending,) = run("ask", "--defer", "--json", "go", code=6).json["pending"]
    assert (pending["tool"], pending["agent"], len(shipped())) == ("refund", "run_code", 1)
    assert run("approve", "--json", code=6).json["pending"][0]["arguments"] == {"order": 3}
    assert run("deny", "--reason", "Too late", "--json").json["denied"] == ["refund"]
    assert shipped()[1:] == ["-1", "2"] and len(model.requests) == 2
    assert last_result(model) == "True\nNot run: the user denied this call. They said: Too late"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("flags", [["--key", "job"], []])
def test_after_a_kill_no_call_runs_twice(model, shop, signal_number, flags):
    shop("for n in (1, 2, 3):\n  for _ in range(2):\n    try: ship(n); break\n    except Exception: pass")
    Path("hold2").touch()
    process = start("ask", *flags, "go")
    wait_until(lambda: shipped() == ["1", "2"])
    process.send_signal(signal_number)
    finish(process)
    Path("hold2").unlink()
    assert run("ask", "-c").stdout == "Done.\n" and shipped() == ["1", "2"]
    assert "shipped 1" in last_result(model) and "may have partly run" in last_result(model)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_job_that_is_killed_between_calls_resumes(model, shop, signal_number):
    shop("import time\nship(1)\ntime.sleep(2)\nship(2)")
    process = start("ask", "--jsonl", "--key", "job", "go")
    next(line for line in process.stdout if b"shipped 1" in line)
    process.send_signal(signal_number)
    finish(process)
    run("ask", "--key", "job", "go")
    assert (shipped(), last_result(model), len(model.requests)) == (["1", "2"], "shipped 2", 2)


def test_code_can_call_a_sub_agent_whose_calls_are_deferred(model, shop):
    write("agents/clerk.toml", '[tools.refund]\npython = "../shop.py:refund"\napprove = "ask"')
    write("tools.toml", '[tools.run_code]\n[tools.clerk]\nagent = "clerk"')
    model.script(
        call("run_code", code="[clerk(t) for t in 'ab']"), "A", call("refund", order=5), "B", "Done."
    )
    paused = run("ask", "-t", "tools.toml", "--defer", "--json", "go", code=6).json
    assert paused["pending"][0]["agent"] == "run_code/clerk"
    assert run("approve").stdout == "Done.\n" and (last_result(model), shipped()) == ("['A', 'B']", ["-5"])
    run("replay", "-y", paused["conversation"])


def test_replay_runs_the_calls_once_and_the_code_again(model, shop):
    shop("ship(9)\nprice(1) + price(2)")
    run("ask", "--record", "run.jsonl", "go")
    assert run("replay", "run.jsonl").stdout == "ok run.jsonl: 4 observations compared\n"
    assert shipped() == ["9", "9"]
    write("shop.py", SHOP.replace("* 2", "* 30"))
    again = ("replay", "-t", "tools.toml", "--ignore", "ship", "run.jsonl")
    assert 'run_code, step 2: price {"item": 1}' in run(*again, code=1).stdout
    assert "-6\n+90" in run(*again, "--update").stdout
    assert run(*again).stdout.startswith("ok") and shipped() == ["9", "9"]


def test_replay_runs_no_nested_calls_when_run_code_is_denied(shop):
    shop("ship(1)")
    run("ask", "--record", "run.jsonl", "go")
    assert "denies this call" in run("replay", "--deny", "run_code", "run.jsonl", code=1).stdout
    assert shipped() == ["1"]
