"""Measures how soon the chat's input line responds, in a repository of 20,000 files.

python benchmarks/typing_latency.py
"""

import os
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pexpect
from timing import FLAGS, REACTCLI, TERMINAL, workbench

FILE_COUNT = 20_000
STREAMING_ANSWER = "words=20000 pace=2"
KEYS = "αβγδεζηθικλμνξοπρστυφχψω"  # None of these is on the screen until it is typed.


def make_repository() -> None:
    subprocess.run(["git", "init", "-q", "."], check=True)
    Path(".gitignore").write_text("*.log\nbuild/\nhome/\n")
    for number in range(FILE_COUNT):
        path = Path(f"packages/area_{number % 40}/src/feature_{number % 500}/component_{number}.tsx")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def wait(chat: pexpect.spawn, seconds: float) -> None:
    """Wait, and keep reading as a terminal would."""
    give_up_at = time.monotonic() + seconds
    while (remaining := give_up_at - time.monotonic()) > 0:
        with suppress(pexpect.TIMEOUT):
            chat.read_nonblocking(1 << 16, remaining)
    chat.buffer = ""


def time_keys(chat: pexpect.spawn, keys: str, expected: str) -> float:
    started = time.perf_counter()
    chat.send(keys)
    chat.expect_exact(expected)
    return time.perf_counter() - started


def time_completions(chat: pexpect.spawn) -> list[float]:
    """Time from a burst of keys with a fuzzy query to the file's name in the menu."""
    times = []
    for number in range(10_007, FILE_COUNT, 500):
        chat.send("\x15")
        wait(chat, 0.3)
        times.append(time_keys(chat, f"@cmp{number}ts", f"component_{number}.tsx"))
    chat.send("\x15")
    return times


def time_keys_while_streaming(chat: pexpect.spawn) -> list[float]:
    chat.send(f"{STREAMING_ANSWER}\r")
    wait(chat, 3)  # until the reply fills the window
    times = []
    for key in KEYS * 4:
        times.append(time_keys(chat, key, key))
        chat.send("\x7f")
        wait(chat, 0.11)
    return times


def report(name: str, times: list[float]) -> None:
    median = statistics.median(times) * 1000
    print(f"{name:<40}median {median:5.1f} ms, slowest {max(times) * 1000:5.1f} ms of {len(times)}")


def main() -> None:
    with workbench():
        make_repository()
        environment = os.environ | TERMINAL
        chat = pexpect.spawn(
            REACTCLI, ["chat", *FLAGS], env=environment, dimensions=(40, 120), encoding="utf-8"
        )
        chat.delaybeforesend = None
        chat.expect(">")
        report(
            "@, typed as the first prompt appears", [time_keys(chat, "@cmp19999ts", "component_19999.tsx")]
        )
        wait(chat, 2)
        report("@", time_completions(chat))
        report("A key while a reply streams", time_keys_while_streaming(chat))
        chat.close(force=True)


if __name__ == "__main__":
    main()
