"""An attempt is one run of one question by one variant. `eval --output` stores attempts as JSON Lines."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from reactcli.core.errors import AnswerError, CostError, LimitError, RefusalError, UsageError
from reactcli.core.events import Question, Result, event_to_dict
from reactcli.core.files import open_for_atomic_write
from reactcli.core.messages import NO_APPROVER_MESSAGE, Json, Usage, to_json
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.conversation import Conversation
from reactcli.history.export import conversation_to_events
from reactcli.history.html_pages import render_section
from reactcli.runs.batch import row_to_dict
from reactcli.runs.output import OutputFile
from reactcli.runs.questions import Row

_LINE_PREFIX = b'{"eval": 1, '

Verdict = Literal["passed", "failed", "error", "unfinished"]
# The variant's label, the case's key and the repeat number. A rerun with an injected fault has "KEY:TOOL".
AttemptId = tuple[str, str, int]


class Judgement(BaseModel):
    """The judge model's decision on an answer."""

    model: str
    rubric: str
    passed: bool
    reason: str
    cost: float | None = None


class Attempt(BaseModel):
    """The fields of a line of `batch` output, plus the attempt's identity, full trace and verdict."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)

    eval: Literal[1]  # The format version.
    variant: str
    key: str
    repeat: int
    verdict: Verdict = "unfinished"
    fault: str | None = None  # Why the attempt failed, or why it could not be scored.
    judge: Judgement | None = None
    id: Any
    question: str
    turns: list[str] = []  # Just the question, unless the row has several.
    answers: list[str | None] = []  # One for each turn that was asked.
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
    setup: dict[str, str]  # A digest of each part of the agent's config.
    is_settled: bool  # The result is final: it was not caused by a provider error or an exhausted budget.
    ran_out_of_money: bool
    is_unapproved: bool | None = None  # None only in a line written by version 0.2.
    waited: float = 0.0  # Seconds since the variant's previous answer. The sum is the variant's wall time.
    # The results that a rerun must not fetch again, for --inject-faults. None in a line of version 0.2.
    recorded_stubs: Json | None = None

    @field_validator("trace")
    @classmethod
    def _check_trace_renders(cls, trace: list[Json]) -> list[Json]:
        try:
            for event in trace:
                render_section(event)
        except (KeyError, AttributeError, TypeError):
            raise ValueError("an event is damaged") from None
        return trace

    @model_validator(mode="after")
    def _migrate_unapproved_status(self) -> Self:
        """Correct the status of an unapproved attempt, which version 0.2 stored as answered."""
        if self.is_unapproved is not None:
            return self
        observations = (str(event.get("text")) for event in self.trace if event.get("ok") is False)
        if self.status == "answered" and any(text.startswith(NO_APPROVER_MESSAGE) for text in observations):
            self.status = "unapproved"
            self.error = "A call needed approval, and nobody could be asked. Delete this line to ask afresh."
        self.is_unapproved = self.status == "unapproved"
        return self

    @model_validator(mode="after")
    def _fill_turns(self) -> Self:
        self.turns = self.turns or [self.question]
        self.answers = self.answers or [self.answer]
        return self

    @classmethod
    def from_result(
        cls,
        attempt_id: AttemptId,
        setup: dict[str, str],
        row: Row,
        result: Result,
        conversation: Conversation,
        mask: Mask,
    ) -> Self:
        variant, key, repeat = attempt_id
        return cls(
            eval=1,
            variant=variant,
            key=key,
            repeat=repeat,
            trace=mask_json(_build_trace(conversation), mask),
            setup=setup,
            is_settled=_is_settled(result),
            ran_out_of_money=isinstance(result.failure, CostError),
            is_unapproved=result.status == "unapproved",
            **row_to_dict(row, result),
        )

    @property
    def attempt_id(self) -> AttemptId:
        return self.variant, self.key, self.repeat

    @property
    def case_key(self) -> str:
        return split_rerun_key(self.key)[0]

    @property
    def failing_tool(self) -> str:
        """The tool whose first call was made to fail, or "" if this is an ordinary attempt."""
        return split_rerun_key(self.key)[1]

    @property
    def calls(self) -> Iterator[tuple[Json, Json]]:
        """The events of each finished call and of its result, including calls by code and sub-agents."""
        calls = {}
        for event in self.trace:
            call_key = (event.get("agent"), event.get("id"))
            if event.get("type") == "call":
                calls[call_key] = event
            elif event.get("type") == "observation" and call_key in calls:
                yield calls[call_key], event

    @property
    def called_tools(self) -> list[str]:
        return list(dict.fromkeys(event["tool"] for event in self.trace if event.get("type") == "call"))

    @property
    def successful_calls(self) -> list[tuple[str, Json]]:
        return [(call["tool"], call["arguments"]) for call, result in self.calls if result.get("ok")]

    def to_line(self) -> bytes:
        return f"{to_json(self.model_dump())}\n".encode()


def split_rerun_key(key: str) -> tuple[str, str]:
    """Return the case's key, and the tool that was made to fail, which is "" for an ordinary attempt."""
    case_key, _, tool = key.partition(":")
    return case_key, tool


def _build_trace(conversation: Conversation) -> list[Json]:
    """Return the events as JSON. An answer is among them only if another turn follows it."""
    trace = []
    earlier_answer = None
    for event in conversation_to_events(conversation):
        if isinstance(event, Result):
            earlier_answer = event.answer
            continue
        if isinstance(event, Question) and earlier_answer is not None:
            trace.append({"type": "result", "answer": earlier_answer})
            earlier_answer = None
        data = event_to_dict(event)
        del data["time"], data["conversation"]
        trace.append(data)
    return trace


def _is_settled(result: Result) -> bool:
    """Return whether the result is final, so that a rerun must not try the question again.

    A step limit, a refusal and a schema violation are final, since a retry would inflate the score.
    """
    if isinstance(result.failure, CostError):
        return False
    return result.failure is None or isinstance(result.failure, LimitError | RefusalError | AnswerError)


def read_attempts(lines: Iterable[bytes]) -> tuple[dict[AttemptId, Attempt], int]:
    """Return the latest version of each attempt, and the offset at which the valid lines end.

    A partly written last line is dropped. Any other invalid line raises ValueError.
    """
    attempts = {}
    end = 0
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                attempt = Attempt.model_validate(json.loads(line))
                attempts[attempt.attempt_id] = attempt
        except (ValueError, RecursionError):
            if not line.endswith(b"\n") and _LINE_PREFIX.startswith(line[: len(_LINE_PREFIX)]):
                break
            raise ValueError(f"is damaged at line {number}") from None
        end += len(line)
    return attempts, end


class AttemptsFile(OutputFile):
    """The file that `eval --output` names. It keeps the attempts at questions that are no longer asked."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".jsonl":
            raise UsageError(f"eval's --output stores full traces, so it takes a .jsonl file, not {path}.")
        self.attempts: dict[AttemptId, Attempt] = {}
        super().__init__(path, "eval")
        for attempt_id, attempt in self.attempts.items():
            if attempt.is_settled:
                self.settled.add(attempt_id)
            judge_cost = attempt.judge.cost if attempt.judge else None
            self.costs[attempt_id] = (attempt.cost or 0.0) + (judge_cost or 0.0)

    def _read_existing(self) -> int:
        try:
            self.attempts, end = read_attempts(self._stream)
        except ValueError as error:
            raise self._unusable_error(f"was not written by eval, or {error}") from None
        if end and os.pread(self._stream.fileno(), 1, end - 1) != b"\n":
            end = self._append(b"\n") + 1
        return end

    def add(self, attempt: Attempt) -> None:
        self._append(attempt.to_line())

    def close(self) -> None:
        """Rewrite the file with one line per attempt, which has the attempt's latest verdict."""
        with self._stream, open_for_atomic_write(self.path) as rewritten:
            rewritten.writelines(attempt.to_line() for attempt in self.attempts.values())
