"""From `eval`'s flags to the agents that it compares, and to their judge."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from reactcli.agent import Agent
from reactcli.cli import opening
from reactcli.cli.flags import AgentFlags, ComparedFlags, RunFlags
from reactcli.cli.work import with_purse
from reactcli.models.catalog import ModelName
from reactcli.runs.evaluation.judging import judge_spec
from reactcli.runs.evaluation.variants import Variant
from reactcli.spec.access import check_one_vendor
from reactcli.spec.context import Context


def open_variants(
    compared: ComparedFlags, flags: RunFlags, judge: str | None, shared: Context, cleanup: ExitStack
) -> list[Variant]:
    """One for each combination. All are checked before any is asked."""
    specs = {
        label: opening.spec_from(which, flags, {}, shared) for label, which in _choices(compared).items()
    }
    for spec in specs.values():
        for model in filter(None, [spec.model, *(compared.models or ()), judge]):
            opening.withhold_keys(spec.model_copy(update={"model": model}))  # before any tool is loaded
    opened = []
    for label, spec in specs.items():
        context = with_purse(shared, spec.max_cost)
        host = cleanup.enter_context(opening.open_agent(spec, context))  # holds the tools, and no model
        changes = [{"model": model, "model_source": "--model"} for model in compared.models or ()]
        for change in changes or [{}]:
            opened.append((label, opening.open_agent(spec.model_copy(update=change), context, beside=host)))
    check_one_vendor([agent.session().spec for _, agent in opened])
    variants, seen = [], Counter[tuple[str, str]]()
    for label, agent in opened:
        name = agent.session().connect().model.name
        seen[name, label] += 1
        if seen[name, label] > 1:  # against itself, which shows what chance alone does
            name += f" ({seen[name, label]})"
        variants.append(Variant(name + label, agent))
    return variants


def open_judge(
    model: str, compared: ComparedFlags, flags: RunFlags, context: Context, judged: list[str]
) -> Agent:
    """It has the providers and prices of the first agent file. `judged` are the models that answer."""
    which = next(iter(_choices(compared).values()))
    like = opening.spec_from(replace(which, model=model, system=None), flags, {}, context)
    if {ModelName.parse(name).vendor for name in judged if name} - {"local", like.model_name.vendor}:
        like = like.model_copy(update={"base_url": None})  # it is theirs, and must not get the judge's key
    judge = opening.open_agent(judge_spec(like), with_purse(context, like.max_cost))
    judge.session().connect()
    return judge


def _choices(compared: ComparedFlags) -> dict[str, AgentFlags]:
    """Each file with each prompt, by the flags that name them."""
    files = {f" -a {name}": AgentFlags(name, None, compared.no_tools) for name in compared.agents or ()}
    files |= {f" -t {path}": AgentFlags(None, path, compared.no_tools) for path in compared.tools or ()}
    systems = {f" -s {name}": name for name in compared.systems or ()}
    return {
        file_label + system_label: replace(file, system=system)
        for file_label, file in (files or {"": AgentFlags(no_tools=compared.no_tools)}).items()
        for system_label, system in (systems or {"": ""}).items()
    }
