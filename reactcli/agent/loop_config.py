"""Builds the LoopConfig of an agent, and those of its sub-agents, from a spec."""

from collections.abc import Iterator
from dataclasses import replace

from reactcli.agent.loaded_tools import LoadedTools
from reactcli.agent.model_factory import ModelConnector
from reactcli.core.cost_budget import CostBudget
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import AVERAGE_BYTES_PER_TOKEN, truncate_middle
from reactcli.loop.budget import Limits
from reactcli.loop.config import LoopConfig
from reactcli.loop.schema import AnswerSchema
from reactcli.spec.project_context import environment_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox

MAX_SERVER_INSTRUCTIONS_CHARS = 10_000
# The instructions get one character for each token of the window, so this many fit any model.
ALWAYS_FITTING_CHARS = 4096


def build_loop_config(
    spec: AgentSpec,
    loaded_tools: LoadedTools,
    toolbox: Toolbox,
    connector: ModelConnector,
    shared_cost_budget: CostBudget | None,
    saved_environment_prompt: str,
    warn: Warn,
) -> LoopConfig:
    """Return the config, or raise UsageError if one of the models cannot be used.

    `shared_cost_budget` replaces the main agent's own cost limit. A conversation keeps the environment prompt
    that it started with, since a change to the system prompt would invalidate the provider's cache.
    """

    def build(spec: AgentSpec, loaded_tools: LoadedTools, toolbox: Toolbox) -> LoopConfig:
        model = connector.connect(spec).model
        # Copied, so that one row of a batch cannot reduce the capabilities for the others.
        model = replace(model, capabilities=replace(model.capabilities))
        sub_agents = {
            name: build(spec.resolve_sub_agent(name), loaded_tools.sub_agents[name], sub_toolbox)
            for name, sub_toolbox in toolbox.sub_agents.items()
        }
        parts = [spec.system]
        for instructions in _list_server_instructions(loaded_tools):
            parts.append(truncate_middle(model.mask(instructions), MAX_SERVER_INSTRUCTIONS_CHARS))
        environment = ""
        project_context = loaded_tools.project_context
        if spec.works_on_files:
            if loaded_tools.sandbox:
                parts.append(loaded_tools.sandbox.description)
            if project_context.size > ALWAYS_FITTING_CHARS:
                model.window.discover(project_context.size // AVERAGE_BYTES_PER_TOKEN, Deadline(spec.timeout))
            parts.append(model.mask(project_context.render_instructions(model.window.tokens, warn)))
            environment = saved_environment_prompt or environment_prompt()
        if spec.uses_skills:
            parts.append(model.mask(project_context.render_skills()))
        system = "\n\n".join(part for part in parts if part)
        limits = Limits(spec.max_steps, spec.token_budget, spec.timeout, spec.max_cost, file=spec.file.path)
        schema = None
        if spec.schema_text is not None:
            schema = AnswerSchema.from_agent_file(spec.schema_text, spec.file.find_origin("schema"))
        return LoopConfig(model, toolbox, system, limits, spec.name, environment, sub_agents, schema)

    config = build(spec, loaded_tools, toolbox)
    limits = replace(config.limits, file=None)
    if shared_cost_budget:
        limits = replace(limits, usd=None, shared_cost_budget=shared_cost_budget)
    config = replace(config, limits=limits, defer_approvals=spec.defer)
    _check_prices(config, has_cost_limit=shared_cost_budget is not None)
    return config


def _list_server_instructions(loaded_tools: LoadedTools) -> Iterator[str]:
    for name, server in loaded_tools.servers.items():
        if text := server.capabilities.instructions.strip():
            yield f"The MCP server {name} says this of its tools, which here begin with {name}_:\n{text}"


def _check_prices(config: LoopConfig, has_cost_limit: bool) -> None:
    has_cost_limit = has_cost_limit or config.limits.usd is not None
    if has_cost_limit and not config.model.pricing.is_known:
        raise UsageError(
            f"A cost limit needs the price of {config.model.name}, which is unknown. "
            "Give it in the agent file, in USD per million tokens: "
            f'models."{config.model.name}".price = {{ input = 3, output = 15 }}'
        )
    for sub_agent in config.sub_agents.values():
        _check_prices(sub_agent, has_cost_limit)
