"""One hook, and how it is run with a timeout."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.events import Notice, run_to_end
from reactcli.core.messages import Json
from reactcli.guard.secrets import Secrets
from reactcli.guard.wildcards import matches
from reactcli.spec.hook_config import DEFAULT_HOOK_TIMEOUT
from reactcli.tools.execution import ToolExecution, wait_for
from reactcli.tools.function_tool import build_error_notices, run_execution
from reactcli.tools.workspace import LazySandbox, Workspace


class HookFailure(Exception):
    """A hook raised an exception, timed out, or returned something that has no meaning for its event."""

    def __init__(
        self, hook: "Hook", cause: str, timed_out: bool = False, notices: Sequence[Notice] = ()
    ) -> None:
        super().__init__(f"{hook.title} failed: {cause}")
        self.timed_out = timed_out
        self.notices = notices  # for the hook's author, such as a traceback


@dataclass(frozen=True)
class Hook:
    event: str
    name: str  # the function or the command, for messages
    function: Callable[[Json], object]  # takes the event's parameters
    timeout: float = DEFAULT_HOOK_TIMEOUT
    tools: tuple[str, ...] = ("*",)  # names, which may contain wildcards
    sqlite_connections: list[Any] = field(default_factory=list)
    is_check: bool = False  # it comes from --check
    sandbox: LazySandbox | None = None  # for a command, that of the agent which the hook belongs to

    @property
    def title(self) -> str:
        return f"The check `{self.name}`" if self.is_check else f"The {self.event} hook {self.name}"

    def applies_to(self, tool: str) -> bool:
        return any(matches(tool, pattern) for pattern in self.tools)

    def run(
        self,
        parameters: Json,
        deadline: Deadline,
        max_output_chars: int,
        secrets: Secrets,
        workspace: Workspace,
    ) -> object:
        """Return what the hook returns, or raise HookFailure. The run's own deadline raises as usual."""
        returned: list[object] = []

        def call() -> None:
            value = self.function(copy.deepcopy(parameters))  # a hook cannot change what will run
            returned.append(wait_for(value) if inspect.isawaitable(value) else value)

        deadline.check()
        sandbox = workspace.get_sandbox(self.sandbox) if self.sandbox else None
        timeout = min(self.timeout, deadline.remaining)
        execution = ToolExecution(call, timeout, max_output_chars, secrets, sandbox=sandbox)
        timeout_message = run_to_end(run_execution(execution, deadline, None, self.sqlite_connections))
        if timeout_message:
            deadline.check()
            raise HookFailure(self, timeout_message, timed_out=True)
        if not execution.ok:
            notices = build_error_notices(execution.error, secrets) if execution.error else []
            raise HookFailure(self, execution.text, notices=notices)
        return returned[0]
