"""What an agent is given by whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from reactcli.core.errors import Warn, ignore
from reactcli.core.purse import Purse
from reactcli.guard.approvals import Approver, nobody
from reactcli.spec.settings import Settings


class Ask(Protocol):
    """Gets a line from the user. None if they back out, or as soon as `until` is true."""

    def __call__(self, prompt: str, until: Callable[[], bool] = ...) -> str | None: ...


@dataclass(frozen=True)
class Context:
    """The settings, and how to reach the user. By default there is nobody to ask."""

    settings: Settings = field(default_factory=Settings)
    warn: Warn = ignore
    confirm: Callable[[str], bool] = lambda question: False
    approve: Approver = nobody
    purse: Purse | None = None  # shared by many questions, in place of a `max_cost` for each
    is_reachable: Callable[[], bool] = lambda: True  # whether `approve` would reach anybody now
    ask: Ask | None = None  # for a server's questions, and for signing in to one
