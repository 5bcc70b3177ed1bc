"""How often reactcli, a plain tutorial loop and smolagents are right on the same small model.

    python benchmarks/accuracy.py --set held_out
    python benchmarks/accuracy.py --contender reactcli --set tuning --misses
    python benchmarks/accuracy.py --saved        # score the saved answers again, with no model

The worlds' tasks are model-written, and their answers computed from the tools' data. Never tune on a
held-out set. `gsm8k` reads $REACTCLI_TEST_DATA/gsm8k_200.jsonl. Needs the `local` extra, and Linux or macOS.
All contenders get the quantisation that reactcli picks for this CPU, or $REACTCLI_QUANTISATION.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

from scratch import scratch_env

from reactcli.models.embedded.weights import quantisation
from reactcli.runs.scoring import contains

HERE = Path(__file__).resolve().parent
WORLDS = HERE / "worlds"
CONTENDERS = ["reactcli", "plain", "smolagents"]
PEER_SETS = ["tuning", "held_out"]  # the others are for reactcli only
SETS = [*PEER_SETS, "varied_tuning", "varied_held_out", "gsm8k"]
GSM8K_TASKS = 50
ENV = {**os.environ, "PYTHONPATH": str(HERE.parent), "REACTCLI_QUANTISATION": quantisation()}
WARM_UP = "from reactcli.models.embedded.weights import load_runner; load_runner()"
NUMBER = re.compile(r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?")

Row = dict[str, Any]


@dataclass(frozen=True)
class World:
    group: str
    name: str
    tools: Path | None
    tasks: list[Row]

    def answers_file(self, out: Path, contender: str) -> Path:
        return out / contender / self.group / f"{self.name}.jsonl"


@dataclass(frozen=True)
class Score:
    right: int
    total: int
    seconds: float
    peak_bytes: int
    weights: str
    timeouts: int


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def load_worlds(group: str) -> list[World]:
    if group != "gsm8k":
        files = sorted((WORLDS / group).glob("*/tasks.jsonl"))
        return [World(group, f.parent.name, f.with_name("tools.toml"), read_rows(f)) for f in files]
    source = Path(os.environ.get("REACTCLI_TEST_DATA", ".")) / "gsm8k_200.jsonl"
    if not source.exists():
        sys.exit("Set REACTCLI_TEST_DATA to the folder that holds gsm8k_200.jsonl.")
    tasks = [{"question": row["question"], "gold": row["answer"]} for row in read_rows(source)[:GSM8K_TASKS]]
    return [
        World(group, "calculator", WORLDS / "calculator.toml", tasks),
        World(group, "no_tools", None, tasks),
    ]


def command(contender: str, world: World, questions: Path) -> list[str | Path]:
    if contender == "reactcli":
        tools = ["-t", str(world.tools)] if world.tools else ["--no-tools"]
        return [sys.executable, "-m", "reactcli", "batch", questions, "-m", "local", *tools]
    folder = WORLDS / world.group / world.name
    if contender == "plain":
        return [sys.executable, HERE / "peers/plain.py", questions, folder]
    engine = [f"mistralrs=={version('mistralrs')}", "huggingface_hub", "psutil", "platformdirs", "filelock"]
    python = scratch_env("accuracy-smolagents", "smolagents", *engine)
    return [python, HERE / "peers/code_agent.py", questions, folder]


def run(contender: str, world: World, answers: Path) -> None:
    """Save one process's answers to a world's questions, and beside them its time and memory."""
    answers.parent.mkdir(parents=True, exist_ok=True)
    cost = answers.with_suffix(".json")
    cost.unlink(missing_ok=True)  # Only a run that ended has this file.
    with tempfile.TemporaryDirectory() as folder, answers.open("wb") as stdout:
        questions = Path(folder) / "questions.jsonl"  # No contender is shown an expected answer.
        questions.write_text("".join(json.dumps({"question": t["question"]}) + "\n" for t in world.tasks))
        arguments = command(contender, world, questions)
        started = time.monotonic()
        process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=stdout, env=ENV)
        _, status, usage = os.wait4(process.pid, 0)  # Unlike wait(), this gives the child's peak memory.
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - started
    # The exit code cannot tell: a batch in which one question failed is still a complete run.
    if (count := len(read_rows(answers))) != len(world.tasks):
        sys.exit(f"{contender} exited with {process.returncode} after {count} of {len(world.tasks)} tasks.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost.write_text(json.dumps({"seconds": seconds, "peak_bytes": peak_bytes, "weights": quantisation()}))


def is_right(task: Row, answer: str) -> bool:
    if "gold" in task:
        numbers = NUMBER.findall(answer.replace("$", ""))
        return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == Decimal(
            task["gold"].replace(",", "")
        )
    if "expect_regex" in task:
        return re.search(task["expect_regex"], answer, re.IGNORECASE) is not None
    return contains(answer, task["expect"])


def score(world: World, answers: Path, show_misses: bool) -> Score:
    rows = read_rows(answers)
    # A concurrent batch may finish out of order, so go by the question where a row names it.
    given = {row.get("question", task["question"]): row for task, row in zip(world.tasks, rows, strict=True)}
    right = 0
    for task in world.tasks:
        row = given[task["question"]]
        if is_right(task, row["answer"] or ""):
            right += 1
        elif show_misses:
            wanted = task.get("expect") or task.get("gold") or "a statement that there is no answer"
            print(f"  {task['question']}\n    wanted {wanted}; {row['status']}: {row['answer']!r}")
    timeouts = sum(row["status"] == "timeout" for row in rows)
    return Score(right, len(rows), timeouts=timeouts, **json.loads(answers.with_suffix(".json").read_text()))


def print_row(contender: str, label: str, scores: list[Score]) -> None:
    right, total = sum(s.right for s in scores), sum(s.total for s in scores)
    seconds, peak = sum(s.seconds for s in scores) / total, max(s.peak_bytes for s in scores) / 1e9
    tally = f"{right}/{total}"
    timeouts, weights = sum(s.timeouts for s in scores), "+".join(sorted({s.weights for s in scores}))
    cells = f"{tally:>7}{right / total:>6.0%}{seconds:>8.1f}{peak:>9.1f}{timeouts:>8}"
    print(f"{contender:<12}{label:<36}{cells}  {weights}")


def report(plan: list[tuple[str, list[World]]], out: Path, show_misses: bool) -> None:
    print(
        f"{'contender':<12}{'tasks':<36}{'right':>7}{'':>6}{'s/task':>8}{'peak GB':>9}{'capped':>8}  weights"
    )
    for contender, worlds in plan:
        scores = []
        for world in worlds:
            answers = world.answers_file(out, contender)
            if answers.with_suffix(".json").exists():
                scores.append(score(world, answers, show_misses))
                print_row(contender, f"{world.group}/{world.name}", scores[-1:])
        # GSM8K's two rows are the same questions, so their sum would mean nothing.
        if len(scores) > 1 and worlds[0].group != "gsm8k":
            print_row(contender, f"{worlds[0].group}, {len(scores)} worlds", scores)
    print(f"\nTimes include loading the model once a world. The answers are in {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--contender", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--set", action="append", choices=SETS, help="default: tuning and held_out")
    parser.add_argument("--world", action="append", help="only the world of this name")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "reactcli-accuracy")
    parser.add_argument("--saved", action="store_true", help="run nothing; score the answers in --out")
    parser.add_argument("--misses", action="store_true", help="print each wrong answer above its world")
    args = parser.parse_args()

    plan = []
    for group in args.set or PEER_SETS:
        worlds = [world for world in load_worlds(group) if not args.world or world.name in args.world]
        contenders = [c for c in args.contender or CONTENDERS if group in PEER_SETS or c == "reactcli"]
        plan += [(contender, worlds) for contender in contenders if worlds]
    if not plan:
        parser.error("nothing to run: check --world, and note that the peers run only on tuning and held_out")
    if not args.saved:
        # Otherwise the first contender would be charged for the download and the quantising.
        subprocess.run([sys.executable, "-c", WARM_UP], env=ENV, check=True)
        # One process at a time, so that none is timed while another holds the cores.
        for contender, worlds in plan:
            for world in worlds:
                print(f"Running {contender} on {world.group}/{world.name}", file=sys.stderr)
                run(contender, world, world.answers_file(args.out, contender))
    report(plan, args.out, args.misses)


if __name__ == "__main__":
    main()
