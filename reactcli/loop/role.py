"""What the loop needs to play one agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from reactcli.guard.secrets import Mask
from reactcli.loop.budget import Limits
from reactcli.models.base import Provider
from reactcli.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Model:
    name: str
    provider: Provider  # takes tools, by either protocol
    plain: Provider  # the same model without a protocol, for summaries
    window: int | None = None  # tokens of context, where known
    load: Callable[[], object] = object  # does the slow part of starting ahead of time
    close: Callable[[], object] = object
    mask: Mask = str


@dataclass(frozen=True)
class Role:
    model: Model
    toolbox: Toolbox
    system: str
    limits: Limits
    sub_agents: Mapping[str, "Role"] = field(default_factory=dict)  # by the name of their tool
