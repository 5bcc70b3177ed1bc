"""Asks many questions, several at a time."""

import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from reactcli.agent import Agent
from reactcli.core.errors import AccountError, CostError, StoredResultError, UsageError, Warn
from reactcli.core.events import Event, Notice, Result, Step
from reactcli.core.messages import Json, Usage
from reactcli.core.prices import add_costs
from reactcli.guard.secrets import Mask, masked
from reactcli.history.export import as_events
from reactcli.loop.schema import AnswerSchema
from reactcli.runs.questions import Row

Finished = Callable[[Row, Result, Iterable[Event]], None]  # the last is the whole trace, not yet masked
FileOf = Callable[[int], Path | None]  # by a row's number: where its steps are kept, if anywhere
# `run_batch` as a front end wraps it. Beside the rows it takes a name for them, and their count.
Asker = Callable[[Agent, str, Iterable[Row], int, AnswerSchema | None, Finished, FileOf], None]


class _Abandoned(Exception):
    """Ends a worker before its next request or tool, once the batch has stopped."""


@dataclass
class Tally:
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
        elif not isinstance(result.failure, CostError):  # such a row is only unfinished
            self.failed += 1
        self.usage += result.usage
        self.cost = add_costs(self.cost, result.cost)


def row_to_dict(row: Row, result: Result) -> Json:
    return {"id": row.id, "question": row.question, "input": row.columns, **result.to_dict()}


def _without_secrets(row: Row, result: Result, mask: Mask) -> tuple[Row, Result]:
    steps = [
        Step(
            mask(step.thought), [replace(call, arguments=masked(call.arguments, mask)) for call in step.calls]
        )
        for step in result.steps
    ]
    conversation = result.conversation if result.pending else None  # only then is it kept for people
    return (
        replace(row, id=masked(row.id, mask), question=mask(row.question), columns=masked(row.columns, mask)),
        replace(
            result,
            answer=masked(result.answer, mask),
            steps=steps,
            conversation=conversation,
        ),
    )


def run_batch(
    agent: Agent,
    rows: Iterable[Row],
    schema: AnswerSchema | None,
    jobs: int,
    finished: Finished,
    warn: Warn,
    file_of: FileOf,
) -> None:
    """Ask each row of a fresh copy of the agent, until the rows or the money run out.

    `finished` is called for one row at a time, and before that worker takes its next question.
    """
    session = agent.session()
    purse = session.context.purse
    waiting, lock, stopped = iter(rows), threading.Lock(), threading.Event()
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def show(event: Event) -> None:
        if stopped.is_set():
            raise _Abandoned
        if isinstance(event, Notice) and event.level == "warning":
            warn(event.text)

    def ask(row: Row) -> tuple[Result, Iterable[Event]]:
        try:
            with Agent.from_spec(session.spec, session.context, agent, file_of(row.number)) as fresh:
                result = fresh.watch(row.question, show, schema, files=row.files)
                return result, as_events(fresh.session().conversation)
        except StoredResultError:
            raise
        except UsageError as error:  # a file is unusable, a tool's class failed, or a person has the row
            return Result(failure=UsageError(session.context.settings.mask(str(error)))), ()

    def work() -> None:
        try:
            while True:
                with lock:
                    is_over = stopped.is_set() or (purse and purse.is_empty)
                    row = None if is_over else next(waiting, None)
                if row is None:
                    break
                result, trace = ask(row)
                with lock:
                    if isinstance(result.failure, AccountError):
                        raise result.failure
                    was_never_asked = isinstance(result.failure, CostError) and not result.usage.total
                    if not (stopped.is_set() or was_never_asked):
                        finished(*_without_secrets(row, result, session.context.settings.mask), trace)
            endings.put(None)
        except _Abandoned:
            pass
        except BaseException as error:
            stopped.set()
            endings.put(error)

    for _ in range(jobs):
        threading.Thread(target=work, daemon=True).start()
    try:
        for _ in range(jobs):
            if error := endings.get():
                raise error
    finally:
        with lock:
            stopped.set()


class InOrder:
    """Passes results on in the order of their rows."""

    def __init__(self, rows: Iterable[Row], emit: Callable[[Json], None]) -> None:
        self._numbers = (row.number for row in rows)
        self._next = next(self._numbers, None)
        self._early: dict[int, Json] = {}
        self._emit = emit

    def add(self, row: Row, result: Result) -> None:
        self._early[row.number] = row_to_dict(row, result)
        while self._next in self._early:
            self._emit(self._early.pop(self._next))
            self._next = next(self._numbers, None)

    def close(self) -> None:
        """After an interruption, what was paid for is still given out."""
        for number in sorted(self._early):
            self._emit(self._early.pop(number))
