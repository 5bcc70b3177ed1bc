"""The threads on which jobs run."""

import queue
import threading
from contextlib import suppress
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.tools.execution import ToolExecution


class Worker:
    """One thread for a conversation's tools, since some of what they keep is bound to its thread."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[ToolExecution | None] | None = None
        self._last: ToolExecution | None = None

    def start(self, job: ToolExecution) -> None:
        if self._last and not self._last.done.is_set():
            self.close()  # abandoned: its thread ends if the tool ever does
        if self._jobs is None:
            self._jobs = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(self._jobs,), daemon=True, name="reactcli-tool").start()
        self._last = job
        self._jobs.put(job)

    def close(self) -> None:
        if self._jobs is not None:
            self._jobs.put(None)
        self._jobs = self._last = None

    __del__ = close


def _serve(jobs: "queue.SimpleQueue[ToolExecution | None]") -> None:
    while job := jobs.get():
        job.run()
        del job  # or an idle thread would keep a forgotten Agent alive


def start_alone(job: ToolExecution) -> None:
    threading.Thread(target=job.run, daemon=True, name="reactcli-tool").start()


def run_here(job: ToolExecution, connections: list[Any], deadline: Deadline) -> bool:
    """Run on this thread, the only one that its SQLite connections serve. Whether it ended in time."""
    late = threading.Event()

    def stop() -> None:
        late.set()
        job.stop()
        for connection in connections:
            with suppress(Exception):
                connection.interrupt()

    with Deadline(job.timeout, parent=deadline).on_cancel_or_timeout(stop):
        job.run()
    return not late.is_set()
