"""The built-in tools. A module is imported only when tools.toml names one of its tools."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from reactcli.core.messages import Json
from reactcli.tools.actions import ActionOptions, options_of
from reactcli.tools.sources.python import from_function
from reactcli.tools.tool import Tool


class Unavailable(Exception):
    """Why a tool cannot be offered."""


@dataclass(frozen=True)
class Context:
    """What a built-in is made with."""

    settings: Json  # its table in tools.toml
    variable: Callable[[str], str | None]
    environment: dict[str, str]  # for child processes
    shared: dict[str, Any] = field(default_factory=dict)  # among one conversation's tools


@dataclass(frozen=True)
class Builtin:
    """A function, or a class that takes a Context and has a method of the tool's name."""

    module: str
    owner: str | None = None
    settings: dict[str, type] = field(default_factory=dict)
    may_ask: bool = False

    def make(self, name: str, context: Context) -> Tool:
        module = import_module(f"{__name__}.{self.module}")
        owner = getattr(module, self.owner)(context) if self.owner else module
        function = getattr(owner, name)
        tool = from_function(function, options_of(function) or ActionOptions())
        asks, preview = getattr(owner, f"{name}_asks", tool.asks), getattr(owner, f"{name}_preview", None)
        return replace(tool, kind="built-in", asks=asks, preview=preview, holds=list)


_WIKIPEDIA = Builtin("wikipedia", "Wikipedia", {"base_url": str, "language": str, "contact": str})
_FILES = Builtin("files", "Files", {"root": str})
BUILTINS = {
    "calculate": Builtin("calculator"),
    "get_current_date": Builtin("clock"),
    "search_wikipedia": _WIKIPEDIA,
    "lookup_wikipedia": _WIKIPEDIA,
    "web_search": Builtin("search", "WebSearch", {"base_url": str, "provider": str}),
    "fetch_url": Builtin("fetch", "Fetcher", {"base_url": str, "allow_private": bool}, may_ask=True),
    "forex_conversion": Builtin("forex", "Forex", {"base_url": str}),
    "list_files": _FILES,
    "read_file": replace(_FILES, may_ask=True),
    "search_files": _FILES,
    "write_file": replace(_FILES, may_ask=True),
    "edit_file": replace(_FILES, may_ask=True),
    "shell": Builtin("shell", "Shell", may_ask=True),
}
