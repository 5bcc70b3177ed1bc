"""Times the README's question on the embedded model, with no saved state and then again.

python benchmarks/first_answer.py [--rounds N] [--baseline ANOTHER_REACTCLI]

The model is downloaded first if necessary, and that is not timed. Needs the `local` extra.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from timing import HERE, REACTCLI, report

from reactcli.models.embedded import weights

QUESTION = "What is 8317 * 294?"
PRODUCT = "2445198"
CONTEXT_SIZE = 8192
REPEATS_PER_ROUND = 3


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def ask(program: str, home: Path) -> Run:
    environment = {**os.environ, "REACTCLI_HOME": str(home)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [program, "ask", "-m", "local", QUESTION]
    started = time.perf_counter()
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, cwd=home.parent, env=environment
    )
    answer = process.stdout.read()
    _, _, usage = os.wait4(process.pid, 0)  # Unlike wait(), this returns the child's peak memory.
    if PRODUCT not in answer.replace(",", ""):
        sys.exit(f"{program} answered {answer!r}")
    return Run(time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def make_home(parent: str, model: Path) -> Path:
    """Return a new REACTCLI_HOME that has nothing but the model."""
    home = Path(tempfile.mkdtemp(dir=parent))
    (home / "models").mkdir()
    (home / "models" / model.name).symlink_to(model)
    return home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--baseline", type=os.path.abspath, help="another reactcli to time in the same run")
    args = parser.parse_args()
    programs = {"baseline": args.baseline} if args.baseline else {}
    programs["reactcli"] = REACTCLI
    compileall.compile_dir(HERE.parent / "reactcli", quiet=1)
    model = weights.fetch("", CONTEXT_SIZE, print)
    model.read_bytes()  # A download leaves the file in the disk cache too.

    first: dict[str, list[Run]] = {name: [] for name in programs}
    again: dict[str, list[Run]] = {name: [] for name in programs}
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as directory:
            homes = {name: make_home(directory, model) for name in programs}
            for name, program in programs.items():
                first[name].append(ask(program, homes[name]))
            for _ in range(REPEATS_PER_ROUND):
                for name, program in programs.items():
                    again[name].append(ask(program, homes[name]))

    for title, runs in (("With no saved state", first), ("The same question again", again)):
        report(title, {name: statistics.median(run.seconds for run in runs[name]) for name in programs})
        for name in programs:
            print(f"  {name}: {', '.join(f'{run.seconds:.1f}' for run in runs[name])} s")
    print("\nPeak memory")
    for name in programs:
        print(f"  {name:<22}{max(run.peak_bytes for run in first[name] + again[name]) / 1e9:>9.1f} GB")


if __name__ == "__main__":
    main()
