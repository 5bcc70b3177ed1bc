"""`reactcli serve`."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import AgentFlags, Command, NoSaveFlag, RunFlags, with_flag_groups

if TYPE_CHECKING:
    from reactcli.agent import Agent
    from reactcli.guard.approvals import Approver
    from reactcli.spec.spec import AgentSpec

app = typer.Typer(
    help="Offer the agent to another program, over stdio.", no_args_is_help=True, rich_markup_mode=None
)


@app.command(cls=Command)
@with_flag_groups
def mcp(
    *,
    which: AgentFlags,
    flags: RunFlags,
    no_save: NoSaveFlag = False,
    expose_tools: Annotated[bool, typer.Option("--expose-tools", help="Offer its tools too.")] = False,
) -> int:
    """To an MCP host, as the tool `ask`."""
    from reactcli.ui.plain import stdin, stdout

    _prepare("mcp")
    from reactcli.serve.mcp import McpServer

    server = McpServer(lambda approve: _open(which, flags, no_save, approve=approve), expose_tools)
    with server.host:
        if not expose_tools:  # those need no model
            server.host.session().connect()
        lifetime.imports_are_done()
        lifetime.run_loop(server.serve(stdin(), stdout().stream))
    return 0


@app.command(cls=Command)
@with_flag_groups
def acp(*, which: AgentFlags, flags: RunFlags, no_save: NoSaveFlag = False) -> int:
    """To an editor, over the Agent Client Protocol."""
    from reactcli.core.files import make_home_absolute
    from reactcli.ui.plain import stdin, stdout

    _prepare("acp")
    from reactcli.serve.acp import AcpServer

    which = _with_absolute_paths(which)
    make_home_absolute()
    server = AcpServer(lambda adjust: _open(which, flags, no_save, adjust=adjust))
    lifetime.imports_are_done()
    lifetime.run_loop(server.serve(stdin(), stdout().stream))
    return 0


def _prepare(protocol: str) -> None:
    """From here on, only the protocol has the real stdin and stdout."""
    from reactcli.core.install import require_extra
    from reactcli.ui.plain import stdin, stdout, warn

    stdout()
    require_extra(protocol, protocol)
    if stdin().isatty():
        warn("Waiting for a client. Another program starts this command; docs/serving.md says how.")


def _open(
    which: AgentFlags,
    flags: RunFlags,
    no_save: bool,
    approve: "Approver | None" = None,
    adjust: "Callable[[AgentSpec], AgentSpec] | None" = None,
) -> "Agent":
    """Nothing is ever asked on the terminal, which is the client's if there is one."""
    from reactcli.cli import opening
    from reactcli.guard.approvals import nobody
    from reactcli.spec.context import Context
    from reactcli.ui.plain import warn

    context = Context(opening.settings(), warn, approve=approve or nobody)
    spec = opening.spec_from(which, flags, {"save": not no_save}, context)
    return opening.open_agent(adjust(spec) if adjust else spec, context)


def _with_absolute_paths(which: AgentFlags) -> AgentFlags:
    """The editor names the working folder later. A file that is not here is looked for there."""

    def fixed(name: str | None) -> str | None:
        return os.path.abspath(name) if name and os.path.isfile(name) else name

    tools = which.tools.absolute() if which.tools and which.tools.is_file() else which.tools
    return replace(which, agent=fixed(which.agent), system=fixed(which.system), tools=tools)
