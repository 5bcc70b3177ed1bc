"""The tools of an agent and of its sub-agents, loaded once for any number of conversations."""

from collections.abc import Iterator
from contextlib import ExitStack

from reactcli.guard.approvals import Approvals
from reactcli.spec.context import Context
from reactcli.spec.spec import AgentSpec
from reactcli.tools.jobs import Worker
from reactcli.tools.registry import Registry
from reactcli.tools.toolbox import Toolbox


class Assembly:
    def __init__(self, spec: AgentSpec, context: Context, cleanup: ExitStack) -> None:
        self._secrets = context.settings.secrets
        self._registry = Registry(spec, context, cleanup)
        self._inner = {name: Assembly(own, context, cleanup) for name, own in spec.sub_agents.items()}

    @property
    def unavailable(self) -> dict[str, str]:
        """The tools that are not offered, each with the reason. A sub-agent's are named as "agent/tool"."""
        found = dict(self._registry.unavailable)
        for agent, inner in self._inner.items():
            found |= {f"{agent}/{tool}": reason for tool, reason in inner.unavailable.items()}
        return found

    def toolbox(self, approvals: Approvals) -> Toolbox:
        """The tools with fresh state, for one conversation. Sub-agents' approvals go to the same person."""
        worker = Worker()
        tools = self._registry.tools(worker)
        inner = {name: assembly.toolbox(approvals) for name, assembly in self._inner.items()}
        return Toolbox(tools, self._registry.flow(tools), approvals, self._secrets, worker, inner)


def tool_names(toolbox: Toolbox) -> Iterator[str]:
    """Those of the sub-agents too."""
    yield from toolbox.tools
    for inner in toolbox.inner.values():
        yield from tool_names(inner)
