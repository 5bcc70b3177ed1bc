"""`reactcli eval`."""

import os
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.flags import ComparedFlags, JsonFlag, RunFlags, with_flag_groups
from reactcli.cli.work import BatchFlags, Work, with_purse
from reactcli.core.errors import UnapprovedError, UsageError

if TYPE_CHECKING:
    from reactcli.history.overwriting import OutputKind
    from reactcli.runs.evaluation.scores import Report

MAX_REPEATS = 1000


@dataclass
class ScoringFlags:
    repeat: Annotated[
        int | None, typer.Option(min=1, max=MAX_REPEATS, metavar="N", help="Ask each question N times.")
    ] = None
    judge: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The model that grades by expect_judge.")
    ] = None
    scorer: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Your own check of each answer. Repeatable."),
    ] = None
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .jsonl for the answers; run again to resume.")
    ] = None
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Score the answers in --output, and ask nothing.")
    ] = False


@dataclass
class ReportFlags:
    min_score: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Fail below this, such as 80%. With no baseline, it is 100%."),
    ] = None
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier --output or --json to compare with.")
    ] = None
    max_worse: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fail if more questions got worse; 0 by default.")
    ] = None
    as_json: JsonFlag = False
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with every trace.")] = (
        None
    )


@with_flag_groups
def evaluate(
    *,
    work: BatchFlags,
    scoring: ScoringFlags,
    reporting: ReportFlags,
    compared: ComparedFlags,
    flags: RunFlags,
) -> int:
    """Score against expected answers. Repeat -m, -s, -a or -t to compare."""
    from reactcli.cli import opening
    from reactcli.cli.variants import open_judge, open_variants
    from reactcli.runs.evaluation.attempts import AttemptsFile
    from reactcli.runs.evaluation.baseline import Baseline
    from reactcli.runs.evaluation.cases import read_cases
    from reactcli.runs.evaluation.scorers import Scorer
    from reactcli.runs.evaluation.scores import Report
    from reactcli.runs.evaluation.trial import Trial
    from reactcli.runs.evaluation.variants import check_expected_tools
    from reactcli.runs.journals import RowJournals
    from reactcli.ui.plain import stdout, warn

    stdout()  # taken out of a scorer's reach
    least = _least_score(reporting)
    _check_files(work, scoring, reporting)
    job, shared = Work(work), with_purse(opening.unattended(), flags.max_cost)
    cases = read_cases(job.rows, work.file, bool(scoring.scorer))
    with ExitStack() as cleanup:
        variants = []
        if not scoring.rescore:
            variants = open_variants(compared, flags, scoring.judge, shared, cleanup)
            check_expected_tools(cases, variants, work.file, warn)
        scorers = list(map(Scorer, scoring.scorer or ()))
        file = cleanup.enter_context(closing(AttemptsFile(scoring.output))) if scoring.output else None
        journals = cleanup.enter_context(closing(RowJournals(file)))
        trial = Trial(cases, scorers, job.ask, shared.settings.mask, file, journals)
        if scoring.rescore:
            trial.enter_saved(scoring.repeat)
        for variant in variants:
            trial.enter(variant, job.schema, scoring.repeat or 1)
        contexts, judge = [variant.agent.session().context for variant in variants], None
        if scoring.judge:
            judge = open_judge(scoring.judge, compared, flags, [*contexts, shared][0], trial.models)
            contexts.append(cleanup.enter_context(judge).session().context)
        elif case := trial.needs_judge(will_ask=not scoring.rescore):
            raise UsageError(f"{work.file}, {case.row.place} has an expect_judge. Name a model with --judge.")
        baseline = Baseline(reporting.baseline, cases, trial.labels) if reporting.baseline else None
        stop = trial.run(variants, job.schema, judge)
    report = Report(trial.scores(), least, reporting.max_worse or 0)
    if baseline:
        report.baseline = baseline.compare(report.scores)
    if not stop or any(score.attempts for score in report.scores):
        _publish(report, reporting, Path(work.file).name)
    if stop:
        raise stop
    for context in contexts:
        if context.purse:
            context.purse.check()
    if any(attempt.status == "unapproved" for score in report.scores for attempt in score.attempts):
        return UnapprovedError.exit_code
    return int(not report.passed)


def _publish(report: "Report", flags: ReportFlags, title: str) -> None:
    from reactcli.runs.evaluation.junit import junit_xml
    from reactcli.runs.evaluation.page import html_page
    from reactcli.runs.evaluation.reports import HTML, JUNIT
    from reactcli.ui.plain import stdout

    try:
        if flags.junit:
            _write(JUNIT, flags.junit, junit_xml(report), "--junit")
        if flags.html:
            _write(HTML, flags.html, html_page(report, title).encode(errors="replace"), "--html")
    finally:  # what was paid for is shown even so
        if flags.as_json:
            stdout().json(report.to_dict())
        else:
            from reactcli.ui.panels import make_console
            from reactcli.ui.scores import show_report

            show_report(make_console(stdout().stream), report)


def _write(kind: "OutputKind", path: Path, data: bytes, flag: str) -> None:
    from reactcli.ui.plain import stdout

    if str(path) in ("/dev/stdout", "/dev/fd/1"):  # by now that descriptor leads to stderr
        stdout().line(data.decode().removesuffix("\n"))
    else:
        kind.write(path, data, flag)


def _check_files(work: BatchFlags, scoring: ScoringFlags, reporting: ReportFlags) -> None:
    from reactcli.runs.evaluation.reports import HTML, JUNIT

    if scoring.rescore and not (scoring.output and scoring.output.is_file()):
        raise UsageError("--rescore needs the --output of an earlier run, and there is none.")
    taken = {os.path.realpath(work.file): "the questions"}
    if reporting.baseline:
        taken[os.path.realpath(reporting.baseline)] = "--baseline"
    for flag, path in {
        "--output": scoring.output,
        "--junit": reporting.junit,
        "--html": reporting.html,
    }.items():
        if path is None:
            continue
        if not path.absolute().parent.is_dir():
            raise UsageError(f"There is no folder {path.parent} for {flag}.")
        if path.is_dir():
            raise UsageError(f"{flag} takes a file, and {path} is a folder.")
        if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
            raise UsageError(f"{flag} would overwrite {other}: {path}. Name another file.")
    if reporting.junit:
        JUNIT.check(reporting.junit, "--junit")
    if reporting.html:
        HTML.check(reporting.html, "--html")


def _least_score(flags: ReportFlags) -> float:
    if flags.max_worse is not None and not flags.baseline:
        raise UsageError("--max-worse needs a --baseline.")
    if flags.min_score is None:
        return 0.0 if flags.baseline else 1.0
    found = re.fullmatch(r"(\d+|\d*\.\d+)(%?)", flags.min_score.strip())
    if not found or float(found[1]) > 100:
        raise UsageError(f"--min-score takes a share such as 0.8 or 80%, not {flags.min_score!r}.")
    share = float(found[1])
    return share / 100 if found[2] or share > 1 else share
