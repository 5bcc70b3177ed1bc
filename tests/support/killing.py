"""Kills unattended runs at seeded moments, runs them again to their ends, and checks what they did.

Each function works in the current folder, against the given model, and counts what it met.
"""

import json
import time
from collections import Counter
from pathlib import Path

from tests.support.command import finish, run, start, wait_until, write
from tests.support.model import WIRES, Say, call, results_in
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
# The replies of each agent. Like a careful model, neither asks again for a call that was interrupted.
BOSS = [["notify"], ["notify", "refund", "notify"], ["helper"], ["refund", "refund"]]
HELPER = [["notify"], ["refund"]]
ROW = [["notify"], ["notify", "notify"]]
ROWS, JOBS = 8, 3


def _set_up(model, plan_of):
    write("effects.py", TOOLS)
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\n{TABLES}')
    write("tools.toml", f'{TABLES}[tools.helper]\nagent = "./helper.toml"')
    write("effects", "")

    def reply(body):
        (who, plan), done, count = plan_of(json.dumps(body)), len(results_in(body)), 0
        for tools in plan:
            if count == done and tools == ["helper"]:
                return call("helper", task="Help")
            if count == done:
                calls = [(tool, {"name": f"{who}-{tool}-{done + n}"}) for n, tool in enumerate(tools)]
                return Say(calls=calls, piece=100, pause=0.003)
            count += len(tools)
        return Say(f"{who} is done.", pause=0.003)

    model.script(reply)


def _killed(rng, model, *arguments, within):
    """Mostly while it is at work, and now and then while it starts."""
    before = len(model.received), effects()
    process = start(*arguments)
    if rng.random() < 0.1:
        time.sleep(rng.uniform(0, 0.8))
    else:
        wait_until(lambda: (len(model.received), effects()) != before or process.poll() is not None)
        time.sleep(rng.uniform(0, within))
    process.kill()
    return finish(process)


def _check(results, expected, most_interrupted):
    """`results` has what the model was told of each call, by its name."""
    ran = Counter(effects())
    assert max(ran.values()) == 1, f"A call ran twice: {ran}"
    assert len(results) <= expected and ran.keys() <= results.keys(), (results, ran)
    interrupted = [name for name, text in results.items() if "may have partly run" in text]
    assert all(results[name] == f"did {name}" and name in ran for name in results.keys() - interrupted)
    assert len(interrupted) <= most_interrupted, interrupted
    return Counter(calls=len(ran), interrupted=len(interrupted))


def _told(records):
    names, results = {}, {}
    for record in records:
        while record["type"] == "delegated":
            record = record["record"]
        if record["type"] == "reply":
            names |= {each["id"]: each["arguments"].get("name") for each in record["calls"]}
        elif record["type"] == "observation" and names[record["call_id"]]:
            results[names[record["call_id"]]] = record["text"]
    return results


def job_round(rng, model):
    """`ask --key --defer` and `approve` are each killed once or twice."""
    _set_up(model, lambda body: ("helper", HELPER) if "You are the helper" in body else ("boss", BOSS))
    ask = ["ask", "--key", "night", "--defer", "--jsonl", "-m", rng.choice(WIRES), "-t", "tools.toml", "go"]
    seen, approved, kills = [], set(), Counter()

    def attempt(command, is_doomed):
        done = _killed(rng, model, *command, within=0.12) if is_doomed else finish(start(*command))
        kills[command[0]] += done.returncode == -9
        seen.extend(map(json.loads, done.stdout.split("\n")[:-1]))
        assert {name for name in effects() if "refund" in name} <= approved, "A refund ran unapproved."
        return done.returncode

    for _ in range(rng.randint(1, 2)):
        attempt(ask, is_doomed=True)
    doomed_pauses = rng.sample(range(3), rng.randint(1, 2))
    code, pause = attempt(ask, is_doomed=False), 0
    while code == 6:
        result = seen[-1]
        approved |= {each["arguments"]["name"] for each in result["pending"]}
        approve = ["approve", result["conversation"], "--jsonl"]
        approve += [word for each in result["pending"] for word in ("--call", each["id"])]
        code = attempt(approve, is_doomed=pause in doomed_pauses)
        if code == -9:
            code = attempt(approve, is_doomed=False)
        if code == 2:  # it was killed after it had come to its end
            code = attempt(ask, is_doomed=False)
        pause += 1
    assert (code, seen[-1]["answer"]) == (0, "boss is done."), seen[-1]

    results = _told(run("history", "export", "-f", "json").json["records"])
    finished = {
        event["text"] for event in seen if event["type"] == "observation" and event["tool"] != "helper"
    }
    assert finished <= set(results.values()), "A finished step was lost."
    # A sub-agent's two calls are not made if the kill came just as it was called.
    assert len(results) in (6, 8), results
    return _check(results, 8, kills.total()) + kills


def batch_round(rng, model):
    """`batch` is killed twice."""
    _set_up(model, lambda body: (next(f"q{n}" for n in range(ROWS) if f'"q{n}"' in body), ROW))
    write("q.txt", "".join(f"q{n}\n" for n in range(ROWS)))
    batch = [
        "batch",
        "q.txt",
        "-j",
        JOBS,
        "--output",
        "out.jsonl",
        "-m",
        rng.choice(WIRES),
        "-t",
        "tools.toml",
    ]
    before = len(model.received)
    kills = sum(_killed(rng, model, *batch, within=0.25).returncode == -9 for _ in range(2))
    run(*batch)

    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [row["answer"] for row in rows] == [f"q{n} is done." for n in range(ROWS)]
    calls = [each for row in rows for step in row["steps"] for each in step["calls"]]
    results = {each["arguments"]["name"]: each["observation"] for each in calls}
    assert len(results) == ROWS * 3
    assert len(model.received) - before <= ROWS * 3 + kills * JOBS, "A finished step was asked for again."
    return _check(results, ROWS * 3, kills * JOBS) + Counter(batch=kills)
