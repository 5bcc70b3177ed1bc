"""Kills `ask --key --defer`, `approve` and `batch` at random moments, and reruns each to completion.

python benchmarks/killing.py [ROUNDS]

Each round is saved when it ends, so the same command resumes after an interruption.
"""

import json
import os
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing
from pathlib import Path

from scratch import SCRATCH_DIRECTORY

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support import crash_recovery
from tests.support.model import FakeModel

PROGRESS = SCRATCH_DIRECTORY / "killing.jsonl"


def run_round(seed: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for scenario in (crash_recovery.run_job_round, crash_recovery.run_batch_round):
        with tempfile.TemporaryDirectory() as directory, chdir(directory), closing(FakeModel()) as model:
            os.environ.update(
                REACTCLI_HOME=f"{directory}/.home",
                ANTHROPIC_BASE_URL=model.url,
                OPENAI_BASE_URL=f"{model.url}/v1",
                ANTHROPIC_API_KEY="none",
                OPENAI_API_KEY="none",
                no_proxy="127.0.0.1",
            )
            try:
                counts += scenario(random.Random(seed), model)
            except AssertionError as error:
                print(f"Round {seed}, {scenario.__name__}: {error!r}", flush=True)
                counts["failures"] += 1
    return counts


def main(rounds: int) -> int:
    SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    with PROGRESS.open("a+") as progress, ProcessPoolExecutor() as pool:
        progress.seek(0)
        finished = [Counter(json.loads(line)) for line in progress]
        for counts in pool.map(run_round, range(len(finished), rounds)):
            finished.append(counts)
            print(json.dumps(counts), file=progress, flush=True)
    PROGRESS.unlink()
    total = sum(finished, Counter())
    print(f"{len(finished)} rounds, {total['failures']} failures")
    print(f"Killed: ask {total['ask']}, approve {total['approve']}, batch {total['batch']}")
    print(f"{total['calls']:,} calls ran; {total['interrupted']} were reported as interrupted")
    return int(total["failures"] > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
