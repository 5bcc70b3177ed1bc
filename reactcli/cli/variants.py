"""From `eval`'s flags to the agents that it compares, and to their judge."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from reactcli.agent import Agent
from reactcli.cli import opening
from reactcli.cli.batch import with_purse
from reactcli.cli.flags import AgentFlags, ComparedFlags, RunFlags
from reactcli.runs.evaluation.judging import judge_spec
from reactcli.runs.evaluation.variants import Variant
from reactcli.spec.access import check_one_vendor
from reactcli.spec.context import Context


def open_variants(
    compared: ComparedFlags, flags: RunFlags, shared: Context, cleanup: ExitStack
) -> list[Variant]:
    """One for each combination. All are checked before any is asked."""
    opened = []
    for label, which in _files_and_prompts(compared):
        spec = opening.spec_from(which, flags, {}, shared)
        context = with_purse(shared, spec.max_cost)
        host = cleanup.enter_context(opening.open_agent(spec, context))  # holds the tools, and no model
        changes = [{"model": model, "model_source": "--model"} for model in compared.models or ()]
        for change in changes or [{}]:
            opened.append((label, opening.open_agent(spec.model_copy(update=change), context, beside=host)))
    check_one_vendor([agent.session().spec for _, agent in opened])
    variants, seen = [], Counter[str]()
    for label, agent in opened:
        name = f"{agent.session().connect().model.name}{label}"
        seen[name] += 1
        variants.append(Variant(name if seen[name] == 1 else f"{name} ({seen[name]})", agent))
    return variants


def open_judge(
    model: str, compared: ComparedFlags, flags: RunFlags, shared: Context, variants: list[Variant]
) -> Agent:
    """It has the providers and prices of the first agent file."""
    _, which = _files_and_prompts(compared)[0]
    like = opening.spec_from(replace(which, model=model, system=None), flags, {}, shared)
    served = [spec for each in variants if (spec := each.agent.session().spec).vendor]
    if any(spec.model_name.vendor != like.model_name.vendor for spec in served):
        like = like.model_copy(update={"base_url": None})  # it is theirs, and must not get the judge's key
    context = variants[0].agent.session().context if variants else with_purse(shared, like.max_cost)
    judge = opening.open_agent(judge_spec(like), context)
    judge.session().connect()
    return judge


def _files_and_prompts(compared: ComparedFlags) -> list[tuple[str, AgentFlags]]:
    """Each file with each prompt, and the flags that tell it from the others."""
    files = {f" -a {name}": AgentFlags(name, None, compared.no_tools) for name in compared.agents or ()}
    files |= {f" -t {path}": AgentFlags(None, path, compared.no_tools) for path in compared.tools or ()}
    systems = {f" -s {name}": name for name in compared.systems or ()}
    if len(files) < 2:
        files = {"": next(iter(files.values()), AgentFlags(no_tools=compared.no_tools))}
    if len(systems) < 2:
        systems = {"": next(iter(systems.values()), "")}
    return [
        (file_label + system_label, replace(file, system=system))
        for file_label, file in files.items()
        for system_label, system in systems.items()
    ]
