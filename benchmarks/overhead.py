"""Measures the overhead of reactcli and its peers over a plain tool loop, using an instant model.

python benchmarks/overhead.py [--rounds N] [--no-peers] [--baseline PATH_OF_ANOTHER_REACTCLI]
"""

import argparse
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import pexpect
from loopback import Loopback
from rivals import ASK, PLAIN, set_up_peers
from timing import FLAGS, HERE, REACTCLI, TERMINAL, medians, report, timed, workbench

BARE_PROMPT = "import gc; gc.disable(); import typer, prompt_toolkit; prompt_toolkit.prompt('> ')"


def time_to_prompt(program: str, *arguments: str) -> Callable[[], float]:
    def run() -> float:
        started = time.perf_counter()
        child = pexpect.spawn(program, list(arguments), env=os.environ | TERMINAL)
        child.expect(">")
        seconds = time.perf_counter() - started
        child.close(force=True)
        return seconds

    return run


def time_late_steps(model: Loopback, command: list[str | Path]) -> Callable[[], float]:
    """Return a function that measures the median time between requests over steps 900 to 1,000."""

    def run() -> float:
        timed(*command, "calls=1000")()
        return statistics.median(after - before for before, after in pairwise(model.arrivals[-101:]))

    return run


def time_streaming_cpu(words: int) -> Callable[[], float]:
    def run() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        child = pexpect.spawn(REACTCLI, [*ASK[1:], f"words={words}"], env=os.environ | TERMINAL, timeout=120)
        assert b"Finished." in child.read()
        child.close()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--baseline", type=os.path.abspath, help="another reactcli to time in the same run")
    args = parser.parse_args()
    with workbench() as model:
        on_openai = {"plain loop": PLAIN, "reactcli": ASK}
        if not args.no_peers:
            on_openai |= set_up_peers(model.url)
        on_claude = {
            "plain loop": [sys.executable, HERE / "loops/plain_anthropic.py"],
            "reactcli": [*ASK, "-m", "anthropic:test"],
        }
        if args.baseline:
            for commands in (on_openai, on_claude):
                commands["baseline"] = [args.baseline, *commands["reactcli"][1:]]
        for sdk, commands in (("openai", on_openai), ("anthropic", on_claude)):
            for calls in (3, 60):
                runs = {name: timed(*command, f"calls={calls}") for name, command in commands.items()}
                report(f"{calls} tool calls on {sdk}", medians(runs, args.rounds))
        starts = {
            "plain loop, 3 calls": timed(*PLAIN, "calls=3"),
            "--version": timed(REACTCLI, "--version", expect="reactcli"),
            "--help": timed(REACTCLI, "--help", expect="Usage"),
            "chat's prompt": time_to_prompt(REACTCLI, "chat", *FLAGS),
            "a bare prompt": time_to_prompt(sys.executable, "-c", BARE_PROMPT),
        }
        if args.baseline:
            starts["baseline --version"] = timed(args.baseline, "--version", expect="reactcli")
            starts["baseline --help"] = timed(args.baseline, "--help", expect="Usage")
            starts["baseline's prompt"] = time_to_prompt(args.baseline, "chat", *FLAGS)
        report("Starting", medians(starts, args.rounds))
        report(
            "One step, at 1,000 steps",
            {name: time_late_steps(model, on_openai[name])() for name in on_claude},
        )
        lengths = {
            f"{words * 5 // 1000} KB": time_streaming_cpu(words) for words in (0, 2000, 20_000, 40_000)
        }
        report("CPU time for a streamed answer in a terminal", medians(lengths, 2))


if __name__ == "__main__":
    main()
