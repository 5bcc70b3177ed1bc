"""Measures the overhead of reactcli and its peers over a plain tool loop, using an instant model.

python benchmarks/overhead.py [--rounds N] [--no-peers | --only NAME ...] [--baseline ANOTHER_REACTCLI]

With --only, it runs just the 3 and 60 tool calls, for those contenders and the plain loop.
After installing the peers, it restarts under bubblewrap with no network but loopback. Without bubblewrap,
it skips pi and Codex.
"""

import argparse
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise

import pexpect
from coding_agents import CODING_AGENTS
from isolation import can_isolate, is_isolated, restart_isolated
from loopback import Loopback
from rivals import ASK, PEERS, PLAIN, Command
from timing import (
    FLAGS,
    HERE,
    REACTCLI,
    TERMINAL,
    Times,
    children_cpu_time,
    interleave,
    medians,
    report,
    report_wall_and_cpu,
    timed,
    workbench,
)

ALL_PEERS = PEERS | CODING_AGENTS
BARE_PROMPT = "import gc; gc.disable(); import typer, prompt_toolkit; prompt_toolkit.prompt('> ')"


def time_tool_calls(model: Loopback, command: Command, calls: int) -> Callable[[], Times]:
    """Return a function that times a run, and checks that the model got the right result of every call."""

    def run() -> Times:
        model.bodies.clear()
        before = children_cpu_time()
        wall = timed(*command, f"calls={calls}")()
        cpu = children_cpu_time() - before
        sums = [int(digits) for digits in re.findall(rb"sum=(\d+)", model.bodies[-1])]
        if sums != list(range(1, calls + 1)) or len(model.bodies) != calls + 1:
            sys.exit(
                f"{command} made {len(model.bodies)} requests for {calls} calls, with the results {sums}"
            )
        return Times(wall, cpu)

    return run


def time_to_prompt(program: str, *arguments: str) -> Callable[[], float]:
    def run() -> float:
        started = time.perf_counter()
        child = pexpect.spawn(program, list(arguments), env=os.environ | TERMINAL)
        child.expect(">")
        seconds = time.perf_counter() - started
        child.close(force=True)
        return seconds

    return run


def time_late_steps(model: Loopback, command: Command) -> Callable[[], float]:
    """Return a function that measures the median time between requests over steps 900 to 1,000."""

    def run() -> float:
        timed(*command, "calls=1000")()
        return statistics.median(after - before for before, after in pairwise(model.arrivals[-101:]))

    return run


def time_streaming_cpu(words: int) -> Callable[[], float]:
    def run() -> float:
        before = children_cpu_time()
        child = pexpect.spawn(REACTCLI, [*ASK[1:], f"words={words}"], env=os.environ | TERMINAL, timeout=120)
        assert b"Finished." in child.read()
        child.close()
        return children_cpu_time() - before

    return run


def set_up_named_peers(url: str, names: list[str]) -> dict[str, Command]:
    peers = {name: set_up(url) for name, set_up in ALL_PEERS.items() if name in names}
    return {name: command for name, command in peers.items() if command}


def compare_tool_calls(model: Loopback, names: list[str], baseline: str | None, rounds: int) -> None:
    on_openai = {"plain loop": PLAIN}
    on_claude: dict[str, Command] = {"plain loop": [sys.executable, HERE / "loops/plain_anthropic.py"]}
    if "reactcli" in names:
        on_openai["reactcli"] = ASK
        on_claude["reactcli"] = [*ASK, "-m", "anthropic:test"]
    if baseline:
        on_openai["baseline"] = [baseline, *ASK[1:]]
        on_claude["baseline"] = [baseline, *ASK[1:], "-m", "anthropic:test"]
    on_openai |= set_up_named_peers(model.url, names)
    for sdk, commands in (("openai", on_openai), ("anthropic", on_claude)):
        if len(commands) == 1:
            continue
        for calls in (3, 60):
            runs = {name: time_tool_calls(model, command, calls) for name, command in commands.items()}
            report_wall_and_cpu(f"{calls} tool calls on {sdk}", interleave(runs, rounds))


def compare_starts(baseline: str | None, rounds: int) -> None:
    starts = {
        "plain loop, 3 calls": timed(*PLAIN, "calls=3"),
        "--version": timed(REACTCLI, "--version", expect="reactcli"),
        "--help": timed(REACTCLI, "--help", expect="Usage"),
        "chat's prompt": time_to_prompt(REACTCLI, "chat", *FLAGS),
        "a bare prompt": time_to_prompt(sys.executable, "-c", BARE_PROMPT),
    }
    if baseline:
        starts["baseline --version"] = timed(baseline, "--version", expect="reactcli")
        starts["baseline --help"] = timed(baseline, "--help", expect="Usage")
        starts["baseline's prompt"] = time_to_prompt(baseline, "chat", *FLAGS)
    report("Starting", medians(starts, rounds))


def compare_long_runs(model: Loopback, baseline: str | None) -> None:
    commands = {"plain loop": PLAIN, "reactcli": ASK}
    if baseline:
        commands["baseline"] = [baseline, *ASK[1:]]
    steps = {name: time_late_steps(model, command)() for name, command in commands.items()}
    report("One step, at 1,000 steps", steps)
    lengths = {f"{words * 5 // 1000} KB": time_streaming_cpu(words) for words in (0, 2000, 20_000, 40_000)}
    report("CPU time for a streamed answer in a terminal", medians(lengths, 2))


def main() -> None:
    contenders = ["reactcli", *ALL_PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--no-peers", action="store_true")
    selection.add_argument("--only", action="append", choices=contenders, help="may be repeated")
    parser.add_argument("--baseline", type=os.path.abspath, help="another reactcli to time in the same run")
    args = parser.parse_args()
    names = ["reactcli"] if args.no_peers else args.only or contenders
    if not can_isolate():
        print("Skipping pi and codex: they run only under bubblewrap.", file=sys.stderr)
        names = [name for name in names if name not in CODING_AGENTS]
    elif not is_isolated():
        with workbench() as model:
            set_up_named_peers(model.url, names)  # This installs them, which needs the network.
        restart_isolated()
    with workbench() as model:
        compare_tool_calls(model, names, args.baseline, args.rounds)
        if not args.only:
            compare_starts(args.baseline, args.rounds)
            compare_long_runs(model, args.baseline)


if __name__ == "__main__":
    main()
