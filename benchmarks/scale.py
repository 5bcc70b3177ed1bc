"""Measures how time and memory grow with a long history, a large batch or a wide table.

python benchmarks/scale.py
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
from timing import FLAGS, REACTCLI, medians, report, timed, workbench

ROUNDS = 7
WORKERS = 32


def command_with_home(home: str, *arguments: str) -> list[str]:
    return ["env", f"REACTCLI_HOME={home}", REACTCLI, *arguments]


def measure_many_conversations() -> None:
    """Time commands with all conversations in one working directory, which is the worst case for `-c`."""
    for count in (10, 10_000):
        timed(*command_with_home(f"home{count}", "ask", *FLAGS, "calls=3"))()
        (first,) = Path(f"home{count}").glob("conversations/*/*.jsonl")
        for number in range(1, count):
            first.with_stem(f"{number:012x}").write_bytes(first.read_bytes())
    commands = {
        "ask": ["ask", *FLAGS, "hi"],
        "ask -c": ["ask", "-c", "hi"],
        "history list": ["history", "list"],
    }
    print(f"{'saved conversations':<22}{'10':>8}{'10,000':>9}{'added':>9}")
    for name, arguments in commands.items():
        runs = {
            count: timed(*command_with_home(f"home{count}", *arguments), expect="")
            for count in ("10", "10000")
        }
        few, many = medians(runs, ROUNDS).values()
        print(f"  {name:<20}{few:>7.3f}s{many:>8.3f}s{many - few:>+8.3f}s", flush=True)


def measure_long_conversation() -> None:
    for steps in (1, 1000):
        timed(*command_with_home(f"steps{steps}", "ask", *FLAGS, f"calls={steps}"))()
    runs = {steps: timed(*command_with_home(f"steps{steps}", "ask", "-c", "hi")) for steps in ("1", "1000")}
    short, long = medians(runs, ROUNDS).values()
    print(
        f"\nResuming 1 step {short:.3f}s, 1,000 steps {long:.3f}s, added {long - short:+.3f}s\n", flush=True
    )


def measure_batch(count: int) -> None:
    """Time a batch in which each question takes two replies of 200 ms."""
    Path("questions.txt").write_text("".join(f"{number} calls=1 delay=200\n" for number in range(count)))
    command = [
        REACTCLI,
        "batch",
        "questions.txt",
        *FLAGS,
        "-q",
        "-j",
        str(WORKERS),
        "--output",
        f"{count}.jsonl",
    ]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds = time.perf_counter() - started
    ideal = count * 0.4 / WORKERS
    assert status == 0 and Path(f"{count}.jsonl").read_text().count("Finished.") == count
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"Batch of {count:,}: {seconds:.1f}s, {seconds / ideal:.2f} of the ideal, "
        f"CPU {usage.ru_utime + usage.ru_stime:.1f}s, peak {megabytes:.0f} MB"
    )


def write_table(name: str, columns: int) -> None:
    rows = [["question", *(f"column{number}" for number in range(1, columns))]]
    rows += [["hi"] + ["x"] * (columns - 1)] * 3
    if name.endswith(".csv"):
        Path(name).write_text("".join(",".join(row) + "\n" for row in rows))
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)


def time_new_batch(name: str) -> Callable[[], float]:
    def run() -> float:
        Path("wide-answers.csv").unlink(missing_ok=True)
        return timed(REACTCLI, "batch", name, *FLAGS, "-q", "--output", "wide-answers.csv", expect="")()

    return run


def measure_wide_tables() -> None:
    """Time `batch --output` on wide tables of three questions. A workbook has at most 16,384 columns."""
    for suffix, widths in ((".csv", (2, 8000, 16_000, 64_000)), (".xlsx", (2, 8000, 16_000))):
        runs = {}
        for columns in widths:
            write_table(f"wide{columns}{suffix}", columns)
            runs[f"{columns:,} columns"] = time_new_batch(f"wide{columns}{suffix}")
        report(f"A batch from a wide {suffix}", medians(runs, 3))


if __name__ == "__main__":
    with workbench():
        measure_many_conversations()
        measure_long_conversation()
        measure_batch(1000)
        measure_batch(10_000)
        measure_wide_tables()
