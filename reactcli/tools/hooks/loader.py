"""Builds hooks from an agent file's [[hooks]] tables, from `Agent(hooks=...)`, and from `--check`."""

import inspect
import shlex
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from reactcli.core.env_overrides import override_env_variable
from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.files import hash_file
from reactcli.core.messages import Json, to_json
from reactcli.spec.agentfile import HookEntry
from reactcli.spec.environment import Environment
from reactcli.spec.fingerprint import find_hook_scripts
from reactcli.spec.hook_config import HOOK_PARAMETERS
from reactcli.tools.child_environment import ChildEnvironment
from reactcli.tools.execution import current_execution
from reactcli.tools.hooks.hook import Hook
from reactcli.tools.sources.importer import import_target
from reactcli.tools.sources.python import find_sqlite_connections
from reactcli.tools.workspace import LazySandbox

CHECK_TIMEOUT = 600.0


def load_file_hook(
    entry: HookEntry,
    environment: Environment,
    inherited_variables: dict[str, str],
    sandbox: LazySandbox,
    cleanup: ExitStack,
) -> Hook:
    """Import a hook's function or find its program. Raises UsageError if it cannot be used."""
    config = entry.config
    try:
        granted = environment.resolve_tool_env(config.env)
        if config.python:
            for variable, value in granted.items():
                cleanup.enter_context(override_env_variable(variable, value))
            hook = build_python_hook(config.on, import_target(config.python, entry.directory), config.python)
        else:
            hook = _build_command_hook(entry, ChildEnvironment(inherited_variables, granted))
            if config.sandbox:
                hook = replace(hook, sandbox=sandbox)
    except UsageError as error:
        raise UsageError(f"{entry.location} cannot be used: {error}") from error
    return replace(hook, timeout=config.timeout, tools=tuple(config.tools or hook.tools))


def build_python_hooks(functions_by_event: Mapping[str, Any]) -> list[Hook]:
    """Return the hooks of `Agent(hooks=...)`, where each value is a function or a list of functions."""
    hooks = []
    for event, functions in functions_by_event.items():
        if event not in HOOK_PARAMETERS:
            raise UsageError(f"hooks has the unknown event {event!r}. {suggest(event, HOOK_PARAMETERS)}")
        for function in functions if isinstance(functions, list | tuple) else [functions]:
            name = getattr(function, "__name__", None) or repr(function)[:60]
            try:
                hooks.append(build_python_hook(event, function, name))
            except UsageError as error:
                raise UsageError(f"The {event} hook cannot be used: {error}") from None
    return hooks


def build_python_hook(event: str, function: Any, name: str) -> Hook:
    if not callable(function) or inspect.isclass(function):
        raise UsageError(f"{name} is not a function.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{name} is a generator, so calling it would not run its code.")
    wanted = _find_wanted_parameters(event, function, name)

    def call(parameters: Json) -> object:
        return function(**{key: parameters[key] for key in wanted})

    return Hook(event, name, call, sqlite_connections=find_sqlite_connections(function))


def _find_wanted_parameters(event: str, function: Callable[..., Any], name: str) -> list[str]:
    """Return the event's parameters that the function takes. Raise UsageError if it needs any other."""
    offered = HOOK_PARAMETERS[event]
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise UsageError(f"the parameters of {name} cannot be read. Wrap it in a function.") from None
    wanted = []
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            return list(offered)
        if parameter.name in offered and parameter.kind is not parameter.POSITIONAL_ONLY:
            wanted.append(parameter.name)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise UsageError(
                f"{name} has the parameter {parameter.name!r}, which it cannot be given. "
                f"A {event} hook takes any of these, by keyword: {', '.join(offered)}."
            )
    return wanted


def _build_command_hook(entry: HookEntry, environment: ChildEnvironment) -> Hook:
    from reactcli.tools.sources.command import resolve_command_paths

    config = entry.config
    assert config.command
    command = resolve_command_paths(config.command, entry.directory)
    if not shutil.which(command[0], path=environment.build(is_sandboxed=False).get("PATH")):
        raise UsageError(f"{config.command[0]} was not found, or is not executable.")
    # A model that may write files must not be able to rewrite the policy that restricts it.
    scripts = find_hook_scripts(entry) if config.on == "before_call" else []
    digests = {script: hash_file(script) for script in scripts}

    def run(parameters: Json) -> str | None:
        for script, digest in digests.items():
            if hash_file(script) != digest:
                raise ToolError(f"{script} has changed since the agent started. Review it, and start again.")
        return _run_command(command, environment, parameters, raises_on_failure=config.on == "on_wait")

    return Hook(config.on, shlex.join(config.command), run)


def build_check_hook(line: str, variables: dict[str, str], sandbox: LazySandbox) -> Hook:
    """Return the before_answer hook of `--check`, which runs a shell command."""
    from reactcli.tools.process import build_shell_command

    def run(parameters: Json) -> str | None:
        output = _run_command(build_shell_command(line), ChildEnvironment(variables), parameters)
        if output is None:
            return None
        return f"The work is not done: the check `{line}` failed. Fix the cause, then answer again.\n{output}"

    return Hook("before_answer", line, run, CHECK_TIMEOUT, is_check=True, sandbox=sandbox)


def _run_command(
    command: list[str],
    environment: ChildEnvironment,
    parameters: Json,
    raises_on_failure: bool = False,
) -> str | None:
    """Return None if the command exits with 0, and otherwise its output."""
    from reactcli.tools.process import CommandError, run_process

    sandbox = current_execution().sandbox
    variables = environment.build(is_sandboxed=sandbox is not None)
    try:
        run_process(command, variables, sandbox, stdin=to_json(parameters).encode(errors="replace") + b"\n")
    except CommandError as error:
        # A signal, which is also how a timeout stops it, is a failure and not an answer.
        if raises_on_failure or error.exit_code < 0:
            raise
        return error.output.strip() or f"It exited with code {error.exit_code}, and printed nothing."
    return None
