"""Reads an agent file, with the files that it extends and delegates to."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn, ignore, suggest
from reactcli.core.files import bundled, user_folder
from reactcli.core.messages import Json
from reactcli.guard.paths import real_path
from reactcli.spec import finding
from reactcli.spec.format import (
    SOURCES,
    AgentTool,
    FileKeys,
    FileTool,
    JobKeys,
    SandboxKeys,
    ToolKeys,
    check_file,
    check_tool,
)
from reactcli.spec.tables import Key, Mistake

MAX_EXTENDS, MAX_DEPTH, MAX_AGENTS = 10, 5, 100


@dataclass(frozen=True)
class Source:
    """One file as it stands on disk."""

    path: Path
    text: str
    data: Json

    def has(self, key: Key) -> bool:
        table: object = self.data
        for part in key:
            if not isinstance(table, dict) or part not in table:
                return False
            table = table[part]
        return True


@dataclass(frozen=True)
class Entry:
    """One table under [tools], with its paths resolved."""

    keys: ToolKeys
    folder: Path  # of the file that says where the tool comes from
    root: Path | None = None
    agent: "AgentFile | None" = None


@dataclass(frozen=True)
class AgentFile:
    """A checked agent file, merged over those that it extends. An agent with no file has an empty one."""

    sources: tuple[Source, ...] = ()  # itself, then what it extends
    data: Json = field(default_factory=dict)
    keys: FileKeys = field(default_factory=FileKeys.model_construct)
    entries: dict[str, Entry] = field(default_factory=dict)
    prompt: Path | None = None  # what `system` leads to, if anything

    @property
    def path(self) -> Path | None:
        return self.sources[0].path if self.sources else None

    @property
    def project(self) -> Path:
        return finding.project_of(self.path) if self.path else Path.cwd()

    @property
    def is_bundled(self) -> bool:
        return self.path is not None and finding.is_bundled(self.path)

    @property
    def sandbox_keys(self) -> SandboxKeys:
        keys = self.keys.sandbox
        return keys if isinstance(keys, SandboxKeys) else SandboxKeys.model_construct()

    def sandbox_paths(self, key: Literal["read", "write", "hide"]) -> list[Path]:
        folder = self.origin("sandbox", key).parent
        return [real_path(folder / os.path.expanduser(path)) for path in getattr(self.sandbox_keys, key)]

    def origin(self, *key: str) -> Path:
        """The file in which a key is written."""
        return _origin(self.sources, key)

    def error(self, key: Key, problem: str) -> UsageError:
        return _error(self.sources, key, problem)

    def family(self) -> Iterator["AgentFile"]:
        """This agent, and all that it can delegate to."""
        yield self
        for entry in self.entries.values():
            if entry.agent:
                yield from entry.agent.family()


def read_agent_file(path: Path, warn: Warn = ignore) -> AgentFile:
    return _Reader(warn).read(path.expanduser().absolute(), callers=())


class _Reader:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._agents = 0

    def read(self, path: Path, callers: tuple[Path, ...]) -> AgentFile:
        self._agents += 1
        sources = self._with_parents(path)
        data: Json = {}
        for source in reversed(sources):
            data = _merged(_without_replaced_sources(data, source.data), source.data)
        try:
            keys = check_file(data)
            tables = {name: check_tool(name, table) for name, table in keys.tools.items()}
        except Mistake as mistake:
            raise _error(sources, mistake.key, mistake.problem) from None
        entries = {
            name: self._entry(sources, name, table, (*callers, path)) for name, table in tables.items()
        }
        prompt = None
        if keys.system:
            written_in = _origin(sources, ("system",))
            prompt = finding.find_prompt(keys.system, written_in.parent, finding.project_of(written_in))
        return AgentFile(sources, data, keys, entries, prompt)

    def _with_parents(self, path: Path) -> tuple[Source, ...]:
        sources = [_read_source(path, self._warn)]
        while isinstance(written := sources[-1].data.get("extends"), str):
            child = sources[-1]
            parent = _locate(written, (child,), ("extends",), besides=child.path)
            if circle := _circle([source.path for source in sources], parent):
                raise _error((child,), ("extends",), f"makes a circle: {circle}.")
            if len(sources) > MAX_EXTENDS:
                raise _error((child,), ("extends",), f"goes more than {MAX_EXTENDS} files deep.")
            sources.append(_read_source(parent, self._warn))
        keys = sources[0].data.keys()
        if path == user_folder("config") / "tools.toml" and keys & {"providers", "tools", "extends"} == {
            "providers"
        }:
            sources.append(_read_source(bundled("tools.toml"), self._warn))  # it adds, and takes nothing away
        return tuple(sources)

    def _entry(
        self, sources: tuple[Source, ...], name: str, keys: ToolKeys, callers: tuple[Path, ...]
    ) -> Entry:
        source = next((word for word in SOURCES if word in keys.model_fields_set), "root")
        folder = _origin(sources, ("tools", name, source)).parent
        if isinstance(keys, FileTool) and keys.root is not None:
            return Entry(keys, folder, root=real_path(folder / os.path.expanduser(keys.root)))
        if not isinstance(keys, AgentTool):
            return Entry(keys, folder)
        key = ("tools", name, "agent")
        path = _locate(keys.agent, sources, key)
        if circle := _circle(list(callers), path):
            raise _error(sources, key, f"makes a circle of agents: {circle}.")
        if len(callers) > MAX_DEPTH:
            raise _error(sources, key, f"nests sub-agents more than {MAX_DEPTH} deep.")
        if self._agents >= MAX_AGENTS:
            raise _error(sources, key, f"makes more than {MAX_AGENTS} agents in all.")
        return Entry(keys, folder, agent=self.read(path, callers))


def _locate(written: str, sources: tuple[Source, ...], key: Key, besides: Path | None = None) -> Path:
    """The agent that a key names. It is looked for from that key's file, never from the working folder."""
    file = _origin(sources, key)
    if finding.is_path(written):
        given = file.parent / os.path.expanduser(written)
        path = real_path(given.parent) / given.name
        if not os.path.isfile(path):
            hint = suggest(path.name, (each.name for each in sorted(path.parent.glob("*.toml"))))
            raise _error(sources, key, f"names {path}, which is no file. {hint}")
        return path
    folders = finding.agent_folders(finding.project_of(file))
    if file.parent.name == "agents" and file.parent not in folders:
        folders.insert(0, file.parent)
    try:
        return finding.find_agent(written, folders, besides)
    except UsageError as error:
        raise _error(sources, key, f"cannot be found. {error}") from None


def _circle(way: list[Path], following: Path) -> str:
    """The way from `following` back to itself, if `way` has been there."""
    places = list(map(real_path, way))
    if real_path(following) not in places:
        return ""
    start = places.index(real_path(following))
    return " -> ".join(path.stem for path in [*way[start:], following])


def _merged(parent: Json, child: Json) -> Json:
    merged = dict(parent)
    for key, value in child.items():
        if isinstance(value, dict) and isinstance(parent.get(key), dict):
            value = _merged(parent[key], value)
        merged[key] = value
    return merged


def _without_replaced_sources(parent: Json, child: Json) -> Json:
    """Where the child takes a tool from another kind of source, only the keys that suit that are kept."""
    inherited, own = parent.get("tools"), child.get("tools")
    if not (isinstance(inherited, dict) and isinstance(own, dict)):
        return parent
    kept = dict(inherited)
    for name in inherited.keys() & own.keys():
        if not (isinstance(inherited[name], dict) and isinstance(own[name], dict)):
            continue
        for source in SOURCES.keys() & own[name].keys() - inherited[name].keys():
            suited = JobKeys.model_fields.keys() & SOURCES[source].model_fields.keys()
            kept[name] = {key: value for key, value in inherited[name].items() if key in suited}
    return {**parent, "tools": kept}


def _origin(sources: tuple[Source, ...], key: Key) -> Path:
    for length in range(len(key), -1, -1):
        for source in sources:
            if source.has(key[:length]):
                return source.path
    return Path.cwd()


def _error(sources: tuple[Source, ...], key: Key, problem: str) -> UsageError:
    where = f"{_origin(sources, key)}: " if sources else ""
    return UsageError(f"{where}{'.'.join(key)} {problem}")


def _read_source(path: Path, warn: Warn) -> Source:
    text = read_lines_as_lf(path, warn)
    try:
        return Source(path, text, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_toml_hint(text, str(error))}") from None


def _toml_hint(text: str, complaint: str) -> str:
    number = re.search(r"line (\d+)", complaint)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if re.search("[“”‘’]", line):
        return ' That line has curly quotes; use straight ones (").'
    if re.search("[\xa0\u200b\ufeff]", line):
        return " That line has an invisible or non-breaking space; type it again."
    if "\\" in line:
        return " Write a path with / or in 'single quotes'."
    return ""
