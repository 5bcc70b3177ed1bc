"""What `doctor` reports: which model, key, files and tools a question would use, and why."""

import os
import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from reactcli.agent.agent import Agent
from reactcli.agent.connection import Connector
from reactcli.agent.directory import list_providers
from reactcli.core import __version__
from reactcli.core.errors import UsageError
from reactcli.core.files import user_folder
from reactcli.core.programs import find_program
from reactcli.guard.controls import Controls
from reactcli.guard.sandbox import Sandbox
from reactcli.guard.snapshots import store as snapshots
from reactcli.models.embedded import room, weights
from reactcli.spec import risks
from reactcli.spec.agentfile import read_agent_file
from reactcli.spec.context import Context
from reactcli.spec.loading import FileChoice, load_spec
from reactcli.spec.settings import SECRETS, Settings

Finding = tuple[str, str]  # a topic, and what was found


def check_up(context: Context, model: str | None, choice: FileChoice) -> Iterator[Finding]:
    """Each part is checked by itself, so that one problem does not hide the next."""
    tools = list(_or_problem(_tools(choice, context)))  # first, since an agent's project may have a .env
    yield from _installation(context.settings)
    yield from tools
    choice = replace(choice, is_named=True, no_tools=True)  # only read, and nothing is sent
    if any(topic == "problem" for topic, _ in tools[:1]):
        choice = FileChoice()
    parts = (_prompt(choice, context), _providers(choice, context), _model(model, choice, context))
    for findings in (*parts, _history(), _guards()):
        yield from _or_problem(findings)


def _or_problem(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except UsageError as error:
        yield "problem", str(error)


def _installation(settings: Settings) -> Iterator[Finding]:
    yield "reactcli", f"{__version__} on Python {platform.python_version()}"
    extras = {"local": weights.is_installed(), "mcp": find_spec("mcp"), "search": find_spec("ddgs")}
    extras |= {"acp": find_spec("acp"), "code": find_spec("pydantic_monty")}
    extras["otel"] = find_spec("opentelemetry") and find_spec("opentelemetry.sdk")
    extras |= {"bedrock": find_spec("boto3"), "vertex": find_spec("google") and find_spec("google.auth")}
    states = [f"{name} ({'installed' if found else 'missing'})" for name, found in extras.items()]
    yield "extras", ", ".join(states)
    for path in (*settings.project_files, settings.user_file):
        yield ".env", f"{path} ({'read' if path.is_file() else 'not there'})"
    for name in SECRETS:
        if key := settings.find(name):
            yield "key", f"{name} is set in {key.source}"


def _tools(choice: FileChoice, context: Context) -> Iterator[Finding]:
    assert choice.path
    file = read_agent_file(choice.path)
    if choice.is_named:
        why = "named"
    elif file.is_bundled:
        why = "the bundled one"
    elif file.project == user_folder("config"):
        why = "in your config folder"
    else:
        why = "in this folder" if file.project == Path.cwd() else "in this repository"
    yield "registry", f"{file.path} ({why})"
    if not choice.is_named and risks.needs_trust(file):
        raise UsageError(
            "\n  ".join(["It is not trusted. Read it, then run `reactcli trust`.", *risks.risks(file)])
        )
    with Agent.from_spec(load_spec({"system": ""}, context, choice), context) as agent:
        yield "tools", ", ".join(agent.session().toolbox.tools) or "none"
        for name, reason in agent.session().assembly.unavailable.items():
            yield "tools", f"{name} is not offered: it {reason}"
        if sandbox := agent.session().assembly.sandbox:
            yield (
                "tools",
                f"commands run in the sandbox, with {'the' if sandbox.settings.network else 'no'} network",
            )
        if found := agent.session().assembly.briefing.announcement:
            yield "context", found


def _prompt(choice: FileChoice, context: Context) -> Iterator[Finding]:
    yield "prompt", str(load_spec({}, context, choice).file.prompt or "the bundled default")


def _providers(choice: FileChoice, context: Context) -> Iterator[Finding]:
    for listing in list_providers(load_spec({"system": ""}, context, choice), context.settings):
        yield "provider", f"{listing.name}: {listing}"


def _model(model: str | None, choice: FileChoice, context: Context) -> Iterator[Finding]:
    connector = Connector(context)
    spec = connector.with_some_model(load_spec({"model": model, "system": ""}, context, choice))
    connection = connector.connect(spec)
    yield "model", f"{connection.name} ({connection.reason})"
    if access := connection.access:
        key = f"the key from {access.key.source}" if access.key else "no key"
        yield "server", f"{access.shown_url} ({access.url.source}), with {key}"
    else:
        weights.require_engine()
        found = weights.on_disk(connection.name.name)
        state = f"downloaded: {found}" if found else "not downloaded yet"
        yield "weights", f"{state}; {room.free_memory() / room.GB:.1f} GB of memory free"


def _history() -> Iterator[Finding]:
    folder = user_folder("data")
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"{folder} is not writable, so conversations are not saved.")
    yield "history", str(folder / "conversations")


def _guards() -> Iterator[Finding]:
    """Neither is a problem until it is asked for."""
    try:
        Sandbox(Controls()).close()
        yield "sandbox", f"{Sandbox.name} works, for --sandbox"
    except UsageError as error:
        yield "sandbox", str(error)
    yield "undo", f"snapshots are kept in {snapshots.root()}" if find_program("git") else "needs git"
