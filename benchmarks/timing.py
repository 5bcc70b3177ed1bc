"""Shared helpers that set up a temporary project, time commands in it and print the results."""

import compileall
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from loopback import Loopback

HERE = Path(__file__).resolve().parent
REACTCLI = str(Path(sys.executable).with_name("reactcli"))
TOOL = '''import time

def add(a: int, b: int) -> str:
    """Add two numbers."""
    return f"sum={a + b}"

def wait(n: int) -> str:
    """Wait for a second."""
    time.sleep(1)
    return f"sum={n}"
'''
TERMINAL = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}
FLAGS = ["-m", "openai:test", "-t", "tools.toml", "--max-steps", "2000"]
T = TypeVar("T")


class Times(NamedTuple):
    wall: float
    cpu: float


@contextmanager
def workbench() -> Iterator[Loopback]:
    """Enter a temporary directory with the tool `add`, and point every SDK at a loopback model."""
    compileall.compile_dir(HERE.parent / "reactcli", quiet=1)
    with tempfile.TemporaryDirectory() as directory, chdir(directory), Loopback() as model:
        Path("add.py").write_text(TOOL)
        Path("tools.toml").write_text('[tools.add]\npython = "add.py:add"\n')
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            REACTCLI_HOME=f"{directory}/home",
            OPENAI_BASE_URL=f"{model.url}/v1",
            ANTHROPIC_BASE_URL=model.url,
            OPENAI_API_KEY="none",
            ANTHROPIC_API_KEY="none",
            no_proxy="127.0.0.1",
        )
        yield model
        model.shutdown()


def timed(*command: str | Path, expect: str = "Finished.") -> Callable[[], float]:
    """Return a function that runs the command, checks its output and returns its wall time in seconds."""

    def run() -> float:
        started = time.perf_counter()
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode or expect not in done.stdout:
            sys.exit(f"{command} failed:\n{done.stdout[-500:]}{done.stderr[-1500:]}")
        return time.perf_counter() - started

    return run


def children_cpu_time() -> float:
    """Return the user and system time of the children that have ended, with the children they waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def interleave(contenders: dict[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Return each contender's result in every round.

    The runs are interleaved, so that a load spike affects all contenders equally. An extra first round only
    warms the caches.
    """
    results = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)][1:]
    return {name: [result[name] for result in results] for name in contenders}


def medians(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return each contender's median time over interleaved runs."""
    return {name: statistics.median(times) for name, times in interleave(contenders, rounds).items()}


def report(title: str, times: dict[str, float]) -> None:
    """Print each time, and its ratio to the first time."""
    print(f"\n{title}")
    baseline = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"  {name:<22}{seconds * 1000:>9.1f} ms{seconds / baseline:>7.2f}", flush=True)


def report_wall_and_cpu(title: str, runs: dict[str, list[Times]]) -> None:
    """Print each contender's median wall and CPU time, and their ratios to the first contender's."""
    print(f"\n{title:<32}wall{'CPU':>19}")
    walls = {name: statistics.median(run.wall for run in times) for name, times in runs.items()}
    cpus = {name: statistics.median(run.cpu for run in times) for name, times in runs.items()}
    first = next(iter(runs))
    for name in runs:
        cells = [
            f"{column[name] * 1000:>9.1f} ms{column[name] / column[first]:>7.2f}" for column in (walls, cpus)
        ]
        print(f"  {name:<22}{''.join(cells)}", flush=True)
