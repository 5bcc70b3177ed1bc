"""The environment and the callbacks that a front end passes to an agent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from reactcli.core.cost_budget import CostBudget
from reactcli.core.errors import Warn, ignore_warning
from reactcli.guard.approval_requests import Approver, no_approver
from reactcli.spec.environment import Environment


class LineReader(Protocol):
    """Reads a line from the user. Returns None if the user cancels, or as soon as `until()` is true."""

    def __call__(self, prompt: str, until: Callable[[], bool] = ...) -> str | None: ...


class EditorBuffers(Protocol):
    """The files that the user has open in an editor. Any thread of a run may call these methods."""

    def read_unsaved(self, file: Path) -> str | None:
        """Return the editor's text of a file, or None unless that differs from the file on disk."""

    def write(self, file: Path, text: str) -> None:
        """Replace the editor's text of a file. Raises ToolError if that is not possible."""


@dataclass(frozen=True)
class AgentContext:
    """The environment variables, and callbacks that reach the user. The defaults assume there is no user."""

    environment: Environment = field(default_factory=Environment)
    warn: Warn = ignore_warning
    confirm: Callable[[str], bool] = lambda question: False
    approve: Approver = no_approver
    cost_budget: CostBudget | None = None  # one budget for many questions, instead of a `max_cost` for each
    is_reachable: Callable[[], bool] = lambda: True  # whether `approve` would reach a person right now
    ask: LineReader | None = None  # used for an MCP server's elicitation requests and OAuth sign-in
    buffers: EditorBuffers | None = None
