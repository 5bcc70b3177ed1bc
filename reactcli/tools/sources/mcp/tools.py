"""Builds tools from an MCP server's tool list, under names that every provider accepts."""

import re
from functools import partial
from typing import Any

from reactcli.core.errors import UsageError, suggest
from reactcli.core.files import hash_text
from reactcli.core.messages import ToolSpec
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.schemas import build_lenient_check, normalize_schema
from reactcli.tools.sources.mcp import content
from reactcli.tools.sources.mcp.server import Server
from reactcli.tools.tool import Tool


class ServerTools:
    """The tools of one server. Their names are added to `taken_names`, the set of all names in use."""

    def __init__(self, server: Server, taken_names: set[str]) -> None:
        self._server = server
        self._taken_names = taken_names
        self._local_names: dict[str, str] = {}  # The name that the model sees, by the server's name.

    def build_tools(self) -> list[Tool]:
        """Return the tools that the server last listed. A tool keeps its name when others are added."""
        definitions = self._assign_names()
        only = self._server.config.only
        return [
            self._build_tool(definition)
            for definition in definitions
            if only is None or definition.name in only or self._local_names[definition.name] in only
        ]

    def _assign_names(self) -> list[Any]:
        """Assign a local name to each new tool, and return the server's tool definitions."""
        definitions = {definition.name: definition for definition in self._server.capabilities.tools}
        # Names that are already valid go first, so that they win a collision whatever the server's order.
        for name in sorted(definitions, key=lambda name: (_sanitize_name(name) != name, name)):
            if name not in self._local_names:
                self._local_names[name] = _reserve_unique_name(self._server.name, name, self._taken_names)
        return list(definitions.values())

    def check_only_list(self) -> None:
        """Raise UsageError if the table's `only` list names a tool that the server does not have."""
        self._assign_names()
        known_names = {*self._local_names.values(), *self._local_names}
        for name in self._server.config.only or ():
            if name not in known_names:
                hint = suggest(name, self._local_names.values())
                raise UsageError(f"`only` names {name!r}, which the server lacks. {hint}")

    def _build_tool(self, definition: Any) -> Tool:
        name = self._local_names[definition.name]
        description = definition.description or definition.name
        spec = ToolSpec(name, description, normalize_schema(definition.input_schema))
        read_only_hint = getattr(definition.annotations, "read_only_hint", None)
        is_remote = isinstance(self._server.config.mcp, str)
        return FunctionTool(
            spec,
            build_lenient_check(spec),
            partial(self._server.call_tool, definition.name, definition.output_schema),
            kind="mcp",
            needs_approval=True,  # The server's annotations are not trusted to lift approval.
            read_only=True if is_remote else read_only_hint,  # This only decides whether to take snapshots.
            read_only_hint=bool(read_only_hint),
            return_schema=partial(content.build_return_schema, definition.output_schema),
        )


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)


def _reserve_unique_name(prefix: str, original: str, taken_names: set[str]) -> str:
    """Return a valid, prefixed name that is not in `taken_names`, and add it to that set."""
    name = _sanitize_name(original)
    if not name.startswith(f"{prefix}_"):
        name = f"{prefix}_{name}"
    if name in taken_names or len(name) > 64:
        name = f"{name[:57]}_{hash_text(f'{prefix} {original}')[:6]}"
    taken_names.add(name)
    return name
