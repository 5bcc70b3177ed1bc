"""`reactcli doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from reactcli.cli.flags import AgentFlag, BaseUrlFlag, FileFlags, JsonFlag, ModelFlag, ProtocolFlag, ToolsFlag
from reactcli.core.errors import UsageError


def doctor(
    model: ModelFlag = None,
    agent: AgentFlag = None,
    tools: ToolsFlag = None,
    live: Annotated[
        bool, typer.Option("--live", help="Test the model with a few real requests, for under $0.25.")
    ] = False,
    base_url: BaseUrlFlag = None,
    protocol: ProtocolFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Check the configuration, or with --live test the model."""
    if live:
        overrides = {"model": model, "base_url": base_url, "protocol": protocol}
        return _test_model(overrides, FileFlags(agent, tools, no_tools=not (agent or tools)), as_json)
    if base_url or protocol:
        raise UsageError("--base-url and --protocol need --live.")
    return _check_configuration(model, FileFlags(agent, tools), as_json)


def _check_configuration(model: str | None, file_flags: FileFlags, as_json: bool) -> int:
    from reactcli.agent.doctor import run_checks
    from reactcli.cli import bootstrap
    from reactcli.spec.context import AgentContext
    from reactcli.spec.loader import FileChoice
    from reactcli.ui.plain import stdin, stdout, warn

    out = stdout()
    stdin()  # claim the real stdin, so that no tool can read it
    context = AgentContext(bootstrap.load_environment(), warn)
    choice = bootstrap.choose_file(file_flags) or FileChoice.default()
    findings = []
    for topic, detail in run_checks(context, model, choice):
        detail = context.environment.mask(detail)
        findings.append({"topic": topic, "detail": detail})
        if not as_json:
            out.line(f"{topic:<9} {detail}".replace("\n", "\n" + " " * 10))
    if as_json:
        out.json(findings)
    return 2 if any(finding["topic"] == "problem" for finding in findings) else 0


def _test_model(overrides: dict[str, str | None], file_flags: FileFlags, as_json: bool) -> int:
    from reactcli.agent.live_check import LiveCheck
    from reactcli.cli import bootstrap
    from reactcli.core.prices import format_cost
    from reactcli.spec.loader import load_spec
    from reactcli.ui.plain import stdout

    out = stdout()
    context = bootstrap.build_unattended_context()
    spec = load_spec({**overrides, "system": ""}, context, bootstrap.choose_file(file_flags))
    results = []
    with LiveCheck(spec, context) as check:
        if not as_json:
            out.line(f"Testing {check.model_name}.")
        for result in check.run():
            results.append(result)
            if not as_json:
                out.line(f"{result.status:<4}  {result.name:<18}  {result.detail}")
    statuses = {result.status for result in results}
    is_ok = "pass" in statuses and "fail" not in statuses
    if as_json:
        checks = [asdict(result) for result in results]
        totals = {"usage": asdict(check.usage), "cost": check.cost}
        out.json({"model": check.model_name, "ok": is_ok, "checks": checks, **totals})
    else:
        out.line(f"{check.usage.total:,} tokens, cost {format_cost(check.cost)}.")
    return 0 if is_ok else 1
