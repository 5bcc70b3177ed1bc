"""What snapshots, searches and the sandbox cost in a repository of 20,000 files, and how undo scales.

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
from reactcli.core.messages import Call, Observation
from reactcli.guard.snapshots.recorder import Recorder
from reactcli.guard.snapshots.undoing import last_step

FOLDERS, FILES_IN_EACH, ROUNDS = 1000, 20, 15
MOMENTS = ["before a question's first call", "after it", "before its second call", "after that"]
DEPTHS = [200, 400, 800]
IGNORED = ["*.pyc", "*.log", "build/", "dist/", "*.egg-info/", ".coverage", "docs/_build/", "!keep.log"]


def make_repository() -> None:
    """Source files of 3 kB. One in twenty has text that is not ASCII, and one in a thousand the needle."""
    chance = random.Random(1)
    for number in range(FOLDERS * FILES_IN_EACH):
        folder = number // FILES_IN_EACH
        path = Path(f"package{folder // 40}/module{folder}/file{number}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [f"def f_{chance.getrandbits(40):x}(a, b):\n    return a + b * {n}\n" for n in range(60)]
        lines += ["# Zoë\n"] * (number % 20 == 0) + ["def needle_7(): pass\n"] * (number % 1000 == 7)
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


def git(*arguments: str) -> Callable[[], float]:
    return timed(lambda: subprocess.run(["git", *arguments], capture_output=True, check=True))


def tool(agent: Agent, name: str, **arguments: str) -> Callable[[], float]:
    def use() -> None:
        events = agent.session().toolbox.run([Call(name, arguments)])
        (result,) = (each for each in events if isinstance(each, Observation))
        assert result.ok and result.text != "No matches.", result.text

    return timed(use)


def report(name: str, ours: float, theirs: float, other: str) -> None:
    print(f"{name:<44}{ours * 1000:>6.0f} ms {ours / theirs:>5.2f} of {other} ({theirs * 1000:.0f} ms)")


def question_with_two_calls() -> list[float]:
    """The times of its snapshots, in the order of MOMENTS. Each call changes one file."""
    recorder, times = Recorder(print), []
    with recorder.question("benchmark", "", 0):
        for _ in range(2):
            started = time.perf_counter()
            with recorder.call():
                times.append(time.perf_counter() - started)
                Path("package0/module0/file0.py").write_text(f"{started}\n")
                started = time.perf_counter()
            times.append(time.perf_counter() - started)
    return times


def snapshots() -> None:
    print(f"The first snapshot takes {question_with_two_calls()[0]:.1f} s")
    rounds = [[git("status")(), *question_with_two_calls()] for _ in range(ROUNDS)]
    status, *ours = map(statistics.median, zip(*rounds, strict=True))
    for moment, seconds in zip(MOMENTS, ours, strict=True):
        report(f"A snapshot {moment}", seconds, status, "git status")


def edit_with_a_known_target() -> None:
    recorder, path = Recorder(print), Path("package0/module0/file1.py").resolve()

    def edit() -> None:
        with recorder.call(targets=[path]):
            path.write_text(f"{time.time()}\n")

    with recorder.question("benchmark", "", 0):
        seconds = statistics.median(timed(edit)() for _ in range(ROUNDS))
    print(f"Both snapshots around an edit of a known file take {seconds * 1000:.0f} ms")


def record_and_undo(command: str) -> tuple[float, float]:
    """The time of the two snapshots with the command between them, and that of the undo."""
    recorder, started = Recorder(print), time.perf_counter()
    with recorder.question("nested", "", 0), recorder.call():
        subprocess.run(command, shell=True, check=True)
    recorded = time.perf_counter()
    with last_step("nested") as step:
        assert step and not step.undo().left
    return recorded - started, time.perf_counter() - recorded


def nested_directories() -> None:
    """Twice the depth should take about twice as long."""
    for depth in DEPTHS:
        make = f"mkdir -p {'d/' * depth} && echo text >{'d/' * depth}file"
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            made = [record_and_undo(make) for _ in range(5)]
            subprocess.run(make, shell=True, check=True)
            deleted = [record_and_undo("rm -r d") for _ in range(5)]
        for verb, rounds in (("made", made), ("deleted", deleted)):
            recording, undoing = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
            print(f"{depth} nested directories {verb}: record {recording:.0f} ms, undo {undoing:.0f} ms")


def searches() -> None:
    with Agent(tools="search_files") as agent:
        for name, pattern in (
            ("a word", "needle"),
            ("a regex", r"def \w+dle_\d"),
            ("a word in every file", "return"),
        ):
            runs = {"ours": tool(agent, "search_files", pattern=pattern), "git": git("grep", "-nP", pattern)}
            report(f"A search for {name}", *medians(runs, ROUNDS).values(), "git grep")


def sandbox() -> None:
    with Agent(tools="shell", allow="shell") as plain, Agent(tools="shell", sandbox=True) as boxed:
        runs = {"plain": tool(plain, "shell", command="true"), "boxed": tool(boxed, "shell", command="true")}
        outside, inside = medians(runs, ROUNDS).values()
    print(f"The sandbox adds {(inside - outside) * 1000:.0f} ms to a command of {outside * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["REACTCLI_HOME"] = home
        make_repository()
        snapshots()
        edit_with_a_known_target()
        nested_directories()
        searches()
        sandbox()
