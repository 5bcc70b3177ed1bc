"""Kills unattended runs at seeded random moments, reruns them to completion, and checks their effects.

Each round runs in the working directory against the given model, and returns counts of the kills and calls.
"""

import json
import re
import time
from collections import Counter
from pathlib import Path

from tests.support.command import finish, run, start, wait_until, write
from tests.support.model import WIRES, FakeReply, results_in
from tests.support.shop import effects

TOOLS = """
import time
def effect(name: str):
    with open("effects", "a") as log:
        log.write(f"{name}\\n")
    time.sleep(0.02)
    return f"did {name}"
"""
TABLES = """
[tools.notify]
python = "effects.py:effect"
[tools.refund]
python = "effects.py:effect"
approve = "ask"
"""
# The tools that each agent calls, reply by reply. Like a careful model, none repeats an interrupted call.
PARENT_PLAN = [
    ["notify"],
    ["notify", "refund", "notify"],
    ["helper", "helper", "helper"],
    ["refund", "refund"],
]
HELPER_PLAN = [["notify"], ["refund"]]
ROW_PLAN = [["notify"], ["notify", "notify"]]
ROWS = 8
WORKERS = 3


def _set_up(model, choose_plan):
    """Write the agents and script the model. `choose_plan` maps a request to its agent's name and plan."""
    write("effects.py", TOOLS)
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\n{TABLES}')
    write("tools.toml", f'{TABLES}[tools.helper]\nagent = "./helper.toml"\nparallel = true')
    write("effects", "")

    def reply(body):
        agent_name, plan = choose_plan(json.dumps(body))
        result_count = len(results_in(body))
        count = 0
        for tools in plan:
            if count == result_count and "helper" in tools:
                return FakeReply(calls=[("helper", {"task": f"Be helper{n}"}) for n in range(len(tools))])
            if count == result_count:
                calls = [
                    (tool, {"name": f"{agent_name}-{tool}-{result_count + n}"})
                    for n, tool in enumerate(tools)
                ]
                return FakeReply(calls=calls, chunk_size=100, pause=0.003)
            count += len(tools)
        return FakeReply(f"{agent_name} is done.", pause=0.003)

    model.script(reply)


def _run_and_kill(rng, model, *arguments, within):
    """Run a command and kill it: usually up to `within` seconds into its work, sometimes during startup."""
    before = len(model.received), effects()
    process = start(*arguments)
    if rng.random() < 0.1:
        time.sleep(rng.uniform(0, 0.8))
    else:
        wait_until(lambda: (len(model.received), effects()) != before or process.poll() is not None)
        time.sleep(rng.uniform(0, within))
    process.kill()
    return finish(process)


def _check_effects(results, max_calls, max_interrupted):
    """Check the effects against `results`, which maps each call's name to the result that the model got."""
    ran = Counter(effects())
    assert max(ran.values()) == 1, f"A call ran twice: {ran}"
    assert len(results) <= max_calls and ran.keys() <= results.keys(), (results, ran)
    interrupted = [name for name, text in results.items() if "may have partly run" in text]
    assert all(results[name] == f"did {name}" and name in ran for name in results.keys() - interrupted)
    assert len(interrupted) <= max_interrupted, interrupted
    return Counter(calls=len(ran), interrupted=len(interrupted))


def _find_results(records):
    """Return the result text of each call, including those of sub-agents, by the call's `name` argument."""
    names = {}
    results = {}
    for record in records:
        while record["type"] == "delegated":
            record = record["record"]
        if record["type"] == "reply":
            names |= {item["id"]: item["arguments"].get("name") for item in record["calls"]}
        elif record["type"] == "observation" and names[record["call_id"]]:
            results[names[record["call_id"]]] = record["text"]
    return results


def _choose_job_plan(body):
    if "You are the helper" in body:
        return re.search(r"Be (helper\d)", body)[1], HELPER_PLAN
    return "boss", PARENT_PLAN


def run_job_round(rng, model):
    """Run a job with three parallel sub-agents, killing `ask` and `approve` once or twice each."""
    _set_up(model, _choose_job_plan)
    ask = ["ask", "--key", "night", "--defer", "--jsonl", "-m", rng.choice(WIRES), "-t", "tools.toml", "go"]
    events = []
    approved = set()
    kills = Counter()

    def attempt(command, should_kill):
        done = _run_and_kill(rng, model, *command, within=0.12) if should_kill else finish(start(*command))
        kills[command[0]] += done.returncode == -9
        events.extend(map(json.loads, done.stdout.split("\n")[:-1]))
        assert {name for name in effects() if "refund" in name} <= approved, "A refund ran unapproved."
        return done.returncode

    for _ in range(rng.randint(1, 2)):
        attempt(ask, should_kill=True)
    pauses_to_kill = rng.sample(range(3), rng.randint(1, 2))
    code = attempt(ask, should_kill=False)
    pause = 0
    while code == 6:
        result = events[-1]
        approved |= {item["arguments"]["name"] for item in result["pending"]}
        approve = ["approve", result["conversation"], "--jsonl"]
        approve += [word for item in result["pending"] for word in ("--call", item["id"])]
        code = attempt(approve, should_kill=pause in pauses_to_kill)
        if code == -9:
            code = attempt(approve, should_kill=False)
        if code == 2:  # It was killed after it had finished, so nothing is waiting.
            code = attempt(ask, should_kill=False)
        pause += 1
    assert (code, events[-1]["answer"]) == (0, "boss is done."), events[-1]

    results = _find_results(run("history", "export", "-f", "json").json["records"])
    finished = {
        event["text"] for event in events if event["type"] == "observation" and event["tool"] != "helper"
    }
    assert finished <= set(results.values()), "A finished step was lost."
    # A sub-agent's two calls are not made if the kill came just as it was called.
    assert len(results) in (6, 8, 10, 12), results
    return _check_effects(results, 12, kills.total() * 3) + kills


def run_batch_round(rng, model):
    """Run a batch, killing it twice."""
    _set_up(model, lambda body: (next(f"q{n}" for n in range(ROWS) if f'"q{n}"' in body), ROW_PLAN))
    write("q.txt", "".join(f"q{n}\n" for n in range(ROWS)))
    batch = [
        "batch",
        "q.txt",
        "-j",
        WORKERS,
        "--output",
        "out.jsonl",
        "-m",
        rng.choice(WIRES),
        "-t",
        "tools.toml",
    ]
    before = len(model.received)
    kills = sum(_run_and_kill(rng, model, *batch, within=0.25).returncode == -9 for _ in range(2))
    run(*batch)

    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [row["answer"] for row in rows] == [f"q{n} is done." for n in range(ROWS)]
    calls = [item for row in rows for step in row["steps"] for item in step["calls"]]
    results = {item["arguments"]["name"]: item["observation"] for item in calls}
    assert len(results) == ROWS * 3
    assert len(model.received) - before <= ROWS * 3 + kills * WORKERS, "A finished step was asked for again."
    return _check_effects(results, ROWS * 3, kills * WORKERS) + Counter(batch=kills)
