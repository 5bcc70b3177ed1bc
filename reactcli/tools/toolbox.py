"""One conversation's tools: checks each call, asks for approval, runs it and words its Observation."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from reactcli.core.attachment import Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError, UsageError, suggest, unwrap_signals
from reactcli.core.events import Notice, StepEvent, ToolCall
from reactcli.core.messages import CODE_TOOL, Call, Json, Observation, PendingCall, Started, ToolSpec
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approvals import ApprovalRequest
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.secrets import Secrets, mask_json
from reactcli.tools.approval import ApprovalGate, Denial, approval_digest, remedy
from reactcli.tools.code.functions import Function, build_functions
from reactcli.tools.code.tool import with_signatures
from reactcli.tools.delegation import Delegate, hand_over
from reactcli.tools.flow import Flow, NextStep
from reactcli.tools.output import MAX_OBSERVATION_CHARS
from reactcli.tools.portable_schemas import make_portable
from reactcli.tools.running import Admitted, Pair, Running
from reactcli.tools.sources.attachments import ATTACHMENT_TOOL, build_attachment_tool
from reactcli.tools.tool import FileChange, Tool
from reactcli.tools.workers import Worker

if TYPE_CHECKING:
    from reactcli.tools.code.interpreter import MakeCall
    from reactcli.tools.snapshotting import SnapshotStep

MAX_AT_ONCE = 16

SKIPPED_AFTER_DENIAL = (
    "Not run: the user has just denied another call. Heed that, and call this again if it is still wanted."
)


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool],
        flow: Flow,
        gate: ApprovalGate,
        secrets: Secrets,
        worker: Worker,
        inner: dict[str, "Toolbox"],
        file_versions: FileVersions,
    ) -> None:
        listed = list(tools)
        for name, count in Counter(tool.name for tool in listed).items():
            if count > 1:
                raise UsageError(f"Two tools are named {name!r}. Rename one of them.")
        self.tools = {tool.name: make_portable(tool) for tool in listed}
        self.flow, self.file_versions = flow, file_versions
        self.sub_agents = inner  # for each tool that is a sub-agent, that agent's own
        self.limit = MAX_OBSERVATION_CHARS
        self.snapshots: SnapshotStep | None = None
        self.refresh: Callable[[], object] = object  # takes on the changes that servers have announced
        self.printed: dict[str, str] = {}  # by id: the output of the latest calls that were stopped
        self.gate, self._secrets, self._worker = gate, secrets, worker

    def walk(self) -> Iterator["Toolbox"]:
        yield self
        for toolbox in self.sub_agents.values():
            yield from toolbox.walk()

    def for_agent(self, agent: str) -> "Toolbox | None":
        """That of a sub-agent, named as "editor/checker". Code has its agent's own."""
        name, _, rest = agent.partition("/")
        if not name:
            return self
        own = self if self.is_code(name) else self.sub_agents.get(name)
        return own and own.for_agent(rest)

    def find(self, agent: str, tool: str) -> Tool | None:
        own = self.for_agent(agent)
        return own.tools.get(tool) if own else None

    def offer_reader(self, attachments: Callable[[], Iterable[Attachment]] | None) -> None:
        """Add the tool that reads these, or with None take it away. A user's tool of its name stays."""
        if self.is_reader(ATTACHMENT_TOOL):
            del self.tools[ATTACHMENT_TOOL]
        if attachments and ATTACHMENT_TOOL not in self.tools:
            self.tools[ATTACHMENT_TOOL] = build_attachment_tool(attachments)

    def renew(self, kind: str, tools: Iterable[Tool]) -> None:
        """Put these in place of the tools of their kind. Those that stay keep their order."""
        new = {tool.name: make_portable(tool) for tool in tools}
        self.tools = {name: tool for name, tool in self.tools.items() if tool.kind != kind or name in new}
        self.tools |= {name: tool for name, tool in new.items() if self.tools.get(name, tool).kind == kind}

    def is_reader(self, tool: str) -> bool:
        """The reader stands outside the flow, which knows only the user's tools."""
        return tool in self.tools and self.tools[tool].kind == ATTACHMENT_TOOL

    def is_code(self, tool: str) -> bool:
        return tool in self.tools and self.tools[tool].kind == "code"

    @property
    def offered(self) -> list[Tool]:
        """The model is not shown a tool of which every call is denied."""
        return [tool for tool in self.tools.values() if not self.gate.rules.denies_every_call(tool.name)]

    @property
    def specs(self) -> list[ToolSpec]:
        return list(map(self.spec_of, self.offered))

    def spec_of(self, tool: Tool) -> ToolSpec:
        if tool.kind == "code":
            return with_signatures(tool.spec, self._functions(self.offered).values())
        return tool.spec

    def _functions(self, tools: Iterable[Tool]) -> dict[str, Function]:
        return build_functions(tool for tool in tools if not (tool.stop or tool.kind == "code"))

    def close(self) -> None:
        self._worker.close()
        for toolbox in self.sub_agents.values():
            toolbox.close()

    def run(
        self,
        calls: Sequence[Call],
        allowed: NextStep = NextStep(),
        deadline: Deadline = Deadline(),
        delegate: Delegate | None = None,
        approved: Collection[str] = (),
        in_order: bool = True,
        for_code: bool = False,
        reason_to_skip: Callable[[Call], str] = lambda call: "",
    ) -> Generator[StepEvent | Started | Observation, None, None]:
        """Yield one Observation for each call, in their order. Neighbouring `parallel` calls run together.

        `approved` has the ids of the calls that a person has agreed to already.
        Without `in_order`, the results of calls that run together come as those end.
        `reason_to_skip` is asked about each call up to the moment at which it begins.
        """
        self.printed = {}
        running = Running(self._worker, self._secrets, self.limit, deadline, self.printed, for_code)
        for group in self.groups(calls):
            admitted = yield from self._admit_group(group, allowed, running, approved, reason_to_skip)
            first, arguments = admitted[0]
            if isinstance(arguments, dict) and self._is_delegated(first.tool):
                yield Started((first.id,))
                (task,) = arguments.values()
                yield from hand_over(first, task, delegate or partial(self._unattended, deadline), running)
                continue
            with ExitStack() as recording:
                if self.snapshots:
                    admitted = yield from self.snapshots.begin(admitted, self.tools, recording, running)
                if ids := tuple(call.id for call, each in admitted if isinstance(each, dict)):
                    yield Started(ids)
                pairs: list[Pair] = [
                    (call, running.job(self.tools[call.tool], each) if isinstance(each, dict) else each)
                    for call, each in admitted
                ]
                yield from running.together(pairs, self._connections.get(first.tool), in_order)

    def _admit_group(
        self,
        group: list[Call],
        allowed: NextStep,
        running: Running,
        approved: Collection[str],
        reason_to_skip: Callable[[Call], str],
    ) -> Generator[StepEvent, None, list[Admitted]]:
        """None of a group has begun until all are admitted, so a "no" to one holds the others back too."""
        admitted: list[Admitted] = []

        def skipped(call: Call) -> Observation | None:
            has_denial = any(isinstance(each, Observation) and each.is_denied_by_user for _, each in admitted)
            reason = SKIPPED_AFTER_DENIAL if has_denial and call.id not in approved else reason_to_skip(call)
            return running.observe(call, reason, "interrupted") if reason else None

        for call in group:
            if result := skipped(call):
                yield ToolCall(call.id, call.tool, call.arguments)
                admitted.append((call, result))
            else:
                admitted.append((call, (yield from self._admit(call, allowed, running, call.id in approved))))
        return [
            (call, each if isinstance(each, Observation) else skipped(call) or each)
            for call, each in admitted
        ]

    def _is_delegated(self, tool: str) -> bool:
        return tool in self.sub_agents or self.is_code(tool)

    def run_code(
        self, code: str, began: datetime, make_call: "MakeCall", deadline: Deadline
    ) -> Generator[StepEvent, None, str]:
        from reactcli.tools.code.interpreter import Interpreter

        tool = self.tools[CODE_TOOL]
        keys = tool.run({})
        interpreter = Interpreter(
            self._functions(self.tools.values()), tool.timeout, keys.max_memory, keys.max_calls
        )
        return interpreter.run(code, began, make_call, deadline)

    def _unattended(self, deadline: Deadline, tool: str, task: str) -> Generator[StepEvent, None, str]:
        """The Delegate of a call that is made with no model and no conversation."""
        if not self.is_code(tool):
            raise UsageError(f"{tool} is an agent, and so needs a model. Run it with `reactcli ask -a NAME`.")

        def make_call(call: Call) -> Generator[StepEvent, None, Observation]:
            for event in self.run([call], deadline=deadline, for_code=True):
                if isinstance(event, Observation):
                    result = event
                elif not isinstance(event, Started):
                    yield event
            return result

        return self.run_code(task, datetime.now().astimezone(), make_call, deadline)

    def pending(self, call: Call, allowed: NextStep) -> PendingCall | None:
        """The call as a person is to see it, if it needs their approval. Nothing is run."""
        if self._problem_with(call, allowed):
            return None
        if not isinstance(approval := self._obstacle(call), ApprovalRequest):
            return None
        preview = sanitize_surrogates(self._secrets.mask(approval.preview))
        return PendingCall(
            call.id,
            call.tool,
            mask_json(call.arguments, self._secrets.mask),
            preview,
            seal=self.seal(call),
            since=time.time(),
        )

    def _obstacle(self, call: Call) -> Denial | ApprovalRequest | None:
        try:
            return self.gate.judge(self.tools[call.tool], call, self._checked(call))
        except Exception:  # `run` tells the model
            return None

    def remedy(self, agent: str, call: Call) -> str:
        """How the user can let an agent's call run unasked. Empty if it needs no approval."""
        own = self.for_agent(agent)
        approval = own._obstacle(call) if own else None
        return remedy(approval) if isinstance(approval, ApprovalRequest) else ""

    def is_denied(self, agent: str, call: Call) -> bool:
        own = self.for_agent(agent)
        return own is not None and isinstance(own._obstacle(call), Denial)

    def seal(self, call: Call) -> str:
        """A digest of what the call would do now. Empty if that cannot be told."""
        try:
            return approval_digest(self.tools[call.tool], call, self._checked(call))
        except Exception:  # a user's validator may raise anything
            return ""

    def file_change(self, call: Call) -> FileChange | None:
        """What the call would make of a file, if its tool can tell."""
        try:
            change = self.tools[call.tool].file_change
            return change(self._checked(call)) if change else None
        except Exception:  # `run` tells the model
            return None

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
        if tool is None or not tool.parallel:
            return False
        return not (self._is_delegated(tool.name) or self._connections.get(tool.name))

    @cached_property
    def _connections(self) -> dict[str, list[Any]]:
        """Each tool's SQLite connections before the first call. Later ones belong to the worker's thread."""
        return {name: tool.sqlite_connections() for name, tool in self.tools.items()}

    def _admit(
        self, call: Call, allowed: NextStep, running: Running, is_approved: bool
    ) -> Generator[ToolCall | Notice, None, Json | Observation]:
        """The call's checked arguments, or the Observation that says why it may not run."""
        announced, deadline = ToolCall(call.id, call.tool, call.arguments), running.deadline
        try:
            if problem := self._problem_with(call, allowed):
                raise ToolError(problem)
            arguments = self._checked(call)
            obstacle = self.gate.judge(self.tools[call.tool], call, arguments)
        except ToolError as error:
            yield announced
            return running.observe(call, str(error))
        except Exception as error:  # a user's validator may raise anything
            yield announced
            yield from running.advice_on(error)
            return running.observe(call, f"{type(error).__name__}: {error}")
        yield (
            replace(announced, preview=obstacle.preview)
            if isinstance(obstacle, ApprovalRequest)
            else announced
        )
        if isinstance(obstacle, ApprovalRequest) and deadline.remaining and not is_approved:
            obstacle = self.gate.ask(self.tools[call.tool], obstacle, deadline)
        if not deadline.remaining:
            return _too_late(call, running)
        if not isinstance(obstacle, Denial):
            return arguments
        if obstacle.to_user:
            yield Notice(obstacle.to_user)
        return running.observe(call, obstacle.to_model, "denied")

    def _checked(self, call: Call) -> Json:
        with unwrap_signals():
            return self.tools[call.tool].validate(call.arguments)

    def _problem_with(self, call: Call, allowed: NextStep) -> str:
        if call.problem:
            return call.problem
        if call.tool not in self.tools:
            offered = ", ".join(tool.name for tool in self.offered if allowed.allows(tool.name)) or "none"
            hint = suggest(call.tool, self.tools)
            nearest = f" {hint}" if hint.endswith("?") else ""
            return f"Unknown tool {call.tool!r}.{nearest} The tools are: {offered}."
        if not (allowed.allows(call.tool) or self.is_reader(call.tool)):
            return f"Not run: {call.tool} is not allowed now. Allowed: {allowed}."
        return ""


def _too_late(call: Call, running: Running) -> Observation:
    cause = "the question was cancelled" if running.deadline.is_cancelled else "the time limit was reached"
    return running.observe(call, f"Not run: {cause}.", "interrupted")
