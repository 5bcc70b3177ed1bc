"""Reads an agent file, the files that it extends, and the files of its sub-agents."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from reactcli.core.errors import UsageError, Warn, ignore_warning, suggest
from reactcli.core.files import get_bundled_path, get_user_directory
from reactcli.core.messages import Json, is_json_object_text
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.paths import real_path
from reactcli.spec import discovery
from reactcli.spec.config import (
    SOURCE_CONFIGS,
    AgentFileConfig,
    AgentToolConfig,
    ExecutableToolConfig,
    FileToolConfig,
    SandboxConfig,
    ToolConfig,
    validate_file,
    validate_tool,
)
from reactcli.spec.hook_config import HookConfig, format_hook_key, validate_hooks
from reactcli.spec.validation import ConfigError, KeyPath

MAX_EXTENDS_DEPTH = 10
MAX_SUB_AGENT_DEPTH = 5
MAX_AGENTS = 100


@dataclass(frozen=True)
class SourceFile:
    """One TOML file as it is on disk, before merging and validation."""

    path: Path
    text: str
    data: Json

    def has_key(self, key: KeyPath) -> bool:
        table: object = self.data
        for part in key:
            if not isinstance(table, dict) or part not in table:
                return False
            table = table[part]
        return True


@dataclass(frozen=True)
class ToolEntry:
    """One table under [tools], with its paths resolved."""

    config: ToolConfig
    directory: Path  # the directory of the file that declares the tool's source
    root: Path | None = None
    agent: "AgentFile | None" = None


@dataclass(frozen=True)
class HookEntry:
    """One [[hooks]] table."""

    config: HookConfig
    directory: Path  # of the file that declares it
    location: str  # the file and the table, for messages


@dataclass(frozen=True)
class AgentFile:
    """A validated agent file, merged over the files that it extends.

    An agent that has no file uses an empty `AgentFile()`.
    """

    sources: tuple[SourceFile, ...] = ()  # this file first, then the files that it extends
    data: Json = field(default_factory=dict)
    config: AgentFileConfig = field(default_factory=AgentFileConfig.model_construct)
    entries: dict[str, ToolEntry] = field(default_factory=dict)
    prompt: Path | None = None  # the file that `system` refers to, if it was found
    hooks: tuple[HookEntry, ...] = ()  # those of the extended files come first

    @property
    def path(self) -> Path | None:
        return self.sources[0].path if self.sources else None

    @property
    def project(self) -> Path:
        return discovery.find_project(self.path) if self.path else Path.cwd()

    @property
    def is_bundled(self) -> bool:
        return self.path is not None and discovery.is_bundled(self.path)

    @property
    def sandbox_config(self) -> SandboxConfig:
        """The [sandbox] table, or its defaults if `sandbox` is just true or false."""
        config = self.config.sandbox
        return config if isinstance(config, SandboxConfig) else SandboxConfig.model_construct()

    @property
    def schema_path(self) -> Path | None:
        """The file that `schema` names, unless the schema is given inline."""
        schema = self.config.answer_schema
        if not isinstance(schema, str) or is_json_object_text(schema):
            return None
        return self.find_origin("schema").parent / os.path.expanduser(schema)

    def resolve_sandbox_paths(self, key: Literal["read", "write", "hide"]) -> list[Path]:
        """Return one path list of [sandbox], resolved relative to the file that defines the list."""
        directory = self.find_origin("sandbox", key).parent
        return [real_path(directory / os.path.expanduser(path)) for path in getattr(self.sandbox_config, key)]

    def find_origin(self, *key: str) -> Path:
        """Return the path of the file that defines a key."""
        return _find_origin(self.sources, key)

    def build_error(self, key: KeyPath, problem: str) -> UsageError:
        """Return an error whose message names the key and the file that defines it."""
        return _build_error(self.sources, key, problem)

    def walk(self) -> Iterator["AgentFile"]:
        """Yield this file, then the files of its sub-agents, recursively."""
        yield self
        for entry in self.entries.values():
            if entry.agent:
                yield from entry.agent.walk()


def read_agent_file(path: Path, warn: Warn = ignore_warning) -> AgentFile:
    return _AgentFileReader(warn).read(path.expanduser().absolute(), parent_agents=())


class _AgentFileReader:
    """Reads one tree of agents, and counts them to enforce MAX_AGENTS."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._agent_count = 0

    def read(self, path: Path, parent_agents: tuple[Path, ...]) -> AgentFile:
        self._agent_count += 1
        sources = self._read_extends_chain(path)
        data: Json = {}
        hooks: list[HookEntry] = []
        for source in reversed(sources):
            hooks += _read_hooks(source)
            if "schema" in source.data:  # two schemas cannot be merged like other tables
                data.pop("schema", None)
            data = _merge(_drop_replaced_tool_keys(data, source.data), source.data)
        try:
            config = validate_file(data)
            tool_configs = {name: validate_tool(name, table) for name, table in config.tools.items()}
        except ConfigError as error:
            raise _build_error(sources, error.key, error.problem) from None
        entries = {
            name: self._build_entry(sources, name, tool_config, (*parent_agents, path))
            for name, tool_config in tool_configs.items()
        }
        prompt = None
        if config.system:
            origin = _find_origin(sources, ("system",))
            prompt = discovery.find_prompt(config.system, origin.parent, discovery.find_project(origin))
        return AgentFile(sources, data, config, entries, prompt, tuple(hooks))

    def _read_extends_chain(self, path: Path) -> tuple[SourceFile, ...]:
        """Return the file at `path`, followed by each file that it extends, directly or indirectly."""
        sources = [_read_source(path, self._warn)]
        while isinstance(reference := sources[-1].data.get("extends"), str):
            child = sources[-1]
            base = _resolve_agent(reference, (child,), ("extends",), exclude=child.path)
            if cycle := _describe_cycle([source.path for source in sources], base):
                raise _build_error((child,), ("extends",), f"creates a cycle: {cycle}.")
            if len(sources) > MAX_EXTENDS_DEPTH:
                raise _build_error((child,), ("extends",), f"goes more than {MAX_EXTENDS_DEPTH} files deep.")
            sources.append(_read_source(base, self._warn))
        # If the user's own tools.toml only adds providers, the bundled tools stay available.
        only_adds_providers = sources[0].data.keys() & {"providers", "tools", "extends"} == {"providers"}
        if path == get_user_directory("config") / "tools.toml" and only_adds_providers:
            sources.append(_read_source(get_bundled_path("tools.toml"), self._warn))
        return tuple(sources)

    def _build_entry(
        self, sources: tuple[SourceFile, ...], name: str, config: ToolConfig, parent_agents: tuple[Path, ...]
    ) -> ToolEntry:
        source_key = next((key for key in SOURCE_CONFIGS if key in config.model_fields_set), "root")
        directory = _find_origin(sources, ("tools", name, source_key)).parent
        if isinstance(config, FileToolConfig) and config.root is not None:
            return ToolEntry(config, directory, root=real_path(directory / os.path.expanduser(config.root)))
        if not isinstance(config, AgentToolConfig):
            return ToolEntry(config, directory)
        key = ("tools", name, "agent")
        path = _resolve_agent(config.agent, sources, key)
        if cycle := _describe_cycle(list(parent_agents), path):
            raise _build_error(sources, key, f"creates a cycle of agents: {cycle}.")
        if len(parent_agents) > MAX_SUB_AGENT_DEPTH:
            raise _build_error(sources, key, f"nests sub-agents more than {MAX_SUB_AGENT_DEPTH} deep.")
        if self._agent_count >= MAX_AGENTS:
            raise _build_error(sources, key, f"creates more than {MAX_AGENTS} agents in total.")
        return ToolEntry(config, directory, agent=self.read(path, parent_agents))


def _read_hooks(source: SourceFile) -> list[HookEntry]:
    """Each file's hooks are kept, so that extending an agent cannot drop its policy by accident."""
    try:
        configs = validate_hooks(source.data.get("hooks", []))
    except ConfigError as error:
        raise _build_error((source,), error.key, error.problem) from None
    return [
        HookEntry(config, source.path.parent, f"{source.path}: {format_hook_key(index)}")
        for index, config in enumerate(configs)
    ]


def _resolve_agent(
    reference: str, sources: tuple[SourceFile, ...], key: KeyPath, exclude: Path | None = None
) -> Path:
    """Return the agent file that `reference`, a name or a path, refers to.

    The lookup starts from the file that defines `key`, never from the working directory.
    """
    origin = _find_origin(sources, key)
    if discovery.is_path(reference):
        unresolved = origin.parent / os.path.expanduser(reference)
        path = real_path(unresolved.parent) / unresolved.name
        if not os.path.isfile(path):
            siblings = [sibling.name for sibling in sorted(path.parent.glob("*.toml"))]
            hint = f" {suggest(path.name, siblings)}" if siblings else ""
            raise _build_error(sources, key, f"names {path}, which is not a file.{hint}")
        return path
    directories = discovery.list_agent_directories(discovery.find_project(origin))
    if origin.parent.name == "agents" and origin.parent not in directories:
        directories.insert(0, origin.parent)
    try:
        return discovery.find_agent(reference, directories, exclude)
    except UsageError as error:
        raise _build_error(sources, key, f"cannot be found. {error}") from None


def _describe_cycle(chain: list[Path], next_path: Path) -> str:
    """Return the cycle, such as "a -> b -> a", if `next_path` is already in `chain`, or else ""."""
    real_paths = [real_path(path) for path in chain]
    if real_path(next_path) not in real_paths:
        return ""
    start = real_paths.index(real_path(next_path))
    return " -> ".join(path.stem for path in [*chain[start:], next_path])


def _merge(base: Json, child: Json) -> Json:
    """Merge tables recursively. Any other value in `child` replaces the one in `base`."""
    merged = dict(base)
    for key, value in child.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = _merge(base[key], value)
        merged[key] = value
    return merged


def _drop_replaced_tool_keys(base: Json, child: Json) -> Json:
    """Return `base` without the tool keys that stop applying when `child` changes a tool's source.

    For example, if a `python` tool becomes a `command` tool, only the keys common to all sources are kept.
    """
    base_tools = base.get("tools")
    child_tools = child.get("tools")
    if not (isinstance(base_tools, dict) and isinstance(child_tools, dict)):
        return base
    tools = dict(base_tools)
    for name in base_tools.keys() & child_tools.keys():
        if not (isinstance(base_tools[name], dict) and isinstance(child_tools[name], dict)):
            continue
        added_keys = child_tools[name].keys() - base_tools[name].keys()
        for source_key in SOURCE_CONFIGS.keys() & added_keys:
            common_keys = (
                ExecutableToolConfig.model_fields.keys() & SOURCE_CONFIGS[source_key].model_fields.keys()
            )
            tools[name] = {key: value for key, value in base_tools[name].items() if key in common_keys}
    return {**base, "tools": tools}


def _find_origin(sources: tuple[SourceFile, ...], key: KeyPath) -> Path:
    """Return the first file that defines `key`, or failing that, its nearest enclosing table."""
    for length in range(len(key), -1, -1):
        for source in sources:
            if source.has_key(key[:length]):
                return source.path
    return Path.cwd()


def _build_error(sources: tuple[SourceFile, ...], key: KeyPath, problem: str) -> UsageError:
    prefix = f"{_find_origin(sources, key)}: " if sources else ""
    return UsageError(f"{prefix}{'.'.join(key)} {problem}")


def _read_source(path: Path, warn: Warn) -> SourceFile:
    text = read_text_with_lf(path, warn)
    try:
        return SourceFile(path, text, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_suggest_toml_fix(text, str(error))}") from None


def _suggest_toml_fix(text: str, error_message: str) -> str:
    """Return a hint about the line that failed to parse, with a leading space, or "" if none applies."""
    line_number = re.search(r"line (\d+)", error_message)
    line = text.split("\n")[int(line_number[1]) - 1] if line_number else ""
    if re.search("[“”‘’]", line):
        return ' That line has curly quotes; use straight ones (").'
    if re.search("[\xa0\u200b\ufeff]", line):
        return " That line has an invisible or non-breaking space; type it again."
    if "\\" in line:
        return " Write a path with / or in 'single quotes'."
    return ""
