"""Measures how much input is read from the cache, on a local server that applies Claude's documented rules.

python benchmarks/caching.py

It exits with 1 if a request does not read its whole predecessor, except after a summary, or if less than 90%
of a batch's input is read from the cache.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import count, pairwise
from pathlib import Path

from timing import HERE, REACTCLI

sys.path.insert(0, str(HERE.parent))

from reactcli import Agent
from tests.support.claude_cache import ClaudeCache
from tests.support.model import FakeModel, FakeReply, call, system_in

MODELS = {"Anthropic": "anthropic:claude-test", "OpenRouter": "openrouter:anthropic/claude-test"}
STEPS = 30
ROWS = 100
LONG_PROMPT = "".join(f"Rule {number}: answer as the handbook says.\n" for number in range(400))
SKILL = "---\nname: release\ndescription: How to release.\n---\n" + "Tag the commit, then publish.\n" * 100


def run_tests(lines: int) -> str:
    """Run the tests."""
    return "".join(f"test_{number} passed\n" for number in range(lines))


def is_summary_request(body: dict) -> bool:
    return system_in(body).startswith("Summarise the transcript")


def measure_run(name: str, window: int) -> bool:
    """The run has a long output at step 5, a skill at 10, steering at 15, and 24 calls at once at 20."""
    Path("tools.toml").write_text(f'[models."{name}"]\ncontext = {window}\n[tools.read_file]\n')
    steps = count(1)

    def respond(body: dict) -> FakeReply:
        if is_summary_request(body):
            return FakeReply("The tests pass so far.")
        step = next(steps)
        if step == 10:
            return call("load_skill", name="release")
        if step == 15:
            agent.steer("Skip the slow tests.")
        if step == 20:
            return FakeReply(calls=[("run_tests", {"lines": lines}) for lines in range(1, 25)])
        if step == STEPS:
            return FakeReply("Done.")
        return call("run_tests", lines=20_000 if step == 5 else 100 + step)

    with FakeModel() as model:
        model.cache = ClaudeCache()
        model.script(respond)
        with Agent(
            name, [run_tests, "tools.toml"], LONG_PROMPT, base_url=model.url, max_steps=STEPS
        ) as agent:
            result = agent("Test the project, and release it.")
        model.shutdown()
    assert result.answer == "Done." and not model.rejected, result.error
    failed = [made.observation for step in result.steps for made in step.calls if not made.ok]
    assert len(failed) == 1, failed  # steering holds back the call of its step
    requests = [
        None if is_summary_request(body) else usage
        for body, usage in zip(model.requests, model.cache.history, strict=True)
    ]
    pairs = [(before, after) for before, after in pairwise(requests) if before and after]
    whole = sum(after.read == before.total for before, after in pairs)
    compactions = STEPS - 1 - len(pairs)
    share = result.usage.cache_read_tokens / result.usage.input_tokens
    print(
        f"  window {window:>7,}: {whole} of {len(pairs)} requests read their whole predecessor, "
        f"{compactions} followed a summary, {share:.1%} of the input was cached"
    )
    return whole == len(pairs)


def measure_batch(name: str, jobs: int) -> bool:
    Path("prompt.md").write_text(LONG_PROMPT)
    Path("rows.txt").write_text("".join(f"What does rule {number} say?\n" for number in range(ROWS)))
    with FakeModel() as model:
        model.cache = ClaudeCache()
        model.script(FakeReply("As the handbook says.", chunk_size=100, pause=0.05))
        flags = ["-m", name, "--base-url", model.url, "-s", "prompt.md", "--no-tools", "-j", str(jobs), "-q"]
        output = subprocess.check_output([REACTCLI, "batch", "rows.txt", *flags], text=True)
        model.shutdown()
    usages = [json.loads(line)["usage"] for line in output.splitlines()]
    assert len(usages) == ROWS
    share = sum(usage["cache_read_tokens"] for usage in usages) / sum(
        usage["input_tokens"] for usage in usages
    )
    print(f"  {ROWS} rows, {jobs} at a time: {share:.1%} of the input was cached")
    return share >= 0.9


def main() -> int:
    results = []
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ.update(REACTCLI_HOME=f"{directory}/home", no_proxy="127.0.0.1")
        skill = Path(".agents/skills/release/SKILL.md")
        skill.parent.mkdir(parents=True)
        skill.write_text(SKILL)
        subprocess.run([REACTCLI, "trust"], check=True, capture_output=True)
        for title, name in MODELS.items():
            print(title)
            results += [measure_run(name, window) for window in (200_000, 32_000)]
            results += [measure_batch(name, jobs) for jobs in (4, 32)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
