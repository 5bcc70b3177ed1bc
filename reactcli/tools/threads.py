"""The threads on which tools run."""

import queue
import threading
from contextlib import suppress
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.tools.execution import ToolExecution


class ToolThread:
    """The one thread that runs a conversation's tools, since some of their state is bound to a thread."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[ToolExecution | None] | None = None
        self._last_execution: ToolExecution | None = None

    def start(self, execution: ToolExecution) -> None:
        if self._last_execution and not self._last_execution.done.is_set():
            self.close()  # abandon the busy thread, which exits if its tool ever returns
        if self._queue is None:
            self._queue = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(self._queue,), daemon=True, name="reactcli-tool").start()
        self._last_execution = execution
        self._queue.put(execution)

    def close(self) -> None:
        if self._queue is not None:
            self._queue.put(None)
        self._queue = None
        self._last_execution = None

    __del__ = close


def _serve(executions: "queue.SimpleQueue[ToolExecution | None]") -> None:
    while execution := executions.get():
        execution.run()
        del execution  # otherwise an idle thread would keep an unused Agent alive


def start_on_new_thread(execution: ToolExecution) -> None:
    threading.Thread(target=execution.run, daemon=True, name="reactcli-tool").start()


def run_on_current_thread(execution: ToolExecution, connections: list[Any], deadline: Deadline) -> bool:
    """Run a tool on the thread that its SQLite connections belong to. Return whether it finished in time."""
    timed_out = threading.Event()

    def stop() -> None:
        timed_out.set()
        execution.stop()
        for connection in connections:
            with suppress(Exception):
                connection.interrupt()

    with Deadline(execution.timeout, parent=deadline).on_cancel_or_timeout(stop):
        execution.run()
    return not timed_out.is_set()
