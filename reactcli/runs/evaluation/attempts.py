"""One asking of one question, and the file in which `eval --output` keeps them."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from reactcli.core.errors import AnswerError, CostError, LimitError, RefusalError, UsageError
from reactcli.core.events import Event, Result, event_to_dict
from reactcli.core.files import replacing
from reactcli.core.messages import NOBODY_TO_ASK, Json, Usage, to_json
from reactcli.guard.secrets import Mask, masked
from reactcli.history.pages import section
from reactcli.runs.batch import row_to_dict
from reactcli.runs.output import Output
from reactcli.runs.questions import Row

_LINE_BEGINS = b'{"eval": 1, '

Verdict = Literal["passed", "failed", "error", "unfinished"]
Place = tuple[str, str, int]  # the variant, the question's key and the repeat


class Ruling(BaseModel):
    """What the judge made of an answer."""

    model: str
    rubric: str
    passed: bool
    reason: str
    cost: float | None = None


class Attempt(BaseModel):
    """A line of `batch`'s output, with where it belongs, its whole trace and its verdict."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)

    eval: Literal[1]  # the format
    variant: str
    key: str
    repeat: int
    verdict: Verdict = "unfinished"
    fault: str | None = None  # why it failed, or why it could not be scored
    judge: Ruling | None = None
    id: Any
    question: str
    input: Json
    status: str
    answer: str | None
    error: str | None
    steps: list[Json]
    usage: Usage
    cost: float | None
    model: str | None
    seconds: float
    trace: list[Json]
    setup: dict[str, str]  # a digest of each part of the agent
    is_settled: bool  # it is the agent's own result, and not a fault of the provider or a lack of money
    ran_out_of_money: bool
    is_unapproved: bool | None = None  # None only in a line that version 0.2 wrote
    waited: float = 0.0  # seconds since the variant's last answer, which add up to the time of its run

    @field_validator("trace")
    @classmethod
    def _readable(cls, trace: list[Json]) -> list[Json]:
        try:
            for event in trace:
                section(event)
        except (KeyError, AttributeError, TypeError):
            raise ValueError("an event is damaged") from None
        return trace

    @model_validator(mode="after")
    def _with_unapproved_status(self) -> Self:
        """Version 0.2 stored such an attempt as answered."""
        if self.is_unapproved is not None:
            return self
        observations = (str(event.get("text")) for event in self.trace if event.get("ok") is False)
        if self.status == "answered" and any(text.startswith(NOBODY_TO_ASK) for text in observations):
            self.status = "unapproved"
            self.error = "A call needed approval, and nobody could be asked. Delete this line to ask afresh."
        self.is_unapproved = self.status == "unapproved"
        return self

    @classmethod
    def of(
        cls, place: Place, setup: dict[str, str], row: Row, result: Result, trace: Iterable[Event], mask: Mask
    ) -> Self:
        events = [event_to_dict(event) for event in trace if not isinstance(event, Result)]
        for event in events:
            del event["time"], event["conversation"]
        return cls(
            eval=1,
            variant=place[0],
            key=place[1],
            repeat=place[2],
            trace=masked(events, mask),
            setup=setup,
            is_settled=_is_settled(result),
            ran_out_of_money=isinstance(result.failure, CostError),
            is_unapproved=result.status == "unapproved",
            **row_to_dict(row, result),
        )

    @property
    def place(self) -> Place:
        return self.variant, self.key, self.repeat

    @property
    def good_calls(self) -> Iterator[tuple[str, Json]]:
        """The tool and arguments of each call that succeeded, also in code and in sub-agents."""
        made = {}
        for event in self.trace:
            call = (event.get("agent"), event.get("id"))
            if event.get("type") == "call":
                made[call] = event["tool"], event["arguments"]
            elif event.get("ok") and call in made:
                yield made[call]

    def to_line(self) -> bytes:
        return f"{to_json(self.model_dump())}\n".encode()


def _is_settled(result: Result) -> bool:
    """A step limit, a refusal or a missed schema stands, since another try would flatter the agent."""
    is_own = isinstance(result.failure, LimitError | RefusalError | AnswerError | None)
    return is_own and not isinstance(result.failure, CostError)


def read_attempts(lines: Iterable[bytes]) -> tuple[dict[Place, Attempt], int]:
    """The latest of each, and the offset of their end. A torn last line is dropped. Raises ValueError."""
    attempts, end = {}, 0
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                attempt = Attempt.model_validate(json.loads(line))
                attempts[attempt.place] = attempt
        except (ValueError, RecursionError):
            if not line.endswith(b"\n") and _LINE_BEGINS.startswith(line[: len(_LINE_BEGINS)]):
                break
            raise ValueError(f"is damaged at line {number}") from None
        end += len(line)
    return attempts, end


class AttemptsFile(Output):
    """Answers to questions that are no longer asked stay in it."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".jsonl":
            raise UsageError(f"eval's --output holds whole traces, so it takes a .jsonl file, not {path}.")
        self.attempts: dict[Place, Attempt] = {}
        super().__init__(path, "eval")
        for place, attempt in self.attempts.items():
            if attempt.is_settled:
                self.settled.add(place)
            self.costs[place] = (attempt.cost or 0.0) + ((attempt.judge and attempt.judge.cost) or 0.0)

    def _read_earlier(self) -> int:
        try:
            self.attempts, end = read_attempts(self._stream)
        except ValueError as error:
            raise self.refusal(f"was not written by eval, or {error}") from None
        if end and os.pread(self._stream.fileno(), 1, end - 1) != b"\n":
            end = self._append(b"\n") + 1
        return end

    def add(self, attempt: Attempt) -> None:
        self._append(attempt.to_line())

    def close(self) -> None:
        """Leave one line for each attempt, with its latest verdict."""
        with self._stream, replacing(self.path) as whole:
            whole.writelines(attempt.to_line() for attempt in self.attempts.values())
