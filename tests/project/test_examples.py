"""Runs the examples as their README describes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from reactcli import Agent
from tests.support.batches import script_by_turn
from tests.support.command import HANG_TIMEOUT, ROOT, run, saved_files, shell, write
from tests.support.manual import find_code_blocks, last_result, run_code_block
from tests.support.model import call, results_in, system_in, user_messages
from tests.support.server import Response


def run_example(name, after=None):
    if not os.path.exists("tools.toml"):
        shutil.copytree(ROOT / "examples" / name, ".", dirs_exist_ok=True)
    return run_code_block("examples/README.md", after or f"## {name}")


def test_dogs(model):
    weigh = "Action: average_dog_weight: "
    model.script(
        f"{weigh}Border Collie", f"{weigh}scottish terrier", "Action: calculate: 37 + 20", "Answer: 57 lbs"
    )
    assert run_example("dogs") == "57 lbs\n"
    assert all(text in model.last for text in ("weighs 37 lbs", "weighs 20 lbs", "Observation: 57"))


def test_the_embedded_models_recording_replays():
    assert run_example("dogs", after="with no model").startswith("ok recording.jsonl: 3 observations")


def test_shop(model, load):
    def price(item):
        return call("check_item_price", item=item)

    def convert(amount):
        return call("convert_usd_to_eur", amount=amount)

    model.script(
        price("Laptop"),
        convert(500),
        last_result,
        price("BAG"),
        convert(56),
        last_result,
        price("book"),
        last_result,
    )
    assert "3/3" in run_example("shop")
    assert load(Path("tools.toml").read_text())("check_item_price", item="yak").text == "Unknown item: yak"


def test_research(model, serve):
    wikipedia = serve(
        lambda _: Response({"query": {"pages": [{"title": "Tower", "extract": "Built in 1889."}]}})
    )
    shutil.copytree(ROOT / "examples/research", ".", dirs_exist_ok=True)
    table = "[tools.search_wikipedia]"
    write(
        "tools.toml", Path("tools.toml").read_text().replace(table, f'{table}\nbase_url = "{wikipedia.url}"')
    )
    model.script(
        call("search_wikipedia", topic="Tower"), call("calculate", expression="2026 - 1889"), last_result
    )
    assert run_example("research") == "137\n" and "Built in 1889" in model.last and "researcher" in model.last


def test_files_from_the_command_line_and_from_python(model, wire):
    read = call("ReadFile", name="notes.txt")
    time = call("GetCurrentTime")
    model.script(*[time, time, read, call("FileHandler"), call("ListFiles"), read, last_result] * 2)
    assert run_example("files").count("under the blue flowerpot") == 2
    for request in (model.requests[6], model.requests[13]):
        assert "times asked: 2" in results_in(request)[1] and "not allowed now" in results_in(request)[2]


def test_team_by_name_from_a_subdirectory_and_from_python(model, wire, monkeypatch):
    replies = [
        *(call("warehouse", task="A lamp's price and weight?"), call("look_up", item="lamp"), last_result),
        *(call("shipping", task="4 kg to Norway?"), call("postage", country="Norway", kg=4), last_result),
        *(call("calculate", expression="2 * 45 + 24"), last_result),
    ]
    model.script(*replies * 3)
    shell("git init -q .")
    assert run_example("team").endswith("\n114\n")
    monkeypatch.chdir("data")
    printed = run("ask", "--json", "-a", "quote", "Two lamps?").json
    with Agent.load("quote") as agent:
        returned = agent("Two lamps?").to_dict()
    varying = {"seconds": None, "conversation": None}
    assert printed | varying == returned | varying
    seen = [step["calls"][0]["observation"] for step in returned["steps"][:3]]
    assert seen == ["45 usd and 2 kg each; 3 left", "24 usd", "114"]


def test_sales(model, load):
    code = """
import csv
region_of = {row["id"]: row["region"] for row in query("SELECT * FROM stores")}
cents = {}
for sale in csv.DictReader(read_attachment("sales.csv").splitlines()):
    region = region_of[int(sale["store"])]
    cents[region] = cents.get(region, 0) + int(sale["quantity"]) * int(sale["cents_each"])
for region in sorted(cents):
    print(f"{region} {cents[region] / 100:,.2f}")
"""
    model.script(call("run_code", code=code), last_result)
    totals = run_example("sales").splitlines()
    assert len(totals) == 4 and all(total in (ROOT / "examples/README.md").read_text() for total in totals)
    call_tool = load(Path("tools.toml").read_text())
    assert (
        not call_tool("query", sql="DELETE FROM stores").ok
        and not call_tool("query", sql="VACUUM INTO 'copy'").ok
    )


@pytest.fixture
def refunds(model):
    shutil.copytree(ROOT / "examples/refunds", ".", dirs_exist_ok=True)
    model.script(call("complaints"), call("refund", order=1042, usd=19.5), last_result)
    return Path("refunds.log")


def test_refunds(refunds):
    assert (
        run_example("refunds") == "Refunded 19.5 usd for order 1042.\n"
        and refunds.read_text() == "1042 19.5\n"
    )


def test_recipe_nightly_job(refunds, model, wire, monkeypatch):
    # The job's key holds the date, which must not change if the test runs at midnight.
    date = write("../bin/date", "#!/bin/sh\necho 2031-01-01")
    date.chmod(0o755)
    monkeypatch.setenv("PATH", str(date.parent.resolve()), prepend=os.pathsep)
    for _ in range(2):
        assert run_code_block("docs/scripting.md", "A nightly job") == "" and not refunds.exists()
    shown = run_code_block("docs/scripting.md", "In the morning")
    assert '{"order": 1042, "usd": 19.5}' in shown and "Refunded 19.5" in shown
    assert run_code_block("docs/scripting.md", "A nightly job") == "Refunded 19.5 usd for order 1042.\n"
    assert refunds.read_text() == "1042 19.5\n" and len(model.requests) == 3


def test_support_from_a_conversation_to_a_test(model):
    def support(body):
        last = body["messages"][-1]["content"]
        if "unavailable" in last and "once more" in system_in(body):
            last = user_messages(model)[-1]
        if "cost?" in last:
            return call("order", id=7)
        return call("refund", id=7) if "Please" in last else last

    shutil.copytree(ROOT / "examples/support", ".", dirs_exist_ok=True)
    model.script(support)
    script = "".join(find_code_blocks("docs/testing.md")).replace(" -m local", "")
    shown = shell(f"set -e\n{script}", env=os.environ | {"COLUMNS": "100"}).stdout
    assert re.search(r"-s default +refund +0/1", shown) and re.search(r"-s persistent +refund +1/1", shown)
    assert Path("refunds.log").read_text() == "7\n"
    exported, by_hand = map(json.loads, find_code_blocks("docs/testing.md", "json"))
    assert json.loads(Path("cases.jsonl").read_text()) | {"id": ""} == exported | {"id": ""}
    write("cases.jsonl", json.dumps(by_hand))
    model.script(call("order", id=7), "Hello.", call("refund", id=7), "It is refunded.")
    run("eval", "cases.jsonl", "-t", "tools.toml")


def test_support_unit_test():
    shutil.copytree(ROOT / "examples/support", ".", dirs_exist_ok=True)
    names = {}
    exec(find_code_blocks("docs/testing.md", "python")[0], names)
    names["test_a_refund_waits_for_approval"]()
    assert not Path("refunds.log").exists()


@pytest.fixture
def replicas(model, cleanup):
    """Start the support service twice on one database, and return the two URLs."""
    shutil.copytree(ROOT / "examples/support", ".", dirs_exist_ok=True)
    urls = []
    for _ in range(2):
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        command = [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(listener.fileno())]
        process = cleanup.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        cleanup.callback(process.kill)
        urls.append(f"http://127.0.0.1:{listener.getsockname()[1]}/conversations")
    return urls


def test_support_service_runs_an_approval_once_across_replicas(model, replicas):
    def post(url, **body):
        return httpx2.post(url, json=body, timeout=HANG_TIMEOUT)

    model.script(script_by_turn([call("refund", id=7), last_result], ["You are welcome."]))
    for count, conversation in enumerate("abc", 1):
        streamed = post(f"{replicas[0]}/{conversation}/messages", text="Refund order 7").text
        events = [json.loads(line.removeprefix("data: ")) for line in streamed.split("\n\n") if line]
        assert (events[0]["type"], events[-1]["status"]) == ("question", "waiting")
        assert post(f"{replicas[1]}/{conversation}/messages", text="Well?").status_code == 409
        urls = [f"{replica}/{conversation}/calls/{events[-1]['pending'][0]['id']}" for replica in replicas]
        with ThreadPoolExecutor(4) as pool:
            responses = list(pool.map(lambda url: post(url, approved=True), urls * 2))
        assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]
        assert post(urls[1], approved=True).status_code == 409
        assert Path("refunds.log").read_text() == "7\n" * count
    assert "You are welcome." in post(f"{replicas[1]}/a/messages", text="Thanks").text
    assert not saved_files()
