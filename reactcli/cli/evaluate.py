"""`reactcli eval`."""

import os
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.batch_runner import BatchFlags, BatchRunner, with_cost_budget
from reactcli.cli.flags import JsonFlag, RunFlags, VariantFlags, with_flag_groups
from reactcli.core.errors import UnapprovedError, UsageError

if TYPE_CHECKING:
    from reactcli.history.output_files import OutputKind
    from reactcli.runs.evaluation.scores import Report

MAX_REPEATS = 1000


@dataclass
class ScoringFlags:
    repeat: Annotated[
        int | None, typer.Option(min=1, max=MAX_REPEATS, metavar="N", help="Ask each question N times.")
    ] = None
    judge: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The model that grades answers against expect_judge.")
    ] = None
    scorer: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Your own function to check each answer. Repeatable."),
    ] = None
    inject_faults: Annotated[
        bool,
        typer.Option("--inject-faults", help="Rerun the cases that passed, with each tool failing once."),
    ] = False
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the answers to a .jsonl file. Run again to resume."),
    ] = None
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Score the answers in --output without asking again.")
    ] = False


@dataclass
class ReportFlags:
    min_score: Annotated[
        str | None,
        typer.Option(
            metavar="SCORE", help="Fail below this score, such as 80%. Without --baseline, defaults to 100%."
        ),
    ] = None
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier --output or --json to compare with.")
    ] = None
    max_worse: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Fail if more than N questions got worse. Defaults to 0."),
    ] = None
    as_json: JsonFlag = False
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report with every trace.")
    ] = None


@with_flag_groups
def evaluate(
    *,
    batch_flags: BatchFlags,
    scoring_flags: ScoringFlags,
    report_flags: ReportFlags,
    variant_flags: VariantFlags,
    run_flags: RunFlags,
) -> int:
    """Score the agent against expected answers. Repeat -m, -s, -a or -t to compare variants."""
    from reactcli.cli import bootstrap
    from reactcli.cli.variants import open_judge, open_variants
    from reactcli.runs.batch import list_known_tools
    from reactcli.runs.evaluation.attempts import AttemptsFile
    from reactcli.runs.evaluation.baseline import Baseline
    from reactcli.runs.evaluation.cases import read_cases
    from reactcli.runs.evaluation.runner import EvalRunner
    from reactcli.runs.evaluation.scorers import Scorer
    from reactcli.runs.evaluation.scores import Report
    from reactcli.runs.evaluation.variants import check_expected_tools
    from reactcli.runs.journals import RowJournals
    from reactcli.ui.plain import stdout, warn

    stdout()  # claim the real stdout, so that a scorer cannot write to it
    min_score = _parse_min_score(report_flags)
    _check_output_files(batch_flags, scoring_flags, report_flags)
    batch_runner = BatchRunner(batch_flags)
    base_context = with_cost_budget(bootstrap.build_unattended_context(), run_flags.max_cost)
    cases = read_cases(batch_runner.rows, batch_flags.file, bool(scoring_flags.scorer))
    with ExitStack() as cleanup:
        variants = []
        if not scoring_flags.rescore:
            variants = open_variants(
                variant_flags, run_flags, scoring_flags.judge, batch_runner.stubs, base_context, cleanup
            )
            known_tools = list_known_tools(variant.agent for variant in variants)
            batch_runner.check_stubs(known_tools)
            check_expected_tools(cases, known_tools, batch_flags.file, warn)
        scorers = [Scorer(reference) for reference in scoring_flags.scorer or ()]
        attempts_file = None
        if scoring_flags.output:
            attempts_file = cleanup.enter_context(closing(AttemptsFile(scoring_flags.output)))
        journals = cleanup.enter_context(closing(RowJournals(attempts_file)))
        eval_runner = EvalRunner(
            cases,
            scorers,
            batch_runner.run,
            base_context.environment.mask,
            attempts_file,
            journals,
            scoring_flags.inject_faults,
        )
        if scoring_flags.rescore:
            eval_runner.add_saved_variants(scoring_flags.repeat)
        for variant in variants:
            eval_runner.add_variant(variant, batch_runner.schema, scoring_flags.repeat or 1)
        contexts = [variant.agent.get_context() for variant in variants]
        judge = None
        if scoring_flags.judge:
            judge_context = contexts[0] if contexts else base_context
            judge = open_judge(
                scoring_flags.judge, variant_flags, run_flags, judge_context, eval_runner.models
            )
            contexts.append(cleanup.enter_context(judge).get_context())
        elif case := eval_runner.find_case_needing_judge(will_ask=not scoring_flags.rescore):
            raise UsageError(
                f"{batch_flags.file}, {case.row.location} has an expect_judge. Name a model with --judge."
            )
        baseline = (
            Baseline(report_flags.baseline, cases, eval_runner.labels) if report_flags.baseline else None
        )
        error = eval_runner.run(variants, batch_runner.schema, judge)
    report = Report(eval_runner.build_scores(), min_score, report_flags.max_worse or 0)
    if baseline:
        report.baseline = baseline.compare(report.scores)
    if not error or any(score.attempts for score in report.scores):
        _write_reports(report, report_flags, Path(batch_flags.file).name)
    if error:
        raise error
    for context in contexts:
        if context.cost_budget:
            context.cost_budget.check()
    if any(attempt.status == "unapproved" for score in report.scores for attempt in score.attempts):
        return UnapprovedError.exit_code
    return 0 if report.passed else 1


def _write_reports(report: "Report", flags: ReportFlags, title: str) -> None:
    from reactcli.runs.evaluation.html_report import render_html_report
    from reactcli.runs.evaluation.junit import render_junit_xml
    from reactcli.runs.evaluation.report_kinds import HTML, JUNIT
    from reactcli.ui.plain import stdout

    try:
        if flags.junit:
            _write_report_file(JUNIT, flags.junit, render_junit_xml(report), "--junit")
        if flags.html:
            _write_report_file(
                HTML, flags.html, render_html_report(report, title).encode(errors="replace"), "--html"
            )
    finally:  # the results cost money, so they are printed even if a file cannot be written
        if flags.as_json:
            stdout().json(report.to_dict())
        else:
            from reactcli.ui.panels import make_console
            from reactcli.ui.scores import show_report

            show_report(make_console(stdout().stream), report)


def _write_report_file(kind: "OutputKind", path: Path, data: bytes, flag: str) -> None:
    from reactcli.ui.plain import stdout

    if str(path) in ("/dev/stdout", "/dev/fd/1"):  # descriptor 1 has been redirected to stderr by now
        stdout().line(data.decode().removesuffix("\n"))
    else:
        kind.write(path, data, flag)


def _check_output_files(
    batch_flags: BatchFlags, scoring_flags: ScoringFlags, report_flags: ReportFlags
) -> None:
    """Raise UsageError if an output path is unusable, or would overwrite an input or another output."""
    from reactcli.runs.evaluation.report_kinds import HTML, JUNIT

    if scoring_flags.rescore and not (scoring_flags.output and scoring_flags.output.is_file()):
        raise UsageError("--rescore needs the --output of an earlier run, and there is none.")
    used_by = {os.path.realpath(batch_flags.file): "the questions"}
    if report_flags.baseline:
        used_by[os.path.realpath(report_flags.baseline)] = "--baseline"
    outputs = {"--output": scoring_flags.output, "--junit": report_flags.junit, "--html": report_flags.html}
    for flag, path in outputs.items():
        if path is None:
            continue
        if not path.absolute().parent.is_dir():
            raise UsageError(f"There is no directory {path.parent} for {flag}.")
        if path.is_dir():
            raise UsageError(f"{flag} takes a file, and {path} is a directory.")
        first_use = used_by.setdefault(os.path.realpath(path), flag)
        if first_use != flag:
            raise UsageError(f"{flag} would overwrite {first_use}: {path}. Name another file.")
    if report_flags.junit:
        JUNIT.check(report_flags.junit, "--junit")
    if report_flags.html:
        HTML.check(report_flags.html, "--html")


def _parse_min_score(flags: ReportFlags) -> float:
    """Return the passing score as a fraction. A number above 1 is read as a percentage."""
    if flags.max_worse is not None and not flags.baseline:
        raise UsageError("--max-worse needs a --baseline.")
    if flags.min_score is None:
        return 0.0 if flags.baseline else 1.0
    match = re.fullmatch(r"(\d+|\d*\.\d+)(%?)", flags.min_score.strip())
    if not match or float(match[1]) > 100:
        raise UsageError(f"--min-score takes a score such as 0.8 or 80%, not {flags.min_score!r}.")
    number = float(match[1])
    is_percentage = match[2] == "%" or number > 1
    return number / 100 if is_percentage else number
