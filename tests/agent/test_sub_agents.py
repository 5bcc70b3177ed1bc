"""Sub-agents: an agent that is used as another agent's tool."""

import json
import random
import signal
import time
from pathlib import Path

import pytest

from reactcli import Agent
from tests.support.command import finish, run, saved_files, start, wait_until, write
from tests.support.model import WIRES, FakeReply, call, failure, results_in

PARENT = "agents/boss.toml"
TOOLS = """
import os, time
def effect(n: int):
    with open("effects", "a") as log:
        log.write(f"{n}\\n")
    while os.path.exists(f"hold-{n}"):
        time.sleep(0.01)
    time.sleep(0.01)
    return f"did {n}"
"""


def write_agents(parent="", helper="", tool=""):
    """Write a parent agent with the sub-agent `helper`. Each argument is extra TOML for that part."""
    write("mine.py", TOOLS)
    write("agents/helper.md", "You are the helper.")
    write(PARENT, f'{parent}\n[tools.helper]\nagent = "helper"')
    helper_config = f'description = "Does things"\nsystem = "helper.md"\n{helper}'
    write("agents/helper.toml", f'{helper_config}\n[tools.effect]\npython = "../mine.py:effect"\n{tool}')


def is_helper(body):
    return "You are the helper." in json.dumps(body)


def script_work(steps, pause=0.0):
    """Return a model script in which the helper makes each call once.

    The parent keeps delegating until the helper has answered.
    """

    def reply(body):
        results = results_in(body)
        if not is_helper(body):
            return "All done." if "Helped." in results else call("helper", task="Do it")
        if len(results) < steps:
            return FakeReply(thought="Next.", calls=[("effect", {"n": len(results)})], pause=pause)
        return FakeReply("Helped.", pause=pause)

    return reply


def test_a_sub_agent_starts_empty_and_its_parent_sees_only_the_answer(model, wire):
    write_agents()
    model.script(script_work(1))
    events = run("ask", "--jsonl", "-a", PARENT, "A private question").rows
    first, inner, _, last = map(json.dumps, model.requests)
    assert "Does things" in first and "effect" not in first
    assert "Do it" in inner and "private" not in inner
    assert results_in(model.requests[-1]) == ["Helped."] and "did 0" not in last
    assert [(event["type"], event.get("agent")) for event in events] == [
        ("question", None),
        ("call", None),
        *((kind, "helper") for kind in ("question", "thought", "call", "observation")),
        ("observation", None),
        ("result", None),
    ]
    assert events[-1]["usage"]["input_tokens"] == 400 and len(saved_files()) == 1


def test_each_task_gets_an_empty_context(model):
    write_agents()
    model.script(call("helper", task="first"), "one", call("helper", task="second"), "two", "done")
    assert Agent.load(PARENT)("go").answer == "done"
    assert "second" in json.dumps(model.requests[3]) and "first" not in json.dumps(model.requests[3])


def test_a_sub_agent_uses_its_own_model_or_else_its_parents(model):
    write_agents()
    model.script(script_work(0))
    Agent.load(PARENT, model="openai-chat:given")("go")
    write_agents(helper='model = "anthropic:claude-own"')
    result = Agent.load(PARENT, model="openai-chat:given", api_key="sk-for-openai-1234")("go")
    assert [sent["model"] for sent in model.requests] == [*["given"] * 4, "claude-own", "given"]
    assert "sk-for-openai" not in str(model.received[4].headers)
    assert len({charge.model for charge in result.charges}) == 2


@pytest.mark.parametrize(("limit", "requests"), [("max_steps = 3", 3), ("token_budget = 400", 4)])
def test_a_sub_agent_counts_against_its_parents_limits(model, limit, requests):
    write_agents(parent=limit)
    model.script(script_work(10))
    assert run("ask", "--json", "-a", PARENT, "go", code=4).json["status"] == "limit"
    assert len(model.requests) == requests


def test_the_parents_timeout_stops_a_sub_agents_tool(model):
    write_agents(parent="timeout = 2")
    write("hold-0", "")
    model.script(script_work(1))
    assert Agent.load(PARENT)("go").status == "limit"


def test_a_sub_agents_limit_or_error_is_an_observation_but_a_bad_api_key_ends_the_run(model):
    write_agents(helper="max_steps = 1")
    model.script(call("helper", task="a"), call("effect", n=0), "It failed.")
    result = Agent.load(PARENT)("go")
    assert (
        result.answer == "It failed." and "max_steps in helper.toml" in result.steps[0].calls[0].observation
    )
    model.script(call("helper", task="a"), failure(401, "bad key"), "unreached")
    assert Agent.load(PARENT)("go").exit_code == 3


def test_a_sub_agents_approvals_go_to_the_same_user(model):
    write_agents(tool='approve = "ask"')
    model.script(script_work(1))
    assert run("ask", "--json", "-a", PARENT, "go", code=7).json["denied"] == ["effect"]
    asked = []
    Agent.load(PARENT, approve=lambda tool, _: asked.append(tool))("go")
    assert asked == ["effect"] and not Path("effects").exists()
    assert run("ask", "-a", PARENT, "--allow", "effect", "go").stderr == "" and Path("effects").exists()


def test_a_sub_agents_steps_are_nested_on_screen_and_in_history(model, terminal):
    write_agents()
    model.script(script_work(1))
    screen = terminal(f"reactcli ask -a {PARENT} go")
    assert screen.exit_code() == 0
    for shown in (screen.text, run("history", "show", saved_files()[0].stem).stdout):
        indents = [
            line.index("─") - 1 for line in shown.split("\n") if "Action" in line or "Observation" in line
        ]
        assert indents[0] == indents[3] == 0 < indents[1] == indents[2] and "helper · Action: effect" in shown
    assert "helper · Observation" in run("history", "export", saved_files()[0].stem).stdout


def test_replay_reruns_a_sub_agents_tools(model):
    write_agents()
    model.script(script_work(1))
    run("ask", "-a", PARENT, "--record", "run.jsonl", "go")
    run("replay", "-a", PARENT, "run.jsonl")
    write("mine.py", TOOLS.replace("did", "made"))
    assert "helper, step 1" in run("replay", "-a", PARENT, "run.jsonl", code=1).stdout
    run("replay", "-a", PARENT, "--update", "run.jsonl")
    run("replay", "-a", PARENT, "run.jsonl")


def test_a_sub_agent_killed_inside_a_tool_resumes_from_that_step(model, wire):
    write_agents()
    write("hold-1", "")
    model.script(script_work(3))
    process = start("ask", "-a", PARENT, "go")
    wait_until(lambda: Path("effects").exists() and "1" in Path("effects").read_text())
    process.kill()
    finish(process)
    assert run("ask", "-c", "carry on").stdout == "All done.\n"
    assert Path("effects").read_text().split() == ["0", "1", "2"]
    first, second, third = results_in(model.requests[-2])
    assert (first, third) == ("did 0", "did 2") and "may have partly run" in second
    assert "did 0" in results_in(model.requests[-1])[0]


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.long) for n in range(6, 60))]
)
def test_a_sub_agent_killed_at_any_point_loses_and_repeats_nothing(model, seed):
    rng = random.Random(seed)
    write_agents()
    model.script(script_work(4, pause=0.0005))
    process = start("ask", "--jsonl", "-m", WIRES[seed % 3], "-a", PARENT, "go")
    requests = rng.randint(1, 6)
    wait_until(lambda: len(model.requests) >= requests)
    time.sleep(rng.uniform(0, 0.04))
    process.send_signal([signal.SIGKILL, signal.SIGINT][seed % 2])
    events = map(json.loads, finish(process).stdout.split("\n")[:-1])
    shown = [event["text"] for event in events if event["type"] == "observation" and "agent" in event]

    assert run("ask", "-c", "carry on").stdout == "All done.\n"
    results = results_in(list(filter(is_helper, model.requests))[-1])
    effects = Path("effects").read_text()
    assert results[: len(shown)] == shown and len(results) == 4 and len(saved_files()) == 1
    assert len(effects.split()) == len(set(effects.split()))
