"""Builds an Agent from command-line flags."""

import logging
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from reactcli.agent import Agent
from reactcli.cli.flags import AgentFlags, ApprovalFlags, ConversationFlags, FileFlags, RunFlags
from reactcli.core import children
from reactcli.core.errors import UsageError
from reactcli.core.files import make_home_absolute
from reactcli.core.messages import Json, parse_json
from reactcli.core.text_encoding import decode_argument
from reactcli.history import lookup, store
from reactcli.spec.context import AgentContext
from reactcli.spec.environment import PROVIDER_KEY_VARIABLES, Environment
from reactcli.spec.loader import FileChoice, load_spec
from reactcli.spec.spec import AgentSpec
from reactcli.ui import dialogs, plain


@cache
def load_environment() -> Environment:
    """Read the environment variables and `.env` files, once per process.

    Provider API keys are then removed from `os.environ`, so that no child process inherits them, not even
    one that a Python tool starts.
    """
    environment = Environment(plain.warn)
    plain.add_warning_mask(environment.mask)
    for name in PROVIDER_KEY_VARIABLES:
        os.environ.pop(name, None)
    children.adopt_orphans()
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)  # it logs a long warning for every retry
    return environment


def build_interactive_context() -> AgentContext:
    """Return a context that asks the user on the terminal, if there is one."""
    ask = dialogs.ask_line if sys.stderr.isatty() else None  # a script must fail instead of waiting for input
    return AgentContext(
        load_environment(),
        plain.warn,
        dialogs.confirm,
        dialogs.approve,
        is_reachable=dialogs.has_terminal,
        ask=ask,
    )


def build_unattended_context() -> AgentContext:
    """Return a context that may ask the user to trust a file, but never to approve a call."""
    return AgentContext(load_environment(), plain.warn, dialogs.confirm)


def open_agent(spec: AgentSpec, context: AgentContext, share_from: Agent | None = None) -> Agent:
    """Create an agent and load its tools, or reuse the tools that `share_from` has loaded."""
    # Claim the real streams before the tools load, so that no tool can use them.
    plain.stdout()
    plain.stdin()
    unset_api_keys(spec)
    return Agent.from_spec(spec, context, share_from)


def unset_api_keys(spec: AgentSpec) -> None:
    """Remove the spec's API keys from `os.environ` to hide them from tools. They have been read already."""
    for name in spec.find_credential_variables():
        os.environ.pop(name, None)


def build_spec(
    agent_flags: AgentFlags, run_flags: RunFlags, overrides: Json, context: AgentContext
) -> AgentSpec:
    """Return the spec for these flags. `overrides` holds any other fields that the command sets."""
    for flag, limit in (("--timeout", run_flags.timeout), ("--max-cost", run_flags.max_cost)):
        if limit is not None and not limit > 0:  # written this way to reject NaN too
            raise UsageError(f"{flag} must be above 0.")
    raw_options = parse_key_values(run_flags.options or (), "-o")
    options = {key: _parse_option_value(text) for key, text in raw_options.items()}
    overrides = vars(run_flags) | overrides | {"model": agent_flags.model, "options": options}
    instructions = "\n\n".join(run_flags.instructions or ())
    overrides["instructions"] = decode_argument(instructions, "The text of --instructions", context.warn)
    return load_spec(overrides, context, choose_file(agent_flags), FileChoice.default(), agent_flags.system)


def enter_run_directory(conversation: Path, agent_flags: AgentFlags) -> None:
    """Change to the directory where a run started, so that it resumes with the same files and `.env`.

    Call this before `load_environment`.
    """
    directory = store.find_working_directory(conversation)
    if directory is None or directory == Path.cwd():
        return
    if agent_flags.tools or agent_flags.system or agent_flags.agent:
        raise UsageError(
            f"The run resumes in {directory}. To use --agent, --tools or --system, change to it first."
        )
    make_home_absolute()
    try:
        os.chdir(directory)
    except OSError as error:
        raise UsageError(
            f"The run started in {directory}, and cannot resume there: {error.strerror}. "
            f"To discard it, run `reactcli history delete {conversation.stem}`."
        ) from None
    os.environ["PWD"] = str(directory)
    plain.warn(f"Resuming in {directory}, where the run started.")


def open_tools(
    file_flags: FileFlags,
    approval_flags: ApprovalFlags,
    context: AgentContext,
    fallback: FileChoice | None = None,
    caches_documents: bool = False,
) -> Agent:
    """Create an agent only to use its tools. No model is called, so no system prompt is read."""
    overrides = vars(approval_flags) | {"system": "", "caches_documents": caches_documents}
    spec = load_spec(overrides, context, choose_file(file_flags), fallback or FileChoice.default())
    return open_agent(spec, context)


def choose_file(flags: FileFlags) -> FileChoice | None:
    """Return the agent file that --agent, --tools or --no-tools selects, or None if none of them is set."""
    values = {"--agent": flags.agent is not None, "--tools": flags.tools, "--no-tools": flags.no_tools}
    used = [flag for flag, value in values.items() if value]
    if len(used) > 1:
        raise UsageError(f"{used[0]} and {used[1]} contradict each other.")
    if flags.agent is not None:
        return FileChoice.from_agent(flags.agent)
    if flags.tools:
        return FileChoice(flags.tools, is_named=True)
    if flags.no_tools:
        return FileChoice(FileChoice.default().path, no_tools=True)
    return None


def build_conversation_overrides(flags: ConversationFlags) -> Json:
    """Return the AgentSpec fields that control saving, recording and resuming a conversation."""
    if flags.continue_ and flags.resume is not None:
        raise UsageError("--continue and --resume contradict each other.")
    overrides: Json = {"save": not flags.no_save, "record": flags.record}
    if flags.continue_:
        overrides["resume"] = store.find_latest()
    elif flags.resume is not None:
        overrides["resume"] = lookup.find(flags.resume)
    return overrides


def parse_key_values(pairs: Iterable[str], label: str) -> Json:
    """Parse KEY=VALUE arguments. `label` names the flag or command in the error message."""
    values = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"{label} takes KEY=VALUE, not {pair!r}.")
        values[key] = value
    return values


def _parse_option_value(text: str) -> object:
    """Return the text parsed as JSON, or the text itself if it is not JSON."""
    with suppress(ValueError):
        return parse_json(text)
    return text
