"""Measures the time and memory to find one line in a large log, with a context of 8,000 tokens.

python benchmarks/large_input.py
"""

import os
import statistics
import subprocess
import time
from pathlib import Path

from timing import FLAGS, REACTCLI, workbench

LINE = b"2026-03-01T10:00:00Z INFO request served in 12 ms from the cache\n"


def write_log(megabytes: int) -> None:
    with open("app.log", "wb") as log:
        for number in range(megabytes + 1):
            log.write(
                b"ERROR quota passed sum=1\n" if number == megabytes // 2 else LINE * (10**6 // len(LINE))
            )


def ask() -> tuple[float, float]:
    """Run one question, and return its time in seconds and its peak memory in MB."""
    started = time.perf_counter()
    command = [REACTCLI, "ask", "-n", *FLAGS, "searches=1", "-f", "app.log"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.read() == b"Finished.\n"
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 10**6
    return time.perf_counter() - started, peak


def main() -> None:
    with workbench():
        Path("tools.toml").write_text("models.test.context = 8000")
        for megabytes in (2, 50, 100, 190):
            write_log(megabytes)
            seconds, peak = map(statistics.median, zip(*(ask() for _ in range(5)), strict=True))
            print(f"{megabytes:>4} MB {seconds:>6.2f} s {peak:>6.0f} MB of memory", flush=True)


if __name__ == "__main__":
    main()
