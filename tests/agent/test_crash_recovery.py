"""Kills a run at random points, resumes it, and checks that nothing is lost or done twice."""

import json
import random
import signal
import time
from pathlib import Path

import pytest

from tests.support import crash_recovery
from tests.support.command import finish, run, saved_files, start, wait_until, write
from tests.support.model import WIRES, FakeReply, results_in
from tests.support.shop import TOOLS, notify, script_calls, write_shop
from tests.support.shop import effects as shop_effects

STEPS = 6
TOOL = """
import time
def effect(n: int):
    with open("effects", "a") as log:
        log.write(f"{n}\\n")
    time.sleep(0.01)
    return f"did {n}"
"""
# Stops the journal from growing, after the model's reply and before the call's Started record.
FILL_DISK = """
import os, pathlib, resource
def fill():
    (journal,) = pathlib.Path(os.environ["REACTCLI_HOME"]).glob("conversations/*/*.jsonl")
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size, resource.RLIM_INFINITY))
"""


def next_step(body):
    """Reply with two calls at a time. Like a careful model, this never repeats an interrupted call."""
    done = len(results_in(body))
    calls = [("effect", {"n": n}) for n in (done, done + 1)]
    return (
        FakeReply(thought="Next.", calls=calls, pause=0.0005)
        if done < STEPS
        else FakeReply("All done.", pause=0.002)
    )


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.long) for n in range(12, 216))]
)
def test_nothing_is_lost_and_nothing_repeated(model, seed):
    rng = random.Random(seed)
    wire = WIRES[seed % 3]
    stop_signal = [signal.SIGKILL, signal.SIGINT][seed % 2]
    write("tools.toml", '[tools.effect]\npython = "effect.py:effect"')
    write("effect.py", TOOL)
    model.script(next_step)
    process = start("ask", "--jsonl", "-m", wire, "-t", "tools.toml", "go")
    requests = rng.randint(1, STEPS // 2 + 1)
    wait_until(lambda: len(model.requests) >= requests)
    time.sleep(rng.uniform(0, 0.04))
    process.send_signal(stop_signal)
    printed_lines = finish(process).stdout.split("\n")[:-1]
    finished = [event["text"] for event in map(json.loads, printed_lines) if event["type"] == "observation"]

    assert run("ask", "-c", "carry on").stdout == "All done.\n"
    results = results_in(model.requests[-1])
    effects = Path("effects").read_text().split()
    assert results[: len(finished)] == finished and len(results) == STEPS and len(saved_files()) == 1
    assert len(effects) == len(set(effects))
    for n, result in enumerate(results):
        if "before this call began" in result:
            assert str(n) not in effects
        else:
            assert "may have partly run" in result or (result == f"did {n}" and str(n) in effects)


def kill_during_the_first_of_two_calls(model):
    write_shop()
    write("hold", "")
    model.script(script_calls([notify("first"), notify("second")]))
    process = start("ask", *TOOLS, "go")
    wait_until(shop_effects)
    process.kill()
    finish(process)
    Path("hold").unlink()


def test_after_a_kill_a_plain_continue_runs_the_second_call_and_not_the_first(model):
    kill_during_the_first_of_two_calls(model)
    assert run("ask", "-c").stdout == "Done.\n"
    assert shop_effects() == ["notify first", "notify second"]
    first, second = results_in(model.requests[-1])
    assert "may have partly run" in first and second == "did notify second"


def test_after_a_kill_a_new_question_does_not_start_the_calls_of_the_old_one(model):
    kill_during_the_first_of_two_calls(model)
    run("ask", "-c", "Stop that")
    assert shop_effects() == ["notify first"]
    first, second = results_in(model.requests[-1])
    assert "may have partly run" in first and "before this call began" in second


def test_a_call_that_ran_while_the_disk_was_full_is_not_run_again(model):
    write_shop(tables='[[hooks]]\non = "before_call"\npython = "disk.py:fill"')
    write("disk.py", FILL_DISK)
    model.script(script_calls([notify("first")]))
    assert "not being saved" in run("ask", *TOOLS, "go").stderr
    write_shop()
    assert run("ask", "-c").stdout == "Done.\n"
    assert shop_effects() == ["notify first"]
    assert "may have partly run" in results_in(model.requests[-1])[0]


@pytest.mark.parametrize("run_round", [crash_recovery.run_job_round, crash_recovery.run_batch_round])
@pytest.mark.parametrize("seed", range(3))
def test_unattended_runs_repeat_no_call_and_lose_no_step(model, run_round, seed):
    assert run_round(random.Random(seed), model)["calls"]
