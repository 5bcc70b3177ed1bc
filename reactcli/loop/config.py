"""Everything that the loop needs to run one agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from reactcli.core.prices import Pricing
from reactcli.guard.secrets import Mask, no_mask
from reactcli.loop.budget import Limits
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.steering import Steering
from reactcli.models.base import Provider
from reactcli.models.context_window import ContextWindow
from reactcli.tools.hooks.hook import Hook
from reactcli.tools.output import get_observation_limit
from reactcli.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from reactcli.tools.snapshots import SnapshotStep

BYTES_PER_TOKEN = 3  # a low estimate, since logs and code take more tokens than prose


@dataclass
class ModelCapabilities:
    """The input that a model accepts. It is reduced when the server rejects something."""

    images: bool = False
    pdfs: bool = False
    max_text_bytes: int = 1_000_000  # in one question

    @staticmethod
    def max_text_bytes_for(window: int) -> int:
        """Return how much text fits in a context window, leaving space for the prompt, tools and reply."""
        return BYTES_PER_TOKEN * (window - min(window // 4, 16_000))


@dataclass(frozen=True)
class Model:
    name: str
    provider: Provider  # supports tools, natively or through the text protocol
    raw_provider: Provider  # the same model without tool support, for summaries
    load: Callable[[], object]  # does the slow part of starting up ahead of time
    close: Callable[[], object]
    window: ContextWindow = field(default_factory=ContextWindow)
    mask: Mask = no_mask
    pricing: Pricing = Pricing("")
    capabilities: ModelCapabilities = field(default_factory=ModelCapabilities)
    is_embedded: bool = False

    @property
    def max_text_bytes(self) -> int:
        """How much text one question may have."""
        max_bytes = self.capabilities.max_text_bytes
        if window := self.window.tokens:
            return min(max_bytes, ModelCapabilities.max_text_bytes_for(window))
        return max_bytes

    @property
    def max_observation_chars(self) -> int:
        return get_observation_limit(self.window.tokens)


@dataclass(frozen=True)
class LoopConfig:
    model: Model
    toolbox: Toolbox
    system: str
    limits: Limits
    name: str = ""  # shown in traces
    environment_prompt: str = ""  # the date and working directory, which end the system prompt
    sub_agents: Mapping[str, "LoopConfig"] = field(default_factory=dict)  # by the name of their tool
    schema: AnswerSchema | None = None  # of the agent file. It applies unless a question has its own
    checks: tuple[Hook, ...] = ()  # from --check. They run after the before_answer hooks
    # A sub-agent gets the rest from its parent when it is called.
    defer_approvals: bool = False  # pause the run at a call that needs approval
    steering: Steering = field(default_factory=Steering)
    snapshots: "SnapshotStep | None" = None

    def with_toolbox(self, toolbox: Toolbox) -> "LoopConfig":
        """Return the config with a copy of its toolbox in place of the original, also in its sub-agents."""
        sub_agents = {
            name: config.with_toolbox(toolbox.sub_agents[name]) for name, config in self.sub_agents.items()
        }
        return replace(self, toolbox=toolbox, sub_agents=sub_agents)
