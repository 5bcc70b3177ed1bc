"""What the peers share: the engine, a world's tools, and output shaped like `reactcli batch`'s.

A peer is run as `python PEER.py QUESTIONS.jsonl WORLD_FOLDER`.
"""

import json
import math
import runpy
import sys
import time
import tomllib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from reactcli import ReactError
from reactcli.core.messages import Reply, User
from reactcli.models.base import Request
from reactcli.models.embedded.provider import EmbeddedProvider

MAX_TOKENS, CONTEXT = 256, 8192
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

    def __init__(self, engine: EmbeddedProvider, question: str) -> None:
        self.engine = engine
        self.attempt = Attempt(question)
        self.deadline = math.inf

    def out_of_time(self) -> bool:
        if time.monotonic() > self.deadline:
            self.attempt.status = "timeout"
        return self.attempt.status == "timeout"

    def reply(self, messages: list[dict[str, str]], stop: list[str] | None) -> str:
        system = "".join(turn["content"] for turn in messages if turn["role"] == "system")
        kinds = {"user": User, "assistant": Reply}
        turns = [kinds[turn["role"]](turn["content"]) for turn in messages if turn["role"] in kinds]
        stream = self.engine.reply(Request(system, turns, stop=stop or ()))
        try:
            while True:
                next(stream)
        except StopIteration as end:
            text, usage = end.value.text, end.value.usage
        self.deadline = min(self.deadline, time.monotonic() + TASK_SECONDS)
        self.attempt.usage["input_tokens"] += usage.input_tokens
        self.attempt.usage["output_tokens"] += usage.output_tokens
        self.attempt.steps.append({"prompt": messages[-1]["content"], "reply": text})
        return text


def load_tools(world: Path) -> Tools:
    """The functions that the world's tools.toml names. Each peer does arithmetic its own way."""
    module = runpy.run_path(str(world / "tools.py"))
    tables = tomllib.loads((world / "tools.toml").read_text(encoding="utf-8"))["tools"]
    return {name: module[name] for name, table in tables.items() if "python" in table}


def main(solve: Callable[[Session, Path], str | None]) -> None:
    questions, world = map(Path, sys.argv[1:])
    engine = EmbeddedProvider(
        "", CONTEXT, {"max_output_tokens": MAX_TOKENS}, lambda note: print(note, file=sys.stderr)
    )
    for line in questions.read_text(encoding="utf-8").splitlines():
        session = Session(engine, json.loads(line)["question"])
        attempt = session.attempt
        try:
            attempt.answer = solve(session, world)
        except ReactError as error:  # The engine refused; the other tasks can still run.
            attempt.status, attempt.error = "error", repr(error)
        if attempt.answer is not None:
            attempt.status = "answered"
        print(json.dumps(asdict(attempt)), flush=True)
