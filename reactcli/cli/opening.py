"""From flags to an Agent."""

import logging
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from reactcli.agent import Agent
from reactcli.cli import children, lazy
from reactcli.cli.flags import AgentFlags, ApprovalFlags, ConversationFlags, FileFlags, RunFlags
from reactcli.core.errors import UsageError
from reactcli.core.files import make_home_absolute
from reactcli.core.messages import Json, parse_json
from reactcli.history import store
from reactcli.spec.context import Context
from reactcli.spec.loading import FileChoice, load_spec
from reactcli.spec.settings import PROVIDER_KEYS, Settings
from reactcli.spec.spec import AgentSpec
from reactcli.ui import asking, plain


@cache
def settings() -> Settings:
    """Read once. After that no child process, not even a Python tool's, inherits a provider's key."""
    read = Settings(plain.warn)
    plain.hide_in_warnings(read.mask)
    for name in PROVIDER_KEYS:
        os.environ.pop(name, None)
    children.adopt_orphans()
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)  # it warns of each retry, at length
    return read


def at_terminal() -> Context:
    ask = asking.line if sys.stderr.isatty() else None  # a script must fail, not wait
    return Context(
        settings(), plain.warn, asking.confirm, asking.approve, is_reachable=asking.has_terminal, ask=ask
    )


def unattended() -> Context:
    """A person may be asked to trust a file, but never to approve a call."""
    return Context(settings(), plain.warn, asking.confirm)


def open_agent(spec: AgentSpec, context: Context, beside: Agent | None = None) -> Agent:
    plain.stdout(), plain.stdin()  # taken out of the reach of the tools, which load next
    withhold_keys(spec)
    agent = Agent.from_spec(spec, context, beside)
    lazy.defer_openai_types()  # only now, so that a tool that imports the SDK gets it as it is
    return agent


def withhold_keys(spec: AgentSpec) -> None:
    """From the tools. The settings have read them already."""
    for name in spec.key_variables():
        os.environ.pop(name, None)


def spec_from(which: AgentFlags, flags: RunFlags, given: Json, context: Context) -> AgentSpec:
    """`given` has the other fields that the command sets."""
    for flag, limit in (("--timeout", flags.timeout), ("--max-cost", flags.max_cost)):
        if limit is not None and not limit > 0:
            raise UsageError(f"{flag} must be above 0.")
    options = {key: _value(text) for key, text in key_values(flags.options or (), "-o").items()}
    given = vars(flags) | given | {"model": which.model, "options": options}
    return load_spec(given, context, file_choice(which), FileChoice.default(), which.system)


def enter_folder_of(conversation: Path, which: AgentFlags) -> None:
    """A run goes on where it was begun, with that folder's files and `.env`. Call it before `settings`."""
    folder = store.folder_of(conversation)
    if folder is None or folder == Path.cwd():
        return
    if which.tools or which.system or which.agent:
        raise UsageError(
            f"The run goes on in {folder}. Change to it, if you name an agent, tools or a prompt."
        )
    make_home_absolute()
    try:
        os.chdir(folder)
    except OSError as error:
        raise UsageError(
            f"The run was begun in {folder}, and cannot go on there: {error.strerror}. "
            f"`reactcli history delete {conversation.stem}` drops it."
        ) from None
    os.environ["PWD"] = str(folder)
    plain.warn(f"Going on in {folder}, where the run was begun.")


def open_tools(
    which: FileFlags,
    flags: ApprovalFlags,
    context: Context,
    otherwise: FileChoice | None = None,
    caches_documents: bool = False,
) -> Agent:
    """An agent whose tools are used with no model, and so with no prompt."""
    given = vars(flags) | {"system": "", "caches_documents": caches_documents}
    return open_agent(
        load_spec(given, context, file_choice(which), otherwise or FileChoice.default()), context
    )


def file_choice(flags: FileFlags) -> FileChoice | None:
    chosen = {"--agent": flags.agent is not None, "--tools": flags.tools, "--no-tools": flags.no_tools}
    given = [flag for flag, value in chosen.items() if value]
    if len(given) > 1:
        raise UsageError(f"{given[0]} and {given[1]} contradict each other.")
    if flags.agent is not None:
        return FileChoice.of_agent(flags.agent)
    if flags.tools:
        return FileChoice(flags.tools, is_named=True)
    if flags.no_tools:
        return FileChoice(FileChoice.default().path, no_tools=True)
    return None


def saving(flags: ConversationFlags) -> Json:
    if flags.continue_ and flags.resume is not None:
        raise UsageError("--continue and --resume contradict each other.")
    given: Json = {"save": not flags.no_save, "record": flags.record}
    if flags.continue_:
        given["resume"] = store.latest()
    elif flags.resume is not None:
        given["resume"] = store.find(flags.resume)
    return given


def key_values(pairs: Iterable[str], what: str) -> Json:
    values = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"{what} takes KEY=VALUE, not {pair!r}.")
        values[key] = value
    return values


def _value(text: str) -> object:
    with suppress(ValueError):
        return parse_json(text)
    return text
