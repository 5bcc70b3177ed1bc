"""Builds the Setup record, which stores the options that a resumed conversation keeps."""

from dataclasses import replace

from reactcli.agent.model_factory import ModelConnection
from reactcli.agent.stored_results import ResultInputs, find_changed_parts
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json
from reactcli.guard.secrets import MASK_PLACEHOLDER
from reactcli.history.records import Setup
from reactcli.spec.spec import AgentSpec
from reactcli.tools.workspace import Workspace


def build_setup(
    spec: AgentSpec,
    connection: ModelConnection,
    environment_prompt: str,
    schema: Json | None,
    checks: tuple[str, ...],
    workspace: Workspace,
) -> Setup:
    return Setup(
        model=str(connection.name),
        protocol=spec.protocol,
        system=spec.system,
        tools=_name_agent_file(spec),
        tools_named=spec.is_file_named,
        base_url=_find_storable_url(connection),
        options=spec.options,
        context=connection.model.window.tokens,
        sandbox=spec.sandbox,
        situation=environment_prompt,
        schema=schema,
        checks=checks,
        python_hooks=_list_guarding_hook_events(spec),
        mode=workspace.mode,
        stubs=workspace.stubs.data if workspace.stubs else None,
    )


def check_hooks_are_present(setup: Setup, spec: AgentSpec) -> None:
    """Raise UsageError if resuming a run with this spec would drop hooks that a program had passed."""
    missing = [event for event in setup.python_hooks if event not in _list_guarding_hook_events(spec)]
    if missing:
        raise UsageError(
            f"A program started this run with {' and '.join(missing)} hooks, which cannot be saved. "
            "Resume it in Python with the same `hooks`, or put them in the agent file from the start."
        )


def restore_checks(setup: Setup) -> tuple[str, ...]:
    """Return the saved `--check` commands. Raise UsageError if a secret was masked in one of them."""
    for command in setup.checks:
        if MASK_PLACEHOLDER in command:
            raise UsageError(f"The check `{command}` had a secret, which was not saved. Pass --check again.")
    return setup.checks


def _list_guarding_hook_events(spec: AgentSpec) -> tuple[str, ...]:
    return tuple(event for event in ("before_call", "before_answer") if spec.hooks.get(event))


def add_job_options(setup: Setup, inputs: ResultInputs, job_options: Json, previous: Setup | None) -> Setup:
    """Return the setup of an unattended run. `job_options` are the ones that it has stored so far."""
    current = inputs.digests()
    stored = previous.digests if previous and previous.digests else {}
    # A digest that still matches is kept, since a resumed job no longer knows which values were defaults.
    changed = find_changed_parts(stored, current)
    digests = current | {part: digest for part, digest in stored.items() if part not in changed}
    job = job_options | inputs.spec.with_persisted_options(job_options).persisted_options
    return replace(setup, job=job, digests=digests)


def _name_agent_file(spec: AgentSpec) -> str | None:
    if not spec.file.path or spec.no_tools:
        return None
    if spec.file.is_bundled:
        return f"bundled:{spec.file.path.stem}".removesuffix(":tools")
    return str(spec.file.path)


def _find_storable_url(connection: ModelConnection) -> str | None:
    if not (connection.credentials and connection.credentials.is_custom_url):
        return None
    url = connection.credentials.url.value
    may_contain_key = "@" in url or "?" in url
    return None if may_contain_key else url
