"""The built-in tools. A module is imported only when an agent names one of its tools.

The name, parameters and docstring of each tool function are sent to the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from reactcli.guard.controls import Controls
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.rules import Rules
from reactcli.spec.format import JobKeys
from reactcli.tools.actions import ActionOptions, get_action_options
from reactcli.tools.sources.python import build_function_tool, no_connections
from reactcli.tools.tool import Tool

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

ConfigT = TypeVar("ConfigT", bound=JobKeys, covariant=True)

# Where each tool is defined, as "module" or "module:Class". The function or method has the tool's name.
# A class is constructed with a BuiltinContext.
_TOOL_LOCATIONS = {
    "calculate": "calculator",
    "get_current_date": "clock",
    "search_wikipedia": "wikipedia:Wikipedia",
    "lookup_wikipedia": "wikipedia:Wikipedia",
    "web_search": "search:WebSearch",
    "fetch_url": "fetch:Fetcher",
    "forex_conversion": "forex:Forex",
    "list_files": "reading:FileLister",
    "read_file": "reading:FileReader",
    "search_files": "searching:FileSearcher",
    "write_file": "editing:FileEditor",
    "edit_file": "editing:FileEditor",
    "shell": "shell:Shell",
}


class Unavailable(Exception):
    """A tool cannot be offered to the model. The message gives the reason."""


@dataclass(frozen=True)
class Supplies(Generic[ConfigT]):
    """The config and services that a built-in tool's class is constructed with."""

    config: ConfigT  # The tool's table in the agent file.
    root: Path | None
    get_variable: Callable[[str], str | None]
    environment: dict[str, str]  # The variables for child processes.
    shared: dict[str, Any]  # State that all the tools of one conversation share.
    file_versions: FileVersions
    rules: Rules
    protected_paths: Controls
    sandbox: "Sandbox | None"
    caches_documents: bool  # Whether the text of documents may be cached on disk for later runs.


def make_builtin(name: str, context: Supplies[Any]) -> Tool:
    """Build a built-in tool.

    Its class may also define `subject_type` and `subject` for rules to match against, and
    `<name>_needs_approval`, `<name>_preview` and `<name>_change` for approvals.
    """
    module, _, class_name = _TOOL_LOCATIONS[name].partition(":")
    owner = import_module(f"{__name__}.{module}")
    if class_name:
        owner = getattr(owner, class_name)(context)
    function = getattr(owner, name)
    tool = build_function_tool(function, get_action_options(function) or ActionOptions())
    return replace(
        tool,
        kind="built-in",
        asks=getattr(owner, f"{name}_needs_approval", tool.asks),
        preview=getattr(owner, f"{name}_preview", None),
        change=getattr(owner, f"{name}_change", None),
        about=getattr(owner, "subject_type", None),
        subject=getattr(owner, "subject", tool.subject),
        read_only=tool.read_only is not False,
        is_sandboxed=name == "shell" and context.sandbox is not None,
        holds=no_connections,
        version=lambda: "",  # A built-in's source is left out of approval and evaluation digests.
    )
