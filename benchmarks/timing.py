"""Shared helpers that set up a temporary project, time commands in it and print the results."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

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


def medians(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return each contender's median time.

    The runs are interleaved, so that a load spike affects all contenders equally. An extra first round only
    warms the caches.
    """
    times = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(round_times[name] for round_times in times) for name in contenders}


def report(title: str, times: dict[str, float]) -> None:
    """Print each time, and its ratio to the first time."""
    print(f"\n{title}")
    baseline = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"  {name:<22}{seconds * 1000:>9.1f} ms{seconds / baseline:>7.2f}", flush=True)
