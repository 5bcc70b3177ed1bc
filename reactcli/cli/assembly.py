"""From flags to a workspace or a session."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from reactcli.cli import children
from reactcli.cli.flags import AgentFlags, ConversationFlags, ToolFlags
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, parse_json
from reactcli.history import store
from reactcli.loop.run import Limits
from reactcli.session import Options, Session
from reactcli.spec.settings import PROVIDER_KEYS, Settings
from reactcli.ui import asking
from reactcli.ui.plain import warn
from reactcli.workspace import Person, ToolsChoice, Workspace, open_tools_file

AT_TERMINAL = Person(warn, asking.confirm, asking.approve)
UNATTENDED = Person(warn, asking.confirm)  # may be asked to trust a file, but never to approve a call


@cache
def settings() -> Settings:
    """Read once. After that no child process, not even a Python tool's, inherits a provider's key."""
    read = Settings(warn)
    for name in PROVIDER_KEYS:
        os.environ.pop(name, None)
    children.adopt_orphans()
    return read


def tools_choice(flags: ToolFlags) -> ToolsChoice | None:
    if flags.tools and flags.no_tools:
        raise UsageError("--tools and --no-tools contradict each other.")
    return (
        ToolsChoice(flags.tools, bool(flags.tools), flags.no_tools) if flags.tools or flags.no_tools else None
    )


def open_workspace(flags: ToolFlags, person: Person, otherwise: ToolsChoice = ToolsChoice()) -> Workspace:
    file = open_tools_file(tools_choice(flags) or otherwise, person)
    return Workspace(file, settings(), person, flags.yes, flags.allow or ())


def open_session(model: str | None, flags: AgentFlags, saving: ConversationFlags, person: Person) -> Session:
    if flags.timeout is not None and not flags.timeout > 0:
        raise UsageError("--timeout must be above 0.")
    if saving.continue_ and saving.resume is not None:
        raise UsageError("--continue and --resume contradict each other.")
    options = Options(
        model=model,
        base_url=flags.base_url,
        protocol=flags.protocol,
        provider_options={key: _value(text) for key, text in key_values(flags.option or (), "-o").items()},
        tools=tools_choice(flags),
        system=flags.system,
        limits=Limits(flags.max_steps, flags.token_budget, flags.timeout),
        yes=flags.yes,
        allow=tuple(flags.allow or ()),
        save=not saving.no_save,
        record=saving.record,
    )
    if saving.continue_ or saving.resume is not None:
        options = replace(
            options, resume=store.latest() if saving.resume is None else store.find(saving.resume)
        )
    return Session(options, person, settings())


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
