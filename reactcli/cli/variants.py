"""Builds the agents that `reactcli eval` compares, and the judge that grades them."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from reactcli.agent import Agent
from reactcli.cli import bootstrap
from reactcli.cli.batch_runner import with_cost_budget
from reactcli.cli.flags import AgentFlags, RunFlags, VariantFlags
from reactcli.core.messages import Json
from reactcli.models.catalog import ModelName
from reactcli.runs.evaluation.judge import build_judge_spec
from reactcli.runs.evaluation.variants import Variant
from reactcli.spec.context import AgentContext
from reactcli.spec.credentials import check_single_vendor


def open_variants(
    variant_flags: VariantFlags,
    run_flags: RunFlags,
    judge_model: str | None,
    stubs: Json | None,
    base_context: AgentContext,
    cleanup: ExitStack,
) -> list[Variant]:
    """Return a variant for each combination of agent file, system prompt and model.

    All of them are validated here, before any question is asked.
    """
    specs = {
        label: bootstrap.build_spec(agent_flags, run_flags, {"stubs": stubs}, base_context)
        for label, agent_flags in _combine_flags(variant_flags).items()
    }
    # Every model's API key must be unset before the first tool is loaded.
    for spec in specs.values():
        for model in [spec.model, *(variant_flags.models or ()), judge_model]:
            if model:
                bootstrap.unset_api_keys(spec.model_copy(update={"model": model}))
    agents = []
    for label, spec in specs.items():
        context = with_cost_budget(base_context, spec.max_cost)
        tool_owner = cleanup.enter_context(bootstrap.open_agent(spec, context))  # never connects to a model
        updates = [{"model": model, "model_source": "--model"} for model in variant_flags.models or ()]
        for update in updates or [{}]:
            agent = bootstrap.open_agent(spec.model_copy(update=update), context, share_from=tool_owner)
            agents.append((label, agent))
    check_single_vendor([agent.get_spec() for _, agent in agents])
    variants = []
    counts = Counter[tuple[str, str]]()
    for label, agent in agents:
        name = agent.connect().model.name
        counts[name, label] += 1
        if counts[name, label] > 1:  # comparing a model with itself shows how much is random noise
            name += f" ({counts[name, label]})"
        variants.append(Variant(name + label, agent))
    return variants


def open_judge(
    model: str,
    variant_flags: VariantFlags,
    run_flags: RunFlags,
    context: AgentContext,
    judged_models: list[str],
) -> Agent:
    """Return the judge, which uses the providers and prices of the first agent file."""
    first_flags = next(iter(_combine_flags(variant_flags).values()))
    spec = bootstrap.build_spec(replace(first_flags, model=model, system=None), run_flags, {}, context)
    judged_vendors = {ModelName.parse(name).vendor for name in judged_models if name}
    if judged_vendors - {"local", spec.model_name.vendor}:
        # --base-url belongs to another provider, so it must not receive the judge's API key.
        spec = spec.model_copy(update={"base_url": None})
    judge = bootstrap.open_agent(build_judge_spec(spec), with_cost_budget(context, spec.max_cost))
    judge.connect()
    return judge


def _combine_flags(flags: VariantFlags) -> dict[str, AgentFlags]:
    """Return the flags for each pair of agent file and system prompt, by a label such as " -a x -s y"."""
    files = {f" -a {name}": AgentFlags(agent=name, no_tools=flags.no_tools) for name in flags.agents or ()}
    files |= {f" -t {path}": AgentFlags(tools=path, no_tools=flags.no_tools) for path in flags.tools or ()}
    if not files:
        files = {"": AgentFlags(no_tools=flags.no_tools)}
    systems = {f" -s {name}": name for name in flags.systems or ()}
    if not systems:
        systems = {"": ""}
    return {
        file_label + system_label: replace(file_flags, system=system)
        for file_label, file_flags in files.items()
        for system_label, system in systems.items()
    }
