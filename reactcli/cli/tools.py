"""`reactcli tools`."""

from typing import Annotated

import typer

from reactcli.cli import lifetime
from reactcli.cli.flags import (
    AgentFlag,
    ApprovalFlags,
    Command,
    FileFlags,
    JsonFlag,
    ToolsFlag,
    with_flag_groups,
)
from reactcli.core.errors import UsageError, suggest

app = typer.Typer(
    help="See the tools, or run one with no model.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list", cls=Command)
def list_tools(agent: AgentFlag = None, tools: ToolsFlag = None, as_json: JsonFlag = False) -> int:
    """Show the tools, their approvals and the flow."""
    from reactcli.cli import opening
    from reactcli.ui.panels import make_console
    from reactcli.ui.plain import stdout
    from reactcli.ui.views import approval_of, show_tools

    out = stdout()
    with opening.open_tools(FileFlags(agent, tools), ApprovalFlags(), opening.at_terminal()) as opened:
        session = opened.session()
        toolbox, unavailable = session.toolbox, session.assembly.unavailable
        if as_json:
            listed = [
                {**vars(toolbox.spec_of(tool)), "kind": tool.kind, "approve": approval_of(tool)}
                | ({"read_only_hint": tool.read_only_hint} if tool.kind == "mcp" else {})
                for tool in toolbox.tools.values()
            ]
            out.json(
                {"tools": listed, "unavailable": unavailable, "flow": session.spec.file.data.get("flow", {})}
            )
        else:
            show_tools(make_console(out.stream), toolbox, unavailable)
    return 0


@app.command(cls=Command)
@with_flag_groups
def call(
    *,
    name: Annotated[str, typer.Argument(help="The tool.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE...]", help="Lists as JSON.")
    ] = None,
    which: FileFlags,
    flags: ApprovalFlags,
) -> int:
    """Run one tool and print its Observation."""
    from reactcli.cli import opening
    from reactcli.core.decoding import decode_argument
    from reactcli.core.events import Notice
    from reactcli.core.messages import Call, Observation
    from reactcli.ui.plain import stdout, warn

    out = stdout()
    given = opening.key_values(map(decode_argument, arguments or ()), "A tool")
    with opening.open_tools(which, flags, opening.at_terminal(), caches_documents=True) as agent:
        toolbox = agent.session().toolbox
        lifetime.imports_are_done()
        if reason := agent.session().assembly.unavailable.get(name):
            raise UsageError(f"{name} is not offered: it {reason}")
        if name not in toolbox.tools:
            raise UsageError(f"Unknown tool {name!r}. {suggest(name, toolbox.tools)}")
        for event in toolbox.run([Call(name, given)]):
            if isinstance(event, Notice):
                warn(event.text)
            elif isinstance(event, Observation):
                (out.line if event.ok else warn)(event.text.rstrip("\n"))
                return int(not event.ok)
    return 1
