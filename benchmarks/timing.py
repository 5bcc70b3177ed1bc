"""A scratch folder to run commands in, and the ways they are timed."""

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
    """Points every contender at a loopback model, in an empty folder that holds the tool `add`."""
    compileall.compile_dir(HERE.parent / "reactcli", quiet=1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Loopback() as model:
        Path("add.py").write_text(TOOL)
        Path("tools.toml").write_text('[tools.add]\npython = "add.py:add"\n')
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            REACTCLI_HOME=f"{folder}/home",
            OPENAI_BASE_URL=f"{model.url}/v1",
            ANTHROPIC_BASE_URL=model.url,
            OPENAI_API_KEY="none",
            ANTHROPIC_API_KEY="none",
            no_proxy="127.0.0.1",
        )
        yield model
        model.shutdown()


def timed(*command: str | Path, expect: str = "Finished.") -> Callable[[], float]:
    """A function that runs the command, checks its output and gives its wall time."""

    def run() -> float:
        started = time.perf_counter()
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode or expect not in done.stdout:
            sys.exit(f"{command} failed:\n{done.stdout[-500:]}{done.stderr[-1500:]}")
        return time.perf_counter() - started

    return run


def medians(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Interleaved, so that a busy moment costs all alike. The first round only warms the caches."""
    times = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in contenders}


def report(title: str, times: dict[str, float]) -> None:
    """Each time, and its ratio to the first."""
    print(f"\n{title}")
    baseline = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"  {name:<22}{seconds * 1000:>9.1f} ms{seconds / baseline:>7.2f}", flush=True)
