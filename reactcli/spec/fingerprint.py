"""Digests of everything that a user agrees to by trusting an agent file."""

import hashlib
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from reactcli.core.files import hash_file
from reactcli.guard.commands import is_interpreter
from reactcli.guard.paths import real_path
from reactcli.spec.agentfile import AgentFile, HookEntry, ToolEntry
from reactcli.spec.config import CommandToolConfig, McpToolConfig, PythonToolConfig, SearchToolConfig
from reactcli.spec.validation import split_python_target

_SCRIPT_SUFFIX = re.compile(r"\.(py|sh|[cm]?[jt]s|pl|rb|php|lua|R|jar|go)$")
_WORD = re.compile(r"[^\s;&|()<>`'\"=]+")
_QUOTED_OR_WORD = re.compile(rf"""'[^']*'|"[^"]*"|{_WORD.pattern}""")


def compute_fingerprint(file: AgentFile) -> str:
    """Return a digest of an agent and its sub-agents.

    It covers their agent files, the code that those refer to, and the real paths of the other files.
    """
    hasher = hashlib.sha256()
    for agent in file.walk():
        parts = [compute_legacy_fingerprint(agent), real_path(agent.prompt) if agent.prompt else None]
        for entry in agent.entries.values():
            parts += [entry.root, *(hash_file(path).hex() for path in _find_inline_scripts(entry))]
        parts += [hash_file(path).hex() for path in _find_hook_files(agent)]
        if agent.schema_path:
            parts.append(real_path(agent.schema_path))
        hasher.update(repr([str(part) for part in parts]).encode(errors="replace"))
    return f"2:{hasher.hexdigest()}"


def compute_legacy_fingerprint(file: AgentFile) -> str:
    """Return a digest of one agent's files and the code that they refer to, without sub-agents.

    Older trust records store this value, so the way it is computed must not change.
    """
    hasher = hashlib.sha256("\0".join(source.text for source in file.sources).encode())
    for entry in file.entries.values():
        for path in _find_code_files(entry):
            hasher.update(hash_file(path))
    return hasher.hexdigest()


def compute_tool_version(entry: ToolEntry) -> str:
    """Return a string that changes when a tool's config or the code that it refers to changes.

    Approval rules, the description and the timeout do not affect it.
    """
    ignored = {"approve", "allow", "deny", "description", "timeout", "side_effects"}
    # Stored digests were computed before these kinds of tool had these keys.
    if entry.agent:
        ignored.add("parallel")
    if isinstance(entry.config, SearchToolConfig):
        ignored.add("optional")
    config = entry.config.model_dump(exclude=ignored)
    code = [hash_file(path).hex() for path in _find_all_code(entry)]
    sub_agent = compute_fingerprint(entry.agent) if entry.agent else None
    return repr((config, code, sub_agent))


def find_referenced_files(file: AgentFile) -> Iterator[Path]:
    """Yield the files of an agent and its sub-agents, and the prompts and code that those refer to."""
    for agent in file.walk():
        for source in agent.sources:
            yield source.path
        if agent.prompt:
            yield agent.prompt
        if agent.schema_path:
            yield agent.schema_path
        for entry in agent.entries.values():
            yield from _find_all_code(entry)
        yield from _find_hook_files(agent)


def compute_hook_versions(file: AgentFile) -> list[str]:
    """Return strings that change when the hooks of one agent, or the code that they refer to, change."""
    return [
        *(repr(hook.config) for hook in file.hooks),
        *(hash_file(path).hex() for path in _find_hook_files(file)),
    ]


def _find_hook_files(file: AgentFile) -> Iterator[Path]:
    """Yield the code that one agent's hooks refer to. It is found in the same way as a tool's."""
    for hook in file.hooks:
        yield from _find_all_code(_as_tool_entry(hook))


def find_hook_scripts(hook: HookEntry) -> list[Path]:
    """Return the scripts that a command hook runs, without the data files that it passes to them."""
    return list(_find_inline_scripts(_as_tool_entry(hook)))


def _as_tool_entry(hook: HookEntry) -> ToolEntry:
    if hook.config.python:
        return ToolEntry(PythonToolConfig.model_construct(python=hook.config.python), hook.directory)
    return ToolEntry(CommandToolConfig.model_construct(command=hook.config.command or []), hook.directory)


def _get_command(entry: ToolEntry) -> list[str]:
    """Return the command that a tool runs, or [] if it is neither a command nor a local MCP server."""
    match entry.config:
        case CommandToolConfig(command=command) | McpToolConfig(mcp=list(command)):
            return command
    return []


def _find_all_code(entry: ToolEntry) -> list[Path]:
    return [*_find_code_files(entry), *_find_inline_scripts(entry)]


def _find_code_files(entry: ToolEntry) -> list[Path]:
    """Return a Python tool's module and packages, or the scripts that are whole arguments of a command."""
    if isinstance(entry.config, PythonToolConfig):
        module, _ = split_python_target(entry.config.python)
        parts = module.split(".")
        packages = ["/".join([*parts[:depth], "__init__.py"]) for depth in range(1, len(parts) + 1)]
        names = [module] if module.endswith(".py") else [f"{'/'.join(parts)}.py", *packages]
    else:
        command = _get_command(entry)
        has_interpreter = any(is_interpreter(part) for part in command)
        names = [part for part in command if has_interpreter or _SCRIPT_SUFFIX.search(part)]
        if command and not command[0].startswith("/"):
            names.append(command[0])
    paths = [entry.directory / os.path.expanduser(name) for name in names]
    return [path for path in paths if os.path.isfile(path)]


def _find_inline_scripts(entry: ToolEntry) -> Iterator[Path]:
    """Yield the scripts named inside an argument, as in `sh -c "./run.sh | head"`. Data files are skipped."""
    line = " ".join(_get_command(entry))
    if isinstance(entry.config, McpToolConfig) and isinstance(entry.config.env, dict):
        line = " ".join([line, *entry.config.env.values()])  # a variable such as BASH_ENV can name a script
    # Quoted text may be more code or a single name with spaces, so the line is split both ways.
    unquoted_words = [word.strip("'\"") for word in _QUOTED_OR_WORD.findall(line)]
    for previous, word in pairwise(["", *_WORD.findall(line), "", *unquoted_words]):
        path = entry.directory / word
        if word.startswith("/") or not os.path.isfile(path):
            continue
        if _SCRIPT_SUFFIX.search(word) or os.access(path, os.X_OK) or is_interpreter(previous):
            yield path
