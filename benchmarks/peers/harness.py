"""What the peers share: the engine, a world's tools, and output shaped like `reactcli batch`'s.

A peer is run as `python PEER.py QUESTIONS.jsonl WORLD_FOLDER [QUESTIONS_TO_SKIP]`.
"""

import json
import math
import os
import runpy
import sys
import time
import tomllib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

MAX_TOKENS = 256
# Checked between steps, and counted from the first reply: reading a long prompt cold can take longer.
TASK_SECONDS = 90

Tools = dict[str, Callable[..., object]]


@dataclass
class Attempt:
    """One question, and every model reply that it took."""

    question: str
    status: str = "limit"
    answer: str | None = None
    error: str | None = None
    steps: list[dict[str, str]] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=lambda: {"input_tokens": 0, "output_tokens": 0})


class Session:
    """The model as one question sees it: replies are recorded and the clock is running."""

    def __init__(self, runner: Any, question: str) -> None:
        self.runner = runner
        self.attempt = Attempt(question)
        self.started = time.monotonic()
        self.deadline = math.inf

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def out_of_time(self) -> bool:
        if time.monotonic() > self.deadline:
            self.attempt.status = "timeout"
        return self.attempt.status == "timeout"

    def reply(self, messages: list[dict[str, str]], stop: list[str] | None) -> str:
        import mistralrs

        response = self.runner.send_chat_completion_request(
            mistralrs.ChatCompletionRequest(
                model="default", messages=messages, max_tokens=MAX_TOKENS, temperature=0, stop_seqs=stop
            )
        )
        self.deadline = min(self.deadline, time.monotonic() + TASK_SECONDS)
        text: str = response.choices[0].message.content or ""
        for sequence in stop or []:
            text = text.partition(sequence)[0]
        self.attempt.usage["input_tokens"] += response.usage.prompt_tokens
        self.attempt.usage["output_tokens"] += response.usage.completion_tokens
        self.attempt.steps.append({"prompt": messages[-1]["content"], "reply": text})
        return text


def load_tools(world: Path) -> Tools:
    """The functions that the world's tools.toml names. Each peer does arithmetic its own way."""
    module = runpy.run_path(str(world / "tools.py"))
    tables = tomllib.loads((world / "tools.toml").read_text(encoding="utf-8"))["tools"]
    return {name: module[name] for name, table in tables.items() if "python" in table}


def main(solve: Callable[[Session, Path], str | None]) -> None:
    from reactcli.models.embedded.weights import load_runner

    questions, world = map(Path, sys.argv[1:3])
    skip = int(sys.argv[3]) if sys.argv[3:] else 0
    lines = questions.read_text(encoding="utf-8").splitlines()
    runner = load_runner()
    for index, line in enumerate(lines[skip:], skip):
        # The engine's memory grows with every request, so start afresh before the machine runs out.
        if index > skip and psutil.Process().memory_percent() > 50:
            os.execv(sys.executable, [sys.executable, *sys.argv[:3], str(index)])
        session = Session(runner, json.loads(line)["question"])
        attempt = session.attempt
        try:
            attempt.answer = solve(session, world)
        except (RuntimeError, ValueError) as error:  # The engine refused; the other tasks can still run.
            attempt.status, attempt.error = "error", repr(error)
        if attempt.answer is not None:
            attempt.status = "answered"
        print(json.dumps({**asdict(attempt), "seconds": round(session.seconds, 1)}), flush=True)
