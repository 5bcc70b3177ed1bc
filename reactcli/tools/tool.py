"""The interface of every tool: a Python function, a command, an MCP tool, a sub-agent or `run_code`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from reactcli.core.attachment import Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.events import Result, StepEvent
from reactcli.core.messages import TOOL_NAME_PATTERN, Json, ToolSpec, to_json
from reactcli.guard.modes import Mode
from reactcli.guard.rules import Restriction
from reactcli.guard.secrets import Secrets
from reactcli.guard.subjects import Subject
from reactcli.history.conversation import Conversation
from reactcli.tools.threads import ToolThread

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class FileChange:
    """The change that a call would make to a file."""

    path: Path
    before: str | None  # None for a new file
    after: str


@dataclass(frozen=True)
class ToolOutput:
    """What a call returned, before it is masked and truncated into an Observation."""

    text: str
    ok: bool = True
    attachments: tuple[Attachment, ...] = ()
    full_output: bytes | None = None  # everything that a command printed, if `text` is only a part of it
    is_json: bool = False  # `text` encodes a value for `run_code`
    files: dict[str, str] = field(default_factory=dict)  # the version of each file that was read or written
    error: BaseException | None = None  # the exception with which the tool's code crashed


class NestedWork(Protocol):
    """The child conversation of one call, and the ways to make progress in it."""

    @property
    def conversation(self) -> Conversation: ...

    @property
    def is_resumed(self) -> bool:
        """Whether an earlier run had already done some of this call's work."""

    def run_agent(self, task: str | None) -> Generator[StepEvent, None, Result]:
        """Run the call's sub-agent on a task. With None, resume the sub-agent's last task."""

    def run_open_calls(self) -> Generator[StepEvent, None, None]:
        """Run the open calls of the child conversation, with the same checks as any other call."""


@dataclass
class ToolContext:
    """What a tool gets besides its arguments. Each call has its own."""

    deadline: Deadline
    secrets: Secrets
    max_output_chars: int
    for_code: bool  # the caller is a `run_code` program, which wants values where a model gets text
    tools: Mapping[str, "Tool"]  # all tools of the calling agent
    thread: ToolThread | None  # the thread to run user code on, or None for a new thread
    sqlite_connections: list[Any]  # the tool's connections that work only on the run's own thread
    nested: NestedWork
    # The call was checked and approved with these two, so a later change of mode does not affect it.
    sandbox: "Sandbox | None"
    restriction: Restriction | None
    partial_output: str = ""  # a tool that is interrupted leaves here what it had printed


@dataclass(frozen=True)
class Tool(ABC):
    spec: ToolSpec
    validate: Callable[[Json], Json]  # checks and converts the model's arguments, or raises ToolError
    _: KW_ONLY
    kind: str = "python"
    needs_approval: bool | Callable[[Json], bool] = False  # a function decides by the arguments
    preview: Callable[[Json], str] | None = None  # what an approval shows, if not the arguments
    file_change: Callable[[Json], FileChange] | None = None
    subject_type: type[Subject] | None = None  # what the pattern of a rule matches, if it takes patterns
    subject: Callable[[Json], Subject | None] = lambda arguments: None
    read_only: bool | None = None  # whether it leaves the working directory unchanged, or None if unknown
    read_only_hint: bool = False  # an MCP server's claim, which is shown but not trusted
    side_effects: bool = True  # of the tool itself. The calls that it makes are checked on their own
    uses_sandbox: bool = False  # whether the sandbox confines it, when that is on
    auto_approve_in_sandbox: tuple[Mode, ...] = ()  # the modes in which the sandbox replaces approval
    # Takes the arguments, and the sandbox if that is on.
    restriction: Callable[[Json, "Sandbox | None"], Restriction | None] = lambda arguments, sandbox: None
    requires_tool: str = ""  # the name of a tool without which this one is useless, and is not offered
    polled: bool = False
    timeout: float = DEFAULT_TIMEOUT
    requested_timeout: Callable[[Json], float | None] = lambda arguments: None  # may only shorten `timeout`
    output_limit_factor: int = 1  # how many times longer than usual its Observation may be
    parallel: bool = False
    stop: bool = False
    return_schema: Callable[[], Json] = lambda: {"type": "string"}  # of the value that `run_code` gets
    sqlite_connections: Callable[[], list[Any]] = list
    version: Callable[[], str] = lambda: ""  # returns text that changes when the tool's code changes

    # Such a tool has effects only through calls that are journalled and snapshotted themselves. So it needs
    # no snapshot of its own, and it can be resumed after a crash without repeating anything.
    makes_nested_calls: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not re.fullmatch(TOOL_NAME_PATTERN, self.name):
            raise UsageError(f"{self.name!r} cannot name a tool: use up to 64 of A-Z, a-z, 0-9, _ and -.")

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_builtin_shell(self) -> bool:
        return self.kind == "built-in" and self.name == "shell"

    @abstractmethod
    def execute(self, arguments: Json, context: ToolContext) -> Generator[StepEvent, None, ToolOutput]:
        """Run one call with validated arguments. Yield its events, and return its output.

        A ToolError becomes a failed Observation. Any other error ends the run.
        """


def build_text_interface(
    name: str, description: str, parameter: str, parameter_description: str = ""
) -> tuple[ToolSpec, Callable[[Json], Json]]:
    """Return the spec and the validator of a tool whose only parameter is a non-empty string."""
    schema = {"type": "string"}
    if parameter_description:
        schema["description"] = parameter_description
    parameters = {
        "type": "object",
        "properties": {parameter: schema},
        "required": [parameter],
        "additionalProperties": False,
    }
    spec = ToolSpec(name, description, parameters)

    def validate(arguments: Json) -> Json:
        text = arguments.get(parameter)
        if list(arguments) != [parameter] or type(text) not in (str, int, float) or not str(text).strip():
            raise build_arguments_error(spec, [f"it takes one {parameter}, as text"])
        return {parameter: str(text)}

    return spec, validate


def build_arguments_error(spec: ToolSpec, problems: list[str]) -> ToolError:
    expected = to_json({name: schema.get("type", "any") for name, schema in spec.properties.items()})
    listed = "; ".join(problem[:200] for problem in problems[:5])
    return ToolError(f"Bad arguments for {spec.name}: {listed}. Call it again with {expected}.")
