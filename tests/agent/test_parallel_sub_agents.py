"""Sub-agents with `parallel = true`, whose calls in one reply run at the same time."""

import asyncio
import json
import signal
import threading
import time
from pathlib import Path

import pytest

from reactcli import Agent
from tests.support.command import HANG_TIMEOUT, finish, is_gone, pid_in, run, start, wait_until, write
from tests.support.model import call, delta, failure, results_in, sse
from tests.support.shop import TABLES, TOOLS, effects, notify, refund, script_calls, write_shop

COUNTER = """
from reactcli import action
class Counter:
    total = 0
    @action
    def count(self):
        self.total += 1
        return self.total
"""


def write_agents(parent="", helper_tools=TABLES, parallel="true"):
    write_shop()
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\n{helper_tools}')
    write("tools.toml", f'{parent}\n[tools.helper]\nagent = "./helper.toml"\nparallel = {parallel}')


def find_task(body):
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


def script_helpers(count, helper_script):
    """The parent calls `count` helpers in one reply. `helper_script(number)` is the script of each one."""
    parent_script = script_calls([("helper", {"task": f"task {number}"}) for number in range(count)])

    def reply(body):
        if "You are the helper." not in json.dumps(body):
            return parent_script(body)
        number = int(find_task(body).split()[-1])
        return helper_script(number)(body)

    return reply


def notify_once(number):
    return script_calls([notify(str(number))], answer=f"Helped {number}.")


def refund_once(number):
    return script_calls([refund(number)], answer=f"Helped {number}.")


def test_five_sub_agents_run_at_once_and_their_results_keep_the_order_of_the_calls(model):
    all_started = threading.Barrier(5, timeout=HANG_TIMEOUT)
    may_answer = [threading.Event() for _ in range(5)]
    may_answer[-1].set()

    def answer_in_reverse_order(number):
        all_started.wait()
        may_answer[number].wait(HANG_TIMEOUT)
        threading.Timer(0.03, may_answer[number - 1].set).start()
        return lambda body: f"Helped {number}."

    write_agents()
    model.script(script_helpers(5, answer_in_reverse_order))
    events = run("ask", *TOOLS, "--jsonl", "go").rows
    answers = [f"Helped {number}." for number in range(5)]
    assert results_in(model.requests[-1]) == answers
    assert [event["text"] for event in events if event["type"] == "observation"] == answers
    assert events[-1]["usage"]["input_tokens"] == 700


def test_each_event_names_the_call_that_it_belongs_to(model):
    write_agents()
    model.script(script_helpers(3, notify_once))
    events = run("ask", *TOOLS, "--jsonl", "go").rows
    calls = [event for event in events if event["type"] == "call"]
    tasks = {event["id"]: event["arguments"]["task"] for event in calls if "agent" not in event}
    pairs = [(tasks[event["parents"][0]], event["arguments"]["text"]) for event in calls if "agent" in event]
    assert sorted(pairs) == [(f"task {number}", str(number)) for number in range(3)]


def test_sub_agents_run_one_after_another_by_default(model):
    write_agents(parallel="false")
    model.script(script_helpers(3, notify_once))
    run("ask", *TOOLS, "go")
    tasks = [find_task(body) for body in model.requests[1:-1]]
    assert tasks == [f"task {number}" for number in (0, 0, 1, 1, 2, 2)]


def test_parallel_sub_agents_share_the_step_limit(model):
    write_agents(parent="max_steps = 4")
    model.script(script_helpers(5, notify_once))
    run("ask", *TOOLS, "go", code=4)
    assert len(model.requests) == 4


def test_parallel_sub_agents_share_the_cost_limit(model):
    # Each request produces 10 tokens, which cost 1 usd.
    write_agents(parent='models."openai-chat:test".price = { input = 0, output = 100000 }')
    model.script(script_helpers(5, notify_once))
    result = run("ask", *TOOLS, "--json", "--max-cost", 3.5, "-o", "max_output_tokens=10", "go", code=4).json
    assert len(model.requests) == 3 and "--max-cost" in result["error"]


def test_one_failing_sub_agent_does_not_stop_the_others(model):
    write_agents()
    model.script(script_helpers(3, lambda n: (lambda body: failure(400, "no")) if n == 1 else notify_once(n)))
    run("ask", *TOOLS, "go")
    first, second, third = results_in(model.requests[-1])
    assert (first, third) == ("Helped 0.", "Helped 2.") and "400" in second


def test_approvals_are_asked_one_at_a_time(model):
    prompt = threading.Lock()
    overlaps = []

    def approve(tool, arguments):
        overlaps.append(not prompt.acquire(blocking=False))
        time.sleep(0.05)
        prompt.release()
        return True

    write_agents()
    model.script(script_helpers(4, refund_once))
    with Agent.load("tools.toml", approve=approve) as agent:
        assert agent("go").answer == "Done."
    assert overlaps == [False] * 4
    assert sorted(effects()) == [f"refund {number}" for number in range(4)]


def test_each_prompt_on_a_terminal_follows_the_panel_of_its_own_call(model, terminal):
    write_agents()
    model.script(script_helpers(3, refund_once))
    screen = terminal("reactcli ask -t tools.toml go")
    for count in (1, 2, 3):
        screen.expect("Run refund?", times=count)
        assert screen.text.count("Action: refund") == count
        last_panel = screen.text.rpartition("Action: refund")[2]
        screen.send("y\r")
        wait_until(lambda count=count: len(effects()) == count)
        assert effects()[-1].split()[-1] in last_panel
    assert screen.exit_code() == 0
    assert "helper #2 · Action: refund" in screen.text and "helper #3 · Observation" in screen.text


def test_deferred_calls_of_all_sub_agents_wait_together(model):
    write_agents()
    model.script(script_helpers(3, refund_once))
    paused = run("ask", *TOOLS, "--defer", "--json", "go", code=6).json
    call_ids = {item["arguments"]["order"]: item["id"] for item in paused["pending"]}
    assert call_ids.keys() == {0, 1, 2}
    run("approve", paused["conversation"], "--call", call_ids[2], code=6)
    assert effects() == ["refund 2"]
    run("approve", paused["conversation"])
    assert sorted(effects()) == ["refund 0", "refund 1", "refund 2"]
    assert results_in(model.requests[-1]) == ["Helped 0.", "Helped 1.", "Helped 2."]


def test_ctrl_c_stops_all_sub_agents_and_their_commands(model):
    def sleep(number):
        return script_calls([("shell", {"command": f"echo $$ >pid{number}; exec sleep 600"})])

    write_agents(helper_tools="[tools.shell]")
    model.script(script_helpers(3, sleep))
    process = start("ask", *TOOLS, "--yes", "go")
    pids = [pid_in(f"pid{number}") for number in range(3)]
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode in (130, -signal.SIGINT)
    wait_until(lambda: all(is_gone(pid) for pid in pids))
    assert len(model.requests) == 4


def test_ctrl_c_in_chat_stops_all_sub_agents_and_the_chat_goes_on(model, chat):
    write_agents()
    write("hold", "")
    model.script(script_helpers(3, notify_once))
    screen = chat("-t tools.toml")
    screen.enter("go")
    wait_until(lambda: len(effects()) == 3)
    screen.send("\x03")
    screen.at_prompt()
    Path("hold").unlink()
    model.script("Still here.")
    screen.enter("and now?", until="Still here.")
    assert len(model.requests) == 5 and len(results_in(model.requests[-1])) == 3


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
def test_each_sub_agent_resumes_its_own_task_after_a_crash(model, stop_signal):
    write_agents()
    write("hold", "")
    model.script(script_helpers(3, notify_once))
    process = start("ask", *TOOLS, "go")
    wait_until(lambda: len(effects()) == 3)
    process.send_signal(stop_signal)
    finish(process)
    Path("hold").unlink()
    assert run("ask", "-c").stdout == "Done.\n"
    assert results_in(model.requests[-1]) == ["Helped 0.", "Helped 1.", "Helped 2."]
    assert len(effects()) == 3


@pytest.mark.parametrize(("task", "history"), [("task 1", ["task 1"]), ("continue with 1", [])])
def test_a_new_call_never_gets_the_history_of_another_task(model, task, history):
    write_agents()
    write("hold", "")
    model.script(script_helpers(2, notify_once))
    process = start("ask", *TOOLS, "go")
    wait_until(lambda: len(effects()) == 2)
    process.kill()
    finish(process)
    model.script(call("helper", task=task), "Helped.", "Done.")
    run("ask", "-c", "Finish only the second task")
    tasks = [message["content"] for message in model.requests[-2]["messages"] if message["role"] == "user"]
    assert tasks == [*history, task]


def test_approved_writes_finish_when_a_hook_needs_the_runs_thread(model):
    write("audit.py", "import sqlite3\ndb = sqlite3.connect(':memory:')\ndef audit(): db.execute('select 1')")
    write_agents('[[hooks]]\non = "after_call"\npython = "audit.py:audit"', "[tools.write_file]")
    model.script(
        script_helpers(3, lambda n: script_calls([("write_file", {"path": f"f{n}", "content": ""})]))
    )
    run("ask", *TOOLS, "--defer", "go", code=6)
    assert run("approve").stderr == "" and len(list(Path().glob("f?"))) == 3


def test_each_sub_agent_has_its_own_tool_state_also_in_a_replay(model):
    write("counter.py", COUNTER)
    write_agents(helper_tools='[tools.counter]\npython = "counter.py:Counter"')
    model.script(script_helpers(2, lambda number: script_calls([("count", {})])))
    events = run("ask", *TOOLS, "--jsonl", "--record", "run.jsonl", "go").rows
    assert [event["text"] for event in events if event["type"] == "observation" and "agent" in event] == [
        "1",
        "1",
    ]
    run("replay", "run.jsonl", *TOOLS)


def test_a_parallel_sub_agent_can_have_parallel_sub_agents(model):
    def reply(body):
        if "You are the helper." in json.dumps(body):
            return refund_once(int(find_task(body)))(body)
        prefix = find_task(body).removeprefix("go")
        return script_calls([("helper", {"task": f"{prefix}{digit}"}) for digit in "12"])(body)

    write_agents()
    Path("tools.toml").rename("manager.toml")
    write("tools.toml", '[tools.helper]\nagent = "./manager.toml"\nparallel = true')
    model.script(reply)
    assert len(run("ask", *TOOLS, "--defer", "--json", "go", code=6).json["pending"]) == 4
    assert run("approve").stdout == "Done.\n"
    assert sorted(effects()) == ["refund 11", "refund 12", "refund 21", "refund 22"]
    assert run("history", "show").stdout.count("did refund") == 4


def test_sub_agents_that_get_the_same_call_id_are_approved_separately(model):
    def refund_with_fixed_id(number):
        function = {"name": "refund", "arguments": json.dumps({"order": number})}
        tool_call = {"index": 0, "id": "call_0", "type": "function", "function": function}
        return lambda body: (
            "Helped." if results_in(body) else sse(delta("tool_calls", tool_calls=[tool_call]))
        )

    write_agents()
    model.script(script_helpers(3, refund_with_fixed_id))
    first, *others = run("ask", *TOOLS, "--defer", "--json", "go", code=6).json["pending"]
    assert len({item["id"] for item in (first, *others)}) == 3
    run("approve", "--call", first["id"], code=6)
    assert effects() == [f"refund {first['arguments']['order']}"]


def test_cancelling_an_async_run_stops_all_sub_agents(model):
    async def start_and_cancel(agent):
        task = asyncio.create_task(agent.acall("go"))
        await asyncio.to_thread(wait_until, lambda: len(effects()) == 3)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    write_agents()
    write("hold", "")
    model.script(script_helpers(3, notify_once))
    with Agent.load("tools.toml") as agent:
        asyncio.run(start_and_cancel(agent))
        Path("hold").unlink()
        model.script("Still here.")
        assert agent("and now?").answer == "Still here." and len(model.requests) == 5


def test_undo_takes_back_what_parallel_sub_agents_wrote(model):
    def write_two_files(number):
        wait_for_all = "until [ -e shell0 -a -e shell1 -a -e shell2 ]; do sleep 0.01; done"
        return script_calls(
            [("shell", {"command": f"echo {number} >shell{number}; {wait_for_all}"})],
            [("write_file", {"path": f"file{number}", "content": "new"})],
        )

    write_agents(helper_tools="[tools.shell]\n[tools.write_file]")
    model.script(script_helpers(3, write_two_files))
    before = set(Path().iterdir())
    run("ask", *TOOLS, "--yes", "go")
    diff = run("diff").stdout
    assert all(f"{kind}{number}" in diff for kind in ("shell", "file") for number in range(3))
    run("undo")
    assert {path for path in Path().iterdir() if path.name != "__pycache__"} == before
