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

app = typer.Typer(help="Sign in to MCP servers, or import some.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="The server's table in tools.toml.")]


@app.command(cls=Command)
def login(
    name: Name,
    agent: AgentFlag = None,
    tools: ToolsFlag = None,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Ask for this too. Repeatable.")
    ] = None,
) -> int:
    """Sign in to a server, with a browser on this machine or on any other."""
    from reactcli.core.words import counted
    from reactcli.ui.plain import stdout

    with _server(name, FileFlags(agent, tools)) as server:
        server.log_in(scope or [])
        stdout().line(f"Signed in to {name}, which has {counted(len(server.offer.tools), 'tool')}.")
    return 0


@app.command(cls=Command)
def logout(name: Name, agent: AgentFlag = None, tools: ToolsFlag = None) -> int:
    """Revoke a server's tokens, and delete them."""
    from reactcli.ui.plain import stdout

    with _server(name, FileFlags(agent, tools)) as server:
        stdout().line(f"Signed out of {name}." if server.log_out() else f"You were not signed in to {name}.")
    return 0


@app.command("import", cls=Command)
def import_servers(
    file: Annotated[
        Path, typer.Argument(help="JSON with mcpServers, as other programs keep it; - is stdin.")
    ],
) -> int:
    """Print another program's servers as tables for tools.toml."""
    from reactcli.core.decoding import read_stream, read_text
    from reactcli.core.install import require_extra
    from reactcli.ui.plain import stdout, warn

    require_extra("mcp", "json5", "tomli_w")
    from reactcli.spec.importing import as_tables

    if str(file) == "-":
        text = read_stream(sys.stdin.buffer, "stdin", warn)
    else:
        text = read_text(file.expanduser(), warn)
    stdout().line(as_tables(text, "stdin" if str(file) == "-" else str(file), warn))
    return 0


@contextmanager
def _server(name: str, which: FileFlags) -> Iterator["Server"]:
    """That one alone, of the agent or of a sub-agent. No other tool is loaded."""
    from dataclasses import replace

    from reactcli.cli import opening
    from reactcli.core.install import require_extra
    from reactcli.spec.format import McpTool
    from reactcli.spec.loading import FileChoice, load_spec
    from reactcli.ui.plain import stdout

    stdout()
    require_extra("mcp", "mcp")
    from reactcli.tools.sources.mcp.server import Server

    context = replace(opening.unattended(), ask=_ask_on_stdin)
    spec = load_spec({"system": ""}, context, opening.file_choice(which), FileChoice.default())
    entries = [pair for member in spec.file.family() for pair in member.entries.items()]
    tables = {table: entry.keys for table, entry in reversed(entries) if isinstance(entry.keys, McpTool)}
    if name not in tables:
        raise UsageError(f"No MCP server is named {name!r}. {suggest(name, tables)}")
    server = Server(name, tables[name], Path.cwd(), {}, context)
    try:
        yield server
    finally:
        server.close().result()


def _ask_on_stdin(prompt: str, until: Callable[[], bool] = bool) -> str | None:
    """Also from a pipe. With no input at all, the browser can still finish."""
    from reactcli.ui.asking import read_line
    from reactcli.ui.plain import escaped

    print(escaped(prompt), end="", file=sys.stderr, flush=True)
    line = read_line(0, until)
    if line is None or not sys.stdin.isatty():
        print(file=sys.stderr)
    return line
