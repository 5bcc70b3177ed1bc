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
    from reactcli.guard.approval_requests import Approver
    from reactcli.spec.spec import AgentSpec

app = typer.Typer(
    help="Serve the agent to another program over stdio.", no_args_is_help=True, rich_markup_mode=None
)


@app.command(cls=Command)
@with_flag_groups
def mcp(
    *,
    agent_flags: AgentFlags,
    run_flags: RunFlags,
    no_save: NoSaveFlag = False,
    expose_tools: Annotated[
        bool, typer.Option("--expose-tools", help="Also expose the agent's own tools.")
    ] = False,
) -> int:
    """Serve the agent to an MCP host, as the tool `ask`."""
    from reactcli.ui.plain import stdin, stdout

    _prepare_stdio("mcp")
    from reactcli.serve.mcp import McpServer

    server = McpServer(
        lambda approve: _open_agent(agent_flags, run_flags, no_save, approve=approve), expose_tools
    )
    with server.base_agent:
        if not expose_tools:  # exposed tools work without a model
            server.base_agent.connect()
        lifetime.enable_gc()
        lifetime.run_loop(server.serve(stdin(), stdout().stream))
    return 0


@app.command(cls=Command)
@with_flag_groups
def acp(*, agent_flags: AgentFlags, run_flags: RunFlags, no_save: NoSaveFlag = False) -> int:
    """Serve the agent to an editor, over the Agent Client Protocol."""
    from reactcli.core.files import make_home_absolute
    from reactcli.ui.plain import stdin, stdout

    _prepare_stdio("acp")
    from reactcli.serve.acp import AcpServer

    agent_flags = _with_absolute_paths(agent_flags)
    make_home_absolute()
    server = AcpServer(lambda adjust: _open_agent(agent_flags, run_flags, no_save, adjust=adjust))
    lifetime.enable_gc()
    lifetime.run_loop(server.serve(stdin(), stdout().stream))
    return 0


def _prepare_stdio(protocol: str) -> None:
    """Reserve the real stdin and stdout for the protocol, and check that its extra is installed."""
    from reactcli.core.install import require_extra
    from reactcli.ui.plain import stdin, stdout, warn

    stdout()
    require_extra(protocol, protocol)
    if stdin().isatty():
        warn("Waiting for a client. Another program starts this command; docs/serving.md says how.")


def _open_agent(
    agent_flags: AgentFlags,
    run_flags: RunFlags,
    no_save: bool,
    approve: "Approver | None" = None,
    adjust: "Callable[[AgentSpec], AgentSpec] | None" = None,
) -> "Agent":
    """Create an agent that never prompts on the terminal, since any terminal belongs to the client."""
    from reactcli.cli import bootstrap
    from reactcli.guard.approval_requests import no_approver
    from reactcli.spec.context import AgentContext
    from reactcli.ui.plain import warn

    context = AgentContext(bootstrap.load_environment(), warn, approve=approve or no_approver)
    spec = bootstrap.build_spec(agent_flags, run_flags, {"save": not no_save}, context)
    return bootstrap.open_agent(adjust(spec) if adjust else spec, context)


def _with_absolute_paths(flags: AgentFlags) -> AgentFlags:
    """Make the paths of existing files absolute, since the editor sets the working directory later.

    Any other name stays relative, and is looked up in that directory.
    """

    def make_absolute(name: str | None) -> str | None:
        return os.path.abspath(name) if name and os.path.isfile(name) else name

    tools = flags.tools.absolute() if flags.tools and flags.tools.is_file() else flags.tools
    return replace(flags, agent=make_absolute(flags.agent), system=make_absolute(flags.system), tools=tools)
