"""How often the embedded model is right, under reactcli, a plain tutorial loop or smolagents.

    python benchmarks/accuracy.py --set varied_held_out --set bfcl
    python benchmarks/accuracy.py --set held_out --contender plain --contender smolagents
    python benchmarks/accuracy.py --set bfcl --saved --misses     # score the saved answers, with no model

Each answer is saved as it comes. A run stops after --minutes with exit code 4, and the same command goes on
from there; name another --out to start afresh. `bfcl` and `gsm8k` are read from $REACTCLI_TEST_DATA. The
worlds' tasks are model-written, and their answers computed from the tools' data. Needs the `dev` extra.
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
from reactcli.runs.evaluation.matching import contains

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
        """Its rows are in the order of the tasks."""
        return out / contender / self.group / f"{self.name}.jsonl"


@dataclass(frozen=True)
class Score:
    right: int
    total: int
    seconds: float
    peak_bytes: int


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def public_data(name: str) -> list[Row]:
    if rows := read_rows(Path(os.environ.get("REACTCLI_TEST_DATA", ".")) / name):
        return rows
    sys.exit(f"Set REACTCLI_TEST_DATA to the folder that holds {name}.")


def load_worlds(group: str) -> list[World]:
    if group == "bfcl":
        cases = public_data("bfcl_100.jsonl")
        kinds = dict.fromkeys(case["kind"] for case in cases)
        return [World(group, kind, None, [case for case in cases if case["kind"] == kind]) for kind in kinds]
    if group == "gsm8k":
        rows = public_data("gsm8k_200.jsonl")[:GSM8K_TASKS]
        tasks = [{"question": row["question"], "gold": row["answer"]} for row in rows]
        return [World(group, "calculator", WORLDS / "calculator.toml", tasks)]
    files = sorted((WORLDS / group).glob("*/tasks.jsonl"))
    return [World(group, f.parent.name, f.with_name("tools.toml"), read_rows(f)) for f in files]


def command(contender: str, world: World, questions: Path) -> list[str | Path]:
    if world.tools is None:
        return [sys.executable, HERE / "bfcl.py", questions]
    if contender == "reactcli":
        return [sys.executable, "-m", "reactcli", "batch", questions, "-m", "local", "-t", world.tools, "-j1"]
    if contender == "plain":
        return [sys.executable, HERE / "peers/plain.py", questions, world.tools.parent]
    engine = f"xllamacpp=={version('xllamacpp')}"
    python = scratch_env("accuracy-smolagents", "smolagents", f"{HERE.parent}[local]", engine)
    return [python, HERE / "peers/code_agent.py", questions, world.tools.parent]


def run(contender: str, world: World, answers: Path, stop_at: float) -> bool:
    """Have one process answer the world's remaining tasks. False if the time ran out first."""
    if not (remaining := world.tasks[len(read_rows(answers)) :]):
        return True
    print(f"Running {contender} on {world.group}/{world.name}", file=sys.stderr)
    answers.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        questions = Path(folder) / "questions.jsonl"  # No contender is shown an expected answer.
        asked = [{"question": task["question"], "tools": task.get("tools")} for task in remaining]
        questions.write_text("".join(json.dumps(task) + "\n" for task in asked))
        save_answers(command(contender, world, questions), answers, stop_at)
    # The exit code cannot tell: a batch in which one question failed is still a complete run.
    is_complete = len(read_rows(answers)) == len(world.tasks)
    if not is_complete and time.monotonic() < stop_at:
        sys.exit(f"{contender} ended before its tasks did.")
    return is_complete


def save_answers(arguments: list[str | Path], answers: Path, stop_at: float) -> None:
    """Append each row that the process prints, with the time since the last. Its peak memory goes beside."""
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=ENV)
    timer = threading.Timer(stop_at - time.monotonic(), process.terminate)
    timer.daemon = True
    timer.start()
    last = time.monotonic()
    for line in process.stdout:
        if (now := time.monotonic()) < stop_at:
            with answers.open("a", encoding="utf-8") as saved:
                print(json.dumps({**json.loads(line), "seconds": now - last}), file=saved)
            last = now
    timer.cancel()
    _, _, usage = os.wait4(process.pid, 0)  # Unlike wait(), this gives the child's peak memory.
    with answers.with_suffix(".peaks").open("a") as peaks:
        print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=peaks)


def is_right(task: Row, row: Row) -> bool:
    answer = row["answer"] or ""
    if "calls" in task:
        return bfcl.is_right(task["calls"], row["steps"])
    if "gold" in task:
        numbers = NUMBER.findall(answer.replace("$", ""))
        return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == Decimal(task["gold"])
    if "expect_regex" in task:
        return re.search(task["expect_regex"], answer, re.IGNORECASE) is not None
    return contains(answer, task["expect"])


def score(world: World, answers: Path, show_misses: bool) -> Score:
    rows = read_rows(answers)
    right = 0
    for task, row in zip(world.tasks, rows, strict=False):
        if is_right(task, row):
            right += 1
        elif show_misses:
            wanted = task.get("expect") or task.get("gold") or task.get("calls", "that there is no answer")
            print(f"  {task['question']}\n    wanted {wanted}; {row['status']}: {row['answer']!r}")
    peak = max(read_rows(answers.with_suffix(".peaks")), default=0)
    return Score(right, len(rows), sum(row["seconds"] for row in rows), peak)


def print_row(contender: str, label: str, scores: list[Score]) -> None:
    right, total = sum(s.right for s in scores), sum(s.total for s in scores)
    seconds, peak = sum(s.seconds for s in scores) / total, max(s.peak_bytes for s in scores) / 1e9
    print(
        f"{contender:<12}{label:<36}{f'{right}/{total}':>7}{right / total:>6.0%}{seconds:>8.1f}{peak:>9.1f}"
    )


def report(plan: list[tuple[str, list[World]]], out: Path, show_misses: bool) -> None:
    print(f"{'contender':<12}{'tasks':<36}{'right':>7}{'':>6}{'s/task':>8}{'peak GB':>9}")
    for contender, worlds in plan:
        scores = []
        for world in worlds:
            if (answers := world.answers_file(out, contender)).exists():
                scores.append(score(world, answers, show_misses))
                print_row(contender, f"{world.group}/{world.name}", scores[-1:])
        if len(scores) > 1:
            print_row(contender, f"{worlds[0].group}, in all", scores)
    print(f"\nTimes include loading the model once a world. The answers are in {out}")


def run_all(plan: list[tuple[str, list[World]]], out: Path, stop_at: float) -> bool:
    # Otherwise the first world would be charged for the download and for reading the examples.
    with Agent("local", ["calculate"]) as agent:
        if error := agent("Hello").error:
            sys.exit(error)
    # One process at a time, so that none is timed while another holds the cores.
    jobs = [(contender, world) for contender, worlds in plan for world in worlds]
    return all(
        run(contender, world, world.answers_file(out, contender), stop_at) for contender, world in jobs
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
        contenders = [c for c in args.contender or ["reactcli"] if group in PEER_SETS or c == "reactcli"]
        plan += [(contender, worlds) for contender in contenders if worlds]
    if not plan:
        parser.error("nothing to run: check --world, and note that the peers run only on tuning and held_out")
    is_complete = args.saved or run_all(plan, args.out, time.monotonic() + args.minutes * 60)
    report(plan, args.out, args.misses)
    if not is_complete:
        print("The time is up. Run the same command again to go on.", file=sys.stderr)
        sys.exit(4)


if __name__ == "__main__":
    main()
