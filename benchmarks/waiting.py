"""Measures the latency that reactcli and its peers add to a streaming model that takes 300 ms per reply.

python benchmarks/waiting.py [--rounds N] [--no-peers]
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import pexpect
from loopback import Loopback
from rivals import ASK, PLAIN, Command, set_up_peers
from timing import FLAGS, REACTCLI, TERMINAL, medians, report, timed, workbench

SLOW_ANSWER = "delay=300 words=100 pace=10"
WAIT_TOOL = '[tools.wait]\npython = "add.py:wait"\n'
HELPER_TOOL = '[tools.helper]\nagent = "./tools.toml"\n'


def time_first_word(command: Command) -> Callable[[], float]:
    def run() -> float:
        started = time.perf_counter()
        child = pexpect.spawn(
            str(command[0]), [*map(str, command[1:]), SLOW_ANSWER], env=os.environ | TERMINAL
        )
        while child.expect(["Finished", r"\x1b\[6n", r"\x1b\[c"]):  # a terminal would answer these
            child.send("\x1b[1;1R" if child.after.endswith(b"n") else "\x1b[?1;2c")
        seconds = time.perf_counter() - started
        child.close(force=True)
        return seconds

    return run


def time_first_word_in_chat() -> float:
    """Return the time from Enter to the first word, after the question has taken two seconds to type."""
    child = pexpect.spawn(REACTCLI, ["chat", *FLAGS], env=os.environ | TERMINAL)
    child.delaybeforesend = None
    child.expect(">")
    child.send(SLOW_ANSWER)
    time.sleep(2)
    started = time.perf_counter()
    child.send("\r")
    child.expect("Finished")
    seconds = time.perf_counter() - started
    child.close(force=True)
    return seconds


def time_five_tools(model: Loopback, command: Command) -> Callable[[], float]:
    """Return a function that times the gap from a reply with five calls to the next request."""

    def run() -> float:
        timed(*command, "delay=300 waits=5")()
        return model.arrivals[-1] - model.arrivals[-2] - 0.3

    return run


def time_five_sub_agents(model: Loopback, parallel: bool) -> Callable[[], float]:
    """Return a function that times the gap between the parent agent's two requests."""

    def run() -> float:
        Path("parent.toml").write_text(f"{HELPER_TOOL}parallel = {json.dumps(parallel)}\n")
        model.arrivals.clear()
        timed(*ASK, "-t", "parent.toml", "helpers=5")()
        return model.arrivals[-1] - model.arrivals[0]

    return run


def serialize_in_cache_order(body: bytes) -> str:
    """Return the request's parts in the order in which a provider caches them, whatever its key order."""
    request = json.loads(body)
    parts = [request.get("tools"), request.get("system"), *request["messages"]]
    return "".join(json.dumps(part) for part in parts)


def common_prefix_length(first: str, second: str) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))


def measure_repeated_prefix(model: Loopback, command: Command) -> str:
    model.bodies.clear()
    timed(*command, "calls=30")()
    requests = list(map(serialize_in_cache_order, model.bodies))
    shares = [common_prefix_length(before, after) / len(after) for before, after in pairwise(requests)]
    full_matches = sum(after.startswith(before) for before, after in pairwise(requests))
    mean = statistics.mean(shares)
    return f"{mean:.1%} on average; {full_matches} of {len(shares)} begin with all of the one before"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    with workbench() as model:
        tools = Path("tools.toml").read_text() + WAIT_TOOL
        Path("tools.toml").write_text(tools)
        Path("parallel.toml").write_text(f"{tools}parallel = true\n")
        commands = {"plain loop": PLAIN, "reactcli": ASK}
        if not args.no_peers:
            commands |= set_up_peers(model.url)
        runs = {name: time_first_word(command) for name, command in commands.items()}
        report(
            "The first word on screen",
            medians(runs | {"reactcli chat": time_first_word_in_chat}, args.rounds),
        )
        both = commands | {"reactcli, parallel": [*ASK, "-t", "parallel.toml"]}
        runs = {name: time_five_tools(model, command) for name, command in both.items()}
        report("Five tools of 1 s in one reply", medians(runs, 1))
        runs = {"in order": time_five_sub_agents(model, False), "parallel": time_five_sub_agents(model, True)}
        report("Five sub-agents of 2 s in one reply", medians(runs, 1))
        print("\nThe share of a request that repeats the one before, over 30 steps")
        others = {"reactcli on Claude": [*ASK, "-m", "anthropic:test"]}
        for name, command in (commands | others).items():
            print(f"  {name:<22}{measure_repeated_prefix(model, command)}", flush=True)


if __name__ == "__main__":
    main()
