"""An agent that is being scored, and what makes it the same agent in a later run."""

from dataclasses import dataclass

from reactcli.agent import Agent
from reactcli.core.files import digest
from reactcli.loop.schema import AnswerSchema


@dataclass(frozen=True)
class Variant:
    name: str  # its model, and the flags that tell it from the others
    agent: Agent

    def setup(self, schema: AnswerSchema | None) -> dict[str, str]:
        """A digest of each part that its answers depend on."""
        session = self.agent.session()
        specs = list(session.spec.family())
        tools = [tool for toolbox in session.toolbox.family() for tool in toolbox.tools.values()]
        parts = {
            "model": [spec.model_name for spec in specs if spec.model],
            "prompt": [[spec.system for spec in specs], session.assembly.briefing.instructions],
            "tools": [(tool.spec, tool.version()) for tool in tools],
            "options": [(sorted(spec.options.items()), spec.protocol) for spec in specs],
            "limits": [(spec.max_steps, spec.token_budget, spec.timeout) for spec in specs],
            "approvals": [(spec.yes, sorted(spec.allow), sorted(spec.deny), spec.sandbox) for spec in specs],
            "schema": schema and schema.json,
        }
        return {name: digest(repr(part)) for name, part in parts.items()}
