"""Measures the embedded model's accuracy under reactcli, a plain tutorial loop or smolagents.

    python benchmarks/accuracy.py --set varied_held_out --set bfcl
    python benchmarks/accuracy.py --set held_out --contender plain --contender smolagents
    python benchmarks/accuracy.py --set bfcl --saved --misses     # score the saved answers, with no model

Each answer is saved as it arrives. A run stops after --minutes with exit code 4, and the same command resumes
it; name another --out to start over. `bfcl` and `gsm8k` are read from $REACTCLI_TEST_DATA. A world is a set
of tools with its tasks. The worlds' tasks are model-written, and their answers are computed from the tools'
data. Needs the `dev` extra.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

import bfcl
from scratch import scratch_env

from reactcli import Agent
from reactcli.runs.evaluation.matchers import contains

HERE = Path(__file__).resolve().parent
WORLDS = HERE / "worlds"
CONTENDERS = ["reactcli", "plain", "smolagents"]
PEER_SETS = ["tuning", "held_out"]  # the others are for reactcli only
SETS = [*PEER_SETS, "varied_tuning", "varied_held_out", "bfcl", "gsm8k"]
GSM8K_TASKS = 50
ENV = {**os.environ, "PYTHONPATH": str(HERE.parent)}
NUMBER = re.compile(r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?")

Row = dict[str, Any]


@dataclass(frozen=True)
class World:
    group: str
    name: str
    tools: Path | None
    tasks: list[Row]

    def answers_file(self, out: Path, contender: str) -> Path:
        """Return the path of a contender's answers. The file's rows are in the order of the tasks."""
        return out / contender / self.group / f"{self.name}.jsonl"


@dataclass(frozen=True)
class Score:
    correct: int
    total: int
    seconds: float
    peak_bytes: int


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def read_public_data(name: str) -> list[Row]:
    if rows := read_rows(Path(os.environ.get("REACTCLI_TEST_DATA", ".")) / name):
        return rows
    sys.exit(f"Set REACTCLI_TEST_DATA to the directory that holds {name}.")


def load_worlds(group: str) -> list[World]:
    if group == "bfcl":
        cases = read_public_data("bfcl_100.jsonl")
        kinds = dict.fromkeys(case["kind"] for case in cases)
        return [World(group, kind, None, [case for case in cases if case["kind"] == kind]) for kind in kinds]
    if group == "gsm8k":
        rows = read_public_data("gsm8k_200.jsonl")[:GSM8K_TASKS]
        tasks = [{"question": row["question"], "gold": row["answer"]} for row in rows]
        return [World(group, "calculator", WORLDS / "calculator.toml", tasks)]
    files = sorted((WORLDS / group).glob("*/tasks.jsonl"))
    return [World(group, file.parent.name, file.with_name("tools.toml"), read_rows(file)) for file in files]


def build_command(contender: str, world: World, questions: Path) -> list[str | Path]:
    if world.tools is None:
        return [sys.executable, HERE / "bfcl.py", questions]
    if contender == "reactcli":
        return [sys.executable, "-m", "reactcli", "batch", questions, "-m", "local", "-t", world.tools, "-j1"]
    if contender == "plain":
        return [sys.executable, HERE / "peers/plain.py", questions, world.tools.parent]
    engine = f"xllamacpp=={version('xllamacpp')}"
    python = scratch_env("accuracy-smolagents", "smolagents", f"{HERE.parent}[local]", engine)
    return [python, HERE / "peers/code_agent.py", questions, world.tools.parent]


def run_world(contender: str, world: World, answers: Path, stop_at: float) -> bool:
    """Answer the world's remaining tasks in one process. Returns False if the time ran out first."""
    remaining = world.tasks[len(read_rows(answers)) :]
    if not remaining:
        return True
    print(f"Running {contender} on {world.group}/{world.name}", file=sys.stderr)
    answers.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        questions = Path(directory) / "questions.jsonl"  # No contender is shown an expected answer.
        asked = [{"question": task["question"], "tools": task.get("tools")} for task in remaining]
        questions.write_text("".join(json.dumps(task) + "\n" for task in asked))
        save_answers(build_command(contender, world, questions), answers, stop_at)
    # The exit code does not show this: a batch in which one question failed is still a complete run.
    is_complete = len(read_rows(answers)) == len(world.tasks)
    if not is_complete and time.monotonic() < stop_at:
        sys.exit(f"{contender} ended before its tasks did.")
    return is_complete


def save_answers(arguments: list[str | Path], answers: Path, stop_at: float) -> None:
    """Run a process and append each row that it prints to `answers`, with the time since the previous row.

    The peak memory of the process is appended to a .peaks file next to the answers.
    """
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=ENV)
    timer = threading.Timer(stop_at - time.monotonic(), process.terminate)
    timer.daemon = True
    timer.start()
    last = time.monotonic()
    for line in process.stdout:
        now = time.monotonic()
        if now < stop_at:
            with answers.open("a", encoding="utf-8") as saved:
                print(json.dumps({**json.loads(line), "seconds": now - last}), file=saved)
            last = now
    timer.cancel()
    _, _, usage = os.wait4(process.pid, 0)  # Unlike wait(), this returns the child's peak memory.
    with answers.with_suffix(".peaks").open("a") as peaks:
        print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=peaks)


def is_correct(task: Row, row: Row) -> bool:
    answer = row["answer"] or ""
    if "calls" in task:
        return bfcl.is_correct(task["calls"], row["steps"])
    if "gold" in task:
        numbers = NUMBER.findall(answer.replace("$", ""))
        return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == Decimal(task["gold"])
    if "expect_regex" in task:
        return re.search(task["expect_regex"], answer, re.IGNORECASE) is not None
    return contains(answer, task["expect"])


def score_world(world: World, answers: Path, show_misses: bool) -> Score:
    rows = read_rows(answers)
    correct = 0
    for task, row in zip(world.tasks, rows, strict=False):
        if is_correct(task, row):
            correct += 1
        elif show_misses:
            expected = task.get("expect") or task.get("gold") or task.get("calls", "that there is no answer")
            print(f"  {task['question']}\n    wanted {expected}; {row['status']}: {row['answer']!r}")
    peak = max(read_rows(answers.with_suffix(".peaks")), default=0)
    return Score(correct, len(rows), sum(row["seconds"] for row in rows), peak)


def print_row(contender: str, label: str, scores: list[Score]) -> None:
    correct = sum(score.correct for score in scores)
    total = sum(score.total for score in scores)
    seconds = sum(score.seconds for score in scores) / total
    peak = max(score.peak_bytes for score in scores) / 1e9
    fraction = f"{correct}/{total}"
    print(f"{contender:<12}{label:<36}{fraction:>7}{correct / total:>6.0%}{seconds:>8.1f}{peak:>9.1f}")


def print_report(plan: list[tuple[str, list[World]]], out: Path, show_misses: bool) -> None:
    print(f"{'contender':<12}{'tasks':<36}{'right':>7}{'':>6}{'s/task':>8}{'peak GB':>9}")
    for contender, worlds in plan:
        scores = []
        for world in worlds:
            answers = world.answers_file(out, contender)
            if answers.exists():
                scores.append(score_world(world, answers, show_misses))
                print_row(contender, f"{world.group}/{world.name}", scores[-1:])
        if len(scores) > 1:
            print_row(contender, f"{worlds[0].group}, in all", scores)
    print(f"\nTimes include loading the model once per world. The answers are in {out}")


def run_all(plan: list[tuple[str, list[World]]], out: Path, stop_at: float) -> bool:
    # Otherwise the first world would be charged for the download and for reading the examples.
    with Agent("local", ["calculate"]) as agent:
        if error := agent("Hello").error:
            sys.exit(error)
    # One process at a time, so that none is timed while another is using the cores.
    runs = [(contender, world) for contender, worlds in plan for world in worlds]
    return all(
        run_world(contender, world, world.answers_file(out, contender), stop_at) for contender, world in runs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--contender", action="append", choices=CONTENDERS, help="default: reactcli")
    parser.add_argument("--set", action="append", choices=SETS, required=True)
    parser.add_argument("--world", action="append", help="only the world, or the kind of case, of this name")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "reactcli-accuracy")
    parser.add_argument("--minutes", type=float, default=15, help="default: 15")
    parser.add_argument("--saved", action="store_true", help="run nothing; score the answers in --out")
    parser.add_argument("--misses", action="store_true", help="print each wrong answer above its world")
    args = parser.parse_args()

    plan = []
    for group in args.set:
        worlds = [world for world in load_worlds(group) if not args.world or world.name in args.world]
        requested = args.contender or ["reactcli"]
        contenders = [name for name in requested if group in PEER_SETS or name == "reactcli"]
        plan += [(contender, worlds) for contender in contenders if worlds]
    if not plan:
        parser.error("nothing to run: check --world, and note that the peers run only on tuning and held_out")
    is_complete = True
    if not args.saved:
        is_complete = run_all(plan, args.out, time.monotonic() + args.minutes * 60)
    print_report(plan, args.out, args.misses)
    if not is_complete:
        print("The time is up. Run the same command again to resume.", file=sys.stderr)
        sys.exit(4)


if __name__ == "__main__":
    main()
