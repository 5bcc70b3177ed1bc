"""Measures snapshots, searches and the sandbox in a repository of 20,000 files, and how undo scales.

python benchmarks/repository.py
"""

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from timing import medians

from reactcli import Agent
from reactcli.core.messages import Call
from reactcli.guard.snapshots.recorder import SnapshotRecorder
from reactcli.guard.snapshots.undo import open_last_undo_step

DIRECTORIES = 1000
FILES_PER_DIRECTORY = 20
ROUNDS = 15
MOMENTS = ["before a question's first call", "after it", "before its second call", "after that"]
DEPTHS = [200, 400, 800]
IGNORED = ["*.pyc", "*.log", "build/", "dist/", "*.egg-info/", ".coverage", "docs/_build/", "!keep.log"]


def make_repository() -> None:
    """Commit source files of 3 kB. One in 20 has non-ASCII text, and one in 1,000 has the search term."""
    rng = random.Random(1)
    for number in range(DIRECTORIES * FILES_PER_DIRECTORY):
        directory = number // FILES_PER_DIRECTORY
        path = Path(f"package{directory // 40}/module{directory}/file{number}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [f"def f_{rng.getrandbits(40):x}(a, b):\n    return a + b * {n}\n" for n in range(60)]
        if number % 20 == 0:
            lines.append("# Zoë\n")
        if number % 1000 == 7:
            lines.append("def needle_7(): pass\n")
        path.write_text("".join(lines))
    Path(".gitignore").write_text("\n".join(IGNORED))
    commit = "git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm files"
    subprocess.run(
        f"git init -q . && git add -A && {commit} && sleep 3 && git status -s", shell=True, check=True
    )


def timed(work: Callable[[], object]) -> Callable[[], float]:
    def run() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return run


def time_git(*arguments: str) -> Callable[[], float]:
    return timed(lambda: subprocess.run(["git", *arguments], capture_output=True, check=True))


def time_tool(agent: Agent, name: str, **arguments: str) -> Callable[[], float]:
    def use() -> None:
        result = agent.call_tool(Call(name, arguments), print)
        assert result.ok and result.text != "No matches.", result.text

    return timed(use)


def report(name: str, ours: float, baseline: float, baseline_name: str) -> None:
    ratio = ours / baseline
    print(f"{name:<44}{ours * 1000:>6.0f} ms {ratio:>5.2f} of {baseline_name} ({baseline * 1000:.0f} ms)")


def time_two_calls() -> list[float]:
    """Return the snapshot times, in the order of MOMENTS, for two calls that each change one file."""
    recorder = SnapshotRecorder(print)
    times = []
    with recorder.question("benchmark", "", 0):
        for _ in range(2):
            started = time.perf_counter()
            with recorder.call():
                times.append(time.perf_counter() - started)
                Path("package0/module0/file0.py").write_text(f"{started}\n")
                started = time.perf_counter()
            times.append(time.perf_counter() - started)
    return times


def measure_snapshots() -> None:
    print(f"The first snapshot takes {time_two_calls()[0]:.1f} s")
    rounds = [[time_git("status")(), *time_two_calls()] for _ in range(ROUNDS)]
    status, *ours = map(statistics.median, zip(*rounds, strict=True))
    for moment, seconds in zip(MOMENTS, ours, strict=True):
        report(f"A snapshot {moment}", seconds, status, "git status")


def measure_known_file_edit() -> None:
    recorder = SnapshotRecorder(print)
    path = Path("package0/module0/file1.py").resolve()

    def edit() -> None:
        with recorder.call(targets=[path]):
            path.write_text(f"{time.time()}\n")

    with recorder.question("benchmark", "", 0):
        seconds = statistics.median(timed(edit)() for _ in range(ROUNDS))
    print(f"Both snapshots around an edit of a known file take {seconds * 1000:.0f} ms")


def record_and_undo(command: str) -> tuple[float, float]:
    """Return the time to run the command between two snapshots, and the time to undo it."""
    recorder = SnapshotRecorder(print)
    started = time.perf_counter()
    with recorder.question("nested", "", 0), recorder.call():
        subprocess.run(command, shell=True, check=True)
    recorded = time.perf_counter()
    with open_last_undo_step("nested") as step:
        assert step and not step.undo().skipped
    return recorded - started, time.perf_counter() - recorded


def measure_nested_directories() -> None:
    """Twice the depth should take about twice as long."""
    for depth in DEPTHS:
        make = f"mkdir -p {'d/' * depth} && echo text >{'d/' * depth}file"
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            made = [record_and_undo(make) for _ in range(5)]
            subprocess.run(make, shell=True, check=True)
            deleted = [record_and_undo("rm -r d") for _ in range(5)]
        for verb, rounds in (("made", made), ("deleted", deleted)):
            recording, undoing = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
            print(f"{depth} nested directories {verb}: record {recording:.0f} ms, undo {undoing:.0f} ms")


def measure_searches() -> None:
    with Agent(tools="search_files") as agent:
        for name, pattern in (
            ("a word", "needle"),
            ("a regex", r"def \w+dle_\d"),
            ("a word in every file", "return"),
        ):
            runs = {
                "ours": time_tool(agent, "search_files", pattern=pattern),
                "git": time_git("grep", "-nP", pattern),
            }
            report(f"A search for {name}", *medians(runs, ROUNDS).values(), "git grep")


def measure_sandbox() -> None:
    with Agent(tools="shell", allow="shell") as plain, Agent(tools="shell", sandbox=True) as sandboxed:
        runs = {
            "plain": time_tool(plain, "shell", command="true"),
            "boxed": time_tool(sandboxed, "shell", command="true"),
        }
        outside, inside = medians(runs, ROUNDS).values()
    print(f"The sandbox adds {(inside - outside) * 1000:.0f} ms to a command of {outside * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ["REACTCLI_HOME"] = home
        make_repository()
        measure_snapshots()
        measure_known_file_edit()
        measure_nested_directories()
        measure_searches()
        measure_sandbox()
