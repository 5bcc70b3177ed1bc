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
    help="List the tools, or run one without a model.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list", cls=Command)
def list_tools(agent: AgentFlag = None, tools: ToolsFlag = None, as_json: JsonFlag = False) -> int:
    """List the tools, their approval settings and the flow."""
    from reactcli.cli import bootstrap
    from reactcli.ui.panels import make_console
    from reactcli.ui.plain import stdout
    from reactcli.ui.views import show_tools

    out = stdout()
    context = bootstrap.build_interactive_context()
    with bootstrap.open_tools(FileFlags(agent, tools), ApprovalFlags(), context) as opened_agent:
        catalog = opened_agent.get_tools()
        if as_json:
            items = []
            for tool in catalog.by_name.values():
                item = {
                    **vars(catalog.get_spec(tool)),
                    "kind": tool.kind,
                    "approve": catalog.get_approval_mode(tool),
                }
                if tool.kind == "mcp":
                    item["read_only_hint"] = tool.read_only_hint
                items.append(item)
            flow = opened_agent.get_spec().file.data.get("flow", {})
            out.json({"tools": items, "unavailable": catalog.unavailable, "flow": flow})
        else:
            show_tools(make_console(out.stream), catalog)
    return 0


@app.command(cls=Command)
@with_flag_groups
def call(
    *,
    name: Annotated[str, typer.Argument(help="The name of the tool.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE...]", help="The tool's arguments. Write lists as JSON."),
    ] = None,
    file_flags: FileFlags,
    approval_flags: ApprovalFlags,
) -> int:
    """Run one tool and print its Observation."""
    from reactcli.cli import bootstrap
    from reactcli.core.messages import Call
    from reactcli.core.text_encoding import decode_argument
    from reactcli.ui.plain import stdout, warn

    out = stdout()
    decoded = [decode_argument(argument, "An argument of the tool") for argument in arguments or ()]
    call_arguments = bootstrap.parse_key_values(decoded, "A tool")
    context = bootstrap.build_interactive_context()
    with bootstrap.open_tools(file_flags, approval_flags, context, caches_documents=True) as agent:
        catalog = agent.get_tools()
        lifetime.enable_gc()
        if reason := catalog.unavailable.get(name):
            raise UsageError(f"{name} is not offered: it {reason}")
        if name not in catalog.by_name:
            raise UsageError(f"Unknown tool {name!r}. {suggest(name, catalog.by_name)}")
        observation = agent.call_tool(Call(name, call_arguments), warn)
        text = observation.text.rstrip("\n")
        if not observation.ok:
            warn(text)
            return 1
        out.line(text)
    return 0
