"""`reactcli eval`."""

import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.batch import BatchFlags, Work, with_purse
from reactcli.cli.flags import AgentFlags, ComparedFlags, JsonFlag, RunFlags, with_flag_groups
from reactcli.core.errors import CostError, UsageError

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.core.events import Result
    from reactcli.runs.evaluation import Expectation, Score
    from reactcli.runs.questions import Row


@with_flag_groups
def evaluate(
    *,
    work: BatchFlags,
    min_score: Annotated[
        str, typer.Option(metavar="SHARE", help="Fail below this, such as 0.8 or 80%.")
    ] = "100%",
    as_json: JsonFlag = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    compared: ComparedFlags,
    flags: RunFlags,
) -> int:
    """Score against expected answers. Repeat -m, -s, -a or -t to compare."""
    from reactcli.core.files import write_atomically
    from reactcli.runs.evaluation import Expectation, junit_xml
    from reactcli.ui.plain import stdout

    out, job, least = stdout(), Work(work), _share(min_score)
    expectations = {row.number: Expectation.of(row, work.file) for row in job.rows}
    if junit and not junit.absolute().parent.is_dir():
        raise UsageError(f"There is no folder {junit.parent} for --junit.")
    scores = []
    with ExitStack() as cleanup:
        contestants = _open_contestants(compared, flags, cleanup)
        purses = [purse for _, agent in contestants if (purse := agent.session().context.purse)]
        while contestants:  # popped, so that an embedded model's memory is freed for the next
            scores.append(_score(*contestants.pop(0), job, expectations))
    if junit:
        write_atomically(junit, junit_xml(scores))
    is_good = all(score.accuracy >= least and not score.unfinished for score in scores)
    if as_json:
        out.json({"passed": is_good, "min_score": least, "models": [score.to_dict() for score in scores]})
    else:
        from reactcli.ui.panels import make_console
        from reactcli.ui.scores import show_scores

        show_scores(make_console(out.stream), scores)
    for purse in purses:
        purse.check()
    return int(not is_good)


def _open_contestants(
    compared: ComparedFlags, flags: RunFlags, cleanup: ExitStack
) -> "list[tuple[str, Agent]]":
    """A name and an agent for each combination. All are checked before any is asked."""
    from reactcli.cli import opening
    from reactcli.spec.access import check_one_vendor

    shared, contestants = with_purse(opening.unattended(), flags.max_cost), []
    for label, which in _variants(compared):
        spec = opening.spec_from(which, flags, {}, shared)
        context = with_purse(shared, spec.max_cost)
        host = cleanup.enter_context(opening.open_agent(spec, context))  # holds the tools, and no model
        changes = [{"model": model, "model_source": "--model"} for model in compared.models or ()]
        for change in changes or [{}]:
            agent = opening.open_agent(spec.model_copy(update=change), context, beside=host)
            contestants.append((label, agent))
    check_one_vendor([agent.session().spec for _, agent in contestants])
    return [(f"{agent.session().connect().model.name}{label}", agent) for label, agent in contestants]


def _variants(compared: ComparedFlags) -> list[tuple[str, AgentFlags]]:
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


def _score(name: str, agent: "Agent", job: Work, expectations: "dict[int, Expectation]") -> "Score":
    from reactcli.guard.secrets import masked
    from reactcli.runs.evaluation import Case, Score

    def judge(row: "Row", result: "Result") -> None:
        if isinstance(result.failure, CostError):
            return
        fault = masked(expectations[row.number].fault(result), agent.session().context.settings.mask)
        score.cases.append(Case(row, result.answer, fault, len(result.steps), result.seconds))

    score, started = Score(name, agent.session().connect().model.name), time.monotonic()
    with agent:
        job.run(agent, name, score.tally, judge)
    score.seconds = time.monotonic() - started
    score.unfinished = len(job.rows) - len(score.cases)
    score.cases.sort(key=lambda case: case.row.number)
    return score


def _share(text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+)(%?)", text.strip())
    if not found or float(found[1]) > 100:
        raise UsageError(f"--min-score takes a share such as 0.8 or 80%, not {text!r}.")
    share = float(found[1])
    return share / 100 if found[2] or share > 1 else share
