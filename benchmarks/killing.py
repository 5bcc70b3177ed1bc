"""Kills `ask --key --defer`, `approve` and `batch` at random moments, and reruns each to its end.

python benchmarks/killing.py [ROUNDS]

Each round is noted as it ends, so the same command goes on after an interruption.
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

from scratch import FOLDER

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support import killing
from tests.support.model import Model

PROGRESS = FOLDER / "killing.jsonl"


def play(seed: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for scene in (killing.job_round, killing.batch_round):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(Model()) as model:
            os.environ.update(
                REACTCLI_HOME=f"{folder}/.home",
                ANTHROPIC_BASE_URL=model.url,
                OPENAI_BASE_URL=f"{model.url}/v1",
                ANTHROPIC_API_KEY="none",
                OPENAI_API_KEY="none",
                no_proxy="127.0.0.1",
            )
            try:
                counts += scene(random.Random(seed), model)
            except AssertionError as error:
                print(f"Round {seed}, {scene.__name__}: {error!r}", flush=True)
                counts["failures"] += 1
    return counts


def main(rounds: int) -> int:
    FOLDER.mkdir(exist_ok=True)
    with PROGRESS.open("a+") as progress, ProcessPoolExecutor() as pool:
        progress.seek(0)
        played = [Counter(json.loads(line)) for line in progress]
        for counts in pool.map(play, range(len(played), rounds)):
            played.append(counts)
            print(json.dumps(counts), file=progress, flush=True)
    PROGRESS.unlink()
    total = sum(played, Counter())
    print(f"{len(played)} rounds, {total['failures']} failures")
    print(f"Killed: ask {total['ask']}, approve {total['approve']}, batch {total['batch']}")
    print(f"{total['calls']:,} calls ran; {total['interrupted']} were reported as interrupted")
    return int(total["failures"] > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
