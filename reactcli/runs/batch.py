"""Runs a batch of questions on a pool of worker threads."""

import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from reactcli.agent import Agent
from reactcli.core.concurrency import wait_for_item
from reactcli.core.errors import AccountError, CostError, StoredResultError, UsageError, Warn
from reactcli.core.events import Event, Notice, Result, Step
from reactcli.core.messages import Json, Usage
from reactcli.core.prices import add_costs
from reactcli.core.stubs import Stubs
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.conversation import Conversation
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.questions import Row
from reactcli.runs.turns import TurnsResult, ask_row
from reactcli.tools.stubs import KnownTools

# Receives a finished row, its result and its conversation, in which secrets are not masked yet.
RowCallback = Callable[[Row, Result, Conversation], None]
# Maps a row number to the journal file for the row's steps, or to None if the steps are not saved.
JournalLookup = Callable[[int], Path | None]
# A front end's wrapper around `run_batch`. It also takes a label for the rows and their count.
RunBatch = Callable[[Agent, str, Iterable[Row], int, AnswerSchema | None, RowCallback, JournalLookup], None]


class _BatchStopped(Exception):
    """Ends a worker before its next request or tool call, once the batch has stopped."""


@dataclass
class BatchTotals:
    answered: int = 0
    waiting: int = 0
    unapproved: int = 0
    failed: int = 0
    usage: Usage = Usage()
    cost: float | None = 0.0

    def add(self, result: Result) -> None:
        if result.status == "answered":
            self.answered += 1
        elif result.status == "waiting":
            self.waiting += 1
        elif result.status == "unapproved":
            self.unapproved += 1
        elif not isinstance(result.failure, CostError):  # A row that ran out of budget is only unfinished.
            self.failed += 1
        self.usage += result.usage
        self.cost = add_costs(self.cost, result.cost)


def row_to_dict(row: Row, result: Result) -> Json:
    turns = {"turns": list(row.turns)} if row.turns else {}
    return {"id": row.id, "question": row.question, **turns, "input": row.columns, **result.to_dict()}


def list_known_tools(agents: Iterable[Agent]) -> KnownTools:
    known = KnownTools()
    for agent in agents:
        agent.get_tools().add_to(known)
    return known


def check_stubs(stubs: Json, known: KnownTools, location: str) -> None:
    try:
        known.check_stubs(Stubs(stubs))
    except UsageError as error:
        raise UsageError(f"{location}: {error}") from None


def _mask_secrets(row: Row, result: Result, mask: Mask) -> tuple[Row, Result]:
    steps = [
        Step(
            mask(step.thought),
            [replace(call, arguments=mask_json(call.arguments, mask)) for call in step.calls],
        )
        for step in result.steps
    ]
    # A row's conversation is kept for the user only while a call waits for approval.
    conversation = result.conversation if result.pending else None
    if isinstance(result, TurnsResult):
        result = replace(result, answers=mask_json(result.answers, mask))
    return (
        replace(
            row,
            id=mask_json(row.id, mask),
            question=mask(row.question),
            turns=tuple(map(mask, row.turns)),
            columns=mask_json(row.columns, mask),
        ),
        replace(result, answer=mask_json(result.answer, mask), steps=steps, conversation=conversation),
    )


def run_batch(
    agent: Agent,
    rows: Iterable[Row],
    schema: AnswerSchema | None,
    workers: int,
    on_finished: RowCallback,
    warn: Warn,
    journal_path: JournalLookup,
) -> None:
    """Run each row on a fresh copy of the agent, until the rows or the budget run out.

    `on_finished` is called for one row at a time, before the row's worker takes its next question.
    """
    context = agent.get_context()
    budget = context.cost_budget
    shared_stubs = agent.get_spec().stubs or {}
    remaining_rows = iter(rows)
    lock = threading.Lock()
    stopped = threading.Event()
    worker_exits: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()  # None is a normal exit.

    def on_event(event: Event) -> None:
        if stopped.is_set():
            raise _BatchStopped
        if isinstance(event, Notice) and event.level == "warning":
            warn(event.text)

    def take_next_row() -> Row | None:
        with lock:
            if stopped.is_set() or (budget and budget.is_exhausted):
                return None
            return next(remaining_rows, None)

    def run_row(row: Row) -> tuple[Result, Conversation]:
        try:
            with Agent.from_spec(agent.get_spec(), context, agent, journal_path(row.number)) as fresh:
                fresh.use_row_stubs(shared_stubs | row.stubs)
                return ask_row(fresh, row, schema, on_event), fresh.get_conversation()
        except StoredResultError:
            raise
        except UsageError as error:
            # A file is unusable, a tool's class failed, or the user has the row's conversation open.
            return Result(failure=UsageError(agent.mask(str(error)))), Conversation()

    def work() -> None:
        try:
            while (row := take_next_row()) is not None:
                result, conversation = run_row(row)
                with lock:
                    if isinstance(result.failure, AccountError):
                        raise result.failure
                    was_never_asked = isinstance(result.failure, CostError) and not result.usage.total
                    if not (stopped.is_set() or was_never_asked):
                        on_finished(*_mask_secrets(row, result, agent.mask), conversation)
            worker_exits.put(None)
        except _BatchStopped:
            pass
        except BaseException as error:
            stopped.set()
            worker_exits.put(error)

    for _ in range(workers):
        threading.Thread(target=work, daemon=True).start()
    try:
        for _ in range(workers):
            if error := wait_for_item(worker_exits):
                raise error
    finally:
        with lock:
            stopped.set()


class OrderedEmitter:
    """Emits results in the order of their rows, and buffers the results that finish early."""

    def __init__(self, rows: Iterable[Row], emit: Callable[[Json], None]) -> None:
        self._numbers = (row.number for row in rows)
        self._next_number = next(self._numbers, None)
        self._buffered: dict[int, Json] = {}
        self._emit = emit

    def add(self, row: Row, result: Result) -> None:
        self._buffered[row.number] = row_to_dict(row, result)
        while self._next_number in self._buffered:
            self._emit(self._buffered.pop(self._next_number))
            self._next_number = next(self._numbers, None)

    def close(self) -> None:
        """Emit the buffered results, so that an interruption loses no answer that was paid for."""
        for number in sorted(self._buffered):
            self._emit(self._buffered.pop(number))
