"""What reactcli and its peers add to a plain tool loop, against a model that answers at once.

python benchmarks/overhead.py [--rounds N] [--no-peers]
"""

import argparse
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import pexpect
from loopback import Loopback
from scratch import conda_program, scratch_env
from timing import FLAGS, HERE, REACTCLI, medians, timed, workbench

PLAIN = [sys.executable, HERE / "loops/plain_openai.py"]
ASK = [REACTCLI, "ask", *FLAGS]
AICHAT_TOOL = f"""#!{sys.executable} -S
import json, os, sys
with open(os.environ["LLM_OUTPUT"], "w") as output:
    output.write("sum=%d" % sum(json.loads(sys.argv[1]).values()))
"""
TERMINAL = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}


def set_up_peers(url: str) -> dict[str, list[str | Path]]:
    """Each peer's command, to which the question is added."""
    os.environ.update(LLM_USER_PATH=os.getcwd(), AICHAT_CONFIG_DIR=os.getcwd())
    model = {"model_id": "test", "model_name": "test", "api_base": f"{url}/v1", "supports_tools": True}
    Path("extra-openai-models.yaml").write_text(json.dumps([model]))
    llm = scratch_env("llm", "llm").with_name("llm")
    peers: dict[str, list[str | Path]] = {
        "llm": [llm, "-m", "test", "--functions", "add.py", "--chain-limit", "100"],
        "smolagents": [scratch_env("smolagents", "smolagents[openai]"), HERE / "loops/with_smolagents.py"],
    }
    if aichat := conda_program("aichat"):
        client = {"type": "openai-compatible", "name": "loopback", "api_base": f"{url}/v1"}
        client["models"] = [{"name": "test", "supports_function_calling": True}]
        Path("config.yaml").write_text(
            json.dumps({"model": "loopback:test", "use_tools": "add", "clients": [client]})
        )
        Path("functions/bin").mkdir(parents=True)
        declared = {"name": "add", "description": "Add two numbers.", "parameters": {"type": "object"}}
        Path("functions/functions.json").write_text(json.dumps([declared]))
        Path("functions/bin/add").write_text(AICHAT_TOOL)
        Path("functions/bin/add").chmod(0o755)
        peers["aichat"] = [aichat]
    return peers


def until_the_prompt() -> float:
    started = time.perf_counter()
    child = pexpect.spawn(REACTCLI, ["chat", *FLAGS], env=os.environ | TERMINAL)
    child.expect("0 tokens|>")
    seconds = time.perf_counter() - started
    child.close(force=True)
    return seconds


def late_step(model: Loopback, command: list[str | Path]) -> Callable[[], float]:
    """The time from one request to the next over steps 900 to 1,000."""

    def run() -> float:
        timed(*command, "calls=1000")()
        return statistics.median(after - before for before, after in pairwise(model.arrivals[-101:]))

    return run


def streaming_cpu(words: int) -> Callable[[], float]:
    def run() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        child = pexpect.spawn(REACTCLI, [*ASK[1:], f"words={words}"], env=os.environ | TERMINAL, timeout=120)
        assert b"Finished." in child.read()
        child.close()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return run


def report(title: str, times: dict[str, float]) -> None:
    print(f"\n{title}")
    baseline = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"  {name:<22}{seconds * 1000:>9.1f} ms{seconds / baseline:>7.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    with workbench() as model:
        on_openai = {"plain loop": PLAIN, "reactcli": ASK} | (
            {} if args.no_peers else set_up_peers(model.url)
        )
        on_claude = {
            "plain loop": [sys.executable, HERE / "loops/plain_anthropic.py"],
            "reactcli": [*ASK, "-m", "anthropic:test"],
        }
        for sdk, commands in (("openai", on_openai), ("anthropic", on_claude)):
            for calls in (3, 60):
                runs = {name: timed(*command, f"calls={calls}") for name, command in commands.items()}
                report(f"{calls} tool calls on {sdk}", medians(runs, args.rounds))
        starts = {
            "plain loop, 3 calls": timed(*PLAIN, "calls=3"),
            "--version": timed(REACTCLI, "--version", expect="reactcli"),
            "--help": timed(REACTCLI, "--help", expect="Usage"),
            "chat's prompt": until_the_prompt,
        }
        report("Starting", medians(starts, args.rounds))
        report("One step, at 1,000 steps", {name: late_step(model, on_openai[name])() for name in on_claude})
        lengths = {f"{words * 5 // 1000} KB": streaming_cpu(words) for words in (0, 2000, 20_000, 40_000)}
        report("CPU time for a streamed answer in a terminal", medians(lengths, 2))


if __name__ == "__main__":
    main()
