"""`reactcli mcp`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli.flags import AgentFlag, Command, FileFlags, ToolsFlag
from reactcli.core.errors import UsageError, suggest

if TYPE_CHECKING:
    from reactcli.tools.sources.mcp.server import Server

app = typer.Typer(
    help="Sign in to MCP servers, or import their configs.", no_args_is_help=True, rich_markup_mode=None
)

ServerArgument = Annotated[str, typer.Argument(help="The name of the server's table in tools.toml.")]


@app.command(cls=Command)
def login(
    name: ServerArgument,
    agent: AgentFlag = None,
    tools: ToolsFlag = None,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also request this OAuth scope. Repeatable.")
    ] = None,
) -> int:
    """Sign in to a server, using a browser on this or any other machine."""
    from reactcli.core.plurals import format_count
    from reactcli.ui.plain import stdout

    with _open_server(name, FileFlags(agent, tools)) as server:
        server.log_in(scope or [])
        stdout().line(
            f"Signed in to {name}, which has {format_count(len(server.capabilities.tools), 'tool')}."
        )
    return 0


@app.command(cls=Command)
def logout(name: ServerArgument, agent: AgentFlag = None, tools: ToolsFlag = None) -> int:
    """Revoke a server's tokens, and delete them."""
    from reactcli.ui.plain import stdout

    with _open_server(name, FileFlags(agent, tools)) as server:
        stdout().line(f"Signed out of {name}." if server.log_out() else f"You were not signed in to {name}.")
    return 0


@app.command("import", cls=Command)
def import_servers(
    file: Annotated[Path, typer.Argument(help="Another program's JSON config with mcpServers; - is stdin.")],
) -> int:
    """Print another program's servers as tables for tools.toml."""
    from reactcli.core.install import require_extra
    from reactcli.core.text_encoding import read_stream, read_text
    from reactcli.ui.plain import stdout, warn

    require_extra("mcp", "json5", "tomli_w")
    from reactcli.spec.mcp_import import convert_to_toml

    if str(file) == "-":
        text = read_stream(sys.stdin.buffer, "stdin", warn)
    else:
        text = read_text(file.expanduser(), warn)
    stdout().line(convert_to_toml(text, "stdin" if str(file) == "-" else str(file), warn))
    return 0


@contextmanager
def _open_server(name: str, file_flags: FileFlags) -> Iterator["Server"]:
    """Yield the named MCP server of the agent or of a sub-agent, without loading any other tool."""
    from dataclasses import replace

    from reactcli.cli import bootstrap
    from reactcli.core.install import require_extra
    from reactcli.spec.config import McpToolConfig
    from reactcli.spec.loader import FileChoice, load_spec
    from reactcli.tools.futures import wait_for_result
    from reactcli.ui.plain import stdout

    stdout()
    require_extra("mcp", "mcp")
    from reactcli.tools.sources.mcp.server import Server

    context = replace(bootstrap.build_unattended_context(), ask=_ask_on_stdin)
    spec = load_spec({"system": ""}, context, bootstrap.choose_file(file_flags), FileChoice.default())
    entries = [pair for file in spec.file.walk() for pair in file.entries.items()]
    # The order is reversed so that, for a repeated name, a parent agent's server wins over a sub-agent's.
    configs = {
        table: entry.config for table, entry in reversed(entries) if isinstance(entry.config, McpToolConfig)
    }
    if name not in configs:
        raise UsageError(f"No MCP server is named {name!r}. {suggest(name, configs)}")
    server = Server(name, configs[name], Path.cwd(), {}, context)
    try:
        yield server
    finally:
        wait_for_result(server.close())


def _ask_on_stdin(prompt: str, until: Callable[[], bool] = lambda: False) -> str | None:
    """Read a line from stdin, even if it is a pipe. With no input, the browser can still finish sign-in."""
    from reactcli.ui.dialogs import read_line
    from reactcli.ui.plain import escape_controls

    print(escape_controls(prompt), end="", file=sys.stderr, flush=True)
    line = read_line(0, until)
    if line is None or not sys.stdin.isatty():
        print(file=sys.stderr)
    return line
