"""What the loop needs to play one agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reactcli.core.prices import Pricing
from reactcli.guard.secrets import Mask
from reactcli.loop.budget import Limits
from reactcli.loop.steering import Steering
from reactcli.models.base import Provider
from reactcli.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from reactcli.guard.snapshots.recorder import SnapshotRecorder

BYTES_PER_TOKEN = 3  # few, since logs and code take more tokens than prose


@dataclass
class ModelCapabilities:
    """What a model takes. It narrows when the server refuses something."""

    images: bool = False
    pdfs: bool = False
    max_text_bytes: int = 1_000_000  # bytes of text in one question

    @staticmethod
    def max_text_bytes_for(window: int) -> int:
        """The rest is for the prompt, the tools and the reply."""
        return BYTES_PER_TOKEN * (window - min(window // 4, 16_000))


@dataclass(frozen=True)
class Model:
    name: str
    provider: Provider  # takes tools, by either protocol
    raw_provider: Provider  # the same model without a protocol, for summaries
    window: int | None = None  # tokens of context, where known
    load: Callable[[], object] = object  # does the slow part of starting ahead of time
    close: Callable[[], object] = object
    mask: Mask = str
    pricing: Pricing = Pricing("")
    capabilities: ModelCapabilities = field(default_factory=ModelCapabilities)


@dataclass(frozen=True)
class LoopConfig:
    model: Model
    toolbox: Toolbox
    system: str
    limits: Limits
    sub_agents: Mapping[str, "LoopConfig"] = field(default_factory=dict)  # by the name of their tool
    name: str = ""  # in traces
    defer_approvals: bool = False  # a call that needs approval pauses the run
    environment_prompt: str = ""  # the date and the folder, which end the system prompt
    steering: Steering = field(default_factory=Steering)
    recorder: "SnapshotRecorder | None" = None  # the top agent's covers its sub-agents too
