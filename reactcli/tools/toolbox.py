"""One conversation's tools: checks each call, asks for approval, runs it and words its Observation."""

import os
import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from reactcli.core.attachment import Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.decoding import encodable
from reactcli.core.errors import ToolError, UsageError, signals_unwrapped, suggest
from reactcli.core.events import Notice, Output, StepEvent, ToolCall
from reactcli.core.install import hint_for_import
from reactcli.core.messages import Call, Json, Observation, Outcome, Pending, Started, ToolSpec
from reactcli.guard.approvals import Approval
from reactcli.guard.secrets import Secrets, masked
from reactcli.tools.flow import Flow, Next
from reactcli.tools.gate import Denial, Gate, seal
from reactcli.tools.jobs import GRACE, Job, Worker, run_here, start_alone
from reactcli.tools.observing import observe
from reactcli.tools.output import MAX_OBSERVATION
from reactcli.tools.portable import portable
from reactcli.tools.sources.attached import READER, reader_tool
from reactcli.tools.tool import Tool

MAX_AT_ONCE = 16
OUTPUT_EVERY = 0.1  # seconds

# Has the sub-agent of a tool's name work on a task. Yields its steps; gives its answer or raises ToolError.
Delegate = Callable[[str, str], Generator[StepEvent, None, str]]


def _no_delegate(tool: str, _task: str) -> Generator[StepEvent, None, str]:
    raise UsageError(f"{tool} is an agent, and so needs a model. Run it with `reactcli ask -a NAME`.")


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool],
        flow: Flow,
        gate: Gate,
        secrets: Secrets,
        worker: Worker,
        inner: dict[str, "Toolbox"],
    ) -> None:
        listed = list(tools)
        for name, count in Counter(tool.name for tool in listed).items():
            if count > 1:
                raise UsageError(f"Two tools are named {name!r}. Rename one of them.")
        self.tools = {tool.name: portable(tool) for tool in listed}
        self.flow = flow
        self.inner = inner  # for each tool that is a sub-agent, that agent's own
        self.limit = MAX_OBSERVATION
        self.around_writing: Callable[[], AbstractContextManager[None]] = nullcontext
        self.printed: dict[str, str] = {}  # by id: the output of the latest calls that were stopped
        self.gate, self._secrets, self._worker = gate, secrets, worker

    def family(self) -> Iterator["Toolbox"]:
        yield self
        for toolbox in self.inner.values():
            yield from toolbox.family()

    def has(self, agent: str, tool: str) -> bool:
        """`agent` is a sub-agent, as "editor/checker", or empty."""
        name, _, rest = agent.partition("/")
        if not name:
            return tool in self.tools
        return name in self.inner and self.inner[name].has(rest, tool)

    def offer_reader(self, attachments: Callable[[], Iterable[Attachment]] | None) -> None:
        """Add the tool that reads these, or with None take it away. A user's tool of its name stays."""
        if self.is_reader(READER):
            del self.tools[READER]
        if attachments and READER not in self.tools:
            self.tools[READER] = reader_tool(attachments)

    def renew(self, kind: str, tools: Iterable[Tool]) -> None:
        """Put these in place of the tools of their kind. Those that stay keep their order."""
        new = {tool.name: portable(tool) for tool in tools}
        self.tools = {name: tool for name, tool in self.tools.items() if tool.kind != kind or name in new}
        self.tools |= {name: tool for name, tool in new.items() if self.tools.get(name, tool).kind == kind}

    def is_reader(self, tool: str) -> bool:
        """The reader stands outside the flow, which knows only the user's tools."""
        return tool in self.tools and self.tools[tool].kind == READER

    @property
    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self.tools.values()]

    def close(self) -> None:
        self._worker.close()
        for toolbox in self.inner.values():
            toolbox.close()

    def run(
        self,
        calls: Sequence[Call],
        allowed: Next = Next(),
        deadline: Deadline = Deadline(),
        delegate: Delegate = _no_delegate,
        approved: Collection[str] = (),
        in_order: bool = True,
    ) -> Generator[StepEvent | Started | Observation, None, None]:
        """Yield one Observation for each call, in their order. Neighbouring `parallel` calls run together.

        `approved` has the ids of the calls that a person has agreed to already.
        Without `in_order`, the results of calls that run together come as those end.
        """
        self.printed = {}
        for group in self.groups(calls):
            admitted = []
            for call in group:
                admitted.append((yield from self._admit(call, allowed, deadline, call.id in approved)))
            running = [call for call, each in zip(group, admitted, strict=True) if isinstance(each, dict)]
            started = Started(tuple(call.id for call in running))
            if isinstance(admitted[0], dict) and group[0].tool in self.inner:
                yield started
                yield from self._hand_over(group[0], admitted[0]["task"], delegate)
                continue
            may_write = not all(self.tools[call.tool].read_only for call in running)
            with self.around_writing() if may_write else nullcontext():
                if running:
                    yield started
                yield from self._run_together(group, admitted, deadline, in_order)

    def pending(self, call: Call, allowed: Next) -> Pending | None:
        """The call as a person is to see it, if it needs their approval. Nothing is run."""
        if self._problem_with(call, allowed):
            return None
        tool = self.tools[call.tool]
        try:
            approval = self.gate.judge(tool, call, self._checked(call))
        except Exception:  # `run` tells the model
            return None
        if not isinstance(approval, Approval):
            return None
        preview = encodable(self._secrets.mask(approval.preview))
        return Pending(
            call.id,
            call.tool,
            masked(call.arguments, self._secrets.mask),
            preview,
            seal=self.seal(call),
            since=time.time(),
        )

    def seal(self, call: Call) -> str:
        """A digest of what the call would do now. Empty if that cannot be told."""
        try:
            return seal(self.tools[call.tool], call, self._checked(call))
        except Exception:  # a user's validator may raise anything
            return ""

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """The calls in their order, with those that run side by side together."""
        groups: list[list[Call]] = []
        for call in calls:
            last = groups[-1] if groups else []
            if 0 < len(last) < MAX_AT_ONCE and self._is_parallel(call) and self._is_parallel(last[0]):
                last.append(call)
            else:
                groups.append([call])
        return groups

    def _is_parallel(self, call: Call) -> bool:
        tool = self.tools.get(call.tool)
        return tool is not None and tool.parallel and not self._connections.get(tool.name)

    @cached_property
    def _connections(self) -> dict[str, list[Any]]:
        """Each tool's SQLite connections before the first call. Later ones belong to the worker's thread."""
        return {name: tool.holds() for name, tool in self.tools.items()}

    def _admit(
        self, call: Call, allowed: Next, deadline: Deadline, is_approved: bool
    ) -> Generator[ToolCall | Notice, None, Json | Observation]:
        """The call's checked arguments, or the Observation that says why it may not run."""
        announced = ToolCall(call.id, call.tool, call.arguments)
        try:
            if problem := self._problem_with(call, allowed):
                raise ToolError(problem)
            arguments = self._checked(call)
            obstacle = self.gate.judge(self.tools[call.tool], call, arguments)
        except ToolError as error:
            yield announced
            return self._observe(call, str(error))
        except Exception as error:  # a user's validator may raise anything
            yield announced
            yield from self._advice_on(error)
            return self._observe(call, f"{type(error).__name__}: {error}")
        yield replace(announced, preview=obstacle.preview) if isinstance(obstacle, Approval) else announced
        if isinstance(obstacle, Approval) and deadline.remaining and not is_approved:
            obstacle = self.gate.ask(self.tools[call.tool], obstacle, deadline)
        if not deadline.remaining:
            return self._too_late(call, deadline)
        if not isinstance(obstacle, Denial):
            return arguments
        if obstacle.to_user:
            yield Notice(obstacle.to_user)
        return self._observe(call, obstacle.to_model, "denied")

    def _checked(self, call: Call) -> Json:
        with signals_unwrapped():
            return self.tools[call.tool].check(call.arguments)

    def _problem_with(self, call: Call, allowed: Next) -> str:
        if call.problem:
            return call.problem
        if call.tool not in self.tools:
            offered = ", ".join(filter(allowed.allows, self.tools)) or "none"
            hint = suggest(call.tool, self.tools)
            nearest = f" {hint}" if hint.endswith("?") else ""
            return f"Unknown tool {call.tool!r}.{nearest} The tools are: {offered}."
        if not (allowed.allows(call.tool) or self.is_reader(call.tool)):
            return f"Not run: {call.tool} is not allowed now. Allowed: {allowed}."
        return ""

    def _too_late(self, call: Call, deadline: Deadline) -> Observation:
        cause = "the question was cancelled" if deadline.is_cancelled else "the time limit was reached"
        return self._observe(call, f"Not run: {cause}.", "interrupted")

    def _hand_over(self, call: Call, task: str, delegate: Delegate) -> Iterator[StepEvent | Observation]:
        began = time.monotonic()
        try:
            observation = self._observe(call, (yield from delegate(call.tool, task)), "ok")
        except ToolError as error:
            observation = self._observe(call, str(error))
        yield replace(observation, seconds=round(time.monotonic() - began, 3))

    def _run_together(
        self, calls: list[Call], admitted: list[Json | Observation], deadline: Deadline, in_order: bool
    ) -> Iterator[Notice | Output | Observation]:
        outcomes = [self._job(call, each, deadline) for call, each in zip(calls, admitted, strict=True)]
        jobs = [each for each in outcomes if isinstance(each, Job)]
        connections = self._connections.get(calls[0].tool)
        try:
            if len(jobs) > 1:
                for job in jobs:
                    start_alone(job)
            elif jobs and not connections:
                self._worker.start(jobs[0])
            pairs = list(zip(calls, outcomes, strict=True))
            for call, outcome in pairs if in_order or len(jobs) < 2 else _as_they_end(pairs, deadline):
                if isinstance(outcome, Observation):
                    yield outcome
                elif connections:
                    yield from self._conclude(
                        call, outcome, run_here(outcome, connections, deadline), deadline
                    )
                else:
                    yield from _output_of(outcome, deadline)
                    yield from self._conclude(call, outcome, outcome.done.is_set(), deadline)
        except BaseException:
            for job in jobs:
                if not job.done.is_set():
                    job.stop()
            for call, outcome in zip(calls, outcomes, strict=True):
                if isinstance(outcome, Job) and outcome.printed:
                    outcome.done.wait(GRACE)
                    if text := outcome.printed.text().rstrip("\n"):
                        self.printed[call.id] = self._observe(call, text).text
            raise

    def _job(self, call: Call, admitted: Json | Observation, deadline: Deadline) -> Job | Observation:
        if isinstance(admitted, Observation):
            return admitted
        tool = self.tools[call.tool]
        seconds = min(tool.timeout, deadline.remaining)
        return Job(lambda: tool.run(admitted), seconds, self.limit, self._secrets)

    def _conclude(
        self, call: Call, job: Job, has_ended: bool, deadline: Deadline
    ) -> Iterator[Notice | Observation]:
        if not has_ended:
            late = job.time_out()
            if deadline.is_cancelled:
                raise deadline.error()
            yield self._observe(call, late, "failed", job)
            return
        if job.error:
            yield from self._advice_on(job.error)
        yield self._observe(call, job.text, "ok" if job.ok else "failed", job)

    def _advice_on(self, error: BaseException) -> Iterator[Notice]:
        """What a tool's author needs to know of its failure, and the model does not."""
        if os.environ.get("REACTCLI_DEBUG") == "1":
            yield Notice(self._secrets.mask("".join(traceback.format_exception(error)).rstrip()))
        if hint := hint_for_import(error):
            yield Notice(hint)

    def _observe(
        self, call: Call, text: str, outcome: Outcome = "failed", job: Job | None = None
    ) -> Observation:
        return observe(call, text, outcome, job, self.limit, self._secrets.mask)


def _as_they_end(
    pairs: list[tuple[Call, Job | Observation]], deadline: Deadline
) -> Iterator[tuple[Call, Job | Observation]]:
    while pairs:
        for pair in list(pairs):
            if isinstance(pair[1], Observation) or pair[1].wait(deadline, 0.002):
                pairs.remove(pair)
                yield pair


def _output_of(job: Job, deadline: Deadline) -> Iterator[Output]:
    """Wait for a job, and meanwhile give what its process prints, or its progress."""
    shown = ""
    while not job.wait(deadline, OUTPUT_EVERY):
        if (latest := job.printed.latest() if job.printed else job.progress) != shown:
            yield Output(shown := latest)
