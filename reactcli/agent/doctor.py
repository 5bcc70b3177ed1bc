"""The checks of `reactcli doctor`: which model, API key, files and tools a question would use, and why."""

import os
import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from reactcli.agent.agent import Agent
from reactcli.agent.model_factory import ModelConnector
from reactcli.agent.provider_listing import list_providers
from reactcli.core import __version__
from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory
from reactcli.core.programs import find_program
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.sandbox import Sandbox
from reactcli.guard.snapshots import store as snapshots
from reactcli.models.embedded import native_build, resources, weights
from reactcli.spec import risks
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.context import AgentContext
from reactcli.spec.environment import SECRET_VARIABLES, Environment
from reactcli.spec.loader import FileChoice, load_spec

Finding = tuple[str, str]  # (topic, description)


def run_checks(context: AgentContext, model: str | None, choice: FileChoice) -> Iterator[Finding]:
    """Yield the findings of every check. Each check runs separately, so one problem does not hide another."""
    # The tools are checked first, because loading an agent's project may add a .env file.
    tool_findings = list(_catch_problem(_check_tools(choice, context)))
    yield from _check_installation(context.environment)
    yield from tool_findings
    # The remaining checks only read the agent file and send nothing, so the file need not be trusted.
    choice = replace(choice, is_named=True, no_tools=True)
    is_file_unreadable = bool(tool_findings) and tool_findings[0][0] == "problem"
    if is_file_unreadable:
        choice = FileChoice()
    yield from _catch_problem(_check_prompt(choice, context))
    yield from _catch_problem(_check_providers(choice, context))
    yield from _catch_problem(_check_model(model, choice, context))
    yield from _catch_problem(_check_history())
    yield from _catch_problem(_check_guards())


def _catch_problem(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Yield a check's findings, and turn a UsageError into a last finding with the topic "problem"."""
    try:
        yield from findings
    except UsageError as error:
        yield "problem", str(error)


def _check_installation(environment: Environment) -> Iterator[Finding]:
    yield "reactcli", f"{__version__} on Python {platform.python_version()}"
    extras = {
        "local": weights.is_engine_installed(),
        "mcp": _is_installed("mcp"),
        "search": _is_installed("ddgs"),
        "acp": _is_installed("acp"),
        "code": _is_installed("pydantic_monty"),
        # Looking up a submodule raises if its parent package is missing.
        "otel": _is_installed("opentelemetry") and _is_installed("opentelemetry.sdk"),
        "bedrock": _is_installed("boto3"),
        "vertex": _is_installed("google") and _is_installed("google.auth"),
    }
    states = [f"{name} ({'installed' if installed else 'missing'})" for name, installed in extras.items()]
    yield "extras", ", ".join(states)
    for path in (*environment.project_files, environment.user_file):
        yield ".env", f"{path} ({'read' if path.is_file() else 'not there'})"
    for name in SECRET_VARIABLES:
        if api_key := environment.find(name):
            yield "key", f"{name} is set in {api_key.source}"


def _is_installed(module: str) -> bool:
    return find_spec(module) is not None


def _check_tools(choice: FileChoice, context: AgentContext) -> Iterator[Finding]:
    assert choice.path
    file = read_agent_file(choice.path)
    if choice.is_named:
        origin = "named"
    elif file.is_bundled:
        origin = "the bundled one"
    elif file.project == get_user_directory("config"):
        origin = "in your config directory"
    elif file.project == Path.cwd():
        origin = "in this directory"
    else:
        origin = "in this repository"
    yield "registry", f"{file.path} ({origin})"
    if not choice.is_named and risks.needs_trust(file):
        raise UsageError(
            "\n  ".join(["It is not trusted. Read it, then run `reactcli trust`.", *risks.find_risks(file)])
        )
    with Agent.from_spec(load_spec({"system": ""}, context, choice), context) as agent:
        tools = agent.get_tools()
        yield "tools", ", ".join(tools.by_name) or "none"
        for name, reason in tools.unavailable.items():
            yield "tools", f"{name} is not offered: it {reason}"
        if sandbox := tools.sandbox:
            network = "the network" if sandbox.options.network else "no network"
            yield "tools", f"commands run in the sandbox, with {network}"
        if announcement := tools.project_context.announcement:
            yield "context", announcement


def _check_prompt(choice: FileChoice, context: AgentContext) -> Iterator[Finding]:
    yield "prompt", str(load_spec({}, context, choice).file.prompt or "the bundled default")


def _check_providers(choice: FileChoice, context: AgentContext) -> Iterator[Finding]:
    for listing in list_providers(load_spec({"system": ""}, context, choice), context.environment):
        yield "provider", f"{listing.name}: {listing}"


def _check_model(model: str | None, choice: FileChoice, context: AgentContext) -> Iterator[Finding]:
    connector = ModelConnector(context)
    spec = connector.with_default_model(load_spec({"model": model, "system": ""}, context, choice))
    connection = connector.connect(spec)
    yield "model", f"{connection.name} ({connection.reason})"
    if credentials := connection.credentials:
        key_source = f"the key from {credentials.api_key.source}" if credentials.api_key else "no key"
        yield "server", f"{credentials.redacted_url} ({credentials.url.source}), with {key_source}"
    else:
        weights.require_engine()
        path = weights.find_on_disk(connection.name.name)
        state = f"downloaded: {path}" if path else "not downloaded yet"
        yield "weights", f"{state}; {resources.free_memory() / resources.GB:.1f} GB of memory free"
        if advice := native_build.suggest_native_build():
            yield "engine", advice


def _check_history() -> Iterator[Finding]:
    directory = get_user_directory("data")
    nearest_existing = next(path for path in (directory, *directory.parents) if os.path.exists(path))
    if not (nearest_existing.is_dir() and os.access(nearest_existing, os.W_OK)):
        raise UsageError(f"{directory} is not writable, so conversations are not saved.")
    yield "history", str(directory / "conversations")


def _check_guards() -> Iterator[Finding]:
    """Check the sandbox and undo. Both are optional, so it is not a problem if either is unavailable."""
    try:
        Sandbox(ProtectedPaths()).close()
        yield "sandbox", f"{Sandbox.name} works, for --sandbox"
    except UsageError as error:
        yield "sandbox", str(error)
    if find_program("git"):
        yield "undo", f"snapshots are kept in {snapshots.get_snapshots_directory()}"
    else:
        yield "undo", "needs git"
