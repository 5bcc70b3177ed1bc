"""Runs the calls of one group, each as a job, and gives their Observations."""

import os
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.events import Notice, Output
from reactcli.core.install import format_import_hint
from reactcli.core.messages import Call, Json, Observation, Outcome
from reactcli.guard.secrets import Secrets
from reactcli.tools.execution import STOP_GRACE_SECONDS, ToolExecution
from reactcli.tools.observing import observe
from reactcli.tools.tool import Tool
from reactcli.tools.workers import Worker, run_here, start_alone

OUTPUT_EVERY = 0.1  # seconds

Admitted = tuple[Call, Json | Observation]  # with its checked arguments, or with why it may not run
Pair = tuple[Call, ToolExecution | Observation]  # a call that may not run has its Observation already


@dataclass(frozen=True)
class Running:
    worker: Worker
    secrets: Secrets
    limit: int  # characters in an Observation
    deadline: Deadline
    printed: dict[str, str]  # gains, by id, the output of the calls that are stopped
    for_code: bool

    def job(self, tool: Tool, arguments: Json) -> ToolExecution:
        seconds = min(tool.timeout, self.deadline.remaining)
        return ToolExecution(lambda: tool.run(arguments), seconds, self.limit, self.secrets, self.for_code)

    def together(
        self, pairs: list[Pair], connections: list[Any] | None, in_order: bool
    ) -> Iterator[Notice | Output | Observation]:
        """With SQLite `connections`, there is one call, and it runs on this thread."""
        jobs = [each for _, each in pairs if isinstance(each, ToolExecution)]
        try:
            if len(jobs) > 1:
                for job in jobs:
                    job.join(jobs)
                    start_alone(job)
            elif jobs and not connections:
                self.worker.start(jobs[0])
            for call, outcome in pairs if in_order or len(jobs) < 2 else self._as_they_end(list(pairs)):
                if isinstance(outcome, Observation):
                    yield outcome
                elif connections:
                    yield from self._conclude(call, outcome, run_here(outcome, connections, self.deadline))
                else:
                    yield from self._output_of(outcome)
                    yield from self._conclude(call, outcome, outcome.done.is_set())
        except BaseException:
            self._stop(pairs)
            raise

    def _stop(self, pairs: list[Pair]) -> None:
        jobs = [(call, each) for call, each in pairs if isinstance(each, ToolExecution)]
        for _, job in jobs:
            if not job.done.is_set():
                job.stop()
        for call, job in jobs:
            if job.printed:
                job.done.wait(STOP_GRACE_SECONDS)
                if text := job.printed.text().rstrip("\n"):
                    self.printed[call.id] = self.observe(call, text).text

    def _as_they_end(self, pairs: list[Pair]) -> Iterator[Pair]:
        while pairs:
            for pair in list(pairs):
                if isinstance(pair[1], Observation) or pair[1].wait(self.deadline, 0.002):
                    pairs.remove(pair)
                    yield pair

    def _output_of(self, job: ToolExecution) -> Iterator[Output]:
        """Wait for a job, and meanwhile give what its process prints, or its progress."""
        shown = ""
        while not job.wait(self.deadline, OUTPUT_EVERY):
            if (latest := job.printed.get_recent_text() if job.printed else job.progress) != shown:
                yield Output(shown := latest)

    def _conclude(self, call: Call, job: ToolExecution, has_ended: bool) -> Iterator[Notice | Observation]:
        if not has_ended:
            late = job.time_out()
            if self.deadline.is_cancelled:
                raise self.deadline.error()
            yield self.observe(call, late, "failed", job)
            return
        if job.error:
            yield from self.advice_on(job.error)
        yield self.observe(call, job.text, "ok" if job.ok else "failed", job)

    def advice_on(self, error: BaseException) -> Iterator[Notice]:
        """What a tool's author needs to know of its failure, and the model does not."""
        if os.environ.get("REACTCLI_DEBUG") == "1":
            yield Notice(self.secrets.mask("".join(traceback.format_exception(error)).rstrip()))
        if hint := format_import_hint(error):
            yield Notice(hint)

    def observe(
        self, call: Call, text: str, outcome: Outcome = "failed", job: ToolExecution | None = None
    ) -> Observation:
        return observe(call, text, outcome, job, self.limit, self.secrets.mask)
