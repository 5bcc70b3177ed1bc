"""Whether a long history, a large batch or a wide table slows reactcli down or makes it grow.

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
JOBS = 32


def at_home(home: str, *arguments: str) -> list[str]:
    return ["env", f"REACTCLI_HOME={home}", REACTCLI, *arguments]


def many_conversations() -> None:
    """All in one working folder, which is the worst case for `-c`."""
    for count in (10, 10_000):
        timed(*at_home(f"home{count}", "ask", *FLAGS, "calls=3"))()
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
        runs = {count: timed(*at_home(f"home{count}", *arguments), expect="") for count in ("10", "10000")}
        few, many = medians(runs, ROUNDS).values()
        print(f"  {name:<20}{few:>7.3f}s{many:>8.3f}s{many - few:>+8.3f}s", flush=True)


def long_conversation() -> None:
    for steps in (1, 1000):
        timed(*at_home(f"steps{steps}", "ask", *FLAGS, f"calls={steps}"))()
    runs = {steps: timed(*at_home(f"steps{steps}", "ask", "-c", "hi")) for steps in ("1", "1000")}
    short, long = medians(runs, ROUNDS).values()
    print(
        f"\nResuming 1 step {short:.3f}s, 1,000 steps {long:.3f}s, added {long - short:+.3f}s\n", flush=True
    )


def batch(count: int) -> None:
    """Each question takes two replies of 200 ms."""
    Path("questions.txt").write_text("".join(f"{number} calls=1 delay=200\n" for number in range(count)))
    command = [
        REACTCLI,
        "batch",
        "questions.txt",
        *FLAGS,
        "-q",
        "-j",
        str(JOBS),
        "--output",
        f"{count}.jsonl",
    ]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds, ideal = time.perf_counter() - started, count * 0.4 / JOBS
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


def fresh_batch(name: str) -> Callable[[], float]:
    def run() -> float:
        Path("wide-answers.csv").unlink(missing_ok=True)
        return timed(REACTCLI, "batch", name, *FLAGS, "-q", "--output", "wide-answers.csv", expect="")()

    return run


def wide_tables() -> None:
    """Three questions each, through `batch --output`. A workbook has at most 16,384 columns."""
    for suffix, widths in ((".csv", (2, 8000, 16_000, 64_000)), (".xlsx", (2, 8000, 16_000))):
        runs = {}
        for columns in widths:
            write_table(f"wide{columns}{suffix}", columns)
            runs[f"{columns:,} columns"] = fresh_batch(f"wide{columns}{suffix}")
        report(f"A batch from a wide {suffix}", medians(runs, 3))


if __name__ == "__main__":
    with workbench():
        many_conversations()
        long_conversation()
        batch(1000)
        batch(10_000)
        wide_tables()
