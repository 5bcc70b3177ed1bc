"""Makes the Role that the loop plays, and those of its sub-agents, from a spec."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from reactcli.agent.assembly import Assembly
from reactcli.agent.connection import Connector
from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import clip
from reactcli.core.purse import Purse
from reactcli.loop.budget import Limits
from reactcli.loop.role import Role
from reactcli.spec.briefing import situation
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox

MOST_INSTRUCTIONS = 10_000  # characters, of one MCP server


@dataclass(frozen=True)
class Casting:
    connector: Connector
    purse: Purse | None  # shared by many questions, in place of the top agent's own limit
    told: str  # the situation that the conversation began with, if it has begun
    warn: Warn

    def role(self, spec: AgentSpec, assembly: Assembly, toolbox: Toolbox) -> Role:
        role = self._role(spec, assembly, toolbox, spec.defer)
        limits = replace(role.limits, file=None)
        if self.purse:
            limits = replace(limits, usd=None, purse=self.purse)
        role = replace(role, limits=limits)
        _check_prices(role)
        return role

    def _role(self, spec: AgentSpec, assembly: Assembly, toolbox: Toolbox, defers: bool) -> Role:
        model = self.connector.connect(spec).model
        model = replace(model, intake=replace(model.intake))  # one row of a batch must not narrow another's
        inner = {
            name: self._role(spec.sub_agent(name), assembly.inner[name], box, defers)
            for name, box in toolbox.inner.items()
        }
        limits = Limits(spec.max_steps, spec.token_budget, spec.timeout, spec.max_cost, file=spec.file.path)
        notes = [clip(model.mask(text), MOST_INSTRUCTIONS) for text in _notes_of_servers(assembly)]
        system = "\n\n".join(filter(None, [spec.system, *notes]))
        role = Role(model, toolbox, system, limits, inner, spec.name, defers)
        if not spec.works_on_files:
            return role
        parts = [
            system,
            assembly.sandbox.description if assembly.sandbox else "",
            model.mask(assembly.briefing.text(model.window, self.warn)),
        ]
        # A change to the system prompt would void the provider's cache, so a conversation keeps its first.
        return replace(role, system="\n\n".join(filter(None, parts)), situation=self.told or situation())


def _notes_of_servers(assembly: Assembly) -> Iterator[str]:
    for name, server in assembly.servers.items():
        if text := server.offer.instructions.strip():
            yield f"The MCP server {name} says this of its tools, which here begin with {name}_:\n{text}"


def _check_prices(role: Role, is_capped: bool = False) -> None:
    is_capped = is_capped or role.limits.usd is not None or role.limits.purse is not None
    if is_capped and not role.model.pricing.is_known:
        raise UsageError(
            f"A cost limit needs the price of {role.model.name}, which is unknown. "
            "Give it in the agent file, in usd for a million tokens: "
            f'models."{role.model.name}".price = {{ input = 3, output = 15 }}'
        )
    for inner in role.sub_agents.values():
        _check_prices(inner, is_capped)
