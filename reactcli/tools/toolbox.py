"""One conversation's tools: checks each call, asks for approval, runs it and words its Observation."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reactcli.core.decoding import encodable
from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.events import Notice, ToolCall
from reactcli.core.messages import Call, Json, Observation, to_json
from reactcli.models.base import Deadline
from reactcli.tools.flow import Flow, Next
from reactcli.tools.jobs import Job, Worker, run_here, start_alone
from reactcli.tools.output import MAX_OBSERVATION, clip
from reactcli.tools.tool import Tool

MAX_AT_ONCE = 16


@dataclass(frozen=True)
class Verdict:
    approved: bool
    always: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Approvals:
    everything: bool = False
    tools: Collection[str] = ()
    # Takes the call and a preview of what will run. Gives None when there is nobody to ask.
    ask: Callable[[Call, str], Verdict | None] = lambda call, preview: None


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool],
        flow: Flow = Flow(),
        approvals: Approvals = Approvals(),
        mask: Callable[[str], str] = str,
        worker: Worker | None = None,
    ) -> None:
        listed = list(tools)
        if twice := [name for name, count in Counter(tool.name for tool in listed).items() if count > 1]:
            raise UsageError(f"Two tools are named {twice[0]!r}. Rename one of them.")
        self.tools = {tool.name: tool for tool in listed}
        self.specs = [tool.spec for tool in listed]
        self.flow = flow
        self.limit = MAX_OBSERVATION
        self._approvals, self._always = approvals, set(approvals.tools)
        self._mask = mask
        self._worker = worker or Worker()

    def close(self) -> None:
        self._worker.close()

    def run(
        self, calls: Sequence[Call], allowed: Next = Next(), deadline: Deadline = Deadline()
    ) -> Iterator[ToolCall | Notice | Observation]:
        """One Observation for each call, in their order. Neighbouring `parallel` calls run together."""
        for group in self._groups(calls):
            admitted = []
            for call in group:
                yield ToolCall(call.id, call.tool, call.arguments)
                outcome = self._admit(call, allowed) if deadline.remaining else {}
                if not deadline.remaining:  # also when it ran out during an approval
                    outcome = self._observe(call, "Not run: the time limit was reached.", "interrupted")
                if isinstance(outcome, Notice):
                    yield outcome
                    outcome = self._observe(
                        call, "Not run: it needs approval, and nobody could be asked.", "denied"
                    )
                admitted.append(outcome)
            yield from self._run_together(group, admitted, deadline)

    def _groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        def is_parallel(call: Call) -> bool:
            return (
                call.tool in self.tools
                and self.tools[call.tool].parallel
                and not self._connections[call.tool]
            )

        groups: list[list[Call]] = []
        for call in calls:
            if groups and is_parallel(call) and is_parallel(groups[-1][0]) and len(groups[-1]) < MAX_AT_ONCE:
                groups[-1].append(call)
            else:
                groups.append([call])
        return groups

    @cached_property
    def _connections(self) -> dict[str, list[Any]]:
        """Read before the first call: what a tool opens later belongs to the worker's thread."""
        return {name: [] if tool.kind == "class" else tool.holds() for name, tool in self.tools.items()}

    def _admit(self, call: Call, allowed: Next) -> Json | Observation | Notice:
        """The call's checked arguments, or why it may not run."""
        if call.problem:
            return self._observe(call, call.problem)
        if not (tool := self.tools.get(call.tool)):
            offered = ", ".join(filter(allowed.allows, self.tools)) or "none"
            hint = suggest(call.tool, self.tools)
            hint = f" {hint}" if hint.endswith("?") else ""
            return self._observe(call, f"Unknown tool {call.tool!r}.{hint} The tools are: {offered}.")
        if not allowed.allows(call.tool):
            return self._observe(call, f"Not run: {call.tool} is not allowed now. Allowed: {allowed}.")
        try:
            arguments = tool.check(call.arguments)
            asks = tool.asks(arguments) if callable(tool.asks) else tool.asks
            if not asks or self._approvals.everything or tool.name in self._always:
                return arguments
            preview = tool.preview(arguments) if tool.preview else to_json(call.arguments)
        except Exception as error:  # a user's validator may raise anything
            return self._observe(
                call, str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
            )
        if (verdict := self._approvals.ask(call, preview)) is None:
            return Notice(f"{tool.name} needs approval and was denied. Permit it with --allow {tool.name}.")
        if verdict.always:
            self._always.add(tool.name)
        if verdict.approved:
            return arguments
        reason = f" They said: {verdict.reason}" if verdict.reason else ""
        return self._observe(call, f"Not run: the user denied this call.{reason}", "denied")

    def _run_together(
        self, calls: list[Call], admitted: list[Json | Observation], deadline: Deadline
    ) -> Iterator[Observation]:
        outcomes = [
            each if isinstance(each, Observation) else self._job(self.tools[call.tool], each, deadline)
            for call, each in zip(calls, admitted, strict=True)
        ]
        jobs = [each for each in outcomes if isinstance(each, Job)]
        connections = self._connections.get(calls[0].tool)
        try:
            for job in [] if connections else jobs:
                (start_alone if len(jobs) > 1 else self._worker.start)(job)
            for call, each in zip(calls, outcomes, strict=True):
                if isinstance(each, Observation):
                    yield each
                elif run_here(each, connections) if connections else each.wait():
                    yield self._observe(call, each.text, "ok" if each.ok else "failed")
                else:
                    yield self._observe(call, each.time_out())
        finally:
            for job in jobs:
                if not job.done.is_set():
                    job.stop()

    def _job(self, tool: Tool, arguments: Json, deadline: Deadline) -> Job:
        return Job(lambda: tool.run(arguments), min(tool.timeout, deadline.remaining), self.limit)

    def _observe(self, call: Call, text: str, outcome: Any = "failed") -> Observation:
        text = encodable(clip(self._mask(text), self.limit))
        return Observation(call.id, call.tool, text if text.strip() else "(no output)", outcome)
