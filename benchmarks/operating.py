"""Measures a scripted run, `usage` over a million requests, and what the ledger adds to a batch.

python benchmarks/operating.py
"""

import random
import statistics
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

from timing import FLAGS, REACTCLI, medians, report, timed, workbench

from reactcli import Agent
from reactcli.core.messages import Usage
from reactcli.core.prices import Charge
from reactcli.history import ledger
from reactcli.testing import ScriptedModel, call

ROUNDS = 7
REQUESTS = 1_000_000
DAYS = 365
BATCH_ROWS = 500
AGENTS = ["support", "code", "triage"]
# The first two are priced from the list, and the first has a higher price for long requests.
MODELS = {"anthropic:claude-sonnet-4-5": None, "openai:gpt-5-mini": None, "openrouter:some/model": 0.0123}
# Runs the command, and prints the share of its CPU time that went to the ledger so far.
TIMED_LEDGER = """
import sys, time
from reactcli.__main__ import main
from reactcli.history import ledger

append, close, seconds = ledger.append, ledger.close, []

def timed_append(*arguments):
    started = time.thread_time()
    append(*arguments)
    seconds.append(time.thread_time() - started)

def report_and_close():
    print(sum(seconds) / time.process_time(), file=sys.stderr)
    close()

ledger.append, ledger.close = timed_append, report_and_close
main()
"""


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def measure_scripted_run() -> None:
    times = []
    for _ in range(201):
        started = time.perf_counter()
        with Agent(ScriptedModel([call("add", a=1, b=2), "3"]), [add]) as agent:
            assert agent("What is 1 + 2?").steps[0].calls[0].observation == "3"
        times.append((time.perf_counter() - started) * 1000)
    first, *later = times
    print(f"A scripted run, with its Agent: {statistics.median(later):.1f} ms; the first {first:.0f} ms")


def write_ledger() -> None:
    rng = random.Random(1)
    ledger.get_directory().mkdir(parents=True)
    start = int(time.time()) - DAYS * 86_400
    lines_by_day: dict[date, list[bytes]] = {}
    for number in range(REQUESTS):
        timestamp = start + number * DAYS * 86_400 // REQUESTS
        model = rng.choice(list(MODELS))
        input_tokens = 250_000 if rng.random() < 0.01 else rng.randint(1000, 100_000)
        usage = Usage(input_tokens, rng.randint(10, 2000), input_tokens // 2, input_tokens // 10)
        line = ledger.encode_entry(rng.choice(AGENTS), Charge(model, usage, MODELS[model]), timestamp)
        lines_by_day.setdefault(date.fromtimestamp(timestamp), []).append(line)
    for day, lines in lines_by_day.items():
        (ledger.get_directory() / f"{day}.benchmark.jsonl").write_bytes(b"".join(lines))


def measure_usage() -> None:
    write_ledger()
    runs = {
        f"--by {key}": timed(REACTCLI, "usage", "--by", key, expect=f"{REQUESTS:,}")
        for key in ("day", "agent", "model")
    }
    report(f"usage over {REQUESTS:,} requests", medians(runs, ROUNDS))


def measure_batch() -> None:
    """The model answers at once, which is the worst case for the ledger."""
    Path("questions.txt").write_text("".join(f"{number} calls=1\n" for number in range(BATCH_ROWS)))
    command = [REACTCLI, "batch", "questions.txt", "-q", "-j", "8", *FLAGS]
    runs = {
        "without the ledger": timed("env", "REACTCLI_NO_LEDGER=1", *command),
        "with it": timed("env", "REACTCLI_NO_LEDGER=0", *command),
        "without, for the noise": timed("env", "REACTCLI_NO_LEDGER=1", *command),
    }
    report(f"A batch of {BATCH_ROWS:,} rows", medians(runs, ROUNDS * 3))
    measured = [sys.executable, "-c", TIMED_LEDGER, *command[1:]]
    shares = [float(subprocess.run(measured, capture_output=True).stderr.split()[-1]) for _ in range(ROUNDS)]
    print(f"  The ledger's share of the CPU time: {statistics.median(shares):.1%}")


if __name__ == "__main__":
    with workbench():
        measure_scripted_run()
        measure_usage()
        measure_batch()
