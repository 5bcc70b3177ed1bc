"""An MCP server's tools, under names that every provider takes."""

import re
from functools import partial
from typing import Any

from reactcli.core.errors import UsageError, suggest
from reactcli.core.files import digest
from reactcli.core.messages import ToolSpec
from reactcli.tools.schemas import lenient_check, tidy_schema
from reactcli.tools.sources.mcp import content
from reactcli.tools.sources.mcp.server import Server
from reactcli.tools.tool import Tool


class ServerTools:
    """`taken` holds the names in use, and gains these."""

    def __init__(self, server: Server, taken: set[str]) -> None:
        self._server, self._taken = server, taken
        self._names: dict[str, str] = {}  # ours for each of its own

    def offered(self) -> list[Tool]:
        """As the server last listed them. A tool keeps its name when others are added."""
        offered = self._named()
        only = self._server.keys.only
        wanted = [tool for tool in offered if only is None or {tool.name, self._names[tool.name]} & {*only}]
        return list(map(self._tool, wanted))

    def _named(self) -> list[Any]:
        """The server's list, once each tool in it has a name of ours."""
        listed = {tool.name: tool for tool in self._server.offer.tools}
        # Names that need no change go first, so that they keep them whatever the server's order.
        for own in sorted(listed, key=lambda own: (_fitted(own) != own, own)):
            if own not in self._names:
                self._names[own] = _unique_name(self._server.name, own, self._taken)
        return list(listed.values())

    def check_only(self) -> None:
        self._named()
        for name in set(self._server.keys.only or ()) - {*self._names.values(), *self._names}:
            hint = suggest(name, self._names.values())
            raise UsageError(f"`only` names {name!r}, which the server lacks. {hint}")

    def _tool(self, listed: Any) -> Tool:
        name = self._names[listed.name]
        spec = ToolSpec(name, listed.description or listed.name, tidy_schema(listed.input_schema))
        hint = getattr(listed.annotations, "read_only_hint", None)
        returns = listed.output_schema
        return Tool(
            spec,
            lenient_check(spec),
            partial(self._server.call, listed.name, returns),
            kind="mcp",
            asks=True,  # whatever the server says of it
            read_only=isinstance(self._server.keys.mcp, str) or hint,  # which only decides about snapshots
            read_only_hint=bool(hint),
            returns=partial(content.schema_of_value, returns),
        )


def _fitted(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)


def _unique_name(prefix: str, original: str, taken: set[str]) -> str:
    name = _fitted(original)
    if not name.startswith(f"{prefix}_"):
        name = f"{prefix}_{name}"
    if name in taken or len(name) > 64:
        name = f"{name[:57]}_{digest(f'{prefix} {original}')[:6]}"
    taken.add(name)
    return name
