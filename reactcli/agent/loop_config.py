"""Makes the Role that the loop plays, and those of its sub-agents, from a spec."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from reactcli.agent.connection import ModelConnector
from reactcli.agent.loaded_tools import LoadedTools
from reactcli.core.cost_budget import CostBudget
from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import truncate_middle
from reactcli.loop.budget import Limits
from reactcli.loop.config import LoopConfig
from reactcli.spec.project_context import environment_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox

MOST_INSTRUCTIONS = 10_000  # characters, of one MCP server


@dataclass(frozen=True)
class Casting:
    connector: ModelConnector
    purse: CostBudget | None  # shared by many questions, in place of the top agent's own limit
    told: str  # the situation that the conversation began with, if it has begun
    warn: Warn

    def role(self, spec: AgentSpec, assembly: LoadedTools, toolbox: Toolbox) -> LoopConfig:
        role = self._role(spec, assembly, toolbox, spec.defer)
        limits = replace(role.limits, file=None)
        if self.purse:
            limits = replace(limits, usd=None, shared_cost_budget=self.purse)
        role = replace(role, limits=limits)
        _check_prices(role)
        return role

    def _role(self, spec: AgentSpec, assembly: LoadedTools, toolbox: Toolbox, defers: bool) -> LoopConfig:
        model = self.connector.connect(spec).model
        model = replace(
            model, capabilities=replace(model.capabilities)
        )  # one row of a batch must not narrow another's
        inner = {
            name: self._role(spec.resolve_sub_agent(name), assembly.sub_agents[name], box, defers)
            for name, box in toolbox.sub_agents.items()
        }
        limits = Limits(spec.max_steps, spec.token_budget, spec.timeout, spec.max_cost, file=spec.file.path)
        notes = [truncate_middle(model.mask(text), MOST_INSTRUCTIONS) for text in _notes_of_servers(assembly)]
        system = "\n\n".join(filter(None, [spec.system, *notes]))
        role = LoopConfig(model, toolbox, system, limits, inner, spec.name, defers)
        if not spec.works_on_files:
            return role
        parts = [
            system,
            assembly.sandbox.description if assembly.sandbox else "",
            model.mask(assembly.project_context.render(model.window, self.warn)),
        ]
        # A change to the system prompt would void the provider's cache, so a conversation keeps its first.
        return replace(
            role,
            system="\n\n".join(filter(None, parts)),
            environment_prompt=self.told or environment_prompt(),
        )


def _notes_of_servers(assembly: LoadedTools) -> Iterator[str]:
    for name, server in assembly.servers.items():
        if text := server.capabilities.instructions.strip():
            yield f"The MCP server {name} says this of its tools, which here begin with {name}_:\n{text}"


def _check_prices(role: LoopConfig, is_capped: bool = False) -> None:
    is_capped = is_capped or role.limits.usd is not None or role.limits.shared_cost_budget is not None
    if is_capped and not role.model.pricing.is_known:
        raise UsageError(
            f"A cost limit needs the price of {role.model.name}, which is unknown. "
            "Give it in the agent file, in usd for a million tokens: "
            f'models."{role.model.name}".price = {{ input = 3, output = 15 }}'
        )
    for inner in role.sub_agents.values():
        _check_prices(inner, is_capped)
