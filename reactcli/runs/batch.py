"""Asks many questions, several at a time."""

import queue
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

from reactcli.core.errors import AccountError, UsageError
from reactcli.core.events import Event, Notice, Result
from reactcli.core.messages import Json, Usage
from reactcli.loop.run import Run
from reactcli.runs.questions import Row


class _Abandoned(Exception):
    """Ends a worker before its next request or tool, once the batch has stopped."""


@dataclass
class Tally:
    answered: int = 0
    failed: int = 0
    usage: Usage = Usage()
    cost: float | None = 0.0

    def add(self, result: Result, cost: float | None) -> None:
        self.answered += result.failure is None
        self.failed += result.failure is not None
        self.usage += result.usage
        self.cost = None if cost is None or self.cost is None else self.cost + cost


def row_to_dict(row: Row, result: Result) -> Json:
    return {"id": row.id, "question": row.question, "input": row.columns, **result.to_dict()}


def run_batch(
    rows: Iterable[Row],
    start: Callable[[str], Run],
    jobs: int,
    finished: Callable[[Row, Result], None],
    warn: Callable[[str], None],
) -> None:
    """`finished` is called for one row at a time, and before that worker takes its next question."""
    waiting, lock, stopped = iter(rows), threading.Lock(), threading.Event()
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def show(event: Event) -> None:
        if stopped.is_set():
            raise _Abandoned
        if isinstance(event, Notice) and event.level == "warning":
            warn(event.text)

    def ask(row: Row) -> Result:
        try:
            run = start(row.question)
        except UsageError as error:  # a tool's class failed to start this time
            return Result(failure=error)
        with closing(run.toolbox):
            return run.watch(show)

    def work() -> None:
        try:
            while True:
                with lock:
                    row = None if stopped.is_set() else next(waiting, None)
                if row is None:
                    break
                result = ask(row)
                with lock:
                    if isinstance(result.failure, AccountError):
                        raise result.failure
                    if not stopped.is_set():
                        finished(row, result)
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
