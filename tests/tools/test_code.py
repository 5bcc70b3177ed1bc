"""`run_code`: Python in which the other tools are functions."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from reactcli import action
from reactcli.tools.code.interpreter import _run_step
from tests.support.code_shop import TOOLS, last_result, shipped
from tests.support.command import HANG_TIMEOUT, finish, is_gone, run, start, wait_until, write
from tests.support.mcp_helpers import server_table
from tests.support.model import call, results_in


def test_two_hundred_lookups_take_two_requests(model, wire, shop):
    shop("print('Sum:')\nsum(price(n) for n in range(200))")
    events = run("ask", "--jsonl", "go").rows
    assert len(model.requests) == 2 and results_in(model.requests[-1]) == ["Sum:\n39800"]
    nested = [event for event in events if event.get("agent") == "run_code"]
    assert [event["type"] for event in nested] == ["call", "observation"] * 200
    assert (nested[-2]["arguments"], nested[-1]["text"]) == ({"item": 199}, "398")
    assert len(events[-1]["steps"]) == 2 and events[-1]["usage"]["input_tokens"] == 200
    assert "run_code · Action: price" in run("history", "show", events[-1]["conversation"]).stdout


@dataclass
class Order:
    id: int
    tags: list[str]


def test_tools_are_typed_functions_that_return_values(model, agent):
    def order(number: int, express: bool = False) -> Order:
        return Order(number, ["a"])

    def nothing() -> None: ...

    def filter(text: str):
        return text

    def long() -> list[str]:
        return ["line"] * 9000

    write("long.txt", "row\n" * 9000)
    code = """(order(7)['tags'], nothing(), filter_tool(''), filter_tool('1'), calculate('1 / 4'),
        list_files(), len(long()), len(read_file('long.txt')))"""
    model.script(call("run_code", code=code), "Done.")
    agent(order, nothing, filter, long, "calculate", "list_files", "read_file", "run_code")("go")
    assert last_result(model) == "(['a'], None, '', '1', 0.25, ['long.txt'], 9000, 36000)"
    for signature in (
        "order(number: int, express: bool = ...) -> {'id': int, 'tags': list[str]}",
        "nothing() -> None",
        "filter_tool(text: str) -> Any",
        "calculate(expression: str) -> float",
    ):
        assert f"def {signature}" in model.last


def test_an_mcp_tool_returns_its_structured_content(load):
    use = load(f"[tools.run_code]\n{server_table('my-shop', 'full_server')}")
    assert use("run_code", code="my_shop_stock('fig')['left'], len(my_shop_large())").text == "(12, 600011)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("open('secret.txt').read()", "PermissionError"),
        ("from pathlib import Path\nPath('made').write_text('x')", "PermissionError"),
        ("import socket", "No module named 'socket'"),
        ("import subprocess", "No module named 'subprocess'"),
        ("import os\nos.system('touch made')", "system"),
        ("import os\nos.environ['PATH']", "not supported"),
        ("print('so far')\nwhile True: pass", "so far\nStopped at the time limit of 1 s."),
        ("try:\n  while True: pass\nexcept BaseException:\n  while True: pass", "time limit"),
        ("while True: print('x' * 1000)", "time limit"),
        ("x = []\nwhile True: x.append('a' * 1000000)", "Stopped at the memory limit of 20 MB."),
        ("'a' * 10**12", "memory limit"),
        ("import time\ntime.sleep(99)", "may sleep for 1 s"),
        ("def f(): f()\nf()", "RecursionError"),
        ("x = []\nfor _ in range(5000): x = [x]\nx", "too deeply nested"),
        ("while True:\n  try: calculate('1')\n  except BaseException: pass", "limit of 5 calls"),
        ("1 +", "SyntaxError"),
        ("calculat('1')", "name 'calculat' is not defined"),
        ("run_code('1')", "name 'run_code' is not defined"),
        ("calculate('1', 2)", "too many arguments for calculate(expression: str)"),
        ("calculate(float('nan'))", "not JSON"),
        ("calculate(text='1')", "Bad arguments for calculate"),
        ("calculate('1/0')", "RuntimeError: Cannot divide by zero."),
    ],
)
def test_what_code_cannot_do_becomes_an_observation(load, code, expected):
    write("secret.txt", "hidden")
    timeout = 1 if "time limit" in expected or "sleep" in code else HANG_TIMEOUT
    use = load(f"[tools.run_code]\ntimeout = {timeout}\nmax_memory = 20\nmax_calls = 5\n[tools.calculate]")
    result = use("run_code", code=code)
    assert not result.ok and expected in result.text and len(result.text) <= 20_000
    assert not Path("made").exists() and use("run_code", code="calculate('6 * 7')").text == "42"


def test_a_denied_tool_is_denied_inside_code(model, shop):
    shop("for f in (ship, refund):\n  try: f(1)\n  except PermissionError as error: print(error)")
    done = run("ask", "--json", "--deny", "ship", "go", code=7)
    assert done.json["denied"] == ["ship", "refund"] and not shipped()
    assert "rule ship denies" in last_result(model) and "nobody could be asked" in last_result(model)


def test_a_failure_lists_the_calls_that_were_made(model, shop):
    shop("ship(1)\n1 / 0")
    run("ask", "go")
    assert 'ZeroDivisionError: division by zero\nIt called ship {"order": 1}: shipped 1' in last_result(model)


def test_a_call_from_code_asks_for_approval_at_the_terminal(model, shop, chat):
    shop("refund(1) + refund(2)")
    screen = chat()
    screen.enter("go")
    for times, answer in enumerate("yn", 1):
        screen.expect("[y]es")
        screen.expect("run_code · Action: refund", times)
        screen.expect("[y]es")
        screen.send(f"{answer}\r")
        screen.expect(f"Run refund? {answer}")
    screen.expect("Done.")
    assert shipped() == ["-1"] and "PermissionError" in last_result(model)


def test_the_flow_is_enforced_inside_code(model, shop):
    write(
        "tools.toml", TOOLS + '[flow]\nstart = ["run_code", "price"]\nafter.price = ["ship"]\nafter.ship = []'
    )
    code = "try: ship(1)\nexcept RuntimeError as error: print(error)\nprice(1)"
    model.script(call("run_code", code=code), call("price", item=1), call("ship", order=2), "Done.")
    run("ask", "-t", "tools.toml", "--record", "run.jsonl", "go")
    inside, outside, _ = results_in(model.requests[-1])
    assert (
        "ship is not allowed now" in inside and "price is not allowed now" in outside and shipped() == ["2"]
    )
    run("replay", "-t", "tools.toml", "run.jsonl")


@pytest.mark.parametrize("how", ["ctrl-c", "timeout"])
@pytest.mark.untraceable
def test_an_infinite_loop_is_killed_when_the_run_ends(model, shop, how):
    write("tools.toml", TOOLS.replace("[tools.price]", "timeout = 600\n[tools.price]"))
    shop("ship(1)\nwhile True: pass")
    flags = ["--timeout", "4"] if how == "timeout" else []
    process = start("ask", "-t", "tools.toml", *flags, "go")
    wait_until(shipped)
    workers = psutil.Process(process.pid).children()
    if how == "ctrl-c":
        process.send_signal(signal.SIGINT)
    assert finish(process).returncode == (130 if how == "ctrl-c" else 4)
    assert workers and all(is_gone(worker.pid) for worker in workers)


def test_a_ctrl_c_that_does_not_wake_the_main_thread_still_kills_the_code():
    killed = threading.Event()
    was_killed = []

    def step():
        time.sleep(0.2)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        was_killed.append(killed.wait(10))

    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as executor:
        _run_step(executor, step, killed.set)
    assert was_killed == [True]


def test_an_api_key_in_a_return_value_is_masked(model, agent, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "tvly-0123456789abcdef")

    def settings() -> dict:
        return {"key": "tvly-0123456789abcdef"}

    model.script(call("run_code", code="' '.join(settings()['key'])"), "Done.")
    agent(settings, "run_code")("go")
    assert last_result(model) == " ".join("[key hidden]")


def test_run_code_works_without_a_model(shop):
    assert run("tools", "call", "run_code", "code=price(21)").stdout == "42\n"
    assert "def price(item: int) -> int" in json.dumps(run("tools", "list", "--json").json)


def test_a_file_that_is_written_back_keeps_its_api_key(model, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "tvly-0123456789abcdef")
    settings = write("app.cfg", "key=tvly-0123456789abcdef")
    model.script(call("run_code", code="write_file('app.cfg', read_file('app.cfg') + '!')"), "Done.")
    run(
        "ask",
        "-y",
        "-t",
        write("tools.toml", "[tools.run_code]\n[tools.read_file]\n[tools.write_file]"),
        "go",
    )
    assert "holds a key" in last_result(model) and settings.read_text() == "key=tvly-0123456789abcdef"


def test_a_stop_tool_cannot_be_called_from_code(model, agent):
    end = action(name="finish", stop=True)(lambda: "The end.")
    model.script(call("run_code", code="finish()"), "Done.")
    agent("run_code", end)("go")
    assert "NameError" in last_result(model)


def test_a_server_that_sends_only_text_despite_its_schema(load):
    write(
        "listed.json", json.dumps([{"name": "echo", "inputSchema": {}, "outputSchema": {"type": "object"}}])
    )
    assert (
        load("[tools.run_code]\n" + server_table("raw", "raw_server"))(
            "run_code", code="len(raw_echo())"
        ).text
        == "2"
    )
