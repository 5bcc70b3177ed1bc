"""The built-in tools. A module is imported only when an agent names one of its tools.

The name, parameters and docstring of each tool function are sent to the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from reactcli.core.messages import Json
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.modes import MODES, Mode
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.rules import Restriction, Rules
from reactcli.spec.config import ExecutableToolConfig
from reactcli.tools.actions import ActionOptions, get_action_options
from reactcli.tools.child_environment import ChildEnvironment
from reactcli.tools.sources.python import build_function_tool, no_connections
from reactcli.tools.tool import Tool
from reactcli.tools.workspace import Workspace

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
    environment: ChildEnvironment
    shared: dict[str, Any]  # State that all the tools of one conversation share.
    file_versions: FileVersions
    rules: Rules
    protected_paths: ProtectedPaths
    workspace: Workspace
    get_sandbox: Callable[[], "Sandbox | None"]  # The mode can turn the sandbox on and off.
    caches_documents: bool  # Whether the text of documents may be cached on disk for later runs.


def build_builtin_tool(name: str, context: BuiltinContext[Any]) -> Tool:
    """Build a built-in tool.

    Its class may also define `subject_type` and `subject` for rules to match against, and
    `<name>_needs_approval`, `<name>_restriction`, `<name>_preview` and `<name>_change` for approvals, and
    `<name>_timeout`.
    """
    module, _, class_name = _TOOL_LOCATIONS[name].partition(":")
    owner = import_module(f"{__name__}.{module}")
    if class_name:
        owner = getattr(owner, class_name)(context)
    function = getattr(owner, name)
    tool = build_function_tool(function, get_action_options(function) or ActionOptions())
    restriction = getattr(owner, f"{name}_restriction", tool.restriction)
    if name in _OPEN_WEB_TOOLS and context.config.approve != "never":
        restriction = partial(_restrict_web_tool, name)
    writes = tool.read_only is False
    auto_approve_in_sandbox: tuple[Mode, ...] = ("auto",) if writes else ()
    if name == "shell" and context.config.approve != "ask":
        auto_approve_in_sandbox = MODES
    return replace(
        tool,
        kind="built-in",
        needs_approval=getattr(owner, f"{name}_needs_approval", tool.needs_approval),
        restriction=restriction,
        preview=getattr(owner, f"{name}_preview", None),
        file_change=getattr(owner, f"{name}_change", None),
        subject_type=getattr(owner, "subject_type", None),
        subject=getattr(owner, "subject", tool.subject),
        read_only=not writes,
        side_effects=writes,
        uses_sandbox=writes,
        auto_approve_in_sandbox=auto_approve_in_sandbox,
        requested_timeout=getattr(owner, f"{name}_timeout", tool.requested_timeout),
        sqlite_connections=no_connections,
        version=lambda: "",  # A built-in's source is left out of approval and evaluation digests.
    )


def is_blocked_web_tool(tool: Tool, sandbox: "Sandbox | None") -> bool:
    return tool.name in _OPEN_WEB_TOOLS and tool.restriction({}, sandbox) is not None


def _restrict_web_tool(name: str, _arguments: Json, sandbox: "Sandbox | None") -> Restriction | None:
    if sandbox and not sandbox.options.network:
        return Restriction(_NO_NETWORK, name)
    return None
