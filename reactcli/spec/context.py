"""The environment and the callbacks that a front end passes to an agent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from reactcli.core.errors import Warn, ignore
from reactcli.core.purse import Purse
from reactcli.guard.approvals import Approver, nobody
from reactcli.spec.settings import Settings


class Ask(Protocol):
    """Reads a line from the user. Returns None if the user cancels, or as soon as `until()` is true."""

    def __call__(self, prompt: str, until: Callable[[], bool] = ...) -> str | None: ...


@dataclass(frozen=True)
class Context:
    """The environment variables, and callbacks that reach the user. The defaults assume there is no user."""

    settings: Settings = field(default_factory=Settings)
    warn: Warn = ignore
    confirm: Callable[[str], bool] = lambda question: False
    approve: Approver = nobody
    purse: Purse | None = None  # one budget for many questions, instead of a `max_cost` for each
    is_reachable: Callable[[], bool] = lambda: True  # whether `approve` would reach a person right now
    ask: Ask | None = None  # used for an MCP server's elicitation requests and OAuth sign-in
