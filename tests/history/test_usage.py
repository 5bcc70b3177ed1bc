"""`reactcli usage` and its ledger."""

import os
import random
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path

import genai_prices
import psutil
import pytest

from reactcli import Agent
from reactcli.core.messages import Usage
from reactcli.core.prices import Charge
from reactcli.history import ledger
from tests.support.batches import write_rows
from tests.support.command import run, write
from tests.support.model import CHAT, call

DAY = 86_400
PRICED = Charge("work:model", Usage(1000, 100, 400, 50), 0.25)


def add_entry(charge, timestamp, agent="support"):
    path = ledger.get_directory() / f"{date.fromtimestamp(timestamp)}.test.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(ledger.encode_entry(agent, charge, int(timestamp)))
    return path


def count_requests_by(key, *flags):
    return {
        group[key]: group["requests"] for group in run("usage", "--json", "--by", key, *flags).json["groups"]
    }


def test_every_kind_of_run_counts_once_and_leaves_no_text(model, agent):
    write("agents/clerk.toml", "[tools.calculate]")
    write(
        "support.toml", f'models."{CHAT}".price = {{ input = 1000, output = 0 }}\ntools.clerk.agent = "clerk"'
    )
    write_rows({"question": "private words", "expect": "private"})
    model.script(call("clerk", task="private task"), "private answer")
    support = ("-a", "support.toml")
    saved = run("ask", *support, "--json", "--record", "run.jsonl", "private words").json
    run("ask", *support, "--no-save", "private words")
    run("batch", "q.jsonl", *support)
    run("eval", "q.jsonl", *support)
    run("replay", "run.jsonl", *support)
    run("history", "fork")
    run("history", "delete", saved["conversation"])
    agent(agent="support.toml")("private words")
    run("chat", *support, stdin="private words\n/compact\n")
    total = run("usage", "--json").json
    assert total["requests"] == len(model.requests) == 9
    assert (total["input_tokens"], total["output_tokens"], total["cost"]) == (900, 90, 0.9)
    assert count_requests_by("agent") == {"clerk": 1, "support": 8} and count_requests_by("model") == {
        CHAT: 9
    }
    files = list(ledger.get_directory().iterdir())  # one for each day, and the test may run at midnight
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert not any("private" in file.read_text() for file in files)


def test_since_takes_a_duration_or_a_date():
    now = time.time()
    for age in (60, 2 * 3600, 3 * DAY, 30 * DAY):
        add_entry(PRICED, now - age)
    counts = {
        since: run("usage", "--json", "--since", since).json["requests"] for since in ("5m", "3h", "1w")
    }
    assert counts == {"5m": 1, "3h": 2, "1w": 3}
    first_day = str(date.fromtimestamp(now - 3 * DAY))
    assert min(count_requests_by("day", "--since", first_day)) == first_day
    assert "--since takes a duration" in run("usage", "--since", "7", code=2).stderr
    assert "No requests in that time" in run("usage", "--since", "1s").stderr


def test_an_unknown_price_is_never_zero():
    add_entry(PRICED, time.time())
    add_entry(Charge("openai:unheard-of", Usage(10, 1)), time.time(), agent="[red]\x1b[2J")
    total = run("usage", "--json").json
    assert (total["cost"], total["known_cost"], total["unpriced_requests"]) == (None, 0.25, 1)
    shown = run("usage", "--by", "agent").stdout
    assert "over $0.2500" in shown and "unknown" in shown and "[red]" in shown and "\x1b" not in shown


@pytest.mark.parametrize("model_name", ["anthropic:claude-sonnet-4-5", "deepseek:deepseek-chat", "openai:o3"])
def test_the_total_is_the_sum_of_each_requests_listed_price_at_its_time(model_name):
    """These models have a price tier, off-peak hours, and a price that changed in June 2025."""
    rng = random.Random(1)
    vendor, name = model_name.split(":")
    expected = 0
    for _ in range(200):
        tokens = rng.choice([rng.randint(10, 5000), 200_000, 200_001, rng.randint(200_000, 400_000)])
        usage = Usage(tokens, rng.randint(1, 900), rng.randint(0, tokens // 2), rng.randint(0, tokens // 2))
        moment = datetime(2025, 6, rng.choice([1, 20]), rng.randrange(24), rng.randrange(60), tzinfo=UTC)
        add_entry(Charge(model_name, usage), moment.timestamp())
        counts = genai_prices.Usage(**vars(usage))
        price = genai_prices.calc_price(counts, name, provider_id=vendor, genai_request_timestamp=moment)
        expected += float(price.total_price)
    for key in ("day", "model"):
        assert run("usage", "--json", "--by", key).json["cost"] == pytest.approx(expected, abs=1e-8)


def test_concurrent_processes_lose_no_entry():
    program = """
from reactcli.core.messages import Usage
from reactcli.core.prices import Charge
from reactcli.history import ledger
for _ in range(500):
    ledger.append("support", Charge("local", Usage(3, 1)), print)
"""
    processes = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    done = run("usage", "--json")
    assert (done.json["requests"], done.json["input_tokens"], done.stderr) == (2000, 6000, "")


def test_a_closed_agent_leaves_the_ledger_closed(model):
    """An open file would also make the command exit the slow way."""
    with Agent() as agent:
        agent("Hi")
    (path,) = ledger.get_directory().iterdir()
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_an_unwritable_ledger_warns_once_and_fails_no_run(model):
    write(Path(os.environ["REACTCLI_HOME"], "usage"), "a file in the way")
    write("q.txt", "one\ntwo\nthree")
    done = run("batch", "q.txt")
    assert len(done.rows) == 3 and done.stderr.count("not added to `reactcli usage`") == 1


@pytest.mark.parametrize(
    "damage",
    [
        b'["support","work:mo',
        b'["support","work:model","",17',
        b"\0\0\0\xff\n",
        b'["support","work:model","",1,2]\n',
        b'["support","work:model","",1,null,3,4,5,6]\n',
        b'["support","work:model","",1,"2",3,4,5,6]\n',
    ],
)
def test_a_damaged_entry_costs_no_other(damage):
    path = add_entry(PRICED, time.time())
    path.write_bytes(path.read_bytes() + damage + path.read_bytes())
    done = run("usage", "--json")
    assert (done.json["requests"], done.json["cost"]) == (2, 0.5) and "damaged entries" in done.stderr


def test_a_ledger_that_an_editor_has_saved_reads_the_same():
    path = add_entry(PRICED, time.time())
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b",", b", ") * 2)
    done = run("usage", "--json")
    assert (done.json["requests"], done.stderr) == (2, "")
