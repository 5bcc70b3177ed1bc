"""The built-in tools. A module is imported only when an agent names one of its tools."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from reactcli.guard.controls import Controls
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.rules import Rules
from reactcli.spec.format import JobKeys
from reactcli.tools.actions import ActionOptions, options_of
from reactcli.tools.sources.python import from_function
from reactcli.tools.tool import Tool

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

Keys = TypeVar("Keys", bound=JobKeys, covariant=True)

# Each is a module's function, or a method of the tool's name on a class that takes Supplies.
_HOMES = {
    "calculate": "calculator",
    "get_current_date": "clock",
    "search_wikipedia": "wikipedia:Wikipedia",
    "lookup_wikipedia": "wikipedia:Wikipedia",
    "web_search": "search:WebSearch",
    "fetch_url": "fetch:Fetcher",
    "forex_conversion": "forex:Forex",
    "list_files": "reading:Lister",
    "read_file": "reading:Reader",
    "search_files": "searching:Searcher",
    "write_file": "editing:Editor",
    "edit_file": "editing:Editor",
    "shell": "shell:Shell",
}


class Unavailable(Exception):
    """Why a tool cannot be offered."""


@dataclass(frozen=True)
class Supplies(Generic[Keys]):
    """What a built-in is made with."""

    keys: Keys  # its table in the agent file
    root: Path | None
    variable: Callable[[str], str | None]
    environment: dict[str, str]  # for child processes
    shared: dict[str, Any]  # among one conversation's tools
    file_versions: FileVersions
    rules: Rules
    controls: Controls
    sandbox: "Sandbox | None"
    caches_documents: bool  # whether their text may be kept on disk for later runs


def make_builtin(name: str, supplies: Supplies[Any]) -> Tool:
    module, _, class_name = _HOMES[name].partition(":")
    owner = import_module(f"{__name__}.{module}")
    if class_name:
        owner = getattr(owner, class_name)(supplies)
    function = getattr(owner, name)
    tool = from_function(function, options_of(function) or ActionOptions())
    return replace(
        tool,
        kind="built-in",
        asks=getattr(owner, f"{name}_asks", tool.asks),
        preview=getattr(owner, f"{name}_preview", None),
        change=getattr(owner, f"{name}_change", None),
        about=getattr(owner, "about", None),
        subject=getattr(owner, "subject", tool.subject),
        read_only=tool.read_only is not False,
        is_sandboxed=name == "shell" and supplies.sandbox is not None,
        holds=list,
        version=str,
    )
