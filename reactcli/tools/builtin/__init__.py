"""The built-in tools. A module is imported only when an agent names one of its tools.

The name, parameters and docstring of each tool function are sent to the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from reactcli.guard.file_versions import FileVersions
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.rules import Rules
from reactcli.spec.config import ExecutableToolConfig
from reactcli.tools.actions import ActionOptions, get_action_options
from reactcli.tools.sources.python import build_function_tool, no_connections
from reactcli.tools.tool import Tool

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

ConfigT = TypeVar("ConfigT", bound=ExecutableToolConfig, covariant=True)

# Where each tool is defined, as "module" or "module:Class". The function or method has the tool's name.
# A class is constructed with a BuiltinContext.
_TOOL_LOCATIONS = {
    "calculate": "calculator",
    "get_current_date": "clock",
    "search_wikipedia": "wikipedia:Wikipedia",
    "lookup_wikipedia": "wikipedia:Wikipedia",
    "web_search": "web_search:WebSearch",
    "fetch_url": "fetch:Fetcher",
    "forex_conversion": "forex:Forex",
    "list_files": "file_read:FileLister",
    "read_file": "file_read:FileReader",
    "search_files": "file_search:FileSearcher",
    "write_file": "file_edit:FileEditor",
    "edit_file": "file_edit:FileEditor",
    "shell": "shell:Shell",
}
# These can send what the model has read to anyone, which a sandbox without a network is meant to prevent.
_OPEN_WEB_TOOLS = ("web_search", "fetch_url")
_NO_NETWORK = "It uses the network, which the sandbox does not have."


class Unavailable(Exception):
    """A tool cannot be offered to the model. The message gives the reason."""


@dataclass(frozen=True)
class BuiltinContext(Generic[ConfigT]):
    """The config and services that a built-in tool's class is constructed with."""

    config: ConfigT  # The tool's table in the agent file.
    root: Path | None
    get_variable: Callable[[str], str | None]
    environment: dict[str, str]  # The variables for child processes.
    shared: dict[str, Any]  # State that all the tools of one conversation share.
    file_versions: FileVersions
    rules: Rules
    protected_paths: ProtectedPaths
    sandbox: "Sandbox | None"
    caches_documents: bool  # Whether the text of documents may be cached on disk for later runs.

    @property
    def is_network_blocked(self) -> bool:
        return self.sandbox is not None and not self.sandbox.options.network


def build_builtin_tool(name: str, context: BuiltinContext[Any]) -> Tool:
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
    restriction = _NO_NETWORK if name in _OPEN_WEB_TOOLS and context.is_network_blocked else ""
    return replace(
        tool,
        kind="built-in",
        needs_approval=bool(restriction) or getattr(owner, f"{name}_needs_approval", tool.needs_approval),
        restriction=restriction,
        preview=getattr(owner, f"{name}_preview", None),
        file_change=getattr(owner, f"{name}_change", None),
        subject_type=getattr(owner, "subject_type", None),
        subject=getattr(owner, "subject", tool.subject),
        read_only=tool.read_only is not False,
        is_sandboxed=name == "shell" and context.sandbox is not None,
        sqlite_connections=no_connections,
        version=lambda: "",  # A built-in's source is left out of approval and evaluation digests.
    )
